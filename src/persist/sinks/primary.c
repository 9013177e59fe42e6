/* The primary as a sink, alone or with the view. An item is a message, and its record is put as a
 * direct writer would put it. A message that the primary will never take is set aside. */
#include "io/coroutine.h"
#include "persist/invoker.h"
#include "persist/rejects.h"

struct putting {
    struct coroutine co;
    struct item *item;
    union {
        struct mux_load_policy load_policy;
        struct store_put put;
        struct store_get get;
    } step;
};

static actstore_error *end_as(struct item *item, enum outcome outcome, actstore_error *why)
{
    item->attempt->step.sequence.outcome = outcome;
    return why;
}

/* A put over a tombstone is only a replay; over another record it is somebody's mistake. If the key
 * turns out to be free, or to hold this record, the next attempt succeeds. */
static actstore_error *judge_conflict(struct item *item, struct store_get *get,
                                      actstore_error *error)
{
    bool deleted = get->deleted;
    bool seen = !deleted && (!error || get->foreign || error_is(error, ACTSTORE_CORRUPT));
    if (seen) {
        actstore_error_free(error);
        error = record_check_repeat(item->row.record, get->row.record);
    }
    store_get_free(get);
    if (deleted) {
        actstore_error_free(error);
        return end_as(item, OUTCOME_SKIPPED, NULL);
    }
    return seen && error_is(error, ACTSTORE_CONFLICT) ? end_as(item, OUTCOME_SET_ASIDE, error)
                                                      : error;
}

/* The view's persister reads the same topic, and copies a record once it finds it in the primary.
 * If what it found was an earlier put that has expired since, it will not come back for this one.
 */
static bool may_have_expired_before(struct mux *mux, const struct record *record)
{
    struct mux_facts facts = mux_facts(mux);
    return facts.policy.primary_ttl_ms && record->start_ms < mux_now_ms(mux) -
                                                                 facts.policy.primary_ttl_ms +
                                                                 facts.timing.margin_ms;
}

static actstore_error *put_record(struct coroutine *co, actstore_error *error)
{
    struct putting *self = (struct putting *)co;
    struct item *item = self->item;
    struct persister *persister = item->persister;
    struct record *record = item->row.record;
    struct store *front = persister->request->front;
    struct store *primary = &persister->primary->store;
    bool primary_only = !persister->plan->sink->writes_view;

    CO_BEGIN(co);
    self->step.load_policy =
        (struct mux_load_policy){.call = co_call(co), .began_tick = persister_tick(persister)};
    CO_TRY(co, mux_load_policy(persister->mux, &self->step.load_policy));
    if (primary_only && mux_facts(persister->mux).policy.writers != WRITERS_ANY) {
        return NULL; /* an init has made readers trust the view again; the source will undo that */
    }
    if (invoker_may_have_sent(record, persister->plan->topic) &&
        (error = invoker_check_store(persister->mux, persister->primary, record))) {
        return end_as(item, OUTCOME_SET_ASIDE, error);
    }

    primary_only = primary_only && !may_have_expired_before(persister->mux, record);
    self->step.put =
        (struct store_put){.call = co_call(co), .record = record, .primary_only = primary_only};
    CO_AWAIT(co, front->ops->put(front, &self->step.put));
    if (!error) {
        return end_as(item, OUTCOME_STORED, NULL);
    }
    if (!error_is(error, ACTSTORE_CONFLICT)) {
        /* Once the primary has the record, giving up would leave the view without it. */
        bool hopeless = self->step.put.written_ms == 0 &&
                        (error_is(error, ACTSTORE_INVALID) || error_is(error, ACTSTORE_TOO_LARGE));
        return hopeless ? end_as(item, OUTCOME_SET_ASIDE, error) : error;
    }

    actstore_error_free(error);
    self->step.get = (struct store_get){.call = co_call(co), .ns = record->ns, .id = record->id};
    CO_AWAIT(co, primary->ops->get(primary, &self->step.get));
    return judge_conflict(item, &self->step.get, error);
    CO_END();
}

static void on_ended(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    enum outcome outcome = item->attempt->step.sequence.outcome;
    if (outcome == OUTCOME_NONE) {
        item_retry(item, error);
    } else if (outcome == OUTCOME_SET_ASIDE) {
        item_reject(item, error);
    } else {
        item_finish(item, outcome);
    }
}

static void deliver(struct item *item)
{
    struct sequence_step *step = &item->attempt->step.sequence;
    item->attempt->job.owner = item->row.record->ns;
    *step = (struct sequence_step){.call = item_call(item, on_ended), .outcome = OUTCOME_NONE};
    struct putting *self = co_new(sizeof *self, &step->call, put_record, NULL);
    if (self) {
        self->item = item;
        co_run(&self->co);
    }
}

const struct sink_type primary_sink = {
    .name = "primary", .writes_primary = true, .deliver = deliver};

const struct sink_type both_sink = {
    .name = "both", .writes_primary = true, .writes_view = true, .deliver = deliver};
