#include "faults/checker.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LONG_SKIP = 256,
    /* Beyond its queries, a list may have to fetch the primary's definition and ranges. */
    SPARE_ROUND_TRIPS = 4
};

/* Walks the records that a question selects and that may show, in list order. */
struct candidates {
    const struct op *op;
    const actstore_result *result;
    struct vantage vantage;
    size_t next;
    enum showing showing; /* of the last one returned */
    size_t musts;
    size_t mays;
};

static struct candidates candidates_of(const struct op *op, const actstore_result *result)
{
    struct candidates walk = {.op = op, .result = result, .vantage = op->vantage};
    walk.vantage.counts_on_repairs = true;
    return walk;
}

static struct entry *next_candidate(struct candidates *walk)
{
    const struct op *op = walk->op;
    const struct model *model = &op->run->model;
    const struct space *space = &model->spaces[op->question.space];
    while (walk->next < space->count) {
        struct entry *entry = space->entries[walk->next++];
        if (entry->start_ms < op->question.since_ms) {
            break;
        }
        if (question_selects(&op->question, entry) &&
            (walk->showing = model_showing(model, entry, &walk->vantage)) != MUST_NOT_SHOW) {
            walk->musts += walk->showing == MUST_SHOW;
            walk->mays += walk->showing == MAY_SHOW;
            return entry;
        }
    }
    return NULL;
}

/* Prints the answer beside what was expected, before failing. */
static _Noreturn void fail_list(const struct candidates *failed, const struct entry *entry,
                                const char *why)
{
    const struct op *op = failed->op;
    const actstore_result *result = failed->result;
    struct candidates walk = {.op = op, .vantage = failed->vantage};
    if (walk.vantage.as_of_ms != FOREVER_MS) {
        printf("as of %" PRId64 " or later\n", walk.vantage.as_of_ms);
    }
    printf("expected, before the skip (? if uncertain):");
    for (const struct entry *next;
         walk.musts <= op->question.skip + op->question.limit && (next = next_candidate(&walk));) {
        printf(" %016" PRIx64 "%s", next->number, walk.showing == MAY_SHOW ? "?" : "");
    }
    printf("\nactual:");
    struct span item = {0};
    for (size_t i = 0; (item.data = actstore_result_item(result, i, &item.length)); i++) {
        printf(" %.16s", json_inside(json_member(item, "activationId")).data + 16);
    }
    putchar('\n');
    run_fail(op->run, op, entry, "%s (answered %" PRIu64 ", %s)", why,
             actstore_result_count(result), actstore_result_reason(result));
}

static void count_answer(const struct op *op, enum tallied kind, bool certain)
{
    struct run *run = op->run;
    run_count(run, kind, 1);
    run_count(run, TALLY_ANSWERS, 1);
    run_count(run, TALLY_CERTAIN, certain);
    run_count(run, TALLY_ON_SQLITE, run->scenario.sqlite);
    run_count(run, TALLY_ON_EVENTUAL, run->scenario.eventual);
    run_count(run, TALLY_ON_LOCAL_VIEWS, op->client->has_local_view);
}

void count_reason(struct run *run, const actstore_result *result)
{
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        run->tally->reasons[reason] +=
            strcmp(reason_name(reason), actstore_result_reason(result)) == 0;
    }
    if (strcmp(actstore_result_reason(result), "paused") == 0) {
        run->weather.paused_ms = run_now_ms(run);
    }
}

static bool has_reason(const actstore_result *result, const char *reason)
{
    return strcmp(actstore_result_reason(result), reason) == 0;
}

