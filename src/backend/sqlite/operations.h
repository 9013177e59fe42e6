/* The operations of store.h and tier.h, which serve both tiers. */
#pragma once

#include "backend/tier.h"

/* documents.c */
void sqlite_put(struct store *store, struct store_put *put);
void sqlite_get(struct store *store, struct store_get *get);
void sqlite_delete(struct store *store, struct store_delete *del);
void sqlite_doc_read(struct tier *tier, struct tier_doc *doc);
void sqlite_doc_write(struct tier *tier, struct tier_doc *doc);
void sqlite_doc_delete(struct tier *tier, struct tier_doc *doc);

/* The same inside a transaction. */
struct sqlite_tier;
actstore_error *doc_load(struct sqlite_tier *tier, struct tier_doc *doc);
actstore_error *doc_store(struct sqlite_tier *tier, const char *id, struct span body);

/* erase.c */
void sqlite_walk_entries(struct tier *tier, struct tier_walk *walk);
void sqlite_remove(struct tier *tier, struct tier_remove *remove);
void sqlite_compact(struct tier *tier, struct call *call);

/* ingest.c */
void sqlite_ingest(struct tier *tier, struct tier_ingest *ingest);

/* queries.c */
void sqlite_list(struct store *store, struct store_list *list);
void sqlite_count(struct store *store, struct store_list *list);

/* walk.c */
void sqlite_walk(struct tier *tier, struct tier_walk *walk);
void sqlite_locate(struct tier *tier, struct tier_locate *locate);

/* setup.c */
void sqlite_setup(struct tier *tier, struct tier_setup *setup);
