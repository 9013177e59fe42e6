#include "faults/followers.h"

#include "faults/checker.h"
#include "faults/fleet.h"
#include "faults/readers.h"

#include <inttypes.h>

enum {
    /* How exactly a follower knows when it began. */
    BEGINNING_DOUBT_MS = 3000,
    /* A token from before the first round bears a machine's time: a skew, and a margin for it. */
    EARLY_TOKEN_DOUBT_MS = BEGINNING_DOUBT_MS + 2 * MINUTE_MS,
    /* See `may_be_missed`. */
    LATE_REPEAT_MS = 60000
};

static void on_due(struct timer *timer);

static uint32_t *round_of(const struct follower_state *follower, struct entry *entry)
{
    return &entry->delivered_in_round[follower - follower->run->followers];
}

/* The documented limit: a put that failed half-way and was repeated over a minute later. */
static bool may_be_missed(const struct follower_state *follower, const struct entry *entry)
{
    return entry->stored_ms - entry->written_ms > LATE_REPEAT_MS &&
           follower->left_view_ms >= entry->written_ms;
}

static void check_round_is_complete(const struct follower_state *follower, const struct op *op)
{
    struct run *run = follower->run;
    const struct space *space = &run->model.spaces[follower->question.space];
    bool ever_fed = run->scenario.fed || run->scenario.faults[FAULT_WRITERS_CHANGES];
    struct vantage round = {.client = op->vantage.client,
                            .asked_ms = follower->round_began_ms - (ever_fed ? VIEW_MAX_LAG_MS : 0),
                            .answered_ms = op->vantage.answered_ms};
    for (size_t i = 0; i < space->count; i++) {
        struct entry *entry = space->entries[i];
        bool owed = entry->start_ms >= follower->history_from_ms ||
                    entry->first_put_ms > follower->began_ms;
        if (owed && *round_of(follower, entry) < follower->first_round &&
            question_selects(&follower->question, entry) && !may_be_missed(follower, entry) &&
            model_showing(&run->model, entry, &round) == MUST_SHOW) {
            run_fail(run, op, entry, "a follower from %" PRId64 " was never given it",
                     follower->began_ms);
        }
    }
}

static const char *objection_to(const struct follower_state *follower, const struct op *op,
                                struct entry *entry)
{
    const struct run *run = follower->run;
    uint32_t before = *round_of(follower, entry);
    struct vantage round = op->vantage;
    round.asked_ms = follower->round_began_ms - (entry->deleted_by_stock ? VIEW_MAX_LAG_MS : 0);
    round.watermark_ms = 0;
    int64_t lateness_ms = follower->beginning_doubt_ms + run->scenario.lag_ms + VIEW_MAX_LAG_MS;
    if (!question_selects(&follower->question, entry) ||
        model_showing(&run->model, entry, &round) == MUST_NOT_SHOW) {
        return "it must not show";
    }
    if (entry->start_ms < follower->history_from_ms &&
        entry->stored_ms < follower->began_ms - lateness_ms) {
        return "it is from before the follower began";
    }
    if (before == follower->round ||
        (before >= follower->first_round && before < follower->unfinished_from_round)) {
        return "it was delivered before";
    }
    return follower->previous && !entry_is_listed_before(entry, follower->previous)
               ? "it is older than the one before"
               : NULL;
}

static void check_batch(struct follower_state *follower, const struct op *op,
                        const actstore_result *result)
{
    struct run *run = follower->run;
    struct span item = {0};
    if (!(actstore_result_source(result) & ACTSTORE_VIEW)) {
        follower->left_view_ms = op->vantage.answered_ms;
    }
    for (size_t i = 0; (item.data = actstore_result_item(result, i, &item.length)); i++) {
        struct entry *entry = check_item(op, item);
        const char *objection = objection_to(follower, op, entry);
        if (objection) {
            run_fail(run, op, entry, "a follower from %" PRId64 " was given a record, but %s",
                     follower->began_ms, objection);
        }
        *round_of(follower, entry) = follower->round;
        follower->previous = entry;
        run_count(run, TALLY_DELIVERIES, 1);
    }
    run_count(run, TALLY_BATCHES, 1);
}

