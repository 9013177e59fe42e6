#include "faults/checker.h"

#include "api/result.h"
#include "faults/stock.h"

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
    size_t next;
    enum showing showing; /* of the last one returned */
    size_t musts;
    size_t mays;
};

static const struct entry *next_candidate(struct candidates *walk)
{
    const struct op *op = walk->op;
    const struct model *model = &op->run->model;
    const struct space *space = &model->spaces[op->question.space];
    while (walk->next < space->count) {
        const struct entry *entry = space->entries[walk->next++];
        if (entry->start_ms < op->question.since_ms) {
            break;
        }
        if (question_selects(&op->question, entry) &&
            (walk->showing = model_showing(model, entry, &op->vantage)) != MUST_NOT_SHOW) {
            walk->musts += walk->showing == MUST_SHOW;
            walk->mays += walk->showing == MAY_SHOW;
            return entry;
        }
    }
    return NULL;
}

static void count_answer(const struct op *op, enum tallied kind, bool certain)
{
    run_count(op->run, kind, 1);
    run_count(op->run, TALLY_ANSWERS, 1);
    run_count(op->run, TALLY_CERTAIN, certain);
}

static void settle_variant(const struct op *op, struct entry *entry, int variant)
{
    if (!entry->offered[variant] || entry->variant == !variant) {
        run_fail(op->run, op, entry, "the key holds variant %d, which it cannot", variant);
    }
    entry->variant = variant;
}

static void check_response(const struct op *op, struct entry *entry, struct span response)
{
    struct span actual = json_member(response, "result");
    int variant = json_member(actual, "rival").data != NULL;
    struct buffer expected = {0};
    entry_render_result(entry, variant, &expected);
    if (!span_equal(actual, buffer_span(&expected))) {
        run_fail(op->run, op, entry, "expected the result %s, got %.*s", expected.data,
                 (int)min_size(actual.length, 200), actual.data);
    }
    buffer_free(&expected);
    settle_variant(op, entry, variant);
}

static void check_logs(const struct op *op, const struct entry *entry, struct span logs)
{
    size_t length = entry_log_bytes(entry);
    if (!logs.data || logs.length != length + strlen("[\"\"]") ||
        strspn(logs.data + 2, "x") != length) {
        run_fail(op->run, op, entry, "the logs changed");
    }
    run_count(op->run, TALLY_OVERSIZED, entry->payload == PAYLOAD_OVERSIZED);
}

static bool is_number(struct span value, int64_t expected)
{
    int64_t actual = 0;
    return json_integer(value, &actual) && actual == expected;
}

struct entry *check_item(const struct op *op, struct span item)
{
    enum {
        ID,
        NAMESPACE,
        START,
        STATUS_CODE,
        RESPONSE,
        LOGS,
        FIELDS
    };
    static const char *const names[FIELDS] = {"activationId", "namespace", "start",
                                              "statusCode",   "response",  "logs"};
    struct span fields[FIELDS] = {0};
    struct json_cursor cursor = json_cursor_of(item);
    json_enter(&cursor, '{');
    for (struct span name; json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        for (size_t i = 0; i < FIELDS; i++) {
            fields[i] = span_is(name, names[i]) ? value : fields[i];
        }
    }
    struct entry *entry = model_find(&op->run->model, fields[ID]);
    if (!entry || !is_number(fields[START], entry->start_ms) ||
        !span_is(json_inside(fields[NAMESPACE]), space_names[entry->space]) ||
        (!op->question.docs && !is_number(fields[STATUS_CODE], entry->status_code))) {
        run_fail(op->run, op, entry, "nobody put %.*s", (int)min_size(item.length, 400), item.data);
    }
    if (op->question.docs) {
        check_response(op, entry, fields[RESPONSE]);
        check_logs(op, entry, fields[LOGS]);
    }
    run_count(op->run, TALLY_ROWS, 1);
    return entry;
}

/* Prints the answer beside what was expected, before failing. */
static _Noreturn void fail_list(const struct op *op, const actstore_result *result,
                                const struct entry *entry, const char *why)
{
    struct candidates walk = {.op = op};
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
    run_fail(op->run, op, entry, "%s (answered %" PRIu64 ", %s, complete from %" PRId64 ")", why,
             actstore_result_count(result), actstore_result_reason(result),
             result->verdict.complete_from_ms);
}

