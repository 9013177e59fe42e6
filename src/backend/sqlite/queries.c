/* Lists and counts. Both go along an index in slices (slices.h), and are told of every entry, so
 * that a slice ends in time even if nothing matches.
 *
 * Each slice sees the file as it is by then, and yet the answer is exact:
 * - A record keeps its place in the index. So one that is there throughout is met once.
 * - The first slice notes the last sequence number, and later rows are left out. Otherwise a list
 *   could show a new record further down, but not an earlier write in the part it had passed, and a
 *   poller would skip that one.
 * - The first slice also fixes which rows count as expired.
 *
 * So the answer is the first slice's snapshot, less some of the records that were deleted or purged
 * while the read ran. Those are writes that overlap the read, which may show either way. So may a
 * copy that is replaced meanwhile, as it keeps its sequence number. The multiplexer discards a
 * view's answer that took so long that copies on which it relies may have been purged. */
#include "backend/sqlite/bodies.h"
#include "backend/sqlite/cursor.h"
#include "backend/sqlite/expiry.h"
#include "backend/sqlite/operations.h"
#include "backend/sqlite/task.h"

#include <stdio.h>

enum {
    GLANCES_PER_PARSE = 8
};

/* The key of an index entry: its start and id, or its arrival, partition and sequence number. */
struct entry {
    int64_t time_ms;
    char text[PARTITION_SIZE];
    int64_t sequence;
};

struct reading {
    struct task task;
    bool counting;
    bool begun;

    /* Fixed by the first slice. */
    enum statement statement;
    int64_t last_sequence;
    int64_t cutoff_ms;
    int64_t arrived_before_ms;

    struct entry after; /* the next slice begins after this one */
};

static bool in_list_order(const struct reading *self)
{
    return self->statement != SQL_SCAN_ARRIVED;
}

static int64_t written_before_ms(const struct query *query)
{
    return query->written_before_ms ? query->written_before_ms : INT64_MAX;
}

static void begin_in_list_order(struct reading *self, const struct query *query)
{
    struct sort_key upto = {.start_ms = query->upto_ms, .id = "\x7f"};
    const struct sort_key *after =
        query->after && sort_key_compare(query->after, &upto) > 0 ? query->after : &upto;
    bool is_local_view = self->task.tier->database->primary;
    self->statement = is_local_view && filter_term(query->filter, TERM_CAUSE) ? SQL_SCAN_CAUSE
                      : filter_term(query->filter, TERM_NAME)                 ? SQL_SCAN_ACTION
                                                                              : SQL_SCAN_NAMESPACE;
    self->after.time_ms = after->start_ms;
    memcpy(self->after.text, after->id, sizeof after->id);
}

/* In the primary, a row's arrival is also the time by which it was written, and expires. */
static void begin_by_arrival(struct reading *self, const struct query *query)
{
    bool in_primary = self->task.tier->id == TIER_PRIMARY;
    self->statement = SQL_SCAN_ARRIVED;
    self->after.time_ms = max_i64(query->arrived_from_ms, in_primary ? self->cutoff_ms : 0);
    self->arrived_before_ms = in_primary ? written_before_ms(query) : INT64_MAX;
}

static void begin(struct reading *self, const struct store_list *list)
{
    struct sqlite_tier *tier = self->task.tier;
    job_pay(list->call.job, tier->id, 0, true);
    tier->database->runtime->metrics.tiers[tier->id].queries++;
    self->begun = true;
    self->last_sequence = tier->state.last_sequence;
    self->cutoff_ms = expiry_cutoff_ms(tier);
    bool by_arrival = !list->query.ns || list->query.arrived_from_ms != 0;
    (by_arrival ? begin_by_arrival : begin_in_list_order)(self, &list->query);
}

/* `after` must outlive the cursor. */
static struct cursor open_scan(const struct reading *self, const struct store_list *list,
                               const struct entry *after)
{
    struct sqlite_tier *tier = self->task.tier;
    const struct query *query = &list->query;
    struct cursor cursor = cursor_open(
        tier, self->statement,
        VALUES(text_value(tier->id == TIER_VIEW ? list->partition : query->ns),
               integer_value(written_before_ms(query)), integer_value(query->since_ms),
               integer_value(after->time_ms), text_value(after->text),
               integer_value(query->written_after_ms ? query->written_after_ms : INT64_MIN),
               integer_value(after->sequence), integer_value(self->last_sequence),
               integer_value(self->cutoff_ms), integer_value(self->arrived_before_ms)));
    cursor_bind_filter(&cursor, query->filter);
    cursor.error = cursor.error ? cursor.error : expiry_check_clock(tier);
    return cursor;
}

