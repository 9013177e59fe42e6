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

/* queries.c */
void sqlite_list(struct store *store, struct store_list *list);
void sqlite_count(struct store *store, struct store_list *list);

/* walk.c */
void sqlite_walk(struct tier *tier, struct tier_walk *walk);
void sqlite_locate(struct tier *tier, struct tier_locate *locate);

/* setup.c */
void sqlite_setup(struct tier *tier, struct tier_setup *setup);
