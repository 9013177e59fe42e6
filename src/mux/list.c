/* Lists and counts: this is where it is decided when the view may answer.
 *
 * The answer must be what the primary alone would give. The view holds only recent records, so each
 * question gets a time, `complete_from`: the view has every match that starts at or after it. The
 * view is asked for those alone. If they fill the page, or `since` asks for nothing earlier, that
 * is the answer. Otherwise the primary is asked for what starts earlier, and the two are joined.
 *
 * Three things go into that, each in a file of coverage/:
 * - coverage.c says whether the view is trusted at all, and from which start on;
 * - quiet_since.c moves that start back, where an earlier answer showed that nothing is there;
 * - lateness.c says whether this question may be answered by a view that trails the primary.
 *
 * `plan` puts them together before anything is asked, and `judge_view` decides whether the view's
 * answer is enough. `answer`, at the end, is the whole sequence.
 *
 * A *dear* list is one that asks the primary, or reads much of the view. If a thousand ran at once
 * they would share the connections, all take too long, and all be asked again. So they take turns,
 * and no namespace gets more than a share. One that had to wait plans again, since the view may be
 * able to answer it by then. That is how a queue of fan-outs melts away after an outage. */
#include "io/coroutine.h"
#include "mux/coverage/quiet_since.h"
#include "mux/load/load_control.h"
#include "mux/view_reader.h"

/* A longer skip is made over keys alone, so that the records skipped are never loaded. */
enum {
    LONGEST_LOADED_SKIP = 256
};

struct listing {
    struct coroutine co;
    struct mux *mux;
    struct store_list *request;
    bool counting;
    struct query query; /* of the pass under way */
    struct sort_key last_skipped;

    struct job wait_job;
    struct turn turn;
    struct view_reader reader;
    struct store_list part;
    bool is_poll;
    bool must_wait; /* for a turn */
    int outdated_tries;
    int64_t asked_ms;      /* the answer shows what was stored by then; 0 if the time was unknown */
    uint64_t answers_then; /* see shown_keep */
};

static size_t rows_needed(const struct listing *self)
{
    return self->query.skip + self->query.limit;
}

/* For a view that trails the primary: REASON_VIEW_COMPLETE if it is recent enough for this
 * question, and otherwise why it is not. Sets as of when a poll is answered. */
static enum reason judge_lateness(struct listing *self)
{
    struct mux *mux = self->mux;
    const struct coverage *coverage = &self->reader.coverage;
    const struct shown *shown = &self->reader.cache->shown;
    struct verdict *verdict = &self->request->verdict;
    bool is_caught_up = self->reader.has_had_round;

    if (is_caught_up) {
        /* The process may have stalled since its round began. */
        self->asked_ms = min_i64(self->asked_ms, coverage->watermark_ms);
    }
    /* Once the clock has been set back, dates no longer say what was stored by when. */
    if (!self->is_poll || mux_latest_ms(mux) > mux_now_ms(mux) + mux->timing.clock_error_ms) {
        return is_caught_up ? REASON_VIEW_COMPLETE : REASON_FRESH;
    }
    verdict->as_of_ms = max_i64(coverage->watermark_ms, shown->before_ms);
    self->asked_ms = min_i64(self->asked_ms, verdict->as_of_ms);
    if (is_caught_up || (verdict->as_of_ms == coverage->watermark_ms &&
                         (!mux->local || local_has_round(mux->local, shown->rounds)))) {
        return REASON_VIEW_COMPLETE;
    }
    if (!shown_has_no_news(shown, &self->query,
                           coverage->now_ms - mux->runtime->settings->max_lag_ms)) {
        return REASON_VIEW_BEHIND;
    }
    verdict->as_of_ms = shown->asked_ms;
    return REASON_NO_NEWS;
}

/* Decides who is asked first, and as of when. Returns REASON_VIEW_COMPLETE for the view, and
 * otherwise why the view is passed over. */
static enum reason plan(struct listing *self)
{
    struct mux *mux = self->mux;
    const struct coverage *coverage = &self->reader.coverage;
    const struct query *query = &self->query;
    struct verdict *verdict = &self->request->verdict;

