/* Where a follower's slice starts, and up to where the primary can be taken to have settled.
 *
 * A new follower knows only when it was made, and by this machine's clock. Its first slice turns
 * that into an arrival: a sequence number on SQLite, and a time of the service on Cosmos DB. Every
 * slice then checks that the cursor still makes sense, since a file can be restored and a clock can
 * be set back. When in doubt the cursor moves back, as a record too many is better than one lost.
 */
#include "stream/slicing.h"

/* When the follower was made, by the store's clock. */
static int64_t beginning_ms(const struct slicing *self)
{
    int64_t now_ms = mux_now_ms(self->mux);
    int64_t by_machine_ms = self->cursor->began_ms;
    int64_t created_tick = self->follower->created_tick;
    int64_t by_age_ms = now_ms - (created_tick ? runtime_tick(self->runtime) - created_tick : 0);

    if (!self->primary->has.own_clock) {
        /* The machine's clock is the store's, but it may have been set back since. */
        bool stopped = self->runtime->stopped_clock_ms != SETTING_UNSET;
        return min_i64(by_machine_ms, stopped ? now_ms : by_age_ms);
    }
    int64_t began_ms =
        created_tick ? by_age_ms : min_i64(by_machine_ms - self->timing.margin_ms, now_ms);
    return began_ms - self->timing.clock_error_ms;
}

/* Ids from a token of format 1 have no arrival. They are kept as if they had just come. */
static void date_ids(struct seen *seen, int64_t arrival)
{
    for (size_t i = 0; i < seen->capacity; i++) {
        if (seen->slots[i].arrival == FOREVER_MS) {
            seen->slots[i].arrival = arrival;
        }
    }
}

void slice_locate(struct slicing *self)
{
    struct follow_cursor *cursor = self->cursor;
    int64_t after_ms = cursor->done_ms ? cursor->done_ms : beginning_ms(self) - 1;
    self->step.locate = (struct tier_locate){.call = co_call(&self->co), .after_ms = after_ms};
    self->primary->ops->locate(self->primary, &self->step.locate);
}

/* A file that was restored or made anew gives out old numbers again, and then the time decides. */
void slice_start_by_sequence(struct slicing *self)
{
    const struct tier_locate *located = &self->step.locate;
    struct follow_cursor *cursor = self->cursor;
    if (cursor->done_before == 0) {
        cursor->began_ms = cursor->done_ms ? cursor->began_ms : 0;
        cursor->history_before = located->end;
        date_ids(&self->follower->seen, located->end);
    }
    if (cursor->done_before == 0 || located->first < cursor->done_before) {
        cursor->done_before = located->first;
        cursor->window.end = 0;
        buffer_clear(&cursor->window.walk);
    }
    cursor->done_ms = max_i64(located->latest_ms, 1);
    self->settled = located->end;
}

void slice_start_by_time(struct slicing *self)
{
    struct follow_cursor *cursor = self->cursor;
    int64_t now_ms = mux_now_ms(self->mux);
    int64_t present_ms = now_ms + self->timing.clock_error_ms + 1;
    /* A write is dated in whole seconds, and a moment before even the first replica shows it.
     * Nothing bounds the delay from another region, so the widest allowance that there is must do.
     */
    int64_t delay_ms = self->primary->late_writes ? self->timing.margin_ms : self->timing.lag_ms;
    self->settled = max_i64((now_ms - delay_ms - 2 * SECOND_MS) / SECOND_MS * SECOND_MS, 1);

    if (cursor->done_before == 0) {
        if (cursor->done_ms) {
            cursor->done_before = cursor->done_ms + 1;
        } else {
            cursor->began_ms = max_i64(beginning_ms(self), 1);
            cursor->done_before =
                min_i64(cursor->began_ms, in_history(self) ? self->settled : FOREVER_MS);
            cursor->view_from_ms = cursor->done_before;
        }
        cursor->history_before = present_ms;
        date_ids(&self->follower->seen, present_ms);
    }
    if (present_ms < max_i64(cursor->done_before, cursor->view_from_ms)) {
        /* The service's clock was set back. */
        cursor->done_before = cursor->view_from_ms =
            max_i64(self->settled - self->timing.margin_ms, 1);
        cursor->began_ms = min_i64(cursor->began_ms, cursor->done_before);
    }
}
