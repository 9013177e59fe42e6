/* A container's data: ranges, the versions of its documents, and indexes over them.
 *
 * A write only appends a row to its range's log. Indexes and extracted values are made when a
 * query first wants them, and catch up with the log each time they are used.
 *
 * Keys, ids and effective partition keys (EPKs) are kept as JSON strings, quotes included. A quote
 * sorts below every hex digit, so strcmp orders EPKs rightly. */
#ifndef SIM_STORE_H
#define SIM_STORE_H

#include "json.h"
#include "sim.h"

#define SIM_KEY_SPACE (UINT64_C(1) << 32) /* ranges divide this span of positions */

enum {
    SIM_BOUND_SIZE = 36,
    SIM_RID_SIZE = 25,
    SIM_MAX_SORT_KEYS = 8,
};

/* What outlives a container, and may be set before it exists. */
typedef struct {
    sim_controls controls;
    sim_meters meters;
    sim_map partition_limits; /* key -> int64_t */
    uint64_t requests;        /* for throttle_every */
} sim_profile;

typedef struct {
    char *key, *epk;
    int64_t bytes; /* of its documents' latest versions */
    size_t rows;
} sim_partition;

/* One version of a document, or its deletion. */
typedef struct sim_row {
    struct sim_row *older, *newer;
    sim_partition *partition;
    uint64_t lsn;
    uint64_t rid; /* order of creation in the container, from 1 */
    int64_t written_ms;
    int64_t ts;    /* earlier than written_ms if it came from another region */
    int64_t ttl_s; /* 0: the container's */
    bool deleted;
    bool expired;       /* under a TTL that has since been changed */
    uint32_t size;      /* without system fields */
    sim_value document; /* with them */
    sim_value id, etag;
    sim_value *values; /* by column */
    size_t value_count;
    char text[];
} sim_row;

typedef struct {
    size_t count;
    size_t columns[SIM_MAX_SORT_KEYS];
    bool reversed[SIM_MAX_SORT_KEYS];
} sim_sort;

/* Rows in log order, and sorted copies of them. */
typedef struct {
    sim_list rows;
    sim_list orders;
} sim_bucket;

typedef struct {
    int id;
    int *ancestors;
    size_t ancestor_count;
    uint64_t from, to; /* positions */
    char min[SIM_BOUND_SIZE], max[SIM_BOUND_SIZE];
    uint64_t lsn;
    sim_bucket log;   /* owns the rows */
    sim_list indexes; /* by column */
    size_t writes_since_purge;
    int64_t purged_ms;
    bool crowded;    /* a partition was found full since the last purge */
    double spent_ru; /* since the last refill, plus any debt */
    int64_t refilled_s;
} sim_range;

/* A path that a query has filtered or sorted on. */
typedef struct {
    char *path;
    bool indexed;
} sim_column;

enum {
    SIM_COLUMN_EPK, /* no path: it orders a scan of the whole container */
    SIM_COLUMN_KEY,
};

typedef struct {
    bool enabled;
    sim_list rules;
    sim_list composites; /* of sim_sort */
} sim_policy;

typedef struct {
    char *database, *name;
    char *definition; /* JSON */
    char rid[SIM_RID_SIZE], database_rid[SIM_RID_SIZE];
    uint64_t rid_bytes; /* what `rid` encodes, lowest byte first */
    sim_profile *profile;
    int hash_version;
    int64_t default_ttl_s; /* 0: TTL is off; -1: on, with no default */
    double throughput;     /* 0: none provisioned */
    sim_policy policy;
    sim_list columns;
    sim_list ranges; /* in key order */
    int next_range_id;
    uint64_t last_rid, last_etag;
    sim_map partitions; /* key -> sim_partition */
    sim_map latest;     /* key and id -> sim_row */
    sim_map queries;    /* SQL -> sim_query */
    sim_buf scratch;
} sim_container;

/* epk.c */
void sim_epk_bound(uint64_t position, int version, char quoted[SIM_BOUND_SIZE]);

/* ranges.c */
void sim_ranges_create(sim_container *c, int count);
void sim_range_free(void *range);
sim_range *sim_range_by_id(const sim_container *c, long id);
sim_range *sim_range_by_epk(const sim_container *c, const char *epk);
sim_range *sim_range_by_key(sim_container *c, sim_value key);
/* The key's EPK, in the container's scratch buffer. */
const char *sim_key_epk(sim_container *c, sim_value key);
/* On success the range is freed. */
bool sim_range_split(sim_container *c, sim_range *range);

/* rid.c */
void sim_database_rid(const char *name, char rid[SIM_RID_SIZE]);
/* `number` tells it from every other container of the account. */
void sim_container_set_rids(sim_container *c, uint64_t number);
void sim_document_rid(const sim_container *c, uint64_t number, char rid[SIM_RID_SIZE]);

/* rows.c */
sim_row *sim_row_latest(sim_container *c, sim_value key, sim_value id);
/* Whether a replica that has reached `lsn` shows this row. */
bool sim_row_visible(const sim_container *c, const sim_row *row, uint64_t lsn, int64_t now_ms);
/* True too if the key is undefined. */
bool sim_row_has_key(const sim_row *row, sim_value key);
/* The document as such a replica shows it, or NULL. */
sim_row *sim_row_find(sim_container *c, sim_value key, sim_value id, uint64_t lsn, int64_t now_ms);
/* Writes a version under the range's next LSN, which the caller then commits by counting it. Its
 * _ts is `travelled_ms` before now. */
sim_row *sim_row_append(sim_container *c, sim_range *range, sim_value key, sim_value document,
                        bool deleted, int64_t now_ms, int64_t travelled_ms);
/* Takes back the rows that were not committed. */
void sim_rows_roll_back(sim_container *c, sim_range *range);
/* Before the TTL changes: keeps what has expired from coming back. */
void sim_rows_settle_expiry(sim_container *c, int64_t now_ms);
/* Frees the rows that no replica can show any more. */
void sim_rows_purge(sim_container *c, sim_range *range, int64_t now_ms, int64_t lag_ms);
void sim_row_free(void *row);
void sim_partition_free(void *partition);
/* The first position in the log past this LSN. */
size_t sim_log_after(const sim_range *range, uint64_t lsn);
/* The LSN that the range had reached at a time. */
uint64_t sim_log_lsn_at(const sim_range *range, int64_t time_ms);

/* index.c */
size_t sim_column_of(sim_container *c, const char *path);
sim_value sim_row_value(const sim_container *c, sim_row *row, size_t column);
/* The rows that hold this string in this column, or NULL if there are none. */
sim_bucket *sim_index_lookup(const sim_container *c, sim_range *range, size_t column,
                             sim_value string);
/* The bucket's rows by the sort's keys, then by rid. */
const sim_list *sim_bucket_sorted(const sim_container *c, sim_bucket *bucket, const sim_sort *sort);
void sim_indexes_drop(sim_range *range);

/* policy.c */
/* Replaces the container's policy; or leaves it, and says what is wrong with the new one. */
const char *sim_policy_set(sim_container *c, sim_value json, bool ttl_on);
void sim_policy_clear(sim_policy *policy);
bool sim_policy_indexes(const sim_policy *policy, const char *path);
bool sim_policy_has_composite(const sim_policy *policy, const sim_sort *sort);
/* The index entries that a document costs, besides its id. */
size_t sim_policy_entries(sim_container *c, sim_value document);
/* Turns the first `len` bytes of /a/b into "a""b", in place of what `path` held. */
bool sim_policy_path(sim_buf *path, const char *text, size_t len);

#endif
