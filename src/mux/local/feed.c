/* Reads the primary into the local view: rounds of the change feed, and the fill.
 *
 * A view starts from the feed's present position. What was stored before that is copied by queries,
 * the *fill*, between rounds. The two may bring the same record, and the fill may bring one whose
 * tombstone the feed has brought already; the tier keeps whichever is later.
 *
 * Another process may commit between any two steps here. So each commit changes the state as it
 * then is in the file, and is dropped if the view has started over meanwhile. Any position that
 * some process has committed is a right one to go on from, since all changes before it are in the
 * file. */
#include "io/coroutine.h"
#include "mux/internal.h"
#include "mux/local/local.h"

#include <inttypes.h>

enum {
    PROGRESS_EVERY_MS = 10000
};

struct reading {
    struct coroutine co;
    struct local_view *local;
    struct tier_definition primary;
    struct local_state state; /* as this read found it, without its positions */
    bool committed;           /* false if the view had started over */
    int64_t known_round_ms;   /* the latest round, as known when this one was decided on */

    struct job step_job;
    struct buffer position;
    struct query query;
    struct tier_walk walk;
    struct tier_ingest ingest;
    union {
        struct cached_doc_wait wait;
        struct tier_describe describe;
        struct tier_setup setup;
        struct call call;
    } step;
};

static struct reading *reading_of(struct tier_ingest *ingest)
{
    return CONTAINER_OF(ingest, struct reading, ingest);
}

static struct call step_call(struct reading *self)
{
    self->step_job = job_child(self->co.job, self->co.job->runtime->settings->timeout_ms);
    return co_call_in(&self->co, &self->step_job);
}

static void read_state(struct reading *self)
{
    cached_doc_forget(&self->local->doc);
    self->step.wait = (struct cached_doc_wait){.call = step_call(self)};
    cached_doc_wait(&self->local->doc, 0, &self->step.wait);
}

static void describe_primary(struct reading *self)
{
    struct tier *primary = self->local->mux->primary;
    self->step.describe = (struct tier_describe){.call = step_call(self)};
    primary->ops->describe(primary, &self->step.describe);
}

static bool fits(const struct reading *self, const struct local_state *state)
{
    return local_state_fits(self->local, state, &self->primary, mux_now_ms(self->local->mux));
}

/* The cached state's text may be replaced at any wait, so the position is copied. */
static actstore_error *begin_walk(struct reading *self, enum walk_kind kind, struct span position)
{
    rows_free(&self->walk.rows);
    buffer_clear(&self->position);
    buffer_append_span(&self->position, position);
    self->walk = (struct tier_walk){.kind = kind,
                                    .query = &self->query,
                                    .position = &self->position,
                                    .begins_round = kind != WALK_RECORDS,
                                    .target_ms = mux_now_ms(self->local->mux)};
    return self->position.failed ? error_no_memory() : NULL;
}

static void walk_on(struct reading *self)
{
    struct tier *primary = self->local->mux->primary;
    rows_free(&self->walk.rows);
    self->walk.call = step_call(self);
    primary->ops->walk(primary, &self->walk);
}

/* A position that the primary refuses will never work again. */
static actstore_error *judge_walk(struct reading *self, actstore_error *error)
{
    if (error_is(error, ACTSTORE_INVALID)) {
        self->local->doomed_generation = self->state.generation;
    }
    return error;
}

/* ---- Commits ---- */

static int64_t expires_ms(struct tier_ingest *ingest, const struct row *row)
{
    return local_expires_ms(&reading_of(ingest)->state, row);
}

/* It shares the deadline of the read before it, so that no stalled process brings a record whose
 * tombstone has come and gone. */
static void commit(struct reading *self,
                   enum ingest_action (*edit)(struct tier_ingest *, struct span, struct buffer *))
{
    self->ingest = (struct tier_ingest){.call = co_call_in(&self->co, &self->step_job),
                                        .doc_id = LOCAL_STATE_ID,
                                        .edit = edit,
                                        .changes = &self->walk.rows,
                                        .expires_ms = expires_ms,
                                        .max_bytes = self->state.max_bytes,
                                        .margin_ms = self->local->timing.margin_ms + SECOND_MS};
    self->local->tier->ops->ingest(self->local->tier, &self->ingest);
}

