#include "faults/pollers.h"

#include "faults/fleet.h"
#include "faults/readers.h"
#include "faults/writers.h"

#include <inttypes.h>

/* The longest that a pause for a full partition lasts, and the time that a resume takes. */
#define SETTLING_MAX_MS (12 * MINUTE_MS)
/* By then every handle knows of the last change to the store, and has done what that asks. */
#define CHANGES_KNOWN_MS (90 * SECOND_MS)
#define SETTLED_AFTER_MS (20 * SECOND_MS)
#define HEALTHY_LAG_MS 100
#define WATCHED_MS MINUTE_MS

/* It begins by asking for the newest record, and then moves `since` past what it sees. */
static void on_polled(struct op *op, actstore_status status, const actstore_result *result)
{
    (void)status;
    struct poller *poller = op->actor;
    struct question *question = &poller->question;
    read_end_list(op, result);
    if (!result || question->space != op->question.space) {
        return;
    }
    question->limit = LIMIT_MAX;
    question->spells_limit_0 = true;
    struct span newest = {0};
    newest.data = actstore_result_item(result, 0, &newest.length);
    if (newest.data) {
        json_integer(json_member(newest, "start"), &question->since_ms);
        question->since_ms++;
    }
}

static void on_due(struct timer *timer)
{
    struct poller *poller = CONTAINER_OF(timer, struct poller, timer);
    struct run *run = poller->run;
    if (run->phase.over) {
        return;
    }
    if (!poller->client || (!run->phase.steady && one_in(&run->dice, 100))) {
        poller->client = fleet_worker(run);
        poller->question = draw_filter(run);
        poller->question.limit = 1;
        poller->question.docs = true;
    }
    read_begin_list(run,
                    (struct op){.done = on_polled,
                                .client = poller->client,
                                .actor = poller,
                                .question = poller->question},
                    "");
    timer_start(run->world->loop, timer, run->phase.poll_ms, on_due);
}

void pollers_wake(struct run *run)
{
    for (size_t i = 0; i < POLLERS; i++) {
        run->pollers[i].run = run;
        timer_start(run->world->loop, &run->pollers[i].timer,
                    roll_between(&run->dice, 0, run->phase.poll_ms), on_due);
    }
}

static bool view_can_answer(const struct run *run)
{
    const struct scenario *scenario = &run->scenario;
    const struct operator_state *state = &run->operator_state;
    int64_t trusted_ms = min_i64(state->view_ttl_ms, run->model.ttl_ms) - scenario->margin_ms;
    return !scenario->sqlite && !scenario->fallback_always && trusted_ms >= 30 * SECOND_MS &&
           (scenario->fill_all || scenario->primary_ranges > 1) &&
           !(scenario->replication_ms && state->wants_any_writer);
}

/* Returns how many queries the primary got meanwhile. */
static uint64_t write_for_a_moment(struct run *run)
{
    const sim_meters *meters = sim_meters_of(run->world->sim, PRIMARY);
    uint64_t before = meters->range_queries.requests + meters->partition_queries.requests;
    write_new(run);
    fleet_advance(run, roll_between(&run->dice, 0, 4 * SECOND_MS));
    return meters->range_queries.requests + meters->partition_queries.requests - before;
}

void pollers_check_steady(struct run *run)
{
    if (!view_can_answer(run)) {
        return;
    }
    run->phase.steady = true;
    /* A watermark that is read from a replica some seconds behind is that much older. */
    sim_account_of(run->world->sim)->lag_ms = min_i64(run->scenario.lag_ms, HEALTHY_LAG_MS);
    run_trace(run, "only pollers read from here on");
    int64_t began_ms = run_now_ms(run);
    int64_t quiet_since_ms = began_ms;
    while (run_now_ms(run) - quiet_since_ms < SETTLED_AFTER_MS + WATCHED_MS) {
        bool settled = run_now_ms(run) - quiet_since_ms >= SETTLED_AFTER_MS &&
                       run_now_ms(run) - began_ms >= CHANGES_KNOWN_MS;
        if (write_for_a_moment(run) == 0) {
            continue;
        }
        if (settled || run_now_ms(run) - began_ms > SETTLING_MAX_MS) {
            run_fail(run, NULL, NULL, "pollers that are steady since %" PRId64 " %s the primary",
                     began_ms, settled ? "went back to" : "never left");
        }
        quiet_since_ms = run_now_ms(run);
    }
    run->phase.steady = false;
    run_count(run, run->operator_state.wants_any_writer ? TALLY_STEADY_FED : TALLY_STEADY_DIRECT,
              1);
}
