/* The primary as a sink, alone or with the view. An item is a message, and its record is put as a
 * direct writer would put it. A message that the primary will never take is set aside. */
#include "persist/invoker.h"
#include "persist/rejects.h"

/* A put over a tombstone is only a replay; over another record it is somebody's mistake. */
static void on_conflict_seen(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    struct store_get *get = &item->attempt->step.get;
    bool deleted = get->deleted;
    bool seen = !deleted && (!error || get->foreign || error_is(error, ACTSTORE_CORRUPT));
    if (seen) {
        actstore_error_free(error);
        error = record_check_repeat(item->row.record, get->row.record);
    }
    store_get_free(get);
    if (deleted) {
        actstore_error_free(error);
        item_finish(item, OUTCOME_SKIPPED);
    } else if (seen && error_is(error, ACTSTORE_CONFLICT)) {
        item_reject(item, error);
    } else {
        item_retry(item, error);
    }
}

static void on_put(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    /* Once the primary has the record, giving up would leave the view without it. */
    bool in_primary = item->attempt->step.put.written_ms != 0;
    if (!error) {
        item_finish(item, OUTCOME_STORED);
    } else if (error_is(error, ACTSTORE_CONFLICT)) {
        actstore_error_free(error);
        item_read_primary(item, on_conflict_seen);
    } else if (!in_primary &&
               (error_is(error, ACTSTORE_INVALID) || error_is(error, ACTSTORE_TOO_LARGE))) {
        item_reject(item, error);
    } else {
        item_retry(item, error);
    }
}

static void on_policy_loaded(struct call *call, actstore_error *error)
{
    struct item *item = call->user;
    struct persister *persister = item->persister;
    struct record *record = item->row.record;
    bool primary_only = !persister->plan->sink->writes_view;
    /* An init may have made readers trust the view again. */
    if (error || (primary_only && mux_facts(persister->mux).policy.writers != WRITERS_ANY)) {
        item_retry(item, error);
        return;
    }
    if (invoker_may_have_sent(record, persister->plan->topic) &&
        (error = invoker_check_store(persister->mux, persister->primary, record))) {
        item_reject(item, error);
        return;
    }
    struct store *front = persister->request->front;
    item->attempt->step.put = (struct store_put){
        .call = item_call(item, on_put), .record = record, .primary_only = primary_only};
    front->ops->put(front, &item->attempt->step.put);
}

static void deliver(struct item *item)
{
    item->attempt->step.load_policy = (struct mux_load_policy){
        .call = item_call(item, on_policy_loaded), .began_tick = persister_tick(item->persister)};
    mux_load_policy(item->persister->mux, &item->attempt->step.load_policy);
}

const struct sink_type primary_sink = {
    .name = "primary", .writes_primary = true, .deliver = deliver};

const struct sink_type both_sink = {
    .name = "both", .writes_primary = true, .writes_view = true, .deliver = deliver};
