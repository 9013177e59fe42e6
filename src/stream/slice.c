/* Reads a follower's next slice.
 *
 * The primary is the truth, and the view only lets a follower see records cheaply. So the cursor
 * moves past a record for good (done_before) only when the primary has been read that far, or a
 * watermark from the change feed vouches for the view that far. Until then the ids that were
 * delivered are remembered. Without such a watermark, the primary is read every few minutes to that
 * end: a *sweep*. A put that stopped between its two writes is thus delivered once, however much
 * later it is repeated.
 */
#include "stream/slicing.h"

enum {
    SLICE_MS = 2000,

    /* A sweep is due after this long, or once it would let the follower forget this many ids. */
    SWEEP_AFTER_MS = 600000,
    SWEEP_AFTER_IDS = 8192
};

int64_t follower_arrival(const struct row *row)
{
    return row->sequence ? row->sequence : row->written_ms;
}

void follower_end_slice(struct follower *follower, const struct tier *primary)
{
    int64_t slack = has_sequence(primary) ? 0 : DATING_SLACK_MS;
    struct follow_cursor ended = follower->cursor;
    follower->cursor = follower->next;
    follower->next = ended;
    if (follower->cursor.history_from_ms >= follower->cursor.repeats_before_ms) {
        seen_forget_before(&follower->seen, follower->cursor.done_before - slack);
    }
}

/* A shortened record is judged once it is whole. */
static bool may_match(const struct follower *follower, const struct record *record)
{
    return record && (record->packed.data || filter_matches(&follower->filter, record));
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
        if (wanted && open && !seen_has(&follower->seen, seen_hash(row)) &&
            may_match(follower, row->record)) {
            error = rows_add(&follower->pending, *row);
            *row = (struct row){0};
        }
    }
    rows_free(rows);
    return error;
}

/* ---- The view ---- */

/* A token may move between handles whose local views got the same record at different times. So a
 * local view dates a copy's arrival as the primary does, and is read from what is done there. */
static int64_t view_from_ms(const struct slicing *self)
{
    return self->coverage->is_local ? self->cursor->done_before : self->cursor->view_from_ms;
}