    *verdict =
        (struct verdict){.complete_from_ms = FOREVER_MS, .watermark_ms = coverage->watermark_ms};
    self->answers_then = self->reader.cache->shown.answers;
    self->asked_ms = mux_knows_time(mux) ? coverage->now_ms : 0;
    if (!coverage->trusted) {
        return coverage->reason;
    }
    enum reason lateness = coverage->watermark_ms ? judge_lateness(self) : REASON_VIEW_COMPLETE;
    if (lateness == REASON_NO_NEWS || (lateness != REASON_VIEW_COMPLETE && !coverage->is_local)) {
        return lateness;
    }

    /* What an earlier answer showed relies on a steady clock, and saves nothing if queries are
     * free. */
    int64_t quiet_ms = mux->primary->has.metered
                           ? quiet_lookup(&mux->quiet, query, coverage->writes_from_ms)
                           : FOREVER_MS;
    verdict->complete_from_ms = min_i64(coverage->starts_from_ms, quiet_ms);
    int64_t newest_ms = min_i64(query->upto_ms, query->after ? query->after->start_ms : FOREVER_MS);
    if (newest_ms < verdict->complete_from_ms || verdict->complete_from_ms >= FOREVER_MS) {
        return REASON_BEFORE_VIEW;
    }

    if (lateness != REASON_VIEW_COMPLETE) {
        return lateness; /* only now, so that no round is read for what the view does not reach */
    }

    /* A count shows no copies, so none can be ruled out as doubtful. */
    if (self->counting && coverage->exact_from_ms > coverage->expired_ms) {
        return REASON_DOUBTFUL_COPY;
    }
    /* A retry can leave a record under two keys, and counts cannot be deduplicated. */
    struct query in_view = *query;
    in_view.since_ms = max_i64(query->since_ms, verdict->complete_from_ms);
    bool spread = self->counting && view_reader_is_spread(&self->reader, &in_view);
    return spread ? REASON_REROUTED : REASON_VIEW_COMPLETE;
}

/* One row more than is needed tells whether more exist. */
static void prepare_part(struct listing *self)
{
    self->part = (struct store_list){.call = co_call(&self->co), .query = self->query};
    self->part.query.skip = 0;
    self->part.query.limit = rows_needed(self) + 1 - self->request->rows.count;
    self->part.query.written_before_ms = self->request->verdict.as_of_ms;
}

static void ask_view(struct listing *self)
{
    prepare_part(self);
    self->part.query.since_ms =
        max_i64(self->query.since_ms, self->request->verdict.complete_from_ms);
    (self->counting ? view_reader_count : view_reader_list)(&self->reader, &self->part);
}

/* Consumes the view's answer, or its error, and returns who answers the question and why. */
static enum reason judge_view(struct listing *self, actstore_error *error)
{
    struct store_list *request = self->request;
    bool filled = !self->counting && self->part.rows.count >= rows_needed(self);
    bool complete = request->verdict.complete_from_ms <= self->query.since_ms;

    enum reason reason = view_reader_judge(&self->reader, &self->part, error);
    if (reason != REASON_VIEW_COMPLETE) {
        return reason;
    }
    if (complete && !filled && self->mux->runtime->settings->fallback == FALLBACK_ALWAYS) {
        rows_free(&self->part.rows);
        return REASON_FALLBACK_ALWAYS;
    }
    request->rows = self->part.rows;
    request->count = self->part.count;
    if (!filled && !complete) {
        return REASON_REMAINDER;
    }
    request->verdict.more = complete ? ACTSTORE_MORE_NO : ACTSTORE_MORE_UNKNOWN;
    return filled ? REASON_VIEW_FILLED : REASON_VIEW_COMPLETE;
}

/* The caller can ask again with a higher bound, which is far cheaper than asking the primary. */
static bool passed_callers_bound(const struct listing *self, const actstore_error *error)
{
    size_t max_bytes = self->query.max_bytes;
    return error_is(error, ACTSTORE_TOO_LARGE) && max_bytes && max_bytes < ROWS_MAX_BYTES;
}

static bool needs_primary(enum reason reason)
{
    return reason_source(reason) & ACTSTORE_PRIMARY && reason != REASON_NO_NEWS;
}

static void ask_primary(struct listing *self)
{
    const struct verdict *verdict = &self->request->verdict;
    struct store *primary = &self->mux->primary->store;
    prepare_part(self);
    if (verdict->reason == REASON_REMAINDER) {
        self->part.query.upto_ms = verdict->complete_from_ms - 1;
    }
    (self->counting ? primary->ops->count : primary->ops->list)(primary, &self->part);
}

