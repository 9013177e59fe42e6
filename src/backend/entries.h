/* The keys that a tier holds, as WALK_ENTRIES gives them: one after another in a buffer. */
#pragma once

#include "base/buffer.h"

struct tier_entry {
    bool is_record;        /* a live one, unlike a tombstone or another program's document */
    const char *partition; /* with `id`, where the tier keeps it; see tier_remove */
    const char *id;
    struct span detail; /* JSON, or empty: its "_packed", or the body of a tier_doc */
};

/* None of the three may hold a NUL. */
void entries_append(struct buffer *entries, bool is_record, struct span partition, struct span id,
                    struct span detail);
/* Takes the next entry off `rest`, from which it borrows. False at the end. */
bool entries_next(struct span *rest, struct tier_entry *entry);
