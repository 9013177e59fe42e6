#include "faults/fleet.h"

#include "faults/followers.h"

#include <inttypes.h>

enum {
    TEND_EVERY_MS = 500
};

void fleet_open(struct run *run, struct client *client, const char *settings)
{
    const struct scenario *scenario = &run->scenario;
    struct buffer all = {0};
    buffer_printf(&all, "timeout=%" PRId64 "s reroute.after=%" PRId64 "ms fallback=%s %s",
                  scenario->timeout_ms / SECOND_MS, scenario->reroute_after_ms,
                  scenario->fallback_always ? "always" : "needed", settings);
    *client =
        (struct client){.store = world_open(run->world, all.data), .id = ++run->last_client_id};
    buffer_free(&all);
    struct world_handle *handle = world_handle_of(client->store);
    handle->skew_ms = roll_between(&run->dice, -scenario->margin_ms, scenario->margin_ms);
    handle->transport->latency_ms = handle->transport->jitter_ms = scenario->latency_ms;
    run_trace(run, "client %d opens with skew %" PRId64 " ms %s", client->id, handle->skew_ms,
              settings);
}

static bool is_persister(const struct run *run, const struct client *client)
{
    return client >= &run->clients[WORKERS] && client < &run->clients[ADMIN];
}

void fleet_end(struct run *run, struct client *client, bool crash)
{
    if (!client_is_open(client)) {
        return;
    }
    run_trace(run, "client %d %s", client->id, crash ? "crashes" : "closes");
    client->closing = true;
    if (crash) {
        client->cut_off_until_ms = FOREVER_MS;
        world_handle_of(client->store)->transport->dead = true;
        actstore_cancel(client->store, 0);
        run_count(run, TALLY_CRASHES, 1);
    }
    if (crash && is_persister(run, client) && client->store->runtime.metrics.copies_written) {
        run->leader_crashed_ms = run_now_ms(run);
    }
    handle_begin_close(client->store);
}

struct client *fleet_worker(struct run *run)
{
    struct client *client = &run->clients[roll_below(&run->dice, WORKERS)];
    return client_is_open(client) ? client : NULL;
}

static void close_client(struct run *run, struct client *client)
{
    const struct metrics *metrics = &client->store->runtime.metrics;
    run_count(run, TALLY_REROUTES, metrics->reroutes);
    run_count(run, TALLY_PAUSES, metrics->pauses);
    run_count(run, TALLY_RESUMES, metrics->resumes);
    run_count(run, TALLY_SKIPPED_COPIES, metrics->copies_skipped);
    followers_leave(run, client);
    world_close(run->world, client->store);
    client->store = NULL;
}

static void on_persisted(struct op *op, actstore_status status, const actstore_result *result)
{
    (void)result;
    if (!op->client->closing) {
        run_fail(op->run, op, NULL, "the persister ended by itself, as %s",
                 actstore_status_name(status));
    }
}

static void start_persister(struct run *run, struct client *client)
{
    fleet_open(run, client, "");
    struct op *op = op_new(run, (struct op){.name = "persist",
                                            .needs = NEEDS_BOTH,
                                            .untimed = true,
                                            .done = on_persisted,
                                            .client = client});
    op_submitted(op, actstore_persist_async(client->store, "changes", "view", 0, OP_REPLY(op)));
}

/* Returns whether it needs another look soon. */
static bool tend(struct run *run, struct client *client)
{
    if (is_persister(run, client) && !run->wants_persisters) {
        fleet_end(run, client, false);
    }
    if (!client->store) {
        if (client < &run->clients[WORKERS] && !run->phase.over) {
            fleet_open(run, client, "");
        } else if (is_persister(run, client) && run->wants_persisters) {
            start_persister(run, client);
        }
        return false;
    }
    struct world_handle *handle = world_handle_of(client->store);
    if (handle->log.length > 0) {
        run_trace(run, "client %d logs: %.*s", client->id, (int)handle->log.length - 1,
                  handle->log.data);
        buffer_clear(&handle->log);
    }
    if (handle->transport->dead && run_now_ms(run) >= client->cut_off_until_ms) {
        handle->transport->dead = false;
        client->cut_off_until_ms = run_now_ms(run);
    }
    bool unsettled = client->closing || handle->transport->dead;
    if (client->closing && handle_has_wound_down(client->store)) {
        close_client(run, client);
    }
    return unsettled;
}

void fleet_advance(struct run *run, int64_t for_ms)
{
    do {
        bool unsettled = false;
        for (size_t i = 0; i < CLIENTS; i++) {
            unsettled |= tend(run, &run->clients[i]);
        }
        int64_t step_ms = unsettled ? min_i64(for_ms, TEND_EVERY_MS) : for_ms;
        world_run(run->world, step_ms);
        for_ms -= step_ms;
    } while (for_ms > 0);
}
