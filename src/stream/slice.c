/* Reads a follower's next slice.
 *
 * The primary is the truth, and the view only lets a follower see records cheaply. So the place
 * moves past a record for good (done_before) only when the primary has been read that far, or a
 * watermark from the change feed vouches for the view that far. Until then the ids that were
 * delivered are remembered. Without such a watermark, the primary is read every few minutes to that
 * end: a *sweep*. A put that stopped between its two writes is thus delivered once, however much
 * later it is repeated.
 *
 * The primary is read a window of arrivals at a time, or of starts for the stored records that come
 * first. A walk gives its rows in no order, so a window that overflows a slice is narrowed and read
 * again. One that cannot be narrowed is delivered as it comes, and the place keeps the walk's
 * position. */
#include "io/coroutine.h"
#include "mux/health.h"
#include "mux/load/load_control.h"
#include "mux/load_coverage.h"
#include "stream/follow.h"

#include <stdlib.h>

enum {
    SLICE_ROWS = 10000,
    SLICE_BYTES = 32 << 20,
    SLICE_MS = 2000,

    /* A sweep is due after this long, or once it would let the follower forget this many ids. */
    SWEEP_AFTER_MS = 600000,
    SWEEP_AFTER_IDS = 8192,

    /* A copy may be dated a little later than its record, so ids are kept that much longer. */
    DATING_SLACK_MS = 15000
};

struct slicing {
    struct coroutine co;
    struct follower *follower;
    struct mux *mux;
    struct follow_cursor *cursor; /* the follower's `next` */
    int64_t stop_at_ms;           /* on the loop's clock: no further step begins after this */
    int64_t settled;              /* all that arrived before this is visible */
    bool view_tried;
    bool walk_is_fresh; /* `found` holds all that the window's walk has given */

    struct job view_job;
    struct mux_load_coverage load;
    struct query query;
    struct rows found;
    union {
        struct mux_check_format check_format;
        struct tier_locate locate;
        struct tier_describe describe;
        struct store_list list;
        struct tier_walk walk;
    } step;
};

static bool has_sequence(const struct mux *mux)
{
    return mux->primary->ops->locate != NULL;
}

int64_t follower_arrival(const struct row *row)
{
    return row->sequence ? row->sequence : row->written_ms;
}

static int64_t slack_of(const struct mux *mux)
{
    return has_sequence(mux) ? 0 : DATING_SLACK_MS;
}

void follower_end_slice(struct follower *follower, const struct mux *mux)
{
    struct follow_cursor ended = follower->cursor;
    follower->cursor = follower->next;
    follower->next = ended;
    if (follower->cursor.history_from_ms >= follower->cursor.repeats_before_ms) {
        seen_forget_before(&follower->seen, follower->cursor.done_before - slack_of(mux));
    }
}

static bool in_history(const struct slicing *self)
{
    return self->cursor->history_from_ms != FOREVER_MS;
}

/* ---- Where to begin ---- */

/* When the follower was made, by the store's clock. */
static int64_t beginning_ms(const struct slicing *self)
{
    struct mux *mux = self->mux;
    int64_t now_ms = mux_now_ms(mux);
    int64_t by_machine_ms = self->cursor->began_ms;
    int64_t created_ms = self->follower->created_ms;
    int64_t by_age_ms = now_ms - (created_ms ? runtime_tick(mux->runtime) - created_ms : 0);

    if (!mux->primary->has.own_clock) {
        /* The machine's clock is the store's, but it may have been set back since. */
        bool stopped = mux->runtime->stopped_clock_ms != SETTING_UNSET;
        return min_i64(by_machine_ms, stopped ? now_ms : by_age_ms);
    }
    int64_t began_ms =
        created_ms ? by_age_ms : min_i64(by_machine_ms - mux->timing.margin_ms, now_ms);
    return began_ms - mux->timing.clock_error_ms;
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

static void locate(struct slicing *self)
{
    struct follow_cursor *cursor = self->cursor;
    int64_t after_ms = cursor->done_ms ? cursor->done_ms : beginning_ms(self) - 1;
    self->step.locate = (struct tier_locate){.call = co_call(&self->co), .after_ms = after_ms};
    self->mux->primary->ops->locate(self->mux->primary, &self->step.locate);
}

/* A file that was restored or made anew gives out old numbers again, and then the time decides. */
static void start_by_sequence(struct slicing *self)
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

static void start_by_time(struct slicing *self)
{
    struct mux *mux = self->mux;
    struct follow_cursor *cursor = self->cursor;
    int64_t now_ms = mux_now_ms(mux);
    int64_t present_ms = now_ms + mux->timing.clock_error_ms + 1;
    /* A write is dated in whole seconds, and a moment before even the first replica shows it.
     * Nothing bounds the delay from another region, so the widest allowance that there is must do.
     */
    int64_t delay_ms = mux->primary->late_writes ? mux->timing.margin_ms : mux->timing.lag_ms;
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
            max_i64(self->settled - mux->timing.margin_ms, 1);
        cursor->began_ms = min_i64(cursor->began_ms, cursor->done_before);
    }
}

