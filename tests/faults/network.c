#include "faults/network.h"

#include "support/held_request.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    TRACED_BYTES = 80
};

struct late_request {
    struct run *run;
    struct timer timer;
    int client;
    int64_t sent_ms;
    struct held_request held;
    LIST_ENTRY(late_request) link;
};

static void drop(struct late_request *late)
{
    timer_stop(late->run->world->loop, &late->timer);
    LIST_REMOVE(late, link);
    buffer_free(&late->held.parts);
    free(late);
}

static void land(struct timer *timer)
{
    struct late_request *late = CONTAINER_OF(timer, struct late_request, timer);
    struct run *run = late->run;
    int status = held_request_land(&late->held, run->world);
    run_trace(run, "what client %d sent at %" PRId64 " lands, as %d", late->client, late->sent_ms,
              status);
    run_count(run, TALLY_LATE_WRITES, status >= 200 && status < 300);
    drop(late);
}

static void hold(const struct client *client, const sim_request *request)
{
    struct run *run = client->run;
    struct late_request *late = malloc(sizeof *late);
    assert_non_null(late);
    *late = (struct late_request){.run = run, .client = client->id, .sent_ms = run_now_ms(run)};
    held_request_keep(&late->held, request);
    run_trace(run, "a request of client %d is held up: %s %s %.*s", client->id, request->method,
              request->path, (int)min_size(request->body_len, TRACED_BYTES), request->body);
    LIST_INSERT_HEAD(&run->late_requests, late, link);

    /* The service refuses what is over 15 minutes old. */
    int64_t most_ms = ONE_OF(&run->dice, 10 * SECOND_MS, MINUTE_MS, 3 * MINUTE_MS, 16 * MINUTE_MS);
    timer_start(run->world->loop, &late->timer, roll_between(&run->dice, 1, most_ms), land);
}

/* A read that lands late harms nobody. */
static bool is_write(const sim_request *request)
{
    struct span body = {request->body, request->body_len};
    return strcmp(request->method, "GET") != 0 && !span_starts_with(body, "{\"query\":");
}

bool network_intercept(void *user, const sim_request *request)
{
    struct client *client = user;
    struct run *run = client->run;
    size_t odds = run->weather.late_odds[strstr(request->path, VIEW) ? TIER_VIEW : TIER_PRIMARY];
    if (client->transport->dead && run->scenario.faults[FAULT_LATE_REQUESTS] && !run->phase.calm) {
        odds = 2;
    }
    bool held = odds && is_write(request) && one_in(&run->dice, odds);
    if (held) {
        hold(client, request);
    }
    return held;
}

void network_drop_all(struct run *run)
{
    struct late_request *next = NULL;
    for (struct late_request *late = LIST_FIRST(&run->late_requests); late; late = next) {
        next = LIST_NEXT(late, link);
        drop(late);
    }
}
