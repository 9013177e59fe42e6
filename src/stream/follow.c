#include "stream/follow.h"

#include "io/coroutine.h"
#include "packing/packing.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH_ROWS = 200,
    SLICE_BYTES = 32 << 20,
    TOKEN_LEAST_ID_BYTES = 19
};

struct delivering {
    struct coroutine co;
    struct follower *follower;
    struct stream_batch *batch;
    struct rows outgoing;
    size_t taken; /* from the end of the follower's pending rows */
    union {
        struct call call;
        struct unpack unpack;
    } step;
};

static actstore_error *take_batch(struct delivering *self)
{
    const struct rows *pending = &self->follower->pending;
    actstore_error *error = NULL;
    size_t packed = 0;
    while (!error && self->taken < min_size(pending->count, self->follower->batch_rows) &&
           packed < PACKED_ROWS_PER_BATCH) {
        const struct row *row = &pending->items[pending->count - ++self->taken];
        packed += stream_needs_parts(row);
        error = rows_add(&self->outgoing, row_of(record_retain(row->record), row->written_ms));
    }
    return error ? error : seen_reserve(&self->follower->seen, self->taken);
}

static void move_past_batch(struct delivering *self)
{
    struct follower *follower = self->follower;
    struct rows *pending = &follower->pending;
    struct follow_cursor *cursor = &follower->cursor;
    for (size_t i = 0; i < self->taken; i++) {
        struct row *row = &pending->items[--pending->count];
        seen_add(&follower->seen, (struct seen_id){seen_hash(row), follower_arrival(row)});
        if (cursor->history_from_ms != FOREVER_MS) {
            cursor->repeats_before_ms =
                max_i64(cursor->repeats_before_ms, min_i64(row->key.start_ms + 1, FOREVER_MS));
        }
        row_free(row);
    }
    if (pending->count == 0) {
        rows_free(pending);
        follower_end_slice(follower, self->batch->primary);
    }
    self->batch->more = pending->count > 0 || !follower->ends_round;
}

static actstore_error *deliver(struct coroutine *co, actstore_error *error)
{
    struct delivering *self = (struct delivering *)co;
    struct stream_batch *batch = self->batch;

    CO_BEGIN(co);
    if (self->follower->pending.count == 0) {
        self->step.call = co_call(co);
        CO_TRY(co, follower_read_slice(self->follower, batch, &self->step.call));
    }
    if ((error = take_batch(self))) {
        return error;
    }
    self->step.unpack =
        (struct unpack){.call = co_call(co), .rows = &self->outgoing, .detail = DETAIL_FULL};
    CO_TRY(co, packing_unpack(batch->packing, &self->step.unpack));
    stream_keep_matches(&self->outgoing, &self->follower->filter);
    batch->verdict = self->follower->verdict;
    if ((error = batch->deliver(batch, &self->outgoing))) {
        return error;
    }
    move_past_batch(self);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    rows_free(&((struct delivering *)co)->outgoing);
}

static void follower_next(struct stream *stream, struct stream_batch *batch)
{
    struct delivering *self = co_new(sizeof *self, &batch->call, deliver, clean_up);
    if (self) {
        self->follower = CONTAINER_OF(stream, struct follower, stream);
        self->batch = batch;
        co_run(&self->co);
    }
}

static void follower_free(struct stream *stream)
{
    struct follower *follower = CONTAINER_OF(stream, struct follower, stream);
    rows_free(&follower->pending);
    follow_cursor_free(&follower->cursor);
    follow_cursor_free(&follower->next);
    seen_free(&follower->seen);
    free(follower);
}

/* Without ids, the cursor would repeat all that has been delivered of a slice. This one is the
 * cursor after the slice, moved back just far enough to take in the rows that are pending. */
static struct follow_cursor cursor_in_slice(const struct follower *follower)
{
    const struct follow_cursor *before = &follower->cursor;
    const struct rows *pending = &follower->pending;
    struct follow_cursor cursor = follower->next;
    cursor.window = (struct window){0};
    if (before->history_from_ms != FOREVER_MS) {
        int64_t start_ms = pending->items[pending->count - 1].key.start_ms;
        cursor.history_from_ms = min_i64(cursor.history_from_ms, start_ms);
        cursor.history_before = FOREVER_MS;
        return start_ms >= before->history_from_ms ? cursor : *before;
    }
    int64_t from = FOREVER_MS;
    for (size_t i = 0; i < pending->count; i++) {
        from = min_i64(from, follower_arrival(&pending->items[i]));
    }
    from = max_i64(from - (pending->items[0].sequence ? 0 : DATING_SLACK_MS), 1);
    cursor.done_before = max_i64(before->done_before, min_i64(cursor.done_before, from));
    cursor.view_from_ms = max_i64(before->view_from_ms, min_i64(cursor.view_from_ms, from));
    return cursor;
}

