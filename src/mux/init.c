/* Creates a store, adopts a primary, or changes the policy of a live store.
 *
 * The policy is written last, since it is what makes other processes use the containers. An init
 * that is interrupted before that has changed nothing that they rely on, except perhaps the
 * primary's TTL, which they notice for themselves (adapt.c). Running it again finishes it.
 * coverage/policy_change.c works out what the new policy says. */
#include "mux/internal.h"

#include "backend/scan.h"
#include "base/timestamp.h"
#include "io/coroutine.h"
#include "mux/coverage/policy_change.h"

struct initing {
    struct coroutine co;
    struct mux *mux;
    bool only_if_new;
    struct policy_change change;
    struct policy wanted;
    struct policy no_policy;
    bool met_other_ttl; /* than the policy's; restoring that does not bring back what expired */
    bool readers_must_learn; /* until they have, they trust the view when they should not */
    struct job step_job;
    struct scan scan;
    union {
        struct cached_doc_wait wait;
        struct tier_setup setup;
        struct tier_describe describe;
        struct cached_doc_change change;
        struct call call;
    } step;
};

/* Init has no deadline, but each step has. Creating a container can take a while. */
static struct call step_call(struct initing *self)
{
    int64_t timeout_ms = max_i64(self->mux->runtime->settings->timeout_ms, MINUTE_MS);
    self->step_job = job_child(self->co.job, timeout_ms);
    return co_call_in(&self->co, &self->step_job);
}

static void set_up(struct initing *self, struct tier *tier, int64_t given_ttl_ms, int64_t ttl_ms)
{
    self->step.setup =
        (struct tier_setup){.call = step_call(self),
                            .create = true,
                            .change_ttl = !self->only_if_new && given_ttl_ms != SETTING_UNSET,
                            .ttl_ms = ttl_ms};
    tier->ops->setup(tier, &self->step.setup);
}

static void warn_of_kept_throughput(const struct initing *self, const char *key, int64_t given)
{
    if (given > 0 && self->step.setup.existed && self->mux->view->has.metered) {
        runtime_log(self->mux->runtime, ACTSTORE_LOG_WARNING,
                    "%s is not applied to a container that exists; change its throughput in Azure",
                    key);
    }
}

static void warn_of_useless_view(const struct mux *mux)
{
    char ttl[TIMESTAMP_SIZE];
    char margin[TIMESTAMP_SIZE];
    if (mux->policy.view_ttl_ms <= mux->timing.margin_ms) {
        runtime_log(mux->runtime, ACTSTORE_LOG_WARNING,
                    "view.ttl (%s) is no longer than clock.margin (%s), so most lists will go to "
                    "the primary",
                    format_duration(mux->policy.view_ttl_ms, ttl),
                    format_duration(mux->timing.margin_ms, margin));
    }
}

static actstore_error *edit_policy(struct cached_doc_change *change, struct buffer *body)
{
    struct initing *self = change->call.user;
    struct mux *mux = self->mux;
    const struct policy *old = &mux->policy;
    if (old->format && self->only_if_new) {
        return NULL;
    }
    self->change.view_fits = mux_fits(mux, &self->change.primary) && !self->met_other_ttl;

    struct policy next;
    actstore_error *error = policy_next(&self->change, mux_latest_ms(mux), &next);
    if (error) {
        return error;
    }
    self->readers_must_learn |=
        old->format && (next.generation != old->generation ||
                        (old->writers == WRITERS_ACTSTORE && next.writers == WRITERS_ANY));
    /* What a replica showed may be out of date, which only the write would reveal. */
    if (mux->view->has.replicated || memcmp(&next, old, sizeof next) != 0) {
        policy_encode(&next, body);
    }
    return NULL;
}