/* A view that is dead throughout costs one wait, and none once the handle has met it. */
static void check_delay(const struct op *op, const actstore_result *result)
{
    struct run *run = op->run;
    int64_t dead_since_ms = run->weather.view_dead_since_ms;
    int64_t *failed_ms = &op->client->view_failed_ms[op->question.space];
    int64_t round_trip_ms = 2 * run->scenario.latency_ms;
    int64_t calm_ms = op_primary_troubled_until_ms(op) + run->scenario.timeout_ms;
    /* Below Session consistency, a read that meets a lagging replica is repeated after a pause. The
     * view's second does not include the wait for a connection. */
    if (op->asked_ms < max_i64(dead_since_ms + round_trip_ms, calm_ms) ||
        run->scenario.oversized_records || run->scenario.eventual || op->client->has_local_view ||
        run->scenario.connections < DEFAULT_CONNECTIONS) {
        return;
    }
    /* Until then, a question may wait for an identical one that has yet to give the view up. */
    bool warned = *failed_ms > dead_since_ms && *failed_ms + SECOND_MS < op->asked_ms;
    /* It may also wait for the queries of that question, or of others whose turn comes first. */
    int64_t queries = (int64_t)(op->client->store->runtime.metrics.tiers[TIER_PRIMARY].queries -
                                op->primary_queries);
    int64_t allowed_ms = (warned ? 0 : SECOND_MS) + (queries + SPARE_ROUND_TRIPS) * round_trip_ms;
    if (op->answered_ms - op->asked_ms > allowed_ms) {
        run_fail(run, op, NULL, "a dead view delayed it beyond %" PRId64 " ms", allowed_ms);
    }
    if (has_reason(result, "view_failed") && *failed_ms <= dead_since_ms) {
        *failed_ms = op->answered_ms;
    }
    run_count(run, TALLY_TIMED_OUTAGES, 1);
}

/* What every list and count has in common, once it has been found right. */
static void conclude(const struct candidates *walk, enum tallied kind)
{
    const struct op *op = walk->op;
    struct run *run = op->run;
    /* Whatever its instant, a replica may have hidden from it what was written last. */
    session_advance(&op->client->session, &op->question,
                    min_i64(walk->vantage.as_of_ms, op->asked_ms - run->scenario.lag_ms));
    check_delay(op, walk->result);
    count_reason(run, walk->result);
    count_answer(op, kind, walk->mays == 0);
    run_count(run, TALLY_FROM_LOCAL_VIEWS,
              op->client->has_local_view && actstore_result_source(walk->result) == ACTSTORE_VIEW);
    run_count(run, TALLY_QUIET_SINCE,
              has_reason(walk->result, "view_complete") &&
                  op->question.since_ms <
                      walk->vantage.lowest_date_ms - run->operator_state.longest_view_ttl_ms);
}

/* Records a record that the list leaves out, although it has room for it. */
static void record_absence(const struct candidates *walk, struct entry *entry)
{
    struct version *version = model_visible(&walk->op->run->model, entry, ANY, &walk->vantage);
    struct witness *witness = version_witness(version, &walk->vantage);
    if (witness->shown_ms < walk->vantage.asked_ms && version->replaced_ms != FOREVER_MS &&
        model_outlasts(&walk->op->run->model, entry, version, &walk->vantage)) {
        witness->missed_ms = min_i64(witness->missed_ms, walk->vantage.answered_ms);
    }
}

/* Walks up to `goal`, or to the end if it is NULL, past no more than `skip` certain records. */
static void walk_to(struct candidates *walk, const struct entry *goal, size_t skip)
{
    size_t skippable = skip;
    for (struct entry *entry; (entry = next_candidate(walk)) != goal;) {
        if (!entry || (goal && entry_is_listed_before(goal, entry))) {
            fail_list(walk, goal, "a record is out of order, or must not show");
        }
        if (walk->showing == MUST_SHOW && skippable-- == 0) {
            fail_list(walk, entry, "a record is missing");
        }
        if (skip == 0) {
            record_absence(walk, entry);
        }
    }
}

static void check_end_of_page(struct candidates *walk, const struct entry *last)
{
    const struct op *op = walk->op;
    int32_t more = actstore_result_more(walk->result);
    if (actstore_result_count(walk->result) < op->question.limit || more == ACTSTORE_MORE_NO) {
        walk_to(walk, NULL, last ? 0 : op->question.skip);
    }
    struct candidates rest = *walk;
    const struct entry *next = next_candidate(&rest);
    if ((more == ACTSTORE_MORE_YES && !next) ||
        (more != ACTSTORE_MORE_NO && !actstore_result_cursor(walk->result))) {
        fail_list(walk, last, "it promises more, but there is none or no cursor");
    }
    run_count(op->run, TALLY_CUT_TIES, last && next && next->start_ms == last->start_ms);
}

/* A poll must be exact as of one instant. That instant is within view.max_lag, no earlier than what
 * the handle had shown, and after the write of every record that the poll shows. A later instant
 * would only demand more, so the answer is held against the earliest.
 *
 * A local view shows a round, which read the replicas when it began. They may have hidden a write
 * from it and shown a later one, as they may from a list of the primary. */
