#include "stream/follow.h"

#include "io/coroutine.h"
#include "packing/packing.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH_ROWS = 200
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
    while (!error && self->taken < min_size(pending->count, BATCH_ROWS) &&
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

void follower_token(const struct follower *follower, struct buffer *token)
{
    follow_cursor_encode(&follower->cursor, &follower->seen,
                         filter_hash(&follower->filter, follower->ns), token);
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
    follower->query = query_all(follower->ns);
    follower->query.filter = &follower->filter;
    follower->query.detail = DETAIL_FULL;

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