static void next_round(struct follower_state *follower)
{
    follower->round++;
    follower->round_began_ms = 0;
    follower->previous = NULL;
}

static void on_batch(struct op *op, actstore_status status, const actstore_result *result)
{
    struct follower_state *follower = op->actor;
    struct run *run = op->run;
    bool goes_on = status == ACTSTORE_OK && actstore_result_more(result) != ACTSTORE_MORE_NO;
    if (status == ACTSTORE_OK) {
        check_batch(follower, op, result);
    }
    if (status == ACTSTORE_OK && !goes_on) {
        check_round_is_complete(follower, op);
        next_round(follower);
        follower->unfinished_from_round = follower->round;
    }
    timer_start(run->world->loop, &follower->timer, goes_on ? 1 : run->phase.poll_ms, on_due);
}

static void save_place(struct follower_state *follower)
{
    const char *token = NULL;
    assert_int_equal(actstore_stream_token(follower->stream, &token, NULL), ACTSTORE_OK);
    buffer_append_text(&follower->token, token);
    actstore_stream_free(follower->stream);
    follower->stream = NULL;
}

static void begin_afresh(struct follower_state *follower)
{
    struct run *run = follower->run;
    follower->question = draw_filter(run);
    follower->question.docs = true;
    follower->history_from_ms = one_in(&run->dice, 2) ? draw_bound_ms(run) : FOREVER_MS;
    follower->began_ms = run_now_ms(run);
    follower->beginning_doubt_ms = BEGINNING_DOUBT_MS;
    follower->first_round = follower->unfinished_from_round = follower->round;
}

/* From its token if it has one. */
static void open_stream(struct follower_state *follower)
{
    struct run *run = follower->run;
    bool resumes = follower->token.length > 0 && !one_in(&run->dice, 4);
    next_round(follower);
    if (!resumes) {
        begin_afresh(follower);
    } else if (follower->unfinished_from_round == follower->first_round) {
        follower->beginning_doubt_ms = EARLY_TOKEN_DOUBT_MS;
    }
    struct question question = follower->question;
    question.since_ms = follower->history_from_ms % FOREVER_MS;
    actstore_query *query = query_for(&question);
    actstore_error *error = NULL;
    actstore_follow(follower->client->store, query, resumes ? follower->token.data : NULL,
                    &follower->stream, &error);
    assert_ok(error);
    run_trace(run, "client %d follows '%s' since %" PRId64 " %.100s", follower->client->id,
              space_names[question.space], question.since_ms, resumes ? follower->token.data : "");
    actstore_query_free(query);
    buffer_free(&follower->token);
    follower->left_view_ms = run_now_ms(run);
    run_count(run, TALLY_FOLLOWER_RESUMES, resumes);
}

static void on_due(struct timer *timer)
{
    struct follower_state *follower = CONTAINER_OF(timer, struct follower_state, timer);
    struct run *run = follower->run;
    if (run->phase.over) {
        return;
    }
    if (follower->stream && one_in(&run->dice, follower->previous ? 3 : 40)) {
        save_place(follower);
    }
    if (!follower->stream && (follower->client = fleet_worker(run))) {
        open_stream(follower);
    }
    if (!client_is_open(follower->client) || run->phase.unread[follower->question.space]) {
        timer_start(run->world->loop, timer, run->phase.poll_ms, on_due);
        return;
    }
    struct op *op = op_new(run, (struct op){.name = "follow",
                                            .done = on_batch,
                                            .client = follower->client,
                                            .actor = follower,
                                            .question = follower->question});
    follower->round_began_ms =
        follower->round_began_ms ? follower->round_began_ms : run_now_ms(run);
    op_submitted(op, actstore_stream_next_async(follower->stream, OP_REPLY(op)));
}

void followers_wake(struct run *run)
{
    for (size_t i = 0; i < FOLLOWERS; i++) {
        struct follower_state *follower = &run->followers[i];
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
            save_place(&run->followers[i]);
        }
    }
}