static void find_instant(struct candidates *walk, const struct found_record *page, size_t count)
{
    const struct op *op = walk->op;
    struct vantage *vantage = &walk->vantage;
    /* "No news" may repeat what a replica answered at that instant, and a replica may trail. */
    int64_t oldest_ms = op_oldest_instant_ms(op, op->asked_ms);
    oldest_ms -= count == 0 && oldest_ms != FOREVER_MS ? op->run->scenario.lag_ms : 0;
    vantage->as_of_ms = max_i64(oldest_ms, op->earliest_instant_ms);
    int64_t instant_ms = vantage->as_of_ms;
    int64_t hidden_ms = op->client->has_local_view ? op->run->scenario.lag_ms : 0;
    for (size_t i = 0; i < count; i++) {
        instant_ms =
            max_i64(instant_ms, check_visible(op, page[i], vantage)->written_ms - hidden_ms);
    }
    vantage->as_of_ms = instant_ms;
    run_count(op->run, TALLY_LATE_POLLS, instant_ms != FOREVER_MS);
}

const struct entry *check_list(const struct op *op, const actstore_result *result)
{
    const struct question *question = &op->question;
    struct candidates walk = candidates_of(op, result);
    struct found_record page[LIMIT_MAX];
    size_t count = 0;
    for (struct span item; (item.data = actstore_result_item(result, count, &item.length));) {
        if (count == question->limit) {
            fail_list(&walk, NULL, "it is longer than its limit");
        }
        page[count++] = check_record(op->run, op, item, question->docs);
    }
    if (op->is_poll) {
        find_instant(&walk, page, count);
    }
    for (size_t i = 0; i < count; i++) {
        walk_to(&walk, page[i].entry, i == 0 ? question->skip : 0);
        if (walk.musts + walk.mays <= question->skip) {
            fail_list(&walk, page[i].entry, "a record should have been skipped");
        }
        struct witness *witness =
            version_witness(check_visible(op, page[i], &walk.vantage), &walk.vantage);
        witness->shown_ms = min_i64(witness->shown_ms, op->answered_ms);
    }
    const struct entry *last = count ? page[count - 1].entry : NULL;
    check_end_of_page(&walk, last);

    session_list(&op->client->session, question, count > 0);
    conclude(&walk, TALLY_LISTS);
    run_count(op->run, TALLY_CURSOR_PAGES, question->after != NULL);
    run_count(op->run, TALLY_LONG_SKIPS, question->skip > LONG_SKIP ? count : 0);
    return last;
}

void check_count(const struct op *op, const actstore_result *result)
{
    struct candidates walk = candidates_of(op, result);
    while (next_candidate(&walk)) {
    }
    uint64_t count = actstore_result_count(result);
    if (count + op->question.skip < walk.musts ||
        (count > 0 && count + op->question.skip > walk.musts + walk.mays)) {
        fail_list(&walk, NULL, "the count is wrong");
    }
    conclude(&walk, TALLY_COUNTS);
}

static bool may_be_foreign(const struct op *op)
{
    const struct version *first = op->entry->versions;
    return first && first->content == CONTENT_FOREIGN &&
           model_may_hold(&op->run->model, first, &op->vantage);
}

void check_get(const struct op *op, actstore_status status, const actstore_result *result)
{
    struct run *run = op->run;
    enum showing showing = model_showing(&run->model, op->entry, &op->vantage);
    if ((status == ACTSTORE_CONFLICT && !may_be_foreign(op)) || (!result && showing == MUST_SHOW)) {
        run_fail(run, op, op->entry, "the answer cannot be %s", actstore_status_name(status));
    }
    if (result) {
        struct found_record found = {op->entry, ANY};
        struct span json = {0};
        json.data = actstore_result_json(result, &json.length);
        if (op->part == ACTSTORE_GET_RESULT) {
            found.variant = check_response(run, op, op->entry, json);
        } else if (op->part == ACTSTORE_GET_LOGS) {
            check_logs(run, op, op->entry, json_member(json, "logs"));
        } else if ((found = check_record(run, op, json, true)).entry != op->entry) {
            run_fail(run, op, op->entry, "it got another record");
        }
        check_visible(op, found, &op->vantage);
    }
    count_answer(op, TALLY_GETS, showing != MAY_SHOW);
}
