/* Versions of documents: writing them, deciding who sees them, and purging them. */
#include "store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const sim_buf *item_name(sim_container *c, const char *key, size_t key_len, sim_value id)
{
    sim_buf_clear(&c->scratch);
    sim_buf_add(&c->scratch, key, key_len);
    sim_buf_add(&c->scratch, id.text, id.len);
    return &c->scratch;
}

sim_row *sim_row_latest(sim_container *c, sim_value key, sim_value id)
{
    const sim_buf *name = item_name(c, key.text, key.len, id);
    return sim_map_get(&c->latest, name->data, name->len);
}

static int64_t stored_bytes(const sim_row *row)
{
    return row && !row->deleted ? row->size : 0;
}

/* Either may be NULL, but not both. */
static void replace_latest(sim_container *c, const sim_row *before, sim_row *after)
{
    const sim_row *any = after ? after : before;
    sim_partition *partition = any->partition;
    const sim_buf *name = item_name(c, partition->key, strlen(partition->key), any->id);
    sim_map_set(&c->latest, name->data, name->len, after);
    partition->bytes += stored_bytes(after) - stored_bytes(before);
}

static bool exists(const sim_container *c, const sim_row *row, int64_t now_ms)
{
    int64_t ttl_s = row->ttl_s ? row->ttl_s : c->default_ttl_s;
    bool expired = row->expired || (ttl_s > 0 && now_ms / 1000 >= row->ts + ttl_s);
    return !row->deleted && !(expired && c->default_ttl_s != 0);
}

void sim_rows_settle_expiry(sim_container *c, int64_t now_ms)
{
    for (size_t i = 0; i < c->ranges.count; i++) {
        const sim_list *log = &((sim_range *)c->ranges.items[i])->log.rows;
        for (size_t k = 0; k < log->count; k++) {
            sim_row *row = log->items[k];
            row->expired = !exists(c, row, now_ms);
        }
    }
}

bool sim_row_visible(const sim_container *c, const sim_row *row, uint64_t lsn, int64_t now_ms)
{
    return row->lsn <= lsn && (!row->newer || row->newer->lsn > lsn) && exists(c, row, now_ms);
}

bool sim_row_has_key(const sim_row *row, sim_value key)
{
    return !key.type || strncmp(row->partition->key, key.text, key.len) == 0;
}

sim_row *sim_row_find(sim_container *c, sim_value key, sim_value id, uint64_t lsn, int64_t now_ms)
{
    sim_row *row = sim_row_latest(c, key, id);
    while (row && row->lsn > lsn) {
        row = row->older;
    }
    return row && exists(c, row, now_ms) ? row : NULL;
}

static sim_partition *partition_of(sim_container *c, sim_value key)
{
    sim_partition *partition = sim_map_get(&c->partitions, key.text, key.len);
    if (!partition) {
        const char *epk = sim_key_epk(c, key);
        partition = sim_alloc(sizeof *partition);
        partition->key = sim_copy(key.text, key.len);
        partition->epk = sim_copy(epk, strlen(epk));
        sim_map_set(&c->partitions, key.text, key.len, partition);
    }
    return partition;
}

void sim_partition_free(void *partition)
{
    sim_partition *p = partition;
    free(p->key);
    free(p->epk);
    free(p);
}

static bool is_system_field(sim_value name)
{
    static const char *const fields[] = {"_rid", "_self", "_etag", "_attachments", "_ts", "_lsn"};
    for (size_t i = 0; name.text[1] == '_' && i < SIM_COUNT(fields); i++) {
        if (sim_json_is(name, fields[i])) {
            return true;
        }
    }
    return false;
}