static enum ingest_action edit_start(struct tier_ingest *ingest, struct span stored,
                                     struct buffer *next)
{
    struct reading *self = reading_of(ingest);
    struct local_state old = local_state_decode(stored);
    self->committed = !fits(self, &old); /* or else another process came first */
    if (!self->committed) {
        return INGEST_NOTHING;
    }
    struct local_state state = self->state;
    state.feed = buffer_span(&self->position);
    local_state_encode(&state, next);
    return INGEST_CLEAR;
}

/* `self->state` must know too, so that no copy is stored that would be evicted at once. */
static void note_eviction(struct reading *self, struct local_state *state)
{
    const struct tier_ingest *ingest = &self->ingest;
    if (ingest->evicted_ms) {
        state->evicted_ms = max_i64(state->evicted_ms, ingest->evicted_ms);
        state->evicted_starts_ms =
            max_i64(state->evicted_starts_ms, ingest->evicted_ms + ingest->margin_ms);
    }
    self->state.evicted_ms = state->evicted_ms;
    self->state.evicted_starts_ms = state->evicted_starts_ms;
}

static enum ingest_action edit_round(struct tier_ingest *ingest, struct span stored,
                                     struct buffer *next)
{
    struct reading *self = reading_of(ingest);
    struct local_state state = local_state_decode(stored);
    self->committed = state.generation == self->state.generation;
    if (!self->committed) {
        return INGEST_NOTHING;
    }
    note_eviction(self, &state);
    if (ingest->is_last) {
        state.feed = buffer_span(&self->position);
        state.ranges = (int64_t)self->local->mux->primary_ranges;
        if (self->walk.finished) {
            state.round_ms = max_i64(state.round_ms, self->walk.target_ms);
        }
        local_count_changes(&state, self->walk.rows.count);
    }
    local_state_encode(&state, next);
    return INGEST_APPLY;
}

static enum ingest_action edit_fill(struct tier_ingest *ingest, struct span stored,
                                    struct buffer *next)
{
    struct reading *self = reading_of(ingest);
    struct local_state state = local_state_decode(stored);
    if (state.generation != self->state.generation || state.fill_pass != self->state.fill_pass) {
        return INGEST_NOTHING;
    }
    note_eviction(self, &state);
    if (ingest->is_last) {
        if (state.fill_pass == FILL_RECENT_WRITES) {
            local_count_changes(&state, self->walk.rows.count);
        }
        state.fill = self->walk.finished ? (struct span){0} : buffer_span(&self->position);
        state.fill_pass += self->walk.finished;
    }
    local_state_encode(&state, next);
    return INGEST_APPLY;
}

static void count_rows(const struct reading *self)
{
    struct metrics *metrics = &self->co.job->runtime->metrics;
    metrics->copies_written += self->ingest.news;
    if (self->walk.kind == WALK_CHANGES) {
        metrics->records_written += self->walk.rows.count;
        metrics->record_bytes += self->walk.rows.bytes;
    }
}

/* ---- Sequences ---- */

static void clean_up(struct coroutine *co)
{
    struct reading *self = (struct reading *)co;
    rows_free(&self->walk.rows);
    buffer_free(&self->position);
}

static void start(struct local_view *local, struct call *call, coroutine_body *body)
{
    struct reading *self = co_new(sizeof *self, call, body, clean_up);
    if (self) {
        self->local = local;
        co_run(&self->co);
    }
}

static void prepare_new_state(struct reading *self)
{
    struct local_view *local = self->local;
    int64_t view_ttl_ms =
        local->wanted_ttl_ms != SETTING_UNSET ? local->wanted_ttl_ms : local->policy.view_ttl_ms;
    self->state =
        local_state_new(&self->primary, &local->timing, view_ttl_ms, mux_now_ms(local->mux));
    self->state.max_bytes =
        local->wanted_bytes != SETTING_UNSET ? local->wanted_bytes : local->max_bytes;
    self->state.generation = 1 + (int64_t)(runtime_random(local->mux->runtime) % (FOREVER_MS - 1));
    local->own_generation = self->state.generation;
}

/* The position is committed only once every range has given one. A range that had not would begin
 * at some later time, and leave a gap. */
