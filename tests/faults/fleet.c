#include "faults/fleet.h"

#include "faults/cosmos_store.h"
#include "faults/followers.h"
#include "faults/kafka.h"
#include "faults/local_views.h"
#include "faults/persisters.h"
#include "faults/scheduler.h"
#include "faults/sqlite_store.h"

#include <inttypes.h>

enum {
    TEND_EVERY_MS = 500
};

void fleet_init(struct run *run)
{
    for (size_t i = 0; i < CLIENTS; i++) {
        run->clients[i].run = run;
        run->clients[i].role =
            i < WORKERS ? ROLE_WORKER : (enum role)(ROLE_VIEW_PERSISTER + (i - WORKERS) / 2);
    }
}

static int64_t machine_clock_ms(const struct runtime *runtime)
{
    const struct client *client = runtime->settings->log_user;
    return run_date_ms(client->run) + client->skew_ms;
}

static void trace_log(int32_t level, const char *message, void *user)
{
    const struct client *client = user;
    run_count(client->run, TALLY_BREAKERS, strstr(message, "requests are held back") != NULL);
    if (client->run->weather.has_damaged && strstr(message, "filling the local view")) {
        client->run->weather.refilled_ms = run_now_ms(client->run);
    }
    if (strstr(message, "is copied to the view again")) {
        client->run->weather.paused_ms = run_now_ms(client->run);
    }
    if (strstr(message, "catching up")) {
        client->run->weather.catching_up_ms = run_now_ms(client->run);
    }
    if (strstr(message, "the local view starts over")) {
        client->run->weather.started_over_ms = run_now_ms(client->run);
    }
    if (level <= ACTSTORE_LOG_INFO) {
        run_trace(client->run, "client %d logs: %s", client->id, message);
    }
}

static actstore_config *config_for(struct client *client, const char *settings)
{
    const struct scenario *scenario = &client->run->scenario;
    struct buffer all = {0};
    buffer_printf(&all,
                  "timeout=%" PRId64 "ms reroute.after=%" PRId64 "ms archive.roll=%" PRId64
                  "ms fallback=%s connections=%d outage=%s %s",
                  scenario->timeout_ms, scenario->reroute_after_ms, scenario->archive_roll_ms,
                  scenario->fallback_always ? "always" : "needed", scenario->connections,
                  scenario->fails_in_outage ? "fail" : "wait", settings);
    actstore_config *config = config_of(scenario->sqlite ? SQLITE_FILE : SIM_CONNECTION, all.data);
    actstore_config_set_log(config, trace_log, client);
    buffer_free(&all);
    return config;
}

void fleet_open(struct client *client, const char *settings)
{
    struct run *run = client->run;
    *client = (struct client){.run = run,
                              .role = client->role,
                              .id = ++run->last_client_id,
                              .opened_ms = run_now_ms(run),
                              .loop = scheduler_new_loop(run)};
    struct buffer own = {0};
    buffer_append_text(&own, settings);
    local_views_before_open(client, &own);
    sqlite_store_before_open(client);
    if (!run->scenario.sqlite) {
        cosmos_store_connect(client);
    }
    run_trace(run, "client %d opens with skew %" PRId64 " ms %s", client->id, client->skew_ms,
              buffer_text(&own));

    actstore_config *config = config_for(client, buffer_text(&own));
    buffer_free(&own);
    struct simulated_world given = {client->loop,
                                    client->transport ? &client->transport->transport : NULL,
                                    machine_clock_ms, roll(&run->dice)};
    actstore_error *error = handle_open_simulated(config, &given, &client->store);
    if (error) {
        run_fail(run, NULL, NULL, "client %d cannot open: %s", client->id,
                 actstore_error_message(error));
    }
    actstore_config_free(config);
    sqlite_store_after_open(client);
}

void fleet_stop(struct client *client)
{
    if (!client_is_open(client)) {
        return;
    }
    run_trace(client->run, "client %d %s", client->id, client->crashed ? "crashes" : "closes");
    client->closing = true;
    if (client->member.store) {
        persist_stop(&client->member.persist);
    } else {
        handle_begin_close(client->store);
    }
}

void fleet_crash(struct client *client)
{
    if (!client_is_open(client)) {
        return;
    }
    client->crashed = true;
    client->cut_off_until_ms = FOREVER_MS;
    if (client->transport) {
        client->transport->dead = true;
    }
    if (client->member.store) {
        member_cancel(&client->member);
    }
    actstore_cancel(client->store, 0);
    run_count(client->run, client->role == ROLE_WORKER ? TALLY_CRASHES : TALLY_PERSISTER_CRASHES,
              client->role != ROLE_OPERATOR);
    fleet_stop(client);
}

struct client *fleet_worker(struct run *run)
{
    struct client *client = &run->clients[roll_below(&run->dice, WORKERS)];
    return client_takes_work(client) ? client : NULL;
}

bool fleet_is_empty(const struct run *run)
{
    for (size_t i = 0; i < CLIENTS; i++) {
        if (run->clients[i].store) {
            return false;
        }
    }
    return true;
}

/* A Kafka persister is no operation of its handle, since it has to be given a broker. */
static bool has_wound_down(struct client *client)
{
    if (client->member.store) {
        if (!client->member.finished) {
            return false;
        }
        handle_begin_close(client->store);
    }
    return handle_has_wound_down(client->store);
}

static void close_client(struct client *client)
{
    struct run *run = client->run;
    const struct metrics *metrics = &client->store->runtime.metrics;
    run_count(run, TALLY_REROUTES, metrics->reroutes);
    run_count(run, TALLY_PAUSES, metrics->pauses);
    run_count(run, TALLY_RESUMES, metrics->resumes);
    run_count(run, TALLY_SKIPPED_COPIES, metrics->copies_skipped);
    run_count(run, TALLY_SHARED_ANSWERS, metrics->answers_shared);
    followers_leave(run, client);
    persisters_leave(client);

    assert_int_equal(actstore_close(client->store), ACTSTORE_OK);
    if (client->transport) {
        client->transport->transport.close(&client->transport->transport);
    }
    loop_free(client->loop);
    *client = (struct client){.run = run, .role = client->role};
}

/* Returns whether it needs another look soon. */
static bool tend(struct client *client)
{
    struct run *run = client->run;
    if (client->role == ROLE_WORKER && !client->store && !run->phase.over) {
        fleet_open(client, "");
    } else if (client->role != ROLE_WORKER && client->role != ROLE_OPERATOR) {
        persisters_tend(client);
    }
    if (!client->store) {
        return false;
    }
    if (client->transport && client->transport->dead &&
        run_now_ms(run) >= client->cut_off_until_ms) {
        client->troubled_until_ms = max_i64(client->stalled_until_ms, run_now_ms(run));
        client->transport->dead = false;
    }
    bool unsettled = client->closing || (client->transport && client->transport->dead);
    if (client->closing && client->stalled_until_ms <= run_now_ms(run) && has_wound_down(client)) {
        close_client(client);
    }
    return unsettled;
}

void fleet_advance(struct run *run, int64_t for_ms)
{
    int64_t until_ms = run_now_ms(run) + for_ms;
    do {
        bool unsettled = false;
        for (size_t i = 0; i < CLIENTS; i++) {
            unsettled |= tend(&run->clients[i]);
        }
        unsettled |= kafka_tend(run);
        scheduler_run(run, min_i64(until_ms - run_now_ms(run), unsettled ? TEND_EVERY_MS : for_ms));
    } while (run_now_ms(run) < until_ms);
}
