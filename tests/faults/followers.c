#include "faults/followers.h"

#include "faults/checker.h"
#include "faults/fleet.h"
#include "faults/readers.h"
#include "faults/scheduler.h"

#include <inttypes.h>

static void on_due(struct timer *timer);

/* As `actstore poll` does, after each batch. So a crash leaves the token from before the next. */
static void save_cursor(struct follower_state *follower)
{
    const char *token = NULL;
    assert_int_equal(actstore_stream_token(follower->stream, &token, NULL), ACTSTORE_OK);
    buffer_clear(&follower->token);
    buffer_append_text(&follower->token, token);
}

static void on_batch(struct op *op, actstore_status status, const actstore_result *result)
{
    struct follower_state *follower = op->actor;
    struct run *run = op->run;
    bool goes_on = result && actstore_result_more(result) != ACTSTORE_MORE_NO;
    check_follow(follower, op, result);
    if (status == ACTSTORE_OK) {
        save_cursor(follower);
    }
    if (status == ACTSTORE_OK && !goes_on) {
        follower->caught_up_ms = follower->round_began_ms;
        follower->round_began_ms = 0;
    }
    timer_start(run->world->loop, &follower->timer, goes_on ? 1 : run->phase.poll_ms, on_due);
}

static void drop_stream(struct follower_state *follower)
{
    actstore_stream_free(follower->stream);
    follower->stream = NULL;
}

static bool has_long_history(const struct run *run)
{
    return run->model.spaces[run->phase.busy_space].count > BATCH_MAX;
}

static void begin_afresh(struct follower_state *follower)
{
    struct run *run = follower->run;
    follower->serial++;
    follower->question = draw_filter(run);
    follower->history_from_ms = one_in(&run->dice, 2) ? draw_bound_ms(run) : FOREVER_MS;
    if (has_long_history(run) && one_in(&run->dice, 2)) {
        follower->question = question_of(run->phase.busy_space);
        follower->history_from_ms = run_date_ms(run) - 3 * DAY_MS;
    }
    follower->began_ms = run_now_ms(run);
    follower->skew_ms = follower->client->skew_ms;
    follower->has_early_token = follower->began_blind = false;
    follower->round_began_ms = 0;
}

/* From its token, if it has one and is not replaced by a new follower. */
static void open_stream(struct follower_state *follower)
{
    struct run *run = follower->run;
    bool stays = run->phase.calm || follower->round_began_ms;
    bool resumes =
        follower->token.length > 0 && (stays || !one_in(&run->dice, has_long_history(run) ? 2 : 6));
    if (!resumes) {
        begin_afresh(follower);
    }
    follower->has_early_token |= resumes && follower->caught_up_ms < follower->began_ms;
    struct question question = follower->question;
    question.since_ms = follower->history_from_ms % FOREVER_MS;
    actstore_query *query = question_query(&question);
    actstore_error *error = NULL;
    actstore_follow(follower->client->store, query, resumes ? follower->token.data : NULL,
                    &follower->stream, &error);
    assert_ok(error);
    run_trace(run, "client %d follows '%s' since %" PRId64 " %.200s", follower->client->id,
              space_names[question.space], question.since_ms, resumes ? follower->token.data : "");
    actstore_query_free(query);
    save_cursor(follower);
    run_count(run, TALLY_FOLLOWER_RESUMES, resumes);
}

static void use_up_slice(struct client *client)
{
    scheduler_stall(client, client->run->scenario.timeout_ms * 2 / 5);
}

/* A slice ends when a third of its timeout has passed. So a stall makes it end early, as ten
 * thousand records would. */
static void cut_slice_short(const struct follower_state *follower)
{
    struct run *run = follower->run;
    bool far_behind = follower->caught_up_ms < max_i64(follower->began_ms, follower->away_ms);
    bool has_stalls = run->scenario.faults[FAULT_SLOWNESS] || run->scenario.faults[FAULT_STALLS];
    if (far_behind && has_stalls && !run->phase.calm && !one_in(&run->dice, 3)) {
        follower->client->accident = use_up_slice;
        follower->client->steps_to_accident =
            roll_between(&run->dice, 0, run->scenario.sqlite ? 3 : 80);
    }
}

static void ask_for_batch(struct follower_state *follower)
{
    struct run *run = follower->run;
    struct op *op = op_new(run, (struct op){.name = "follow",
                                            .done = on_batch,
                                            .client = follower->client,
                                            .actor = follower,
                                            .question = follower->question});
    if (!follower->round_began_ms) {
        follower->round_began_ms = follower->informed_ms = run_now_ms(run);
        follower->met_local_view = false;
    }
    follower->met_local_view |= follower->client->has_local_view;
    cut_slice_short(follower);
    op_submitted(op, actstore_stream_next_async(follower->stream, OP_REPLY(op)));
}

static void on_due(struct timer *timer)
{
    struct follower_state *follower = CONTAINER_OF(timer, struct follower_state, timer);
    struct run *run = follower->run;
    if (run->phase.over) {
        return;
    }
    if (follower->stream && one_in(&run->dice, follower->round_began_ms ? 2 : 40)) {
        drop_stream(follower);
    }
    if (!follower->stream && (follower->client = fleet_worker(run))) {
        open_stream(follower);
    }
    if (client_takes_work(follower->client) && !follower->away && !run->phase.steady &&
        !run->phase.unread[follower->question.space]) {
        ask_for_batch(follower);
    } else {
        follower->away_ms = follower->away ? run_now_ms(run) : follower->away_ms;
        timer_start(run->world->loop, timer, run->phase.poll_ms, on_due);
    }
}

void followers_wake(struct run *run)
{
    for (size_t i = 0; i < FOLLOWERS; i++) {
        struct follower_state *follower = &run->followers[i];
        follower->away = !run->phase.calm && one_in(&run->dice, follower->away ? 2 : 6);
        if (!follower->run || timer_running(&follower->timer)) {
            follower->run = run;
            timer_start(run->world->loop, &follower->timer,
                        roll_between(&run->dice, 0, run->phase.poll_ms), on_due);
        }
    }
}

void followers_leave(struct run *run, const struct client *client)
{
    for (size_t i = 0; i < FOLLOWERS; i++) {
        if (run->followers[i].stream && run->followers[i].client == client) {
            drop_stream(&run->followers[i]);
        }
    }
}

bool followers_have_caught_up(const struct run *run)
{
    bool all = true;
    for (size_t i = 0; i < FOLLOWERS; i++) {
        all &= run->followers[i].caught_up_ms > run->phase.began_ms;
    }
    return all;
}