static actstore_error *add_primary_part(struct listing *self, actstore_error *error)
{
    self->request->count += self->part.count;
    error = error ? error : rows_move(&self->request->rows, &self->part.rows);
    rows_free(&self->part.rows);
    if (!error) {
        mux_primary_ranges(self->mux);
    }
    return error;
}

/* Keeps what the answer proves, for the questions that follow. */
static void remember(struct listing *self)
{
    struct mux *mux = self->mux;
    const struct store_list *request = self->request;
    struct shown *shown = &self->reader.cache->shown;

    ns_record_answer(mux, &self->query);
    if (request->verdict.reason == REASON_NO_NEWS) {
        return;
    }
    if (request->verdict.as_of_ms) {
        shown_add(shown, request->verdict.as_of_ms);
    } else {
        ns_record_present(self->reader.cache);
    }
    if (mux->local && needs_primary(request->verdict.reason)) {
        shown->rounds = mux->local->rounds_begun + 1;
    }
    if (self->counting) {
        return;
    }
    /* While the view is not trusted, each answer simply replaces the last. */
    quiet_learn(&mux->quiet, &self->query, &request->rows, self->asked_ms,
                self->reader.coverage.trusted ? self->reader.coverage.writes_from_ms : FOREVER_MS);
    if (reason_source(request->verdict.reason) == ACTSTORE_PRIMARY) {
        shown_keep(shown, self->answers_then, &self->query, &request->rows, self->asked_ms);
    }
}

static void cut_page(struct listing *self)
{
    struct store_list *request = self->request;
    if (self->counting) {
        request->count -= request->count < self->query.skip ? request->count : self->query.skip;
        return;
    }
    if (request->rows.count > rows_needed(self)) {
        request->verdict.more = ACTSTORE_MORE_YES;
    }
    rows_slice(&request->rows, self->query.skip, self->query.limit);
}

/* After the pass that found the last key to be skipped, sets up the one that reads the page. */
static bool begin_second_pass(struct listing *self)
{
    struct store_list *request = self->request;
    if (self->query.skip == request->query.skip || self->query.skip == 0 ||
        request->rows.count == 0) {
        return false;
    }
    self->last_skipped = request->rows.items[0].key;
    rows_free(&request->rows);
    self->query = request->query;
    self->query.after = &self->last_skipped;
    self->query.skip = 0;
    return true;
}

static void record_ages(const struct listing *self)
{
    const struct query *query = &self->request->query;
    const struct rows *rows = &self->request->rows;
    struct metrics *metrics = &self->mux->runtime->metrics;
    int64_t now_ms = self->reader.coverage.now_ms;
    int64_t oldest_ms = rows->count ? rows->items[rows->count - 1].key.start_ms : 0;

    if (query->since_ms) {
        histogram_add(&metrics->since_age, age_bounds_ms, now_ms - query->since_ms);
    }
    if (rows->count) {
        histogram_add(&metrics->oldest_age, age_bounds_ms, now_ms - oldest_ms);
    }
    if (self->request->verdict.reason == REASON_FRESH) {
        return; /* no view.ttl would have let the view answer */
    }
    int64_t needed_from_ms = rows->count == query->limit ? oldest_ms : query->since_ms;
    bool by_quiet_since = self->request->verdict.complete_from_ms <= needed_from_ms &&
                          needed_from_ms < self->reader.coverage.starts_from_ms;
    histogram_add(&metrics->reach, age_bounds_ms,
                  (by_quiet_since ? 0 : now_ms - needed_from_ms) + self->mux->timing.margin_ms);
}

/* Copies are worth making only for questions that the view could answer. */
static void tell_of_reader(const struct listing *self)
{
    const struct query *query = &self->request->query;
    const struct coverage *coverage = &self->reader.coverage;
    bool polling = self->is_poll || query_seeks_news(query, false);
    if (coverage_invites_reader(coverage) && query_is_open_ended(query) &&
        (!coverage->watermark_ms || (polling && !self->counting))) {
        load_on_read(self->reader.cache, polling);
    }
}