/* The ids and the walk's position only prevent repeats, so a token is safe without them. */
void follower_token(const struct follower *follower, bool is_short, struct buffer *token)
{
    uint64_t filter = filter_hash(&follower->filter, follower->ns);
    struct follow_cursor cursor = follower->cursor;
    if (is_short) {
        cursor.window.walk = (struct buffer){0};
    }
    bool may_fit = !is_short || follower->seen.count < SHORT_TOKEN_BYTES / TOKEN_LEAST_ID_BYTES;
    if (may_fit) {
        follow_cursor_encode(&cursor, &follower->seen, filter, token);
    }
    if (!may_fit || (is_short && token->length > SHORT_TOKEN_BYTES)) {
        cursor = follower->pending.count > 0 ? cursor_in_slice(follower) : cursor;
        cursor.window.walk = (struct buffer){0};
        buffer_clear(token);
        follow_cursor_encode(&cursor, &(struct seen){0}, filter, token);
    }
}

static bool is_between_rounds(const struct follower *follower)
{
    return follower->ends_round && follower->pending.count == 0 &&
           follower->cursor.history_from_ms == FOREVER_MS && follower->cursor.window.end == 0;
}

/* A follower will deliver what arrives from done_before on, less the ids that it has seen. Only the
 * one whose done_before is earlier can stand for both, if they agree on the ids from there on. */
bool follower_can_replace(const struct follower *follower, const struct follower *other)
{
    const struct follow_cursor *ours = &follower->cursor;
    const struct follow_cursor *theirs = &other->cursor;
    /* The other has forgotten the ids before this, so we must have read past them. A cursor that
     * counts in sequence numbers has no view_from_ms, and no slack. */
    int64_t forgotten_before = theirs->done_before - (theirs->view_from_ms ? DATING_SLACK_MS : 0);
    return is_between_rounds(follower) && is_between_rounds(other) &&

           ours->done_before <= theirs->done_before &&
           max_i64(ours->done_before, ours->view_from_ms) >= forgotten_before &&
           ours->began_ms <= max_i64(theirs->began_ms, theirs->done_before) &&
           filter_hash(&follower->filter, follower->ns) == filter_hash(&other->filter, other->ns) &&
           seen_is_within(&follower->seen, theirs->done_before, &other->seen) &&
           seen_is_within(&other->seen, ours->done_before, &follower->seen);
}

actstore_error *follower_new(const struct query *query, const struct runtime *runtime,
                             const char *token, struct follower **out)
{
    struct follower *follower = calloc(1, sizeof *follower);
    if (!follower) {
        return error_no_memory();
    }
    follower->stream =
        (struct stream){.next = follower_next, .free = follower_free, .ns = follower->ns};
    snprintf(follower->ns, sizeof follower->ns, "%s", query->ns);
    follower->filter = *query->filter;
    follower->batch_rows = query->limit ? min_size(query->limit, BATCH_ROWS) : BATCH_ROWS;
    follower->query = query_all(follower->ns);
    follower->query.filter = &follower->filter;
    follower->query.detail = DETAIL_FULL;
    follower->query.max_bytes = query->max_bytes;
    follower->slice_bytes =
        query->max_bytes ? min_size(query->max_bytes, SLICE_BYTES) : SLICE_BYTES;

    actstore_error *error = NULL;
    if (token) {
        error = follow_cursor_decode(&follower->cursor, &follower->seen,
                                     filter_hash(query->filter, query->ns), token);
    } else {
        follower->created_tick = runtime_tick(runtime);
        follower->cursor = (struct follow_cursor){.since_ms = query->since_ms,
                                                  .history_from_ms = query->since_ms,
                                                  .began_ms = runtime_wall_ms(runtime)};
    }
    if (error) {
        follower_free(&follower->stream);
        return error;
    }
    *out = follower;
    return NULL;
}
