/* The operations of store.h and tier.h, which serve both tiers. */
#pragma once

#include "store/tier.h"

/* documents.c */
void sqlite_put(struct store *store, struct store_put *put);
void sqlite_get(struct store *store, struct store_get *get);
void sqlite_erase(struct store *store, struct store_erase *erase);
void sqlite_note_read(struct tier *tier, struct tier_note *note);
void sqlite_note_write(struct tier *tier, struct tier_note *note);
void sqlite_note_delete(struct tier *tier, struct tier_note *note);

/* queries.c */
void sqlite_list(struct store *store, struct store_list *list);
void sqlite_count(struct store *store, struct store_list *list);

/* walk.c */
void sqlite_walk(struct tier *tier, struct tier_walk *walk);
void sqlite_locate(struct tier *tier, struct tier_locate *locate);

/* setup.c */
void sqlite_setup(struct tier *tier, struct tier_setup *setup);
