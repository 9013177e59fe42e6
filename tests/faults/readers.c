#include "faults/readers.h"

#include "faults/checker.h"
#include "faults/fleet.h"
#include "faults/writers.h"

struct question draw_filter(struct run *run)
{
    struct dice *dice = &run->dice;
    struct question question =
        question_of(one_in(dice, 2) ? run->phase.busy_space : (int)roll_below(dice, SPACES));
    question.action = one_in(dice, 4) ? (int)roll_below(dice, ACTIONS) : ANY;
    question.status_code = one_in(dice, 8) ? (int)roll_below(dice, STATUS_CODES) : ANY;
    question.failures = question.status_code == ANY && one_in(dice, 12);
    return question;
}

int64_t draw_bound_ms(struct run *run)
{
    struct dice *dice = &run->dice;
    const struct entry *entry = pick_entry(run);
    if (entry && one_in(dice, 2)) {
        return entry->start_ms + roll_between(dice, -1, 1);
    }
    int64_t reach_ms = ONE_OF(dice, 30 * SECOND_MS, 2 * run->operator_state.view_ttl_ms, DAY_MS);
    return run_date_ms(run) - roll_between(dice, 0, reach_ms);
}

static struct question draw_question(struct run *run)
{
    struct dice *dice = &run->dice;
    struct question question = draw_filter(run);
    question.since_ms = one_in(dice, 2) ? draw_bound_ms(run) : 0;
    question.upto_ms = one_in(dice, 5) ? draw_bound_ms(run) : FOREVER_MS;
    question.spells_limit_0 = one_in(dice, 40);
    question.limit =
        question.spells_limit_0 ? LIMIT_MAX : (size_t)ONE_OF(dice, 1, 1, 2, 3, 5, 10, 30);
    question.skip = one_in(dice, 5) ? roll_below(dice, 12) : 0;
    question.docs = one_in(dice, 3);
    if (run->model.spaces[question.space].count > 250 && one_in(dice, 25)) {
        question.action = ANY;
        question.skip = (size_t)roll_between(dice, 255, 300);
    }
    return question;
}

static void ask(struct run *run, struct op draft, const char *cursor, bool counting)
{
    if (!client_takes_work(draft.client) || run->phase.unread[draft.question.space]) {
        return;
    }
    struct session *session = &draft.client->session;
    draft.name = counting ? "count" : "list";
    draft.is_poll = session_ask(session, &draft.question, run_now_ms(run)) && !counting;
    draft.earliest_instant_ms = session->instant_ms[draft.question.space];
    struct op *op = op_new(run, draft);
    actstore_query *query = question_query(&op->question);
    assert_int_equal(actstore_query_set(query, "cursor", cursor, NULL), ACTSTORE_OK);
    op_submitted(op, (counting ? actstore_count_async : actstore_list_async)(op->client->store,
                                                                             query, OP_REPLY(op)));
    actstore_query_free(query);
}

void read_begin_list(struct run *run, struct op draft, const char *cursor)
{
    ask(run, draft, cursor, false);
}

const struct entry *read_end_list(const struct op *op, const actstore_result *result)
{
    session_end(&op->client->session, &op->question, op->answered_ms);
    return result ? check_list(op, result) : NULL;
}

static void on_listed(struct op *op, actstore_status status, const actstore_result *result);

static void list(struct run *run, struct client *client, struct question question,
                 const char *cursor)
{
    read_begin_list(run, (struct op){.done = on_listed, .client = client, .question = question},
                    cursor);
}

static void on_listed(struct op *op, actstore_status status, const actstore_result *result)
{
    (void)status;
    struct run *run = op->run;
    struct question next = op->question;
    next.after = read_end_list(op, result);
    next.skip = 0;
    const char *cursor = result ? actstore_result_cursor(result) : NULL;
    if (cursor && (run->phase.over || one_in(&run->dice, op->question.after ? 2 : 6))) {
        list(run, fleet_worker(run), next, cursor);
    }
}

void read_list(struct run *run)
{
    struct question question = draw_question(run);
    list(run, fleet_worker(run), question, "");
}

void read_own_write(struct run *run)
{
    const struct op *write = run->last_acknowledged;
    if (write) {
        struct question question = question_of(write->entry->space);
        question.since_ms = write->entry->start_ms;
        question.upto_ms = one_in(&run->dice, 2) ? question.since_ms : FOREVER_MS;
        question.limit = 30;
        list(run, write->client, question, "");
    }
}

void read_in_a_crowd(struct run *run)
{
    struct client *client = fleet_worker(run);
    struct question question = question_of(run->phase.busy_space);
    question.since_ms = one_in(&run->dice, 2) ? run_date_ms(run) - 10 * SECOND_MS : 0;
    bool identical = one_in(&run->dice, 2);
    question.limit = 5;
    for (int64_t left = roll_between(&run->dice, 4, 12); left > 0; left--) {
        write_new(run);
        fleet_advance(run, roll_between(&run->dice, 0, run->scenario.latency_ms));
        list(run, client, question, "");
        question.limit += !identical;
    }
}

void read_everything(struct run *run)
{
    for (int space = 0; space < SPACES; space++) {
        list(run, fleet_worker(run), question_of(space), "");
    }
}

static void on_counted(struct op *op, actstore_status status, const actstore_result *result)
{
    session_end(&op->client->session, &op->question, op->answered_ms);
    if (status == ACTSTORE_OK) {
        check_count(op, result);
    }
}

void read_count(struct run *run)
{
    struct op draft = {.done = on_counted, .question = draw_question(run)};
    draft.client = fleet_worker(run);
    ask(run, draft, "", true);
}

static void on_got(struct op *op, actstore_status status, const actstore_result *result)
{
    if (status <= ACTSTORE_CONFLICT) {
        check_get(op, status, result);
    }
}

void read_get(struct run *run)
{
    struct op draft = {.name = "get", .done = on_got};
    draft.client = fleet_worker(run);
    draft.entry = pick_entry(run);
    draft.part = (int32_t)ONE_OF(&run->dice, ACTSTORE_GET_RECORD, ACTSTORE_GET_RECORD,
                                 ACTSTORE_GET_RESULT, ACTSTORE_GET_LOGS);
    if (draft.client && draft.entry) {
        char id[ACTIVATION_ID_SIZE];
        struct op *op = op_new(run, draft);
        op_submitted(op, actstore_get_async(op->client->store, space_names[op->entry->space],
                                            activation_id(op->entry->number, id), op->part,
                                            OP_REPLY(op)));
    }
}