/* Makes a row of the document, with the service's own system fields in place of any it had. */
static sim_row *new_row(sim_container *c, sim_value document, uint64_t rid, int64_t dated_ms)
{
    sim_buf *text = &c->scratch;
    sim_buf_clear(text);
    sim_buf_text(text, "{");
    for (sim_value name, item = {0}; sim_json_next(document, &name, &item);) {
        if (!is_system_field(name)) {
            sim_buf_add(text, name.text, name.len + 1 + item.len);
            sim_buf_text(text, ",");
        }
    }
    size_t size = text->len;
    char own[SIM_RID_SIZE];
    sim_document_rid(c, rid, own);
    sim_buf_format(text, "\"_rid\":\"%s\",\"_self\":\"dbs/%s/colls/%s/docs/%s/\",\"_etag\":", own,
                   c->database_rid, c->rid, own);
    size_t etag_offset = text->len;
    sim_buf_format(text,
                   "\"\\\"00000000-0000-0000-0000-%012" PRIx64
                   "\\\"\",\"_attachments\":\"attachments/\",\"_ts\":%" PRId64 "}",
                   ++c->last_etag, dated_ms / 1000);

    sim_row *row = sim_resize(NULL, sizeof *row + text->len + 1);
    *row = (sim_row){.rid = rid, .ts = dated_ms / 1000, .size = (uint32_t)size};
    memcpy(row->text, text->data, text->len + 1);
    row->document = (sim_value){.type = SIM_OBJECT, .text = row->text, .len = (uint32_t)text->len};
    row->id = sim_json_get(row->document, "id");
    row->etag = sim_json_at(row->text + etag_offset);
    row->ttl_s = (int64_t)sim_json_get(row->document, "ttl").number;
    return row;
}

sim_row *sim_row_append(sim_container *c, sim_range *range, sim_value key, sim_value document,
                        bool deleted, int64_t now_ms, int64_t travelled_ms)
{
    sim_row *older = sim_row_latest(c, key, sim_json_get(document, "id"));
    uint64_t rid = older && exists(c, older, now_ms) ? older->rid : ++c->last_rid;
    sim_row *row = new_row(c, document, rid, now_ms - travelled_ms);
    row->written_ms = now_ms;
    row->lsn = range->lsn + 1;
    row->deleted = deleted;
    row->partition = partition_of(c, key);
    row->partition->rows++;
    row->older = older;
    if (older) {
        older->newer = row;
    }
    replace_latest(c, older, row);
    sim_list_add(&range->log.rows, row);
    range->writes_since_purge++;
    return row;
}

void sim_row_free(void *row)
{
    free(((sim_row *)row)->values);
    free(row);
}

static void remove_row(sim_container *c, sim_row *row)
{
    if (row->older) {
        row->older->newer = row->newer;
    }
    if (row->newer) {
        row->newer->older = row->older;
    } else {
        replace_latest(c, row, row->older);
    }
    if (--row->partition->rows == 0) {
        sim_map_set(&c->partitions, row->partition->key, strlen(row->partition->key), NULL);
        sim_partition_free(row->partition);
    }
    sim_row_free(row);
}

void sim_rows_roll_back(sim_container *c, sim_range *range)
{
    sim_list *log = &range->log.rows;
    for (size_t committed = sim_log_after(range, range->lsn); log->count > committed;) {
        remove_row(c, log->items[--log->count]);
    }
}

void sim_rows_purge(sim_container *c, sim_range *range, int64_t now_ms, int64_t lag_ms)
{
    uint64_t replicated = sim_log_lsn_at(range, now_ms - lag_ms);
    sim_list *log = &range->log.rows;
    size_t kept = 0;
    for (size_t i = 0; i < log->count; i++) {
        sim_row *row = log->items[i];
        if (row->lsn > replicated || sim_row_visible(c, row, replicated, now_ms)) {
            log->items[kept++] = row;
        } else {
            remove_row(c, row);
        }
    }
    if (kept < log->count) {
        log->count = kept;
        sim_indexes_drop(range);
    }
    range->writes_since_purge = 0;
    range->purged_ms = now_ms;
    range->crowded = false;
}

static size_t first_past(const sim_range *range, uint64_t lsn, int64_t time_ms)
{
    size_t low = 0;
    for (size_t high = range->log.rows.count; low < high;) {
        size_t middle = (low + high) / 2;
        const sim_row *row = range->log.rows.items[middle];
        if (row->lsn > lsn || row->written_ms > time_ms) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

size_t sim_log_after(const sim_range *range, uint64_t lsn)
{
    return first_past(range, lsn, INT64_MAX);
}

uint64_t sim_log_lsn_at(const sim_range *range, int64_t time_ms)
{
    size_t next = first_past(range, range->lsn, time_ms);
    if (next == range->log.rows.count) {
        return range->lsn;
    }
    return ((const sim_row *)range->log.rows.items[next])->lsn - 1;
}
