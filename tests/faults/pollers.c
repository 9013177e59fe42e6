#include "faults/pollers.h"

#include "faults/fleet.h"
#include "faults/readers.h"
#include "faults/writers.h"

#include <inttypes.h>

#define RECOVERY_MS (30 * SECOND_MS)
/* The longest that a pause for a full partition lasts, and the time that a resume takes. */
#define LONGEST_PAUSE_MS (12 * MINUTE_MS)
/* By then every handle knows of the last change to the store, and has done what that asks. */
#define CHANGES_KNOWN_MS (90 * SECOND_MS)
/* All writers know of a new view or generation after 75 s. Only then does a Kafka persister begin
 * to fill it, and a handle with a local view may take 30 s more to start the catch-up. */
#define LATE_FILL_MS (75 * SECOND_MS + RECOVERY_MS - CHANGES_KNOWN_MS)
/* Polls stop fanning out about 25 s after a pause, once a watermark has passed that time too. */
#define RESUME_MS (RECOVERY_MS + VIEW_MAX_LAG_MS)
#define HEALTHY_LAG_MS 100
#define WATCHED_MS MINUTE_MS

static void postpone_recovery(struct run *run, int64_t until_ms)
{
    run->phase.normal_from_ms = max_i64(run->phase.normal_from_ms, until_ms);
}

/* Whether its handle was still answering the same question when it was asked. */
static bool had_twin(const struct op *op)
{
    for (const struct op *other = op->earlier; other; other = other->earlier) {
        if (other->client_id == op->client_id && other->answered_ms >= op->asked_ms &&
            other->question.space == op->question.space &&
            other->question.since_ms == op->question.since_ms &&
            question_filter(&other->question) == question_filter(&op->question)) {
            return true;
        }
    }
    return false;
}

/* A poll reads at most the store's control documents and the view. With a local view it may wait
 * for the round under way, for the gap between rounds, and for the next. An identical question
 * that is under way comes first. */
static void check_recovered(const struct op *op, const actstore_result *result)
{
    struct run *run = op->run;
    int64_t round_trip_ms = 2 * run->scenario.latency_ms;
    int64_t allowed_ms = 12 * round_trip_ms + (op->client->has_local_view ? 250 : 0);
    const char *reason = result ? actstore_result_reason(result) : "";
    bool is_paused = strcmp(reason, "paused") == 0 && op->asked_ms < run->phase.normal_from_ms;
    bool met_damage = run->weather.has_damaged && op->client->has_local_view &&
                      (strcmp(reason, "view_failed") == 0 || strcmp(reason, "no_watermark") == 0);
    if ((is_paused || met_damage) && op->asked_ms < run->phase.began_ms + LONGEST_PAUSE_MS) {
        postpone_recovery(run, op->answered_ms + RESUME_MS);
    }
    run->phase.meets_doubt |=
        run->scenario.faults[FAULT_NO_ROOM] && strcmp(reason, "doubtful_copy") == 0;
    /* Below Session consistency, a read that meets a lagging replica is repeated after a pause. */
    if (op->asked_ms >= run->phase.normal_from_ms && !run->scenario.eventual &&
        op->answered_ms - op->asked_ms > allowed_ms &&
        op->answered_ms - op->asked_ms > (had_twin(op) ? 2 : 1) * allowed_ms) {
        run_fail(run, op, NULL, "in the calm it takes over %" PRId64 " ms", allowed_ms);
    }
}