/* A view that is dead throughout costs one wait, and none once the handle has met it. */
static void check_delay(const struct op *op, const actstore_result *result)
{
    struct run *run = op->run;
    const struct vantage *vantage = &op->vantage;
    int64_t *failed_ms = &op->client->view_failed_ms[op->question.space];
    int64_t round_trip_ms = 2 * run->scenario.latency_ms;
    int64_t calm_ms = max_i64(run->troubled_until_ms[TIER_PRIMARY], op->client->cut_off_until_ms) +
                      run->scenario.timeout_ms;
    if (vantage->asked_ms < max_i64(run->view_dead_since_ms + round_trip_ms, calm_ms) ||
        run->scenario.oversized_records) {
        return;
    }
    bool warned = *failed_ms > run->view_dead_since_ms && *failed_ms < vantage->asked_ms;
    int64_t queries = (int64_t)actstore_result_queries(result, ACTSTORE_PRIMARY);
    int64_t allowed_ms = (warned ? 0 : SECOND_MS) + (queries + SPARE_ROUND_TRIPS) * round_trip_ms;
    if (vantage->answered_ms - vantage->asked_ms > allowed_ms) {
        run_fail(run, op, NULL, "a dead view delayed it beyond %" PRId64 " ms", allowed_ms);
    }
    if (result->verdict.reason == REASON_VIEW_FAILED && *failed_ms <= run->view_dead_since_ms) {
        *failed_ms = vantage->answered_ms;
    }
    run_count(run, TALLY_TIMED_OUTAGES, 1);
}

static void check_source(const struct op *op, const actstore_result *result)
{
    struct run *run = op->run;
    const struct vantage *vantage = &op->vantage;
    if (vantage->watermark_ms && !vantage->ahead_of_view &&
        (vantage->watermark_ms < vantage->asked_ms - VIEW_MAX_LAG_MS ||
         vantage->watermark_ms > vantage->answered_ms)) {
        run_fail(run, op, NULL, "the watermark is too old, or from the future");
    }
    check_delay(op, result);
    if (run->leader_crashed_ms && vantage->watermark_ms > run->leader_crashed_ms) {
        run->leader_crashed_ms = 0;
        run_count(run, TALLY_TAKEOVERS, 1);
    }
    if (vantage->watermark_ms > run->stock_deleted_ms[op->question.space]) {
        run->stock_deleted_ms[op->question.space] = 0;
    }
    run->tally->reasons[result->verdict.reason]++;
    run_count(run, TALLY_WATERMARKED, vantage->watermark_ms != 0);
    run_count(run, TALLY_MARKED,
              result->verdict.reason == REASON_VIEW_COMPLETE &&
                  op->question.since_ms < vantage->asked_ms - run->longest_view_ttl_ms);
}

/* Walks up to `goal`, or to the end if it is NULL, past no more than `skip` certain records. */
static void walk_to(struct candidates *walk, const struct entry *goal, size_t skip,
                    const actstore_result *result)
{
    for (const struct entry *entry; (entry = next_candidate(walk)) != goal;) {
        if (!entry || (goal && entry_is_listed_before(goal, entry))) {
            fail_list(walk->op, result, goal, "a record is out of order, or must not show");
        }
        if (walk->showing == MUST_SHOW && skip-- == 0) {
            fail_list(walk->op, result, entry, "a record is missing");
        }
    }
}

static void check_end_of_page(struct candidates *walk, const struct entry *last,
                              const actstore_result *result)
{
    const struct op *op = walk->op;
    int32_t more = actstore_result_more(result);
    if (actstore_result_count(result) < op->question.limit || more == ACTSTORE_MORE_NO) {
        walk_to(walk, NULL, last ? 0 : op->question.skip, result);
    }
    struct candidates rest = *walk;
    const struct entry *next = next_candidate(&rest);
    if ((more == ACTSTORE_MORE_YES && !next) ||
        (more != ACTSTORE_MORE_NO && !actstore_result_cursor(result))) {
        fail_list(op, result, last, "it promises more, but there is none or no cursor");
    }
    run_count(op->run, TALLY_CUT_TIES, last && next && next->start_ms == last->start_ms);
}

const struct entry *check_list(const struct op *op, const actstore_result *result)
{
    const struct question *question = &op->question;
    struct candidates walk = {.op = op};
    const struct entry *last = NULL;
    struct span item = {0};
    check_source(op, result);
    for (size_t i = 0; (item.data = actstore_result_item(result, i, &item.length)); i++) {
        last = check_item(op, item);
        walk_to(&walk, last, i == 0 ? question->skip : 0, result);
        if (i >= question->limit || walk.musts + walk.mays <= question->skip) {
            fail_list(op, result, last, "a record is outside the page");
        }
    }
    check_end_of_page(&walk, last, result);
    count_answer(op, TALLY_LISTS, walk.mays == 0);
    run_count(op->run, TALLY_CURSOR_PAGES, question->after != NULL);
    run_count(op->run, TALLY_LONG_SKIPS,
              question->skip > LONG_SKIP ? actstore_result_count(result) : 0);
    return last;
}

void check_count(const struct op *op, const actstore_result *result)
{
    struct candidates walk = {.op = op};
    check_source(op, result);
    while (next_candidate(&walk)) {
    }
    uint64_t count = actstore_result_count(result);
    if (count + op->question.skip < walk.musts ||
        (count > 0 && count + op->question.skip > walk.musts + walk.mays)) {
        fail_list(op, result, NULL, "the count is wrong");
    }
    count_answer(op, TALLY_COUNTS, walk.mays == 0);
}

