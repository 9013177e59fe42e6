#include "store/mux/init.h"

#include "base/timestamp.h"
#include "store/mux/copy.h"
#include "store/scan.h"

#include <stdlib.h>

struct initing {
    struct mux *mux;
    struct mux_init *request;
    void (*then)(struct initing *initing);
    struct job step_job;

    struct tier_setup primary;
    bool adopts_primary;
    bool began_empty;
    bool was_declared; /* as writers=actstore */
    struct scan scan;
    union {
        struct lease_wait wait;
        struct tier_setup setup;
        struct lease_change change;
        struct mux_copy copy;
        struct call rest;
    } step;
};

static void finish(struct initing *initing, actstore_error *error)
{
    scan_free(&initing->scan);
    call_finish(&initing->request->call, error);
    free(initing);
}

static void on_step(struct call *call, actstore_error *error)
{
    struct initing *initing = call->user;
    if (error || !initing->then) {
        finish(initing, error);
    } else {
        initing->then(initing);
    }
}

/* The call for one step, after which `then` runs. Creating a container can take a while. */
static struct call step(struct initing *initing, void (*then)(struct initing *))
{
    initing->then = then;
    initing->step_job = job_child(initing->request->call.job,
                                  max_i64(initing->mux->runtime->settings->timeout_ms, MINUTE_MS));
    return call_new(&initing->step_job, on_step, initing);
}

static void rest(struct initing *initing, int64_t for_ms, void (*then)(struct initing *))
{
    initing->then = then;
    initing->step.rest = call_new(initing->request->call.job, on_step, initing);
    call_sleep(&initing->step.rest, for_ms);
}

static int64_t given_or(int64_t setting, int64_t otherwise)
{
    return setting != SETTING_UNSET ? setting : otherwise;
}

/* The stored policy, or the defaults, with the settings that were given. */
static actstore_error *wanted_policy(const struct initing *initing, struct policy *wanted)
{
    const struct mux *mux = initing->mux;
    const struct settings *settings = mux->runtime->settings;
    *wanted = mux->policy.format ? mux->policy : default_policy;
    wanted->primary = policy_primary(settings, mux->view);
    wanted->primary_ttl_ms =
        given_or(settings->primary_ttl_ms,
                 initing->adopts_primary ? initing->primary.ttl_ms : wanted->primary_ttl_ms);
    int64_t longest_ms = wanted->primary_ttl_ms ? wanted->primary_ttl_ms : FOREVER_MS;
    if (!mux->policy.format) {
        wanted->view_ttl_ms = min_i64(wanted->view_ttl_ms, longest_ms);
        wanted->writers = !mux->view->remote        ? WRITERS_ACTSTORE
                          : initing->adopts_primary ? WRITERS_ANY
                                                    : SETTING_UNSET;
    }
    wanted->view_ttl_ms = given_or(settings->view_ttl_ms, wanted->view_ttl_ms);
    wanted->writers = given_or(settings->writers, wanted->writers);
    wanted->unshared = settings->writers == SETTING_UNSET ? wanted->unshared : 0;
    wanted->fill = given_or(settings->fill, wanted->fill);
    wanted->margin_ms = given_or(settings->clock_margin_ms, wanted->margin_ms);
    wanted->replica_lag_ms = given_or(settings->replica_lag_ms, wanted->replica_lag_ms);

    if (wanted->writers == SETTING_UNSET) {
        return error_new(ACTSTORE_INVALID,
                         "say who will write this new store. Set writers=actstore if every record "
                         "will be written through actstore, which fills both containers: lists "
                         "then trust the view at once. Set writers=any if OpenWhisk or another "
                         "program also writes the primary: lists then trust the view only while "
                         "`actstore persist` keeps it filled");
    }
    if (mux->view->remote &&
        (wanted->primary_ttl_ms % SECOND_MS || wanted->view_ttl_ms % SECOND_MS)) {
        return error_new(ACTSTORE_INVALID,
                         "on Cosmos DB, primary.ttl and view.ttl are whole seconds");
    }
    if (wanted->view_ttl_ms > longest_ms) {
        char view[TIMESTAMP_SIZE];
        char primary[TIMESTAMP_SIZE];
        return error_new(ACTSTORE_INVALID, "view.ttl (%s) must not be longer than primary.ttl (%s)",
                         format_duration(wanted->view_ttl_ms, view),
                         format_duration(longest_ms, primary));
    }
    return policy_check_format(&mux->policy);
}