/* Moves the rows that are due from `rows` to the slice, and frees the others. */
static actstore_error *keep_due(struct slicing *self, struct rows *rows)
{
    struct follower *follower = self->follower;
    const struct follow_cursor *cursor = self->cursor;
    actstore_error *error = NULL;
    for (size_t i = 0; i < rows->count && !error; i++) {
        struct row *row = &rows->items[i];
        bool wanted = row->key.start_ms >= cursor->since_ms || row->written_ms >= cursor->began_ms;
        bool open = in_history(self) || follower_arrival(row) >= cursor->done_before;
        if (wanted && open && !seen_has(&follower->seen, seen_hash(row))) {
            error = rows_add(&follower->pending, *row);
            *row = (struct row){0};
        }
    }
    rows_free(rows);
    return error;
}

/* ---- The view ---- */

static bool sweep_is_due(const struct slicing *self)
{
    const struct follow_cursor *cursor = self->cursor;
    const struct coverage *coverage = &self->load.coverage;
    if (coverage->vouched_ms && cursor->done_before >= coverage->writes_from_ms) {
        return false;
    }
    return self->settled - max_i64(cursor->done_before, cursor->began_ms) > SWEEP_AFTER_MS ||
           seen_count_before(&self->follower->seen, self->settled - DATING_SLACK_MS) >
               SWEEP_AFTER_IDS;
}

/* REASON_VIEW_COMPLETE if the view is to be asked, and otherwise why it is not. */
static enum reason choose(const struct slicing *self)
{
    const struct follow_cursor *cursor = self->cursor;
    const struct coverage *coverage = &self->load.coverage;
    if (has_sequence(self->mux)) {
        return REASON_DIRECT;
    }
    if (coverage->distrust != REASON_DIRECT) {
        return coverage->distrust;
    }
    /* A put that stopped half-way may have been written any time before its start, so no sweep of
     * arrivals would make up for a history that lacks it. */
    bool covered =
        in_history(self)
            ? coverage->vouched_ms && cursor->history_from_ms >= coverage->starts_from_ms
            : cursor->view_from_ms + self->mux->timing.lag_ms >= coverage->writes_from_ms;
    if (!covered || self->view_tried || cursor->window.end) {
        return REASON_BEFORE_VIEW;
    }
    return !in_history(self) && sweep_is_due(self) ? REASON_SWEEP : REASON_VIEW_COMPLETE;
}

static void ask_view(struct slicing *self)
{
    struct store_list *list = &self->step.list;
    *list = (struct store_list){.call = co_call_in(&self->co, &self->view_job),
                                .query = self->follower->query};
    list->query.limit = SLICE_ROWS + 1;
    if (in_history(self)) {
        list->query.since_ms = self->cursor->history_from_ms;
    } else {
        list->query.arrived_from_ms = self->cursor->view_from_ms;
    }
    mux_list_view(self->load.cache, &self->load.coverage, list);
}

/* Consumes the view's error, and says why the primary must be asked after all, if it must. */
static enum reason judge_view(struct slicing *self, actstore_error *error)
{
    const struct coverage *coverage = &self->load.coverage;
    struct rows *rows = &self->step.list.rows;
    enum reason reason = REASON_VIEW_COMPLETE;
    if (error_is(error, ACTSTORE_TOO_LARGE) || rows->count > SLICE_ROWS) {
        reason = REASON_BEFORE_VIEW;
    } else if (coverage_doubts(coverage, rows)) {
        reason = REASON_DOUBTFUL_COPY;
    } else if (error || !mux_coverage_holds(self->mux, coverage)) {
        reason = REASON_VIEW_FAILED;
    }
    if (error) {
        health_report(self->mux, self->load.cache, error);
    }
    if (reason != REASON_VIEW_COMPLETE) {
        rows_free(rows);
        self->view_tried = true;
    }
    return reason;
}

static void pass_view(struct slicing *self)
{
    const struct coverage *coverage = &self->load.coverage;
    struct follow_cursor *cursor = self->cursor;
    if (in_history(self)) {
        /* Records past the watermark are left to the arrivals. */
        cursor->done_before = min_i64(cursor->done_before, coverage->vouched_ms);
        cursor->history_from_ms = FOREVER_MS;
        return;
    }
    cursor->view_from_ms = max_i64(cursor->view_from_ms, self->settled);
    if (cursor->done_before >= coverage->writes_from_ms) {
        cursor->done_before = max_i64(cursor->done_before, coverage->vouched_ms);
    }
    self->follower->ends_round = true;
}

/* ---- The primary ---- */

static int64_t *window_start(struct slicing *self)
{
    return in_history(self) ? &self->cursor->history_from_ms : &self->cursor->done_before;
}

static void bound_arrivals(struct slicing *self, int64_t from, int64_t before)
{
    before = before == FOREVER_MS ? 0 : before;
    if (has_sequence(self->mux)) {
        self->query.sequence_from = from;
        self->query.sequence_before = before;
    } else {
        self->query.arrived_from_ms = from;
        self->query.written_before_ms = before;
    }
}