/* Whether a round of the local view, which has not been tried yet, would let it answer. */
static bool lacks_round(const struct listing *self)
{
    enum reason reason = self->request->verdict.reason;
    return self->mux->local && !self->reader.wants_round &&
           (reason == REASON_FRESH || reason == REASON_VIEW_BEHIND);
}

static bool is_dear(const struct listing *self)
{
    bool reads_much = self->counting || rows_needed(self) > LONGEST_LOADED_SKIP;
    return (reads_much && !self->mux->local) || needs_primary(self->request->verdict.reason);
}

/* False if the list must wait for a turn. */
static bool may_go_on(struct listing *self)
{
    return !self->mux->primary->has.networked || !is_dear(self) || self->turn.held ||
           turn_try(&self->turn, &self->mux->dear_lists, self->co.job);
}

/* A list that waited until its deadline was near would spend request units and still fail. */
static void wait_for_turn(struct listing *self)
{
    rows_free(&self->request->rows);
    self->request->count = 0;
    self->wait_job = job_child(self->co.job, job_remaining_ms(self->co.job) * 2 / 3);
    turn_wait(&self->turn, &self->mux->dear_lists, false, co_call_in(&self->co, &self->wait_job));
}

static actstore_error *explain_wait(actstore_error *error)
{
    if (!error_is(error, ACTSTORE_TIMEOUT)) {
        return error;
    }
    actstore_error_free(error);
    return error_new(ACTSTORE_BUSY,
                     "too many lists are waiting for the primary; try again shortly");
}

/* Gives its turn to the next in line, if the view is going to be enough after all. */
static void end_needless_turn(struct listing *self)
{
    if (!is_dear(self) && self->request->verdict.complete_from_ms <= self->query.since_ms &&
        self->mux->runtime->settings->fallback != FALLBACK_ALWAYS) {
        turn_end(&self->turn);
    }
}

static actstore_error *answer(struct coroutine *co, actstore_error *error)
{
    struct listing *self = (struct listing *)co;
    struct verdict *verdict = &self->request->verdict;

    CO_BEGIN(co);
    if (!self->reader.cache) {
        return error_no_memory();
    }
    for (;;) {
        CO_TRY(co, view_reader_load(&self->reader, co_call(co)));
        verdict->reason = plan(self);
        if (lacks_round(self)) {
            self->reader.wants_round = true;
            turn_end(&self->turn);
            continue;
        }
        end_needless_turn(self);
        self->must_wait = !may_go_on(self);
        if (verdict->reason == REASON_VIEW_COMPLETE && !self->must_wait) {
            CO_AWAIT(co, ask_view(self));
            if (passed_callers_bound(self, error)) {
                rows_free(&self->part.rows);
                return error;
            }
            verdict->reason = judge_view(self, error);
            if (view_reader_is_outdated(&self->reader) && self->outdated_tries++ == 0) {
                continue; /* a local view evicts copies routinely */
            }
            self->must_wait = !may_go_on(self);
        }
        if (self->must_wait) {
            CO_AWAIT(co, wait_for_turn(self));
            if (error) {
                return explain_wait(error);
            }
            continue;
        }
        if (needs_primary(verdict->reason)) {
            CO_AWAIT(co, ask_primary(self));
            if ((error = add_primary_part(self, error))) {
                return error;
            }
        }
        remember(self);
        cut_page(self);
        if (!begin_second_pass(self)) {
            break;
        }
    }

    if (!self->counting) {
        record_ages(self);
    }
    verdict->has_had_round = self->reader.has_had_round;
    self->mux->runtime->metrics.answers[verdict->reason]++;
    tell_of_reader(self);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct listing *self = (struct listing *)co;
    turn_end(&self->turn);
    ns_release(self->reader.cache);
}

void mux_answer(struct mux *mux, struct store_list *list, bool counting, bool is_poll)
{
    struct listing *self = co_new(sizeof *self, &list->call, answer, clean_up);
    if (!self) {
        return;
    }
    self->mux = mux;
    self->reader.cache = ns_hold(mux, list->query.ns);
    self->reader.has_had_round = list->query.has_had_round;
    self->request = list;
    self->counting = counting;
    self->is_poll = is_poll;
    self->query = list->query;
    if (!counting && list->query.skip > LONGEST_LOADED_SKIP) {
        self->query.detail = DETAIL_KEYS;
        self->query.skip--;
        self->query.limit = 1;
    }
    co_run(&self->co);
}