/* Adds the times from which readers may count on what has changed. */
static void date_changes(const struct initing *initing, struct policy *next)
{
    struct mux *mux = initing->mux;
    const struct policy *old = &mux->policy;
    int64_t now_ms = mux_now_ms(mux);
    int64_t known_ms = change_known_ms(&mux->timing, mux->timing.policy_lease_ms, now_ms);
    if (!old->format) {
        next->earlier_ttl_ms = next->view_ttl_ms;
    } else if (next->view_ttl_ms != old->view_ttl_ms) {
        bool changing_still = now_ms - old->view_ttl_ms < old->ttl_changed_ms;
        next->earlier_ttl_ms =
            min_i64(old->view_ttl_ms, changing_still ? old->earlier_ttl_ms : FOREVER_MS);
        next->ttl_changed_ms = known_ms;
    }
    int64_t old_life_ms = old->primary_ttl_ms ? old->primary_ttl_ms : FOREVER_MS;
    if (old->format && next->primary_ttl_ms && next->primary_ttl_ms < old_life_ms) {
        next->outliving_until_ms =
            min_i64(max_i64(old->outliving_until_ms, known_ms + old_life_ms), FOREVER_MS);
    }
    bool begins = old->format ? old->writers == WRITERS_ANY : !initing->began_empty;
    if (next->writers == WRITERS_ACTSTORE && begins) {
        next->writes_from_ms = old->format ? known_ms : now_ms + mux->timing.clock_error_ms;
        next->starts_from_ms = FOREVER_MS; /* until those that start later have been copied */
    }
}

static actstore_error *edit_policy(struct lease_change *change, struct buffer *body)
{
    struct initing *initing = change->call.user;
    const struct policy *old = &initing->mux->policy;
    if (old->format && initing->request->only_if_new) {
        return NULL;
    }
    struct policy next;
    actstore_error *error = wanted_policy(initing, &next);
    if (!error) {
        date_changes(initing, &next);
    }
    initing->was_declared |= old->format && old->writers == WRITERS_ACTSTORE;
    /* What a replica showed may be out of date, which only the write would reveal. */
    if (!error && (initing->mux->view->remote || memcmp(&next, old, sizeof next) != 0)) {
        policy_encode(&next, body);
    }
    return error;
}

static bool awaits_future_records(const struct policy *policy)
{
    return policy->writers == WRITERS_ACTSTORE && policy->starts_from_ms == FOREVER_MS;
}

static actstore_error *edit_starts_from(struct lease_change *change, struct buffer *body)
{
    struct initing *initing = change->call.user;
    struct policy next = initing->mux->policy;
    if (awaits_future_records(&next) && next.writes_from_ms == initing->scan.since_ms) {
        next.starts_from_ms = next.writes_from_ms + initing->mux->timing.margin_ms;
        policy_encode(&next, body);
    }
    return NULL;
}

/* When init returns, no reader still trusts the view on a declaration that it withdrew. */
static void outwait_readers(struct initing *initing)
{
    struct mux *mux = initing->mux;
    bool withdrew = initing->was_declared && mux->policy.writers == WRITERS_ANY;
    rest(initing, withdrew ? mux->timing.reader_lease_ms + mux->timing.lag_ms : 0, NULL);
}

static void find_future_record(struct initing *initing);

static void copy_future_record(struct initing *initing)
{
    const struct row *row = initing->scan.row;
    if (!row) {
        initing->step.change =
            (struct lease_change){.call = step(initing, outwait_readers), .edit = edit_starts_from};
        lease_change(&initing->mux->policy_lease, &initing->step.change);
        return;
    }
    initing->step.copy = (struct mux_copy){.call = step(initing, find_future_record),
                                           .record = row->record,
                                           .written_ms = row->written_ms,
                                           .seen_ms = initing->scan.read_ms,
                                           .stamped = true};
    mux_copy(initing->mux, &initing->step.copy);
}