static void walk_window(struct slicing *self)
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
    self->mux->primary->ops->walk(self->mux->primary, &self->step.walk);
}

static actstore_error *take_step(struct slicing *self, actstore_error *error)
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

static bool must_stop(const struct slicing *self, const struct rows *rows, size_t share)
{
    return rows->count >= SLICE_ROWS / share || rows->bytes >= SLICE_BYTES / share ||
           runtime_tick(self->mux->runtime) >= self->stop_at_ms;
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
    return in_history(self) || has_sequence(self->mux) ? 1 : SECOND_MS;
}

/* Ends the window in the middle of what it has given so far. False if that is no narrower. */
static bool narrow_window(struct slicing *self)
{
    struct window *window = &self->cursor->window;
    struct rows *found = &self->found;
    /* Each narrowing throws rows away. A primary that is merely slow would never get further. */
    bool is_full = found->count >= SLICE_ROWS || found->bytes >= SLICE_BYTES;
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
static void pass_window(struct slicing *self, size_t rows_found)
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
            has_sequence(self->mux) ? 0 : max_i64(cursor->view_from_ms, cursor->done_before);
        self->follower->ends_round = window->end == FOREVER_MS;
    }
    bool reaches_present = next_end > (history ? mux_now_ms(self->mux) : self->settled);
    window->end = window->end == FOREVER_MS ? 0 : reaches_present ? FOREVER_MS : next_end;
    window->narrowings = 0;
    buffer_clear(&window->walk);
}

/* ---- The slice ---- */

static void note_round(struct slicing *self)
{
    enum reason distrust = self->load.coverage.distrust;
    self->mux->runtime->metrics.answers[self->follower->verdict.reason]++;
    if (!has_sequence(self->mux) && (distrust == REASON_DIRECT || distrust == REASON_PAUSED)) {
        load_on_read(self->load.cache, true);
    }
}

static actstore_error *read_slice(struct coroutine *co, actstore_error *error)
{
    struct slicing *self = (struct slicing *)co;
    struct follower *follower = self->follower;
    struct verdict *verdict = &follower->verdict;
    struct mux *mux = self->mux;

    CO_BEGIN(co);
    if (!self->load.cache || !follow_cursor_copy(self->cursor, &follower->cursor)) {
        return error_no_memory();
    }
    if (has_sequence(mux)) {
        self->step.check_format = (struct mux_check_format){.call = co_call(co)};
        CO_TRY(co, mux_check_format(mux, &self->step.check_format));
        CO_TRY(co, locate(self));
        start_by_sequence(self);
    } else {
        self->view_job = health_view_job(co->job);
        self->load.call = co_call_in(co, &self->view_job);
        CO_TRY(co, mux_load_coverage(&self->load));
        if (!mux_knows_time(mux)) {
            /* Any reply tells the time. */
            self->step.describe = (struct tier_describe){.call = co_call(co)};
            CO_TRY(co, mux->primary->ops->describe(mux->primary, &self->step.describe));
        }
        start_by_time(self);
    }

    do {
        *verdict = (struct verdict){.reason = choose(self)};
        if (verdict->reason == REASON_VIEW_COMPLETE) {
            CO_AWAIT(co, ask_view(self));
            verdict->reason = judge_view(self, error);
        }
        if (verdict->reason == REASON_VIEW_COMPLETE) {
            verdict->complete_from_ms = self->load.coverage.starts_from_ms;
            if ((error = keep_due(self, &self->step.list.rows))) {
                return error;
            }
            pass_view(self);
            continue;
        }

        verdict->watermark_ms = self->load.coverage.watermark_ms;
        self->view_tried = true;
        do {
            CO_AWAIT(co, walk_window(self));
            if ((error = take_step(self, error))) {
                return error;
            }
        } while (!self->step.walk.finished && !must_stop(self, &self->found, 1));
        mux_primary_ranges(mux);

        if (self->step.walk.finished || !narrow_window(self)) {
            size_t count = self->found.count;
            if ((error = keep_due(self, &self->found))) {
                return error;
            }
            if (!self->step.walk.finished) {
                break;
            }
            pass_window(self, count);
        }
    } while (!follower->ends_round && !must_stop(self, &follower->pending, 4));

    rows_sort(&follower->pending);
    note_round(self);
    self->follower = NULL;
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct slicing *self = (struct slicing *)co;
    if (self->follower) {
        rows_free(&self->follower->pending); /* it has failed */
    }
    rows_free(&self->found);
    ns_release(self->load.cache);
}

void follower_read_slice(struct follower *follower, struct mux *mux, struct call *call)
{
    struct slicing *self = co_new(sizeof *self, call, read_slice, clean_up);
    if (self) {
        follower->ends_round = false;
        self->follower = follower;
        self->mux = mux;
        self->cursor = &follower->next;
        self->stop_at_ms =
            runtime_tick(mux->runtime) + min_i64(job_remaining_ms(call->job) / 3, SLICE_MS);
        self->load.cache = ns_hold(mux, follower->ns);
        co_run(&self->co);
    }
}
