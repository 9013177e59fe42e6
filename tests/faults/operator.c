#include "faults/operator.h"

#include "faults/fleet.h"
#include "faults/guard.h"

#include <inttypes.h>

enum {
    /* Within this time, and a replica's lag, every reader has read the policy again. */
    READER_CACHE_MS = 5000,
    LONGEST_INIT_MS = 300000,
    SETTLING_TRIES = 5
};

static bool is_idle(const struct run *run)
{
    return !run->clients[OPERATOR].store;
}

static void record_success(struct run *run)
{
    struct operator_state *state = &run->operator_state;
    int64_t now_ms = run_now_ms(run);
    state->settled = true;
    state->confirms = false;
    state->primary_ttl_ms = 0;
    state->initialised_ms = min_i64(state->initialised_ms, now_ms + run->scenario.lag_ms);
    if (state->wants_any_writer) {
        state->fed_since_ms = min_i64(state->fed_since_ms, now_ms);
    } else if (run->scenario.intake != KAFKA_TO_EACH) {
        state->direct_since_ms =
            min_i64(state->direct_since_ms, now_ms + READER_CACHE_MS + run->scenario.lag_ms);
    }
}

static void on_initialised(struct op *op, actstore_status status, const actstore_result *result)
{
    (void)result;
    struct run *run = op->run;
    run_record_change(run, "init ends as %s", actstore_status_name(status));
    guard_check(op, status);
    if (status == ACTSTORE_OK) {
        record_success(run);
    }
    run->operator_state.confirms |= status == ACTSTORE_INVALID;
    fleet_stop(op->client);
}

/* It gives every setting but primary.ttl each time, since the view may have lost them. */
static void start_init(struct run *run)
{
    const struct scenario *scenario = &run->scenario;
    struct operator_state *state = &run->operator_state;
    struct client *client = &run->clients[OPERATOR];
    int64_t primary_ttl_ms = state->primary_ttl_ms ? state->primary_ttl_ms : run->model.ttl_ms;
    state->view_ttl_ms = min_i64(state->view_ttl_ms, primary_ttl_ms);
    state->shortest_view_ttl_ms = min_i64(state->shortest_view_ttl_ms, state->view_ttl_ms);
    state->longest_view_ttl_ms = max_i64(state->longest_view_ttl_ms, state->view_ttl_ms);
    state->was_fed = state->fed_since_ms != FOREVER_MS || state->initialised_ms == FOREVER_MS;
    state->earlier_ttl_ms = run->model.ttl_ms;
    state->settled = false;
    *(state->wants_any_writer ? &state->direct_since_ms : &state->fed_since_ms) = FOREVER_MS;

    struct buffer settings = {0};
    buffer_printf(&settings, "view.ttl=%" PRId64 " clock.margin=%" PRId64,
                  state->view_ttl_ms / SECOND_MS, scenario->margin_ms / SECOND_MS);
    if (!scenario->no_cosmos_view) {
        buffer_printf(&settings, " writers=%s view.fill=%s",
                      state->wants_any_writer ? "any" : "actstore",
                      scenario->fill_all ? "all" : "auto");
    }
    if (state->primary_ttl_ms) {
        buffer_printf(&settings, " primary.ttl=%" PRId64, state->primary_ttl_ms / SECOND_MS);
    }
    buffer_append_text(&settings, state->confirms ? " init.confirm=true" : "");
    run_record_change(run, "init with %s", settings.data);
    fleet_open(client, settings.data);
    buffer_free(&settings);

    struct op *op = op_new(run, (struct op){.name = "init",
                                            .needs = NEEDS_BOTH,
                                            .untimed = true,
                                            .may_be_refused = true,
                                            .done = on_initialised,
                                            .client = client});
    op_submitted(op, actstore_init_async(client->store, OP_REPLY(op)));
}

static void await_init(struct run *run)
{
    for (int64_t until_ms = run_now_ms(run) + LONGEST_INIT_MS; !is_idle(run);) {
        if (run_now_ms(run) > until_ms) {
            run_fail(run, NULL, NULL, "init never ends in the calm");
        }
        fleet_advance(run, 100);
    }
}