void check_get(const struct op *op, actstore_status status, const actstore_result *result)
{
    enum showing showing = model_showing(&op->run->model, op->entry, &op->vantage);
    if (status == ACTSTORE_CONFLICT || showing == (result ? MUST_NOT_SHOW : MUST_SHOW)) {
        run_fail(op->run, op, op->entry, "the answer cannot be %s", actstore_status_name(status));
    }
    struct span json = {0};
    json.data = result ? actstore_result_json(result, &json.length) : NULL;
    if (result && op->part == ACTSTORE_GET_RESULT) {
        check_response(op, op->entry, json);
    } else if (result && op->part == ACTSTORE_GET_LOGS) {
        check_logs(op, op->entry, json_member(json, "logs"));
    } else if (result && check_item(op, json) != op->entry) {
        run_fail(op->run, op, op->entry, "it got another record");
    }
    count_answer(op, TALLY_GETS, showing != MAY_SHOW);
}

static void note_outcome(const struct op *op, enum deed deed, actstore_status status)
{
    model_note(op->entry,
               (struct happening){deed, op->vantage.client, op->vantage.answered_ms, status});
}

void check_put(const struct op *op, actstore_status status)
{
    struct run *run = op->run;
    struct entry *entry = op->entry;
    bool in_primary = stock_peek(run, entry) != HOLDS_NOTHING;
    bool has_rival = entry->offered[!op->variant] && entry->variant != op->variant;
    if (status == ACTSTORE_NOT_FOUND ||
        (status == ACTSTORE_CONFLICT && !has_rival && entry->deletes == 0) ||
        (status == ACTSTORE_OK &&
         (!in_primary || model_knows(&run->model, entry, DELETE_ACKNOWLEDGED, &op->vantage)))) {
        run_fail(run, op, entry, "the outcome cannot be %s", actstore_status_name(status));
    }
    if (status == ACTSTORE_OK) {
        settle_variant(op, entry, op->variant);
        run_count(run, TALLY_PUTS, 1);
        run_count(run, TALLY_FINISHED_PUTS,
                  entry->stored_ms == FOREVER_MS && entry->first_put_ms < op->vantage.asked_ms);
    }
    run_count(run, TALLY_CONFLICTS, status == ACTSTORE_CONFLICT);
    note_outcome(op, status == ACTSTORE_OK ? PUT_ACKNOWLEDGED : PUT_FAILED, status);
}

void check_delete(const struct op *op, actstore_status status)
{
    struct run *run = op->run;
    struct entry *entry = op->entry;
    bool was_there = model_knows(&run->model, entry, PUT_ACKNOWLEDGED, &op->vantage) &&
                     op->vantage.answered_ms < model_lives_until_ms(&run->model, entry);
    if (status == ACTSTORE_CONFLICT ||
        (status == ACTSTORE_NOT_FOUND && was_there && entry->deletes == 1) ||
        (status == ACTSTORE_OK &&
         model_showing(&run->model, entry, &op->vantage) == MUST_NOT_SHOW)) {
        run_fail(run, op, entry, "the outcome cannot be %s", actstore_status_name(status));
    }
    /* Not finding a record that was there means that it finished an earlier delete. */
    bool acknowledged = status == ACTSTORE_OK || (status == ACTSTORE_NOT_FOUND && was_there);
    run_count(run, TALLY_DELETES, acknowledged);
    note_outcome(op, acknowledged ? DELETE_ACKNOWLEDGED : DELETE_FAILED, status);
}

void check_findings(const struct op *op, const actstore_result *result)
{
    struct run *run = op->run;
    struct span json = span_of(actstore_result_json(result, NULL));
    struct json_cursor cursor = json_cursor_of(json_member(json, "examples"));
    json_enter(&cursor, '[');
    while (json_next_element(&cursor)) {
        struct span example = json_take(&cursor);
        const struct entry *entry = model_find(&run->model, json_member(example, "activationId"));
        /* OpenWhisk's delete is half done until a persister has brought it to the view. */
        int64_t settling_ms =
            entry && entry->deleted_by_stock ? VIEW_MAX_LAG_MS : run->scenario.lag_ms;
        if (!entry || (!entry_is_half_done(entry, op->vantage.asked_ms - settling_ms) &&
                       op->vantage.answered_ms < model_lives_until_ms(&run->model, entry))) {
            run_fail(run, op, entry, "it found %.*s", (int)example.length, example.data);
        }
    }
    run_count(run, TALLY_CHECKS, span_is(json_member(json, "trusted"), "true"));
}

void check_nothing_lost(struct run *run)
{
    struct vantage now = {.client = ANY, .asked_ms = run_now_ms(run)};
    now.answered_ms = now.asked_ms;
    for (size_t i = 0; i < run->model.count; i++) {
        struct entry *entry = run->model.entries[i];
        bool live = stock_peek(run, entry) == HOLDS_RECORD;
        if (model_showing(&run->model, entry, &now) == (live ? MUST_NOT_SHOW : MUST_SHOW)) {
            run_fail(run, NULL, entry, live ? "the primary still has it" : "the primary lost it");
        }
    }
}
