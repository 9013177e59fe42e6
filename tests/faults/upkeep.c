#include "faults/upkeep.h"

#include "faults/checker.h"
#include "faults/fleet.h"

#include <inttypes.h>

static void on_initialised(struct op *op, actstore_status status, const actstore_result *result)
{
    struct run *run = op->run;
    if (status == ACTSTORE_OK) {
        struct span json = span_of(actstore_result_json(result, NULL));
        bool fed = span_is(json_member(json, "writers"), "\"any\"");
        /* Only an init that was told writers=any waits until no reader relies on the old word. */
        if (fed && op->variant && !run->fed) {
            run->fed = true;
            run->fed_since_ms = run_now_ms(run);
        }
    }
    fleet_end(run, op->client, false);
}

static void init(struct run *run, const struct buffer *settings)
{
    struct client *admin = &run->clients[ADMIN];
    buffer_printf(&run->setup, "init at %" PRId64 ": %s\n", run_now_ms(run), settings->data);
    fleet_open(run, admin, settings->data);
    struct op *op = op_new(run, (struct op){.name = "init",
                                            .needs = NEEDS_BOTH,
                                            .untimed = true,
                                            .done = on_initialised,
                                            .client = admin,
                                            .variant = strstr(settings->data, "=any") != NULL});
    op_submitted(op, actstore_init_async(admin->store, OP_REPLY(op)));
}

void upkeep_create_store(struct run *run)
{
    const struct scenario *scenario = &run->scenario;
    struct buffer settings = {0};
    buffer_printf(&settings,
                  "init.confirm=true writers=%s view.fill=%s primary.ttl=%" PRId64
                  " view.ttl=%" PRId64 " clock.margin=%" PRId64,
                  scenario->fed ? "any" : "actstore", scenario->fill_all ? "all" : "auto",
                  scenario->primary_ttl_ms / SECOND_MS, scenario->view_ttl_ms / SECOND_MS,
                  scenario->margin_ms / SECOND_MS);
    run->fed = scenario->fed;
    run->longest_view_ttl_ms = scenario->view_ttl_ms;
    init(run, &settings);
    buffer_free(&settings);
    while (run->clients[ADMIN].store) {
        fleet_advance(run, 100);
    }
    fleet_advance(run, scenario->lag_ms);
}

static bool persister_has_caught_up(const struct run *run)
{
    for (size_t space = 0; space < SPACES; space++) {
        if (run->stock_deleted_ms[space]) {
            return false;
        }
    }
    return true;
}

void upkeep_reconfigure(struct run *run)
{
    struct buffer settings = {0};
    if (run->clients[ADMIN].store) {
        return;
    }
    if (run->scenario.faults[FAULT_WRITERS_CHANGES] && persister_has_caught_up(run) &&
        one_in(&run->dice, 2)) {
        /* As the manual asks, OpenWhisk has stopped and its deletes have reached the view. */
        buffer_printf(&settings, "writers=%s init.confirm=true", run->fed ? "actstore" : "any");
        run->fed = false;
        run_count(run, TALLY_WRITERS_CHANGES, 1);
    } else if (run->scenario.faults[FAULT_TTL_CHANGES]) {
        int64_t ttl_ms = scenario_draw_view_ttl(&run->scenario, &run->dice);
        buffer_printf(&settings, "view.ttl=%" PRId64, ttl_ms / SECOND_MS);
        run->longest_view_ttl_ms = max_i64(run->longest_view_ttl_ms, ttl_ms);
        run_count(run, TALLY_TTL_CHANGES, 1);
    }
    if (settings.length > 0) {
        init(run, &settings);
    }
    buffer_free(&settings);
}

static void on_checked(struct op *op, actstore_status status, const actstore_result *result)
{
    if (status == ACTSTORE_OK) {
        check_findings(op, result);
    }
}

void upkeep_check(struct run *run)
{
    struct client *client = fleet_worker(run);
    uint32_t flags = one_in(&run->dice, 2) ? ACTSTORE_CHECK_REPAIR : 0;
    if (client) {
        struct op *op = op_new(run, (struct op){.name = flags ? "repair" : "check",
                                                .needs = NEEDS_BOTH,
                                                .untimed = true,
                                                .done = on_checked,
                                                .client = client});
        op_submitted(op, actstore_check_async(client->store, flags, OP_REPLY(op)));
    }
}