static actstore_error *start_over(struct coroutine *co, actstore_error *error)
{
    struct reading *self = (struct reading *)co;
    struct local_view *local = self->local;
    struct tier *primary = local->mux->primary;

    CO_BEGIN(co);
    /* It may be the cached definition that is out of date. A setup reads it anew. */
    self->step.setup = (struct tier_setup){.call = step_call(self)};
    CO_TRY(co, primary->ops->setup(primary, &self->step.setup));
    CO_TRY(co, describe_primary(self));
    self->primary = self->step.describe.definition;
    if (fits(self, &local->state)) {
        return NULL;
    }

    prepare_new_state(self);
    if ((error = begin_walk(self, WALK_CHANGES_FROM_NOW, (struct span){0}))) {
        return error;
    }
    while (!self->walk.finished) {
        CO_TRY(co, walk_on(self));
        self->walk.begins_round = false;
    }
    CO_TRY(co, commit(self, edit_start));
    if (self->committed) {
        runtime_log(local->mux->runtime, ACTSTORE_LOG_INFO, "%s",
                    local->state.generation ? "the local view starts over"
                                            : "filling the local view");
        local->wanted_ttl_ms = local->wanted_bytes = SETTING_UNSET;
        local->filled = 0;
        local->reported_tick = runtime_tick(local->mux->runtime);
    }
    CO_END();
}

static actstore_error *read_round(struct coroutine *co, actstore_error *error)
{
    struct reading *self = (struct reading *)co;
    struct local_view *local = self->local;

    CO_BEGIN(co);
    self->known_round_ms = local->state.round_ms;
    do {
        CO_TRY(co, describe_primary(self));
        self->primary = self->step.describe.definition;
        CO_TRY(co, read_state(self));
        local->may_skip_round &= fits(self, &local->state) &&
                                 local->state.round_ms > self->known_round_ms &&
                                 mux_now_ms(local->mux) - local->state.round_ms <
                                     co->job->runtime->settings->persist_interval_ms;
        if (local->may_skip_round) {
            return NULL;
        }
        self->committed = false;
        if (!fits(self, &local->state)) {
            self->step.call = co_call(co);
            CO_TRY(co, start(local, &self->step.call, start_over));
            continue;
        }
        local->wanted_ttl_ms = local->wanted_bytes = SETTING_UNSET;
        self->state = local->state;
        if ((error = begin_walk(self, WALK_CHANGES, local->state.feed))) {
            return error;
        }
        do {
            CO_AWAIT(co, walk_on(self));
            if (error) {
                return judge_walk(self, error);
            }
            if (self->walk.met_purge) {
                /* Only a new file is sure to keep nothing of the namespace, also in its free pages.
                 * No process commits a position past the marker, so none can overlook it. */
                local->doomed_generation = self->state.generation;
                self->committed = false;
                break;
            }
            self->walk.begins_round = false;
            mux_primary_ranges(local->mux);
            CO_TRY(co, commit(self, edit_round));
            count_rows(self);
        } while (self->committed && !self->walk.finished);
    } while (!self->committed);
    local->read_generation = self->state.generation;
    CO_TRY(co, read_state(self));
    CO_END();
}

static void report_progress(struct reading *self)
{
    struct local_view *local = self->local;
    struct runtime *runtime = local->mux->runtime;
    bool is_done = local->state.fill_pass == FILL_DONE;
    local->filled += self->ingest.news;
    if (is_done || runtime_tick(runtime) - local->reported_tick >= PROGRESS_EVERY_MS) {
        local->reported_tick = runtime_tick(runtime);
        runtime_log(runtime, ACTSTORE_LOG_INFO, "%s: %" PRIu64 " records copied",
                    is_done ? "the local view is filled" : "filling the local view", local->filled);
    }
}

static actstore_error *read_fill_step(struct coroutine *co, actstore_error *error)
{
    struct reading *self = (struct reading *)co;
    struct local_view *local = self->local;

    CO_BEGIN(co);
    CO_TRY(co, read_state(self));
    self->state = local->state;
    if (!self->state.generation || self->state.fill_pass == FILL_DONE ||
        runtime_tick(local->mux->runtime) < local->fill_tick) {
        return NULL;
    }
    self->query = local_fill_query(&self->state);
    if ((error = begin_walk(self, WALK_RECORDS, self->state.fill))) {
        return error;
    }
    CO_AWAIT(co, walk_on(self));
    if (error) {
        return judge_walk(self, error);
    }
    CO_TRY(co, commit(self, edit_fill));
    count_rows(self);
    CO_TRY(co, read_state(self));
    report_progress(self);
    CO_END();
}

void local_read_round(struct local_view *local, struct call *call)
{
    start(local, call, read_round);
}

void local_read_fill_step(struct local_view *local, struct call *call)
{
    start(local, call, read_fill_step);
}