static void note_entry(struct reading *self, struct cursor *cursor)
{
    bool by_key = in_list_order(self);
    struct span text = cursor_bytes(cursor, by_key ? COLUMN_ID : SCANNED_PARTITION);
    self->after.time_ms = cursor_integer(cursor, by_key ? COLUMN_START : SCANNED_ARRIVAL);
    self->after.sequence = cursor_integer(cursor, SCANNED_SEQUENCE);
    snprintf(self->after.text, sizeof self->after.text, "%.*s", (int)text.length,
             text.data ? text.data : "");
}

/* The index by arrival is in no order of starts, so it cannot apply `upto` and `after` itself. */
static bool is_in_range(const struct query *query, const struct sort_key *key)
{
    return key->start_ms <= query->upto_ms &&
           (!query->after || sort_key_compare(key, query->after) > 0);
}

/* Takes the match at the cursor, and returns how many bytes that counts for. A body that was only
 * glanced at takes a small part of the time of one that was parsed. */
static size_t take_match(struct reading *self, struct store_list *list, struct cursor *cursor,
                         struct body_reader *bodies)
{
    if (self->counting && in_list_order(self)) {
        list->count++;
        return 0;
    }
    struct row row = cursor_row(cursor, false);
    if (cursor->error || !is_in_range(&list->query, &row.key)) {
        return 0;
    }
    if (self->counting) {
        list->count++;
        return 0;
    }
    if (list->query.detail != DETAIL_KEYS) {
        cursor->error =
            body_read(bodies, cursor_integer(cursor, SCANNED_SEQUENCE),
                      (int)cursor_integer(cursor, SCANNED_STATUS), list->query.detail, &row);
    }
    cursor_keep(cursor, row, &list->rows);
    if (!cursor->error) {
        cursor->error = check_max_bytes(rows_footprint(&list->rows), list->query.max_bytes);
    }
    return row.record ? bodies->text.length : bodies->text.length / GLANCES_PER_PARSE;
}

static bool is_full(const struct reading *self, const struct store_list *list)
{
    return in_list_order(self) && list->query.limit > 0 && list->rows.count == list->query.limit;
}

static actstore_error *read_slice(struct task *task)
{
    struct reading *self = (struct reading *)task;
    struct store_list *list = CONTAINER_OF(task->request, struct store_list, call);
    if (!self->begun) {
        begin(self, list);
    }
    const struct entry after = self->after;
    struct cursor cursor = open_scan(self, list, &after);
    struct body_reader bodies = {
        .tier = task->tier, .filter = list->query.filter, .max_bytes = list->query.max_bytes};
    while (!task->unfinished && cursor_next(&cursor)) {
        bool matches = cursor_integer(&cursor, SCANNED_STATUS) >= 0;
        size_t loaded_bytes = matches ? take_match(self, list, &cursor, &bodies) : 0;
        if (is_full(self, list)) {
            break;
        }
        if (!slice_spend(&task->sliced.slice, loaded_bytes)) {
            note_entry(self, &cursor);
            task->unfinished = true;
        }
    }
    body_reader_close(&bodies);
    if (!task->unfinished && !in_list_order(self)) {
        rows_sort(&list->rows);
        rows_slice(&list->rows, 0, list->query.limit ? list->query.limit : SIZE_MAX);
    }
    return cursor_close(&cursor);
}

static void start(struct store *store, struct store_list *list, bool counting)
{
    struct reading *self = task_new(store, &list->call, sizeof *self);
    if (self) {
        self->task.rows = &list->rows;
        self->counting = counting;
        task_read_in_slices(&self->task, list->query.ns, read_slice);
    }
}

void sqlite_list(struct store *store, struct store_list *list)
{
    start(store, list, false);
}

void sqlite_count(struct store *store, struct store_list *list)
{
    start(store, list, true);
}
