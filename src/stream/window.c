/* Reads the primary for a follower, a window at a time.
 *
 * A window is a range of arrivals, or of starts for the stored records that come first. A walk
 * gives its rows in no order, yet a follower should get older records before newer ones. So a
 * window that overflows a slice is narrowed and read again. One that cannot be narrowed is
 * delivered as it comes, and the cursor keeps the walk's position. */
#include "stream/slicing.h"

#include <stdlib.h>

static int64_t *window_start(struct slicing *self)
{
    return in_history(self) ? &self->cursor->history_from_ms : &self->cursor->done_before;
}

static void bound_arrivals(struct slicing *self, int64_t from, int64_t before)
{
    before = before == FOREVER_MS ? 0 : before;
    if (has_sequence(self->primary)) {
        self->query.sequence_from = from;
        self->query.sequence_before = before;
    } else {
        self->query.arrived_from_ms = from;
        self->query.written_before_ms = before;
    }
}

void window_walk(struct slicing *self)
{
    struct follow_cursor *cursor = self->cursor;
    struct window *window = &cursor->window;
    window->end = window->end ? window->end : FOREVER_MS;
    if (window->walk.length == 0) {
        window->settled = self->settled;
        self->walk_is_fresh = true;
    }
    self->query = self->follower->query;
    if (in_history(self)) {
        self->query.since_ms = cursor->history_from_ms;
        self->query.upto_ms = window->end - (window->end != FOREVER_MS);
        bound_arrivals(self, 0, cursor->history_before);
    } else {
        bound_arrivals(self, cursor->done_before, window->end);
    }
    self->step.walk = (struct tier_walk){.call = co_call(&self->co),
                                         .kind = WALK_RECORDS,
                                         .query = &self->query,
                                         .position = &window->walk};
    self->primary->ops->walk(self->primary, &self->step.walk);
}

actstore_error *window_take_step(struct slicing *self, actstore_error *error)
{
    struct buffer *position = &self->cursor->window.walk;
    if (error_is(error, ACTSTORE_INVALID) && position->length > 0) {
        /* The position is from before the primary was made anew, so the window begins again. */
        actstore_error_free(error);
        buffer_clear(position);
        rows_free(&self->found);
        return NULL;
    }
    return error ? error : rows_move(&self->found, &self->step.walk.rows);
}

static int compare_arrivals(const void *a, const void *b)
{
    int64_t left = follower_arrival(a);
    int64_t right = follower_arrival(b);
    return (left > right) - (left < right);
}

/* Cosmos DB dates records in whole seconds, so arrivals cannot be told apart more finely. */
static int64_t step_of(const struct slicing *self)
{
    return in_history(self) || has_sequence(self->primary) ? 1 : SECOND_MS;
}

/* Ends the window in the middle of what it has given so far. False if that is no narrower. */
bool window_narrow(struct slicing *self)
{
    struct window *window = &self->cursor->window;
    struct rows *found = &self->found;
    /* Each narrowing throws rows away. A primary that is merely slow would never get further. */
    bool is_full = found->count >= SLICE_ROWS || found->bytes >= self->follower->slice_bytes;
    if (!self->walk_is_fresh || found->count == 0 || (!is_full && window->narrowings > 0)) {
        return false;
    }
    int64_t start = *window_start(self);
    int64_t end = 0;
    if (in_history(self)) {
        rows_sort(found);
        end = found->items[found->count / 2].key.start_ms;
    } else {
        qsort(found->items, found->count, sizeof *found->items, compare_arrivals);
        end = min_i64(follower_arrival(&found->items[found->count / 2]), window->settled);
    }
    /* Rows usually come oldest first. If once was not enough, they do not. */
    if (window->narrowings > 0) {
        end = min_i64(end, start + (window->end - start) / 2);
    }
    int64_t step = step_of(self);
    end = max_i64(end / step, start / step + 1) * step;
    if (end >= window->end || (!in_history(self) && end > window->settled)) {
        return false;
    }
    window->end = end;
    window->narrowings++;
    buffer_clear(&window->walk);
    rows_free(found);
    return true;
}

/* The next window is as wide, or wider if this one held little. */
void window_pass(struct slicing *self, size_t rows_found)
{
    struct follow_cursor *cursor = self->cursor;
    struct window *window = &cursor->window;
    bool history = in_history(self);
    int64_t width = window->end - *window_start(self);
    int64_t next_end =
        min_i64(window->end + width * (rows_found < SLICE_ROWS / 4 ? 2 : 1), FOREVER_MS);

    if (history) {
        cursor->history_from_ms = window->end;
    } else {
        cursor->done_before = max_i64(cursor->done_before, min_i64(window->end, window->settled));
        cursor->view_from_ms =
            has_sequence(self->primary) ? 0 : max_i64(cursor->view_from_ms, cursor->done_before);
        self->follower->ends_round = window->end == FOREVER_MS;
    }
    bool reaches_present = next_end > (history ? mux_now_ms(self->mux) : self->settled);
    window->end = window->end == FOREVER_MS ? 0 : reaches_present ? FOREVER_MS : next_end;
    window->narrowings = 0;
    buffer_clear(&window->walk);
}
