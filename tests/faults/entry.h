/* One key of the store: the record that is put under it, and what has become of that. */
#pragma once

#include "support/client.h"

enum {
    SPACES = 4,
    ACTIONS = 3,
    STATUS_CODES = 4,
    WORKERS = 3,
    FOLLOWERS = 2,
    ENTRIES_MAX = 1 << 14,
    KEY_SIZE = 64,
    ANY = -1,
    /* The client id of writers that are no handle: stock OpenWhisk, and producers on Kafka. */
    OUTSIDER = 0
};

extern const char *const space_names[SPACES];
extern const char *const action_names[ACTIONS];

enum payload {
    PAYLOAD_PLAIN,
    PAYLOAD_SCRIPTS,
    PAYLOAD_FRACTION,
    /* Only actstore can keep these on Cosmos DB. */
    PAYLOAD_FRAGILE,
    PAYLOAD_OVERSIZED
};

enum content {
    CONTENT_RECORD,
    CONTENT_TOMBSTONE,
    CONTENT_FOREIGN
};

/* What one worker's handle has been told of a version, and when first. FOREVER_MS if never. */
struct witness {
    int client;
    int64_t put_ms;
    int64_t deleted_ms;
    int64_t shown_ms;  /* a list had it */
    int64_t missed_ms; /* a later list did not, after its delete */
};

/* One document that the primary has held under the key. Times are the run's, and FOREVER_MS for
 * what has not happened. A *date* is by the store's clock, which on SQLite may step. */
struct version {
    enum content content;
    int variant; /* ANY while a record that is stored in packed form has not been read */
    bool by_stock;
    int64_t written_ms;
    int64_t replaced_ms;
    int64_t container_ms; /* when its primary was created */
    int64_t dropped_ms;   /* and deleted */
    int64_t date_ms;
    int64_t expiry_date_ms;
    bool expired_unseen; /* under a TTL that was shortened, and lengthened again afterwards */
    bool may_be_purged;  /* the clock passed its expiry, and was then set back */

    /* The first acknowledgements of a record. */
    int64_t put_ms;
    int64_t deleted_ms;
    bool deleted_by_stock;
    int64_t repaired_ms; /* a repair ended that must have found it */
    struct witness witnesses[WORKERS];
};

/* Its two variants differ in their result alone, and conflict with each other. */
struct entry {
    uint64_t number; /* the id; its low bits are the index in model.entries */
    int space;
    int action;
    int status_code;
    enum payload payload;
    size_t extra_log_bytes;
    int64_t start_ms;

    /* Oldest first. A key has several records in turn if it is put again once it is free. */
    struct version *versions;
    size_t version_count;

    int64_t first_put_ms;
    bool put_pending; /* no put of it has had an answer */
    bool delete_pending;
    bool archived;
    struct delivery {
        uint32_t follower; /* counts the followers that have been in this place */
        size_t count;
    } deliveries[FOLLOWERS];
    struct buffer history; /* a line for each thing that happened, for reports */
};

bool entry_is_listed_before(const struct entry *a, const struct entry *b);
/* Its key in the primary: "namespace|activationId". Returns `key`. */
const char *entry_key(const struct entry *entry, char key[KEY_SIZE]);
size_t entry_log_bytes(const struct entry *entry);
void entry_render_result(const struct entry *entry, int variant, struct buffer *out);
void entry_render(const struct entry *entry, int variant, struct buffer *out);
/* The variant that a record's `result` belongs to. */
int variant_of(struct span result);

void entry_add_history(struct entry *entry, int64_t at_ms, int client, const char *deed,
                       const char *outcome);
void entry_describe(const struct entry *entry, struct buffer *out);