void operator_settle(struct run *run)
{
    await_init(run);
    for (int tries = 0; !run->operator_state.settled; tries++) {
        if (tries == SETTLING_TRIES) {
            run_fail(run, NULL, NULL, "init keeps failing in the calm");
        }
        start_init(run);
        await_init(run);
    }
}

void operator_create_store(struct run *run)
{
    struct operator_state *state = &run->operator_state;
    start_init(run);
    operator_settle(run);
    /* Nobody has read an earlier policy. */
    state->direct_since_ms = state->direct_since_ms == FOREVER_MS ? FOREVER_MS : 0;
    /* A Kafka persister that fills only the primary sets that itself. */
    state->wants_any_writer |= run->scenario.intake == KAFKA_TO_EACH;
    fleet_advance(run, run->scenario.lag_ms + 1);
}

/* Returns whether it found something to change. */
static bool draw_change(struct run *run)
{
    struct operator_state *state = &run->operator_state;
    if (run->scenario.intake != KAFKA_TO_EACH && run_draws(run, FAULT_WRITERS_CHANGES, 2)) {
        state->wants_any_writer = !state->wants_any_writer;
        run_count(run, TALLY_WRITERS_CHANGES, 1);
    } else if (run_draws(run, FAULT_PRIMARY_TTL_CHANGES, 2)) {
        state->primary_ttl_ms = scenario_draw_primary_ttl(&run->dice);
    } else if (run_draws(run, FAULT_VIEW_TTL_CHANGES, 1)) {
        state->view_ttl_ms = scenario_draw_view_ttl(&run->dice);
        run_count(run, TALLY_VIEW_TTL_CHANGES, 1);
    } else {
        return false;
    }
    state->confirms = false;
    return true;
}

void operator_init(struct run *run)
{
    if (is_idle(run) &&
        (!run->operator_state.settled || (one_in(&run->dice, 4) && draw_change(run)))) {
        start_init(run);
    }
}

static void replace_view(struct run *run)
{
    struct operator_state *state = &run->operator_state;
    bool anew = one_in(&run->dice, 2);
    if (anew ? sim_recreate_container(run->world->sim, VIEW, run_now_ms(run))
             : sim_delete_container(run->world->sim, VIEW)) {
        run_record_change(run, "the view is deleted%s", anew ? " and created anew" : "");
        run_count(run, TALLY_NEW_VIEWS, 1);
        state->settled = false;
        state->initialised_ms = FOREVER_MS;
        run->weather.view_dead_since_ms = FOREVER_MS;
        /* Requests that are on their way at that moment may fail. */
        int64_t *troubled_ms = &run->weather.troubled_until_ms[TIER_VIEW];
        *troubled_ms = max_i64(*troubled_ms, run_now_ms(run));
    }
}

static bool has_rerouted(const struct run *run)
{
    bool any = false;
    for (size_t i = 0; i < CLIENTS; i++) {
        any |= run->clients[i].store && run->clients[i].store->runtime.metrics.reroutes > 0;
    }
    return any;
}

void operator_use_portal(struct run *run)
{
    sim *simulator = run->world->sim;
    if (run->scenario.sqlite || !is_idle(run)) {
        return;
    }
    if (has_rerouted(run) && run_draws(run, FAULT_NO_ROOM, 2)) {
        /* It is the quickest way to be rid of a full partition. */
        replace_view(run);
        start_init(run);
    } else if (run_draws(run, FAULT_NEW_PRIMARIES, 3)) {
        sim_recreate_container(simulator, PRIMARY, run_now_ms(run));
        model_recreate(&run->model, run_now_ms(run));
        run_record_change(run, "the primary is deleted and created anew");
        run_count(run, TALLY_NEW_PRIMARIES, 1);
    } else if (run_draws(run, FAULT_NEW_VIEWS, 3)) {
        replace_view(run);
    } else if (run_draws(run, FAULT_PRIMARY_TTL_CHANGES, 3)) {
        sim_set_ttl(simulator, PRIMARY, scenario_draw_primary_ttl(&run->dice) / SECOND_MS,
                    run_now_ms(run));
    }
}
