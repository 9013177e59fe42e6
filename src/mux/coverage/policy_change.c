#include "mux/coverage/policy_change.h"

#include "base/timestamp.h"

static int64_t given_or(int64_t setting, int64_t otherwise)
{
    return setting != SETTING_UNSET ? setting : otherwise;
}

static int64_t life_ms(int64_t ttl_ms)
{
    return ttl_ms ? ttl_ms : FOREVER_MS;
}

static actstore_error *check_settings(const struct policy_change *change,
                                      const struct policy *wanted)
{
    const struct settings *given = change->given;
    if (wanted->writers == SETTING_UNSET) {
        return error_new(ACTSTORE_INVALID,
                         "say who will write this new store. Set writers=actstore if every record "
                         "will be written through actstore, which fills both containers: lists "
                         "then trust the view at once. Set writers=any if OpenWhisk or another "
                         "program also writes the primary: lists then trust the view only while "
                         "`actstore persist` keeps it filled");
    }
    if (change->view->has.own_clock &&
        (wanted->primary_ttl_ms % SECOND_MS || wanted->view_ttl_ms % SECOND_MS)) {
        return error_new(ACTSTORE_INVALID,
                         "on Cosmos DB, primary.ttl and view.ttl are whole seconds");
    }
    bool ttl_given = given->view_ttl_ms != SETTING_UNSET || given->primary_ttl_ms != SETTING_UNSET;
    if (ttl_given && wanted->view_ttl_ms > life_ms(wanted->primary_ttl_ms)) {
        char view[TIMESTAMP_SIZE];
        char primary[TIMESTAMP_SIZE];
        return error_new(ACTSTORE_INVALID, "view.ttl (%s) must not be longer than primary.ttl (%s)",
                         format_duration(wanted->view_ttl_ms, view),
                         format_duration(wanted->primary_ttl_ms, primary));
    }
    return NULL;
}

actstore_error *policy_wanted(const struct policy_change *change, struct policy *wanted)
{
    const struct settings *given = change->given;
    *wanted = change->old->format ? *change->old : default_policy;
    if (change->primary_existed) {
        wanted->primary_ttl_ms = change->primary.ttl_ms;
    }
    actstore_error *error = policy_check_format(change->old);
    if (error || !given) {
        return error;
    }

    wanted->primary = policy_primary(given, change->view);
    wanted->primary_ttl_ms = given_or(given->primary_ttl_ms, wanted->primary_ttl_ms);
    if (!change->old->format) {
        wanted->view_ttl_ms = min_i64(wanted->view_ttl_ms, life_ms(wanted->primary_ttl_ms));
        wanted->writers = !change->view->has.other_writers ? WRITERS_ACTSTORE
                          : change->primary_existed        ? WRITERS_ANY
                                                           : SETTING_UNSET;
    }
    wanted->view_ttl_ms = given_or(given->view_ttl_ms, wanted->view_ttl_ms);
    wanted->writers = given_or(given->writers, wanted->writers);
    wanted->unshared = given->writers == SETTING_UNSET ? wanted->unshared : 0;
    wanted->fill = given_or(given->fill, wanted->fill);
    wanted->margin_ms = given_or(given->clock_margin_ms, wanted->margin_ms);
    wanted->replica_lag_ms = given_or(given->replica_lag_ms, wanted->replica_lag_ms);
    return check_settings(change, wanted);
}

void policy_allow_any_writer(struct policy *policy, const struct timing *timing, int64_t now_ms)
{
    policy->writers = WRITERS_ANY;
    policy->writes_from_ms = change_known_ms(timing, timing->reader_cache_ms, now_ms);
    /* Without a cache nobody writes by the old policy, and every date is exact anyway. */
    if (timing->policy_cache_ms) {
        policy->stamped_from_ms = change_known_ms(timing, timing->policy_cache_ms, now_ms);
    }
}

static void date_view_ttl(const struct policy *old, struct policy *next, int64_t now_ms,
                          int64_t known_ms)
{
    if (!old->format) {
        next->earlier_ttl_ms = next->view_ttl_ms;
    } else if (next->view_ttl_ms != old->view_ttl_ms) {
        bool changing_still = now_ms - old->view_ttl_ms < old->ttl_changed_ms;
        next->earlier_ttl_ms =
            min_i64(old->view_ttl_ms, changing_still ? old->earlier_ttl_ms : FOREVER_MS);
        next->ttl_changed_ms = known_ms;
    }
}

actstore_error *policy_next(const struct policy_change *change, int64_t now_ms, struct policy *next)
{
    const struct policy *old = change->old;
    struct timing timing = timing_of(old, change->view);
    int64_t known_ms = change_known_ms(&timing, timing.policy_cache_ms, now_ms);
    actstore_error *error = policy_wanted(change, next);
    if (error) {
        return error;
    }
    next->incarnation = change->primary.incarnation;
    next->defined_ms =
        max_i64(change->primary.modified_ms, change->view_fits ? old->defined_ms : 0);
    next->primary_ttl_ms = change->primary.ttl_ms;
    date_view_ttl(old, next, now_ms, known_ms);

    bool starts_over = old->format && !change->view_fits;
    if (starts_over) {
        next->format = STORE_FORMAT;
        next->generation = max_i64(known_ms, old->generation + 1);
        next->generation_delay_ms = next->outliving_until_ms = 0;
    }

    bool was_direct = old->format && old->writers == WRITERS_ACTSTORE;
    bool begins_whole = !old->format && !old->announced_ms && change->primary_is_empty;
    if (!old->format && !begins_whole && timing.policy_cache_ms) {
        next->announced_ms = known_ms + next->replica_lag_ms;
    }
    if (next->writers == WRITERS_ANY && was_direct) {
        policy_allow_any_writer(next, &timing, now_ms);
    } else if (next->writers == WRITERS_ACTSTORE && !begins_whole && (starts_over || !was_direct)) {
        /* Also in a new view: a writer with a local view may still believe that there is none. */
        next->writes_from_ms = known_ms;
        next->starts_from_ms = FOREVER_MS; /* see policy_awaits_catch_up */
    }
    return NULL;
}