static bool sweep_is_due(const struct slicing *self)
{
    const struct follow_cursor *cursor = self->cursor;
    const struct coverage *coverage = self->coverage;
    if (coverage->is_local ||
        (coverage->vouched_ms && cursor->done_before >= coverage->writes_from_ms)) {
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
    const struct coverage *coverage = self->coverage;
    if (has_sequence(self->primary)) {
        return REASON_DIRECT;
    }
    if (!coverage->trusted) {
        return coverage->reason;
    }
    /* A put that stopped half-way may have been written any time before its start, so no sweep of
     * arrivals would make up for a history that lacks it. */
    bool covered = in_history(self)
                       ? coverage->vouched_ms && cursor->history_from_ms >= coverage->starts_from_ms
                       : view_from_ms(self) + self->timing.lag_ms >= coverage->writes_from_ms;
    if (!covered || self->view_tried || cursor->window.end) {
        return REASON_BEFORE_VIEW;
    }
    return !in_history(self) && sweep_is_due(self) ? REASON_SWEEP : REASON_VIEW_COMPLETE;
}

static void ask_view(struct slicing *self)
{
    struct store_list *list = &self->step.list;
    *list = (struct store_list){.call = co_call(&self->co), .query = self->follower->query};
    list->query.limit = SLICE_ROWS + 1;
    if (in_history(self)) {
        list->query.since_ms = self->cursor->history_from_ms;
    } else {
        list->query.arrived_from_ms = view_from_ms(self);
    }
    view_reader_list(self->reader, list);
}

/* Consumes the view's error, and says why the primary must be asked after all, if it must. */
static enum reason judge_view(struct slicing *self, actstore_error *error)
{
    struct rows *rows = &self->step.list.rows;
    bool overflows = error_is(error, ACTSTORE_TOO_LARGE) || rows->count > SLICE_ROWS;
    enum reason reason = view_reader_judge(self->reader, &self->step.list, error);
    reason = overflows ? REASON_BEFORE_VIEW : reason;
    if (reason != REASON_VIEW_COMPLETE) {
        rows_free(rows);
        self->view_tried = true;
    }
    return reason;
}

static void pass_view(struct slicing *self)
{
    const struct coverage *coverage = self->coverage;
    struct follow_cursor *cursor = self->cursor;
    if (in_history(self)) {
        /* Records past the watermark are left to the arrivals. */
        cursor->done_before = min_i64(cursor->done_before, coverage->vouched_ms);
        cursor->history_from_ms = FOREVER_MS;
        return;
    }
    if (cursor->done_before >= coverage->writes_from_ms || coverage->is_local) {
        cursor->done_before = max_i64(cursor->done_before, coverage->vouched_ms);
    }
    cursor->view_from_ms =
        max_i64(cursor->view_from_ms, coverage->is_local ? cursor->done_before : self->settled);
    self->follower->ends_round = true;
}

/* ---- The slice ---- */

static bool must_stop(const struct slicing *self, const struct rows *rows, size_t share)
{
    return rows->count >= SLICE_ROWS / share ||
           rows->bytes >= self->follower->slice_bytes / share ||
           runtime_tick(self->runtime) >= self->stop_tick;
}

static actstore_error *read_slice(struct coroutine *co, actstore_error *error)
{
    struct slicing *self = (struct slicing *)co;
    struct follower *follower = self->follower;
    struct verdict *verdict = &follower->verdict;
    struct mux *mux = self->mux;
    self->timing = mux_facts(mux).timing; /* the policy may have been read during the wait */

    CO_BEGIN(co);
    if (!self->reader || !follow_cursor_copy(self->cursor, &follower->cursor)) {
        return error_no_memory();
    }
    if (has_sequence(self->primary)) {
        self->step.check_format = (struct mux_check_format){.call = co_call(co)};
        CO_TRY(co, mux_check_format(mux, &self->step.check_format));
        CO_TRY(co, slice_locate(self));
        slice_start_by_sequence(self);
    } else {
        CO_TRY(co, view_reader_load(self->reader, co_call(co)));
        if (!mux_facts(mux).knows_time || !self->primary->knows_regions) {
            /* Any reply tells the time. How late a write can arrive depends on the regions. */
            self->step.describe = (struct tier_describe){.call = co_call(co)};
            CO_TRY(co, self->primary->ops->describe(self->primary, &self->step.describe));
        }
        slice_start_by_time(self);
    }

    do {
        *verdict = (struct verdict){.reason = choose(self)};
        if (verdict->reason == REASON_VIEW_COMPLETE) {
            CO_AWAIT(co, ask_view(self));
            verdict->reason = judge_view(self, error);
        }
        if (verdict->reason == REASON_VIEW_COMPLETE) {
            verdict->complete_from_ms = self->coverage->starts_from_ms;
            if ((error = keep_due(self, &self->step.list.rows))) {
                return error;
            }
            pass_view(self);
            continue;
        }

        verdict->watermark_ms = self->coverage->watermark_ms;
        self->view_tried = true;
        do {
            CO_AWAIT(co, window_walk(self));
            if ((error = window_take_step(self, error))) {
                return error;
            }
        } while (!self->step.walk.finished && !must_stop(self, &self->found, 1));

        if (self->step.walk.finished || !window_narrow(self)) {
            size_t count = self->found.count;
            if ((error = keep_due(self, &self->found))) {
                return error;
            }
            if (!self->step.walk.finished) {
                break;
            }
            window_pass(self, count);
        }
    } while (!follower->ends_round && !must_stop(self, &follower->pending, 4));

    rows_sort(&follower->pending);
    view_reader_count_round(self->reader, verdict->reason);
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
    view_reader_close(self->reader);
}

void follower_read_slice(struct follower *follower, const struct stream_batch *batch,
                         struct call *call)
{
    struct slicing *self = co_new(sizeof *self, call, read_slice, clean_up);
    if (self) {
        follower->ends_round = false;
        self->follower = follower;
        self->runtime = call->job->runtime;
        self->mux = batch->mux;
        self->primary = batch->primary;
        self->cursor = &follower->next;
        self->stop_tick =
            runtime_tick(self->runtime) + min_i64(job_remaining_ms(call->job) / 3, SLICE_MS);
        self->reader = view_reader_open(batch->mux, follower->ns, !follower->has_read);
        follower->has_read = true;
        self->coverage = self->reader ? view_reader_coverage(self->reader) : NULL;
        co_run(&self->co);
    }
}
