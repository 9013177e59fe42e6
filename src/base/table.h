/* A hash table of entries that their owners embed and allocate, kept in order of last use.
 * Zero-initialised is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_entry {
    const char *key; /* lives as long as the entry */
    uint64_t hash;
    struct table_entry *chain;
    struct table_entry *newer;
    struct table_entry *older;
};

struct table {
    struct table_entry **buckets;
    size_t bucket_count;
    size_t count;
    struct table_entry *newest;
    struct table_entry *oldest;
};

/* Finding an entry makes it the newest. */
struct table_entry *table_find(struct table *table, const char *key);
/* `key` must be absent. False without memory. */
bool table_add(struct table *table, struct table_entry *entry, const char *key);
void table_remove(struct table *table, struct table_entry *entry);
/* Passes every entry to `release`, and leaves the table empty. */
void table_free(struct table *table, void (*release)(struct table_entry *entry));
