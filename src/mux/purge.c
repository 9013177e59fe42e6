/* Keeps answers right while a namespace is purged, and afterwards.
 *
 * A purge leaves no tombstones, so nothing keeps out a copy that is still on its way. Readers are
 * told instead, through the namespace's state. While the purge runs the namespace is paused, and
 * nobody may lift that pause. Afterwards readers doubt the copies of all that was written until
 * then. That state names the namespace, so it expires once no such copy can be left.
 *
 * SQLite needs none of this: it removes a record and its copy in one commit, and makes no copy of
 * a record that is gone. */
#include "io/coroutine.h"
#include "mux/internal.h"

struct guarding {
    struct coroutine co;
    struct mux *mux;
    struct mux_purge *purge;
    struct ns_cache *cache;
    union {
        struct cached_doc_wait wait;
        struct cached_doc_change change;
        struct tier_doc doc;
        struct local_wait round;
    } step;
};

static void clean_up(struct coroutine *co)
{
    ns_release(((struct guarding *)co)->cache);
}

static void start(struct mux *mux, struct mux_purge *purge, struct call *call, coroutine_body *body)
{
    struct ns_cache *cache = ns_hold(mux, purge->ns);
    if (!cache) {
        call_finish(call, error_no_memory());
        return;
    }
    struct guarding *self = co_new(sizeof *self, call, body, clean_up);
    if (!self) {
        ns_release(cache);
        return;
    }
    self->mux = mux;
    self->purge = purge;
    self->cache = cache;
    co_run(&self->co);
}

static bool needs_state(const struct guarding *self)
{
    return self->purge->has_view && !self->mux->primary->has.commits_view;
}

/* Epochs begin at 1 again once the state has expired. None of those may pass for this one. */
static actstore_error *pause_for_good(struct cached_doc_change *change, struct buffer *body)
{
    struct guarding *self = change->call.user;
    struct ns_state next = self->cache->state;
    next.epoch = max_i64(next.epoch + 1, mux_now_ms(self->mux));
    next.paused = next.epoch;
    next.hot_until_ms = FOREVER_MS;
    ns_state_encode(&next, body);
    return NULL;
}

static actstore_error *begin_purge(struct coroutine *co, actstore_error *error)
{
    struct guarding *self = (struct guarding *)co;
    struct mux *mux = self->mux;
    struct mux_purge *purge = self->purge;

    CO_BEGIN(co);
    cached_doc_forget(&mux->policy_doc);
    self->step.wait = (struct cached_doc_wait){.call = co_call(co)};
    CO_TRY(co, cached_doc_wait(&mux->policy_doc, 0, &self->step.wait));
    if ((error = policy_check_format(&mux->policy))) {
        return error;
    }
    purge->has_view = mux->policy.format != 0;
    route_partition(purge->ns, mux->policy.generation, NULL, 0, 0, purge->partition);
    purge->settling_ms = max_i64(max_i64(mux->timing.lag_ms, mux_facts(mux).timing.lag_ms),
                                 mux->timing.reader_cache_ms) +
                         1;
    if (needs_state(self) && !purge->dry_run) {
        self->step.change = (struct cached_doc_change){.call = co_call(co), .edit = pause_for_good};
        CO_TRY(co, cached_doc_change(&self->cache->doc, &self->step.change));
    }
    CO_END();
}

static actstore_error *announce_purge(struct coroutine *co, actstore_error *error)
{
    struct guarding *self = (struct guarding *)co;
    struct tier *primary = self->mux->primary;

    CO_BEGIN(co);
    if (!primary->has.commits_view) {
        self->step.doc = (struct tier_doc){
            .call = co_call(co), .id = PURGE_MARKER_ID, .body = span_of("{}"), .overwrite = true};
        CO_TRY(co, primary->ops->doc_write(primary, &self->step.doc));
    }
    CO_END();
}

static actstore_error *resume_in_doubt(struct cached_doc_change *change, struct buffer *body)
{
    struct guarding *self = change->call.user;
    struct mux *mux = self->mux;
    struct ns_state next = self->cache->state;
    next.paused = next.hot_until_ms = next.wanted_until_ms = 0;
    next.writes_from_ms =
        change_known_ms(&mux->timing, mux->timing.pause_cache_ms, mux_now_ms(mux));
    next.exact_from_ms = mux_latest_ms(mux) + mux->timing.clock_error_ms + 1;
    ns_state_encode(&next, body);
    return NULL;
}

static actstore_error *end_purge(struct coroutine *co, actstore_error *error)
{
    struct guarding *self = (struct guarding *)co;
    struct mux *mux = self->mux;

    CO_BEGIN(co);
    if (needs_state(self)) {
        self->step.change =
            (struct cached_doc_change){.call = co_call(co),
                                       .edit = resume_in_doubt,
                                       .ttl_ms = mux->policy.view_ttl_ms + LONGEST_COPY_DELAY_MS};
        CO_TRY(co, cached_doc_change(&self->cache->doc, &self->step.change));
    } else if (self->purge->has_view) {
        self->step.doc = (struct tier_doc){.call = co_call(co), .id = self->cache->doc.id};
        CO_TRY(co, mux->view->ops->doc_delete(mux->view, &self->step.doc));
    }
    if (mux->local) {
        /* This round meets the marker, and replaces the file. */
        self->step.round = (struct local_wait){.call = co_call(co)};
        CO_TRY(co, local_await_round(mux->local, &self->step.round));
    }
    CO_END();
}

void mux_begin_purge(struct mux *mux, struct mux_purge *purge, struct call *call)
{
    start(mux, purge, call, begin_purge);
}

void mux_announce_purge(struct mux *mux, struct mux_purge *purge, struct call *call)
{
    start(mux, purge, call, announce_purge);
}

void mux_end_purge(struct mux *mux, struct mux_purge *purge, struct call *call)
{
    start(mux, purge, call, end_purge);
}

void mux_notice_purge(struct mux *mux)
{
    mux->started_over_tick = runtime_tick(mux->runtime);
}
