#include "faults/repair.h"

#include "faults/fleet.h"
#include "faults/op.h"

#include <inttypes.h>

#define CHANGE_SETTLES_MS (2 * MINUTE_MS)

/* The two tiers may differ only over a record that a list might show either way. */
static void check_findings(const struct op *op, struct span report)
{
    struct run *run = op->run;
    struct vantage vantage = op->vantage;
    vantage.worker = ANY;
    vantage.as_of_ms = op_oldest_instant_ms(op, op->asked_ms);
    struct json_cursor cursor = json_cursor_of(json_member(report, "examples"));
    json_enter(&cursor, '[');
    while (json_next_element(&cursor)) {
        struct span example = json_take(&cursor);
        const struct entry *entry = model_find(&run->model, json_member(example, "activationId"));
        /* Copies that were purged before SQLite's clock was set back are missing indeed. */
        bool purged = run->model.step_count && span_is(json_member(example, "flaw"), "\"missing\"");
        if (!entry || (model_showing(&run->model, entry, &vantage) != MAY_SHOW && !purged)) {
            run_fail(run, op, entry, "it found %.*s", (int)example.length, example.data);
        }
        run_count(run, TALLY_FINDINGS, 1);
    }
}

static int64_t number_in(struct span report, const char *name)
{
    int64_t number = 0;
    assert_true(json_integer(json_member(report, name), &number));
    return number;
}

/* However long ago a record started, readers may rely on its copy if it was written lately. So it
 * must have been compared, or be counted as left out. */
static void check_reach(const struct op *op, struct span report)
{
    struct run *run = op->run;
    struct vantage vantage = op->vantage;
    vantage.worker = ANY;
    int64_t from_ms = number_in(report, "written_since") + op->answered_ms - op->asked_ms;
    int64_t owed = 0;
    for (size_t i = 0; i < run->model.count; i++) {
        const struct entry *entry = run->model.entries[i];
        owed += model_showing(&run->model, entry, &vantage) == MUST_SHOW &&
                entry->versions[entry->version_count - 1].date_ms > from_ms + SECOND_MS;
    }
    int64_t counted =
        number_in(report, "records") + number_in(report, "paused") + number_in(report, "too_new");
    /* A change to the store may move what readers rely on while the check runs. */
    if (counted < owed && run->operator_state.changed_ms < op->asked_ms - CHANGE_SETTLES_MS) {
        run_fail(run, op, NULL, "it accounts for %" PRId64 " of %" PRId64 " recent records",
                 counted, owed);
    }
}

/* A repair finishes every put that had stopped between its two writes, if that is recent enough
 * for the view to have a copy. */
static void record_repair(const struct op *op)
{
    const struct model *model = &op->run->model;
    int64_t before_ms =
        min_i64(op->asked_ms - op->run->scenario.lag_ms, op_oldest_instant_ms(op, op->asked_ms));
    int64_t after_ms = op->vantage.highest_date_ms - op->run->operator_state.shortest_view_ttl_ms +
                       max_i64(op->run->scenario.margin_ms, 10 * SECOND_MS);
    for (size_t i = 0; i < model->count; i++) {
        struct version *version = model_current(model, model->entries[i], op->answered_ms);
        if (version && version->written_ms < before_ms && version->date_ms > after_ms) {
            version->repaired_ms = min_i64(version->repaired_ms, op->answered_ms);
        }
    }
}

static void on_checked(struct op *op, actstore_status status, const actstore_result *result)
{
    if (status != ACTSTORE_OK) {
        return;
    }
    struct span report = span_of(actstore_result_json(result, NULL));
    check_findings(op, report);
    if (span_is(json_member(report, "trusted"), "true")) {
        run_count(op->run, TALLY_CHECKS, 1);
        check_reach(op, report);
        bool left_out = number_in(report, "paused") + number_in(report, "too_new") > 0;
        if (op->variant == ACTSTORE_CHECK_REPAIR && !left_out && !op->client->has_local_view) {
            record_repair(op);
        }
    }
}

void repair_check(struct run *run)
{
    struct client *client = fleet_worker(run);
    uint32_t flags = one_in(&run->dice, 2) ? ACTSTORE_CHECK_REPAIR : 0;
    if (client) {
        struct op *op = op_new(run, (struct op){.name = flags ? "repair" : "check",
                                                .needs = NEEDS_BOTH,
                                                .untimed = true,
                                                .done = on_checked,
                                                .client = client,
                                                .variant = (int)flags});
        op_submitted(op, actstore_check_async(client->store, flags, OP_REPLY(op)));
    }
}
