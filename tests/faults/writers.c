#include "faults/writers.h"

#include "faults/checker.h"
#include "faults/fleet.h"
#include "faults/kafka.h"
#include "faults/stock.h"

enum {
    RECENT_ENTRIES = 24,
    LONG_LOG_BYTES = 60000, /* so that a hundred records fill a small local view */
    REPEATABLE_ENTRIES = 200,
    /* More than one step of a walk gives, so that a follower needs several. */
    COSMOS_IMPORT = 450,
    SQLITE_IMPORT = 900
};

struct entry *pick_entry(struct run *run)
{
    size_t count = run->model.count;
    size_t among = one_in(&run->dice, 3) ? count : min_size(count, RECENT_ENTRIES);
    return count ? run->model.entries[count - 1 - roll_below(&run->dice, among)] : NULL;
}

static int64_t draw_start_ms(struct run *run, int space)
{
    struct dice *dice = &run->dice;
    int64_t now_ms = run_date_ms(run);
    int64_t margin_ms = max_i64(run->scenario.margin_ms, 10 * SECOND_MS);
    int64_t view_ttl_ms = run->operator_state.view_ttl_ms;
    const struct entry *other = pick_entry(run);
    if (other && other->space == space && one_in(dice, 3)) {
        return other->start_ms;
    }
    switch (roll_below(dice, 40)) {
    case 0:
    case 1:
        return now_ms - roll_between(dice, 0, 15 * MINUTE_MS);
    case 2:
        return now_ms - roll_between(dice, 0, 2 * DAY_MS);
    case 3:
        return now_ms - view_ttl_ms + roll_between(dice, -margin_ms, 2 * margin_ms);
    case 4:
        return now_ms + roll_between(dice, 0, 2 * margin_ms);
    case 5:
        /* These stand at the top of every list, and keep a quiet-since from proving much. */
        return now_ms + (space % 2 ? 0 : roll_between(dice, 0, 2 * view_ttl_ms));
    default:
        return now_ms - roll_between(dice, 0, 2 * SECOND_MS);
    }
}

static struct entry *new_entry(struct run *run, bool by_stock)
{
    struct dice *dice = &run->dice;
    struct entry draft = {.number = roll(dice), .first_put_ms = run_now_ms(run)};
    draft.space = one_in(dice, 3) ? (int)roll_below(dice, SPACES) : run->phase.busy_space;
    draft.action = (int)roll_below(dice, ACTIONS);
    draft.status_code = (int)ONE_OF(dice, 0, 0, 0, 1, 2, 3);
    draft.start_ms = draw_start_ms(run, draft.space);
    draft.payload = one_in(dice, 4) ? (enum payload)ONE_OF(dice, PAYLOAD_SCRIPTS, PAYLOAD_FRACTION)
                                    : PAYLOAD_PLAIN;
    if (!by_stock && one_in(dice, 25)) {
        bool oversized = run->scenario.oversized_records && one_in(dice, 5);
        draft.payload = oversized ? PAYLOAD_OVERSIZED : PAYLOAD_FRAGILE;
    }
    if (run->scenario.small_local_views && one_in(dice, 3)) {
        draft.extra_log_bytes = roll_below(dice, LONG_LOG_BYTES);
    }
    return model_add(&run->model, draft);
}

static void on_put(struct op *op, actstore_status status, const actstore_result *result)
{
    check_put(op, status);
    op->run->last_acknowledged = result ? op : op->run->last_acknowledged;
}

static void on_deleted(struct op *op, actstore_status status, const actstore_result *result)
{
    check_delete(op, status);
    op->run->last_acknowledged = result ? op : op->run->last_acknowledged;
}

static struct op *begin_write(struct run *run, struct op draft)
{
    draft.needs = NEEDS_BOTH;
    struct op *op = op_new(run, draft);
    entry_add_history(op->entry, op->asked_ms, op->client_id, op->name,
                      op->variant ? "of the rival is sent" : "is sent");
    return op;
}

static void put(struct run *run, struct entry *entry, int variant)
{
    if (run->scenario.intake != NO_KAFKA && !one_in(&run->dice, 4)) {
        kafka_produce(run, entry, variant);
        return;
    }
    struct client *client = fleet_worker(run);
    if (!client) {
        return;
    }
    struct op *op = begin_write(
        run,
        (struct op){
            .name = "put", .done = on_put, .client = client, .entry = entry, .variant = variant});
    entry->put_pending |= entry->version_count == 0;
    struct buffer json = {0};
    entry_render(entry, variant, &json);
    op_submitted(op, actstore_put_async(client->store, json.data, json.length, 0, OP_REPLY(op)));
    buffer_free(&json);
}

static void delete_entry(struct run *run, struct entry *entry)
{
    struct client *client = fleet_worker(run);
    if (!client) {
        return;
    }
    char id[ACTIVATION_ID_SIZE];
    struct op *op = begin_write(
        run, (struct op){.name = "delete", .done = on_deleted, .client = client, .entry = entry});
    entry->delete_pending = true;
    op_submitted(op, actstore_delete_async(client->store, space_names[entry->space],
                                           activation_id(entry->number, id), OP_REPLY(op)));
}

static bool is_stocks_turn(struct run *run)
{
    return stock_may_write(run) && !one_in(&run->dice, 4);
}

void write_before_adoption(struct run *run)
{
    stock_put(run, new_entry(run, true));
}

void write_new(struct run *run)
{
    if (is_stocks_turn(run)) {
        stock_put(run, new_entry(run, true));
    } else {
        put(run, new_entry(run, false), 0);
    }
}

void write_burst(struct run *run)
{
    int64_t count = roll_between(&run->dice, 5, 40);
    if (run->scenario.bulk_imports && run->model.count < 500) {
        count = run->scenario.sqlite ? SQLITE_IMPORT : COSMOS_IMPORT;
    }
    for (; count > 0; count--) {
        write_new(run);
    }
}

void write_again(struct run *run)
{
    struct entry *entry = pick_entry(run);
    int variant = one_in(&run->dice, 2);
    if (entry) {
        put(run, entry, variant);
    }
}

void write_delete(struct run *run)
{
    struct entry *entry = pick_entry(run);
    if (entry && is_stocks_turn(run)) {
        stock_delete(run, entry);
    } else if (entry) {
        delete_entry(run, entry);
    }
}

void write_repeat(struct run *run)
{
    size_t count = run->model.count;
    for (size_t i = count - min_size(count, REPEATABLE_ENTRIES); i < count; i++) {
        struct entry *entry = run->model.entries[i];
        if (!(entry->put_pending || entry->delete_pending) || !one_in(&run->dice, 3)) {
            continue;
        }
        if (entry->delete_pending) {
            delete_entry(run, entry);
        } else {
            put(run, entry, 0);
        }
    }
}

void write_over_foreign(struct run *run)
{
    if (!run->scenario.sqlite && run->scenario.faults[FAULT_FOREIGN_DOCUMENTS]) {
        struct entry *entry = new_entry(run, false);
        stock_put_foreign(run, entry);
        put(run, entry, 0);
    }
}