static void find_future_record(struct initing *initing)
{
    scan_next(&initing->scan, step(initing, copy_future_record));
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

static void after_policy_stored(struct initing *initing)
{
    struct mux *mux = initing->mux;
    if (!initing->request->only_if_new) {
        warn_of_useless_view(mux);
    }
    if (!awaits_future_records(&mux->policy)) {
        outwait_readers(initing);
        return;
    }
    initing->scan = (struct scan){.tier = mux->primary, .since_ms = mux->policy.writes_from_ms};
    find_future_record(initing);
}

static void store_policy(struct initing *initing)
{
    initing->began_empty = !initing->scan.row;
    scan_free(&initing->scan);
    initing->step.change =
        (struct lease_change){.call = step(initing, after_policy_stored), .edit = edit_policy};
    lease_change(&initing->mux->policy_lease, &initing->step.change);
}

/* After a tier's setup. */
static void warn_of_kept_throughput(const struct initing *initing, const char *key, int64_t given)
{
    if (given > 0 && initing->step.setup.existed && initing->mux->view->remote) {
        runtime_log(initing->mux->runtime, ACTSTORE_LOG_WARNING,
                    "%s is not applied to a container that exists; change its throughput in Azure",
                    key);
    }
}

static void look_for_any_record(struct initing *initing)
{
    initing->scan = (struct scan){.tier = initing->mux->primary};
    scan_next(&initing->scan, step(initing, store_policy));
}

/* Only a primary that began empty lets readers trust the view for what started before init. A
 * replica that trails could make it look so. */
static void find_out_if_empty(struct initing *initing)
{
    struct mux *mux = initing->mux;
    warn_of_kept_throughput(initing, "view.throughput", mux->runtime->settings->view_throughput);
    struct policy wanted;
    actstore_error *error = wanted_policy(initing, &wanted);
    if (error) {
        finish(initing, error);
    } else if (mux->policy.format || !initing->adopts_primary || wanted.writers == WRITERS_ANY) {
        store_policy(initing);
    } else {
        rest(initing, timing_of(&wanted, mux->view).lag_ms, look_for_any_record);
    }
}

static void set_up_tier(struct initing *initing, struct tier *tier, void (*then)(struct initing *))
{
    const struct settings *settings = initing->mux->runtime->settings;
    bool is_view = tier == initing->mux->view;
    struct policy wanted;
    actstore_error *error = wanted_policy(initing, &wanted);
    if (error) {
        finish(initing, error);
        return;
    }
    initing->step.setup = (struct tier_setup){
        .call = step(initing, then),
        .create = true,
        .change_ttl = !initing->request->only_if_new &&
                      (is_view ? settings->view_ttl_ms : settings->primary_ttl_ms) != SETTING_UNSET,
        .ttl_ms = is_view ? wanted.view_ttl_ms : wanted.primary_ttl_ms};
    tier->ops->setup(tier, &initing->step.setup);
}

static void set_up_view(struct initing *initing)
{
    warn_of_kept_throughput(initing, "primary.throughput",
                            initing->mux->runtime->settings->primary_throughput);
    /* Another process may have created the primary first, with its own TTL. */
    if (initing->step.setup.existed) {
        initing->adopts_primary = true;
        initing->primary.ttl_ms = initing->step.setup.ttl_ms;
    }
    set_up_tier(initing, initing->mux->view, find_out_if_empty);
}

static void set_up_primary(struct initing *initing)
{
    initing->adopts_primary = initing->primary.existed;
    set_up_tier(initing, initing->mux->primary, set_up_view);
}

static void inspect_primary(struct initing *initing)
{
    struct mux *mux = initing->mux;
    if (mux->policy.format > STORE_FORMAT ||
        (mux->policy.format && initing->request->only_if_new)) {
        finish(initing, policy_check_format(&mux->policy));
        return;
    }
    initing->primary = (struct tier_setup){.call = step(initing, set_up_primary)};
    mux->primary->ops->setup(mux->primary, &initing->primary);
}

void mux_init(struct mux *mux, struct mux_init *init)
{
    struct initing *initing = calloc(1, sizeof *initing);
    if (!initing) {
        call_finish(&init->call, error_no_memory());
        return;
    }
    initing->mux = mux;
    initing->request = init;
    initing->step.wait.call = step(initing, inspect_primary);
    lease_wait(&mux->policy_lease, runtime_now_ms(mux->runtime), &initing->step.wait);
}