static actstore_error *init(struct coroutine *co, actstore_error *error)
{
    struct initing *self = (struct initing *)co;
    struct mux *mux = self->mux;
    struct policy_change *change = &self->change;
    const struct settings *settings = mux->runtime->settings;

    CO_BEGIN(co);
    self->step.wait = (struct cached_doc_wait){.call = step_call(self)};
    CO_TRY(co, cached_doc_wait(&mux->policy_doc, runtime_tick(mux->runtime), &self->step.wait));
    if (mux->policy.format > STORE_FORMAT || (mux->policy.format && self->only_if_new)) {
        return policy_check_format(&mux->policy);
    }

    /* Whatever can be refused is refused before anything changes. */
    self->step.setup = (struct tier_setup){.call = step_call(self)};
    CO_TRY(co, mux->primary->ops->setup(mux->primary, &self->step.setup));
    change->primary_existed = self->step.setup.existed;
    change->primary.ttl_ms = self->step.setup.ttl_ms;
    self->met_other_ttl = change->primary.ttl_ms != mux->policy.primary_ttl_ms;
    if ((error = policy_wanted(change, &self->wanted))) {
        return error;
    }
    if (change->primary_existed && !self->only_if_new && !settings->init_confirm) {
        self->step.call = co_call(co);
        CO_TRY(co, mux_guard(mux, &self->wanted, change->primary.ttl_ms, &self->step.call));
    }

    /* The view comes first; look_for_view.c says why. */
    CO_TRY(co, set_up(self, mux->view, settings->view_ttl_ms, self->wanted.view_ttl_ms));
    warn_of_kept_throughput(self, "view.throughput", settings->view_throughput);
    CO_TRY(co, set_up(self, mux->primary, settings->primary_ttl_ms, self->wanted.primary_ttl_ms));
    warn_of_kept_throughput(self, "primary.throughput", settings->primary_throughput);
    change->primary_existed |= self->step.setup.existed; /* another init may have come first */

    self->step.describe = (struct tier_describe){.call = step_call(self)};
    CO_TRY(co, mux->primary->ops->describe(mux->primary, &self->step.describe));
    change->primary = self->step.describe.definition;

    /* Only a primary that began empty lets readers trust the view for what started before init.
     * Where policies are cached, an old one that looks empty may still have a writer who believes
     * that there is no view. */
    change->primary_is_empty = !change->primary_existed;
    if (!mux->policy.format && change->primary_existed && !mux->timing.policy_cache_ms) {
        self->scan = (struct scan){.tier = mux->primary, .query = query_all(NULL)};
        CO_TRY(co, scan_next(&self->scan, co_call(co)));
        change->primary_is_empty = !self->scan.row;
    }

    if (change->primary_existed && mux_would_declare_sole_writer(mux, &self->wanted)) {
        /* catch_up.c must find what others wrote last, whichever replica it meets. */
        CO_TRY(co, co_sleep(co, timing_of(&self->wanted, mux->view).lag_ms));
    }

    self->step.change = (struct cached_doc_change){.call = step_call(self), .edit = edit_policy};
    CO_TRY(co, cached_doc_change(&mux->policy_doc, &self->step.change));
    if (!self->only_if_new) {
        warn_of_useless_view(mux);
    }

    self->step.call = co_call(co);
    CO_TRY(co, mux_catch_up(mux, &self->step.call));
    if (self->readers_must_learn) {
        CO_TRY(co, co_sleep(co, mux->timing.reader_cache_ms + mux->timing.lag_ms));
    }
    CO_END();
}

/* With a local view there is only the primary to set up, and view.ttl to put in the file. */
static actstore_error *init_beside_local_view(struct coroutine *co, actstore_error *error)
{
    struct initing *self = (struct initing *)co;
    struct mux *mux = self->mux;
    const struct settings *settings = mux->runtime->settings;

    CO_BEGIN(co);
    self->step.setup = (struct tier_setup){.call = step_call(self)};
    CO_TRY(co, mux->primary->ops->setup(mux->primary, &self->step.setup));
    self->change.old = &self->no_policy;
    self->change.primary_existed = true; /* so that it needs no word on who writes */
    self->change.primary.ttl_ms =
        self->step.setup.existed ? self->step.setup.ttl_ms : default_policy.primary_ttl_ms;
    if ((error = policy_wanted(&self->change, &self->wanted))) {
        return error;
    }
    self->wanted.writers = WRITERS_ANY;
    if (self->step.setup.existed && !settings->init_confirm) {
        self->step.call = co_call(co);
        CO_TRY(co, mux_guard(mux, &self->wanted, self->change.primary.ttl_ms, &self->step.call));
    }
    CO_TRY(co, set_up(self, mux->primary, settings->primary_ttl_ms, self->wanted.primary_ttl_ms));
    warn_of_kept_throughput(self, "primary.throughput", settings->primary_throughput);
    self->step.call = co_call(co);
    CO_TRY(co, mux_update_local_view(mux, &self->step.call));
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    scan_free(&((struct initing *)co)->scan);
}

void mux_init(struct mux *mux, struct mux_init *request)
{
    struct initing *self =
        co_new(sizeof *self, &request->call, mux->local ? init_beside_local_view : init, clean_up);
    if (self) {
        self->mux = mux;
        self->only_if_new = request->only_if_new;
        self->change = (struct policy_change){
            .old = &mux->policy, .given = mux->runtime->settings, .view = mux->view};
        co_run(&self->co);
    }
}