/* It begins by asking for the newest record, and then moves `since` past what it sees. */
static void on_polled(struct op *op, actstore_status status, const actstore_result *result)
{
    (void)status;
    struct poller *poller = op->actor;
    struct question *question = &poller->question;
    read_end_list(op, result);
    if (op->run->phase.steady) {
        check_recovered(op, result);
    }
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
    /* A local view keeps the view.ttl that its process was started with. */
    int64_t view_ttl_ms =
        scenario->has_local_views ? state->shortest_view_ttl_ms : state->view_ttl_ms;
    int64_t trusted_ms = min_i64(view_ttl_ms, run->model.ttl_ms) - scenario->margin_ms;
    return !scenario->sqlite && !scenario->fallback_always && trusted_ms >= 30 * SECOND_MS &&
           (scenario->fill_all || scenario->primary_ranges > 1 || scenario->no_cosmos_view) &&
           !(scenario->replication_ms && (state->wants_any_writer || scenario->has_local_views)) &&
           !scenario->small_local_views;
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

/* A check reads the primary for as long as it takes. */
static bool is_checking(const struct run *run)
{
    for (const struct op *op = run->last_op; op; op = op->earlier) {
        if (op->untimed && !op->answered_ms && op->client->role == ROLE_WORKER) {
            return true;
        }
    }
    return false;
}

void pollers_check_recovery(struct run *run)
{
    struct phase *phase = &run->phase;
    const struct operator_state *state = &run->operator_state;
    /* After view.ttl was lengthened, the view's reach grows only as new copies age. */
    bool was_lengthened = state->view_ttl_ms > state->shortest_view_ttl_ms;
    int64_t change_ms = CHANGES_KNOWN_MS + (was_lengthened ? run->scenario.margin_ms : 0);
    change_ms +=
        run->scenario.intake != NO_KAFKA || run->scenario.has_local_views ? LATE_FILL_MS : 0;
    if (!view_can_answer(run)) {
        return;
    }
    phase->steady = true;
    phase->normal_from_ms = phase->began_ms + RECOVERY_MS;
    postpone_recovery(run, run->weather.paused_ms + RESUME_MS);
    phase->meets_doubt = false;
    /* A watermark that is read from a replica some seconds behind is that much older. */
    sim_account_of(run->world->sim)->lag_ms = min_i64(run->scenario.lag_ms, HEALTHY_LAG_MS);
    run_trace(run, "only pollers read from here on");
    while (run_now_ms(run) < phase->normal_from_ms + WATCHED_MS) {
        int64_t now_ms = run_now_ms(run);
        if (state->policy_changed_ms < phase->began_ms + CHANGES_KNOWN_MS) {
            postpone_recovery(run,
                              max_i64(state->changed_ms, state->policy_changed_ms) + change_ms);
        }
        if (is_checking(run) && now_ms < phase->began_ms + LONGEST_PAUSE_MS) {
            postpone_recovery(run, now_ms + RECOVERY_MS);
        }
        uint64_t queries = write_for_a_moment(run);
        if (run->weather.refilled_ms > phase->began_ms &&
            now_ms < phase->began_ms + LONGEST_PAUSE_MS) {
            postpone_recovery(run, run->weather.refilled_ms + RECOVERY_MS);
        }
        if (now_ms < phase->began_ms + LONGEST_PAUSE_MS) {
            postpone_recovery(run, run->weather.catching_up_ms + RECOVERY_MS);
        }
        if (run->weather.paused_ms < phase->normal_from_ms &&
            now_ms < phase->began_ms + LONGEST_PAUSE_MS) {
            postpone_recovery(run, run->weather.paused_ms + RESUME_MS);
        }
        if (queries > 0 && now_ms >= phase->normal_from_ms && !phase->meets_doubt) {
            run_fail(run, NULL, NULL, "in the calm since %" PRId64 ", the primary is still queried",
                     phase->began_ms);
        }
    }
    phase->steady = false;
    run_count(run, TALLY_PROMPT_RECOVERIES, phase->normal_from_ms == phase->began_ms + RECOVERY_MS);
    run_count(run,
              run->scenario.has_local_views          ? TALLY_STEADY_LOCAL
              : run->operator_state.wants_any_writer ? TALLY_STEADY_FED
                                                     : TALLY_STEADY_DIRECT,
              1);
}
