#include "base/table.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

static struct table_entry **bucket_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void chain(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = bucket_of(table, entry->hash);
    entry->chain = *bucket;
    *bucket = entry;
}

static void unlink_use(struct table *table, struct table_entry *entry)
{
    *(entry->newer ? &entry->newer->older : &table->newest) = entry->older;
    *(entry->older ? &entry->older->newer : &table->oldest) = entry->newer;
}

static void link_newest(struct table *table, struct table_entry *entry)
{
    entry->newer = NULL;
    entry->older = table->newest;
    *(table->newest ? &table->newest->newer : &table->oldest) = entry;
    table->newest = entry;
}

static bool grow(struct table *table)
{
    size_t bucket_count = table->bucket_count ? table->bucket_count * 2 : 16;
    struct table_entry **buckets = calloc(bucket_count, sizeof *buckets);
    if (!buckets) {
        return false;
    }
    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = bucket_count;
    for (struct table_entry *entry = table->oldest; entry; entry = entry->newer) {
        chain(table, entry);
    }
    return true;
}

struct table_entry *table_find(struct table *table, const char *key)
{
    if (table->count == 0) {
        return NULL;
    }
    uint64_t hash = hash_bytes(key, strlen(key));
    for (struct table_entry *entry = *bucket_of(table, hash); entry; entry = entry->chain) {
        if (entry->hash == hash && strcmp(entry->key, key) == 0) {
            unlink_use(table, entry);
            link_newest(table, entry);
            return entry;
        }
    }
    return NULL;
}

bool table_add(struct table *table, struct table_entry *entry, const char *key)
{
    if (table->count == table->bucket_count && !grow(table)) {
        return false;
    }
    entry->key = key;
    entry->hash = hash_bytes(key, strlen(key));
    chain(table, entry);
    link_newest(table, entry);
    table->count++;
    return true;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **link = bucket_of(table, entry->hash);
    while (*link != entry) {
        link = &(*link)->chain;
    }
    *link = entry->chain;
    unlink_use(table, entry);
    table->count--;
}

void table_free(struct table *table, void (*release)(struct table_entry *entry))
{
    struct table_entry *entry = table->oldest;
    while (entry) {
        struct table_entry *newer = entry->newer;
        release(entry);
        entry = newer;
    }
    free(table->buckets);
    *table = (struct table){0};
}
