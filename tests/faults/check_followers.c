#include "faults/checker.h"

#include <inttypes.h>

enum {
    /* How exactly a follower on Cosmos DB knows when it began. */
    BEGINNING_DOUBT_MS = 4000
};

static size_t *deliveries_of(const struct follower_state *follower, struct entry *entry)
{
    struct delivery *delivery = &entry->deliveries[follower - follower->run->followers];
    if (delivery->follower != follower->serial) {
        *delivery = (struct delivery){.follower = follower->serial};
    }
    return &delivery->count;
}

/* A round counts as a poll, except on SQLite, where it reads the primary. */
static struct vantage round_vantage(const struct follower_state *follower, const struct op *op)
{
    struct vantage vantage = op_vantage(op, follower->round_began_ms);
    vantage.worker = ANY; /* the round may have begun on another handle */
    vantage.as_of_ms =
        op->run->scenario.sqlite ? FOREVER_MS : op_oldest_instant_ms(op, follower->round_began_ms);
    vantage.informed_ms = min_i64(vantage.informed_ms, follower->informed_ms);
    if (follower->met_local_view) {
        vantage.has_local_view = true;
        vantage.as_of_ms = follower->round_began_ms - VIEW_MAX_LAG_MS;
    }
    return vantage;
}

/* An early token bears its machine's time, which is trusted to be within clock.margin. */
static int64_t owed_from_ms(const struct follower_state *follower)
{
    const struct scenario *scenario = &follower->run->scenario;
    int64_t excess_ms = max_i64(follower->skew_ms - scenario->margin_ms, 0);
    return max_i64(follower->began_ms, follower->blurred_until_ms) +
           (follower->has_early_token ? excess_ms : 0) + scenario->replication_ms;
}

static int64_t allowed_from_ms(const struct follower_state *follower)
{
    const struct run *run = follower->run;
    if (run->model.step_count || follower->began_blind) {
        return 0;
    }
    if (run->scenario.sqlite) {
        return follower->began_ms;
    }
    /* A handle that cannot read the store's clock.margin goes by the default. */
    int64_t early_ms = max_i64(run->scenario.margin_ms, MINUTE_MS) - follower->skew_ms;
    return follower->began_ms - BEGINNING_DOUBT_MS -
           (follower->has_early_token ? max_i64(early_ms, 0) : 0);
}

static void check_round_is_complete(const struct follower_state *follower, const struct op *op)
{
    struct run *run = follower->run;
    const struct space *space = &run->model.spaces[follower->question.space];
    struct vantage vantage = round_vantage(follower, op);
    for (size_t i = 0; i < space->count; i++) {
        struct entry *entry = space->entries[i];
        bool owed = entry->start_ms >= follower->history_from_ms ||
                    entry->first_put_ms > owed_from_ms(follower);
        if (owed && *deliveries_of(follower, entry) == 0 &&
            question_selects(&follower->question, entry) &&
            model_showing(&run->model, entry, &vantage) == MUST_SHOW) {
            run_fail(run, op, entry, "a follower from %" PRId64 " was never given it",
                     follower->began_ms);
        }
    }
}

/* A key that was free again can have had several records. */
static const char *objection_to(const struct follower_state *follower, struct entry *entry)
{
    size_t records = 0;
    for (size_t i = 0; i < entry->version_count; i++) {
        const struct version *version = &entry->versions[i];
        records += version->content == CONTENT_RECORD &&
                   (entry->start_ms >= follower->history_from_ms ||
                    version->written_ms >= allowed_from_ms(follower));
    }
    if (!question_selects(&follower->question, entry)) {
        return "it does not match";
    }
    if (records == 0) {
        return "it is from before the follower began";
    }
    return ++*deliveries_of(follower, entry) > records ? "it was delivered before" : NULL;
}

/* Each slice comes oldest first, and a batch is part of one slice. */
static void check_batch(struct follower_state *follower, const struct op *op,
                        const actstore_result *result)
{
    struct run *run = follower->run;
    struct vantage vantage = round_vantage(follower, op);
    const struct entry *previous = NULL;
    struct span item = {0};
    for (size_t i = 0; (item.data = actstore_result_item(result, i, &item.length)); i++) {
        struct found_record found = check_record(run, op, item, true);
        check_visible(op, found, &vantage);
        const char *objection = previous && !entry_is_listed_before(found.entry, previous)
                                    ? "it is older than the one before"
                                    : objection_to(follower, found.entry);
        if (objection) {
            run_fail(run, op, found.entry, "a follower from %" PRId64 " was given a record, but %s",
                     follower->began_ms, objection);
        }
        previous = found.entry;
        run_count(run, TALLY_DELIVERIES, 1);
    }
    count_reason(run, result);
    run_count(run, TALLY_BATCHES, 1);
}

/* Its first round works out when it began, by the store's clock. */
static void record_doubts_of_beginning(struct follower_state *follower, const struct op *op)
{
    const struct run *run = op->run;
    if (run->scenario.sqlite) {
        struct vantage since = model_vantage(&run->model, follower->began_ms, op->answered_ms);
        follower->blurred_until_ms = vantage_saw_step(&since) ? op->answered_ms : 0;
    } else {
        follower->began_blind |= op->vantage.informed_ms == op->client->opened_ms &&
                                 op_primary_troubled_until_ms(op) >= op->client->opened_ms;
    }
}

void check_follow(struct follower_state *follower, const struct op *op,
                  const actstore_result *result)
{
    struct run *run = op->run;
    follower->informed_ms = min_i64(follower->informed_ms, op->vantage.informed_ms);
    if (follower->caught_up_ms < follower->began_ms) {
        record_doubts_of_beginning(follower, op);
    }
    if (!result) {
        return;
    }
    check_batch(follower, op, result);
    if (actstore_result_more(result) == ACTSTORE_MORE_NO) {
        check_round_is_complete(follower, op);
    } else if (actstore_result_count(result) < BATCH_MAX && !run->scenario.oversized_records) {
        run_count(run, run->scenario.sqlite ? TALLY_SQLITE_SLICES : TALLY_COSMOS_SLICES, 1);
    }
}
