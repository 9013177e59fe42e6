#include "support/crowd.h"

#include "support/openwhisk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WSK_INTERVAL_MS = 2000,
    AFTER_FAILURE_MS = 1000, /* `serve` holds `wsk` to this */
    WRITE_STEP_MS = 10
};

struct poller {
    struct crowd *crowd;
    struct timer timer;
    size_t space;
    int64_t since_ms;
    int64_t asked_ms;
};

struct crowd {
    struct world *world;
    actstore_store *store;
    struct crowd_plan plan;
    uint64_t random;
    struct timer write_timer;
    double writes_due;
    uint64_t written;
    size_t in_flight;
    bool stopping;
    struct crowd_figures figures;
    struct buffer delays_ms; /* int64_t each */
    struct poller pollers[];
};

const char *crowd_namespace(size_t index)
{
    static char name[32];
    snprintf(name, sizeof name, "tenant%zu", index);
    return name;
}

static void poll_now(struct timer *timer);

static void move_since(struct poller *poller, const actstore_result *result)
{
    for (size_t i = actstore_result_count(result); i-- > 0;) {
        struct span item = {0};
        item.data = actstore_result_item(result, i, &item.length);
        int64_t start_ms = 0;
        assert_true(json_integer(json_member(item, "start"), &start_ms));
        assert_true(start_ms >= poller->since_ms);
        poller->since_ms = i == 0 ? start_ms + 1 : poller->since_ms;
    }
}

static void on_polled(actstore_status status, actstore_result *result, actstore_error *error,
                      void *user)
{
    struct poller *poller = user;
    struct crowd *crowd = poller->crowd;
    struct crowd_figures *figures = &crowd->figures;
    int64_t now_ms = world_now_ms(crowd->world);
    int64_t delay_ms = now_ms - poller->asked_ms;
    bool fanned_out = result && actstore_result_queries(result, ACTSTORE_PRIMARY) > 0;
    if (status == ACTSTORE_OK) {
        move_since(poller, result);
        buffer_append(&crowd->delays_ms, &delay_ms, sizeof delay_ms);
        figures->polls++;
        figures->fan_outs += fanned_out;
        figures->records += actstore_result_count(result);
    } else {
        assert_true(actstore_error_retriable(error));
        figures->failures++;
        figures->slowest_failure_ms = max_i64(figures->slowest_failure_ms, delay_ms);
    }
    figures->last_fan_out_ms = fanned_out || error ? now_ms : figures->last_fan_out_ms;
    actstore_result_free(result);
    actstore_error_free(error);
    crowd->in_flight--;
    if (!crowd->stopping) {
        timer_start(crowd->world->loop, &poller->timer,
                    status == ACTSTORE_OK ? crowd->plan.interval_ms : AFTER_FAILURE_MS, poll_now);
    }
}

static void poll_now(struct timer *timer)
{
    struct poller *poller = CONTAINER_OF(timer, struct poller, timer);
    struct crowd *crowd = poller->crowd;
    char terms[64];
    snprintf(terms, sizeof terms, "docs=true limit=0 since=%" PRId64, poller->since_ms);
    actstore_query *query = query_of(crowd_namespace(poller->space), terms);
    poller->asked_ms = world_now_ms(crowd->world);
    if (actstore_list_async(crowd->store, query, on_polled, poller, NULL, NULL) == ACTSTORE_OK) {
        crowd->in_flight++;
    } else {
        crowd->figures.failures++;
        timer_start(crowd->world->loop, timer, AFTER_FAILURE_MS, poll_now);
    }
    actstore_query_free(query);
}

static void on_put(actstore_status status, actstore_result *result, actstore_error *error,
                   void *user)
{
    (void)status; /* a put may fail during an outage, which is not what is measured */
    actstore_result_free(result);
    actstore_error_free(error);
    ((struct crowd *)user)->in_flight--;
}

static void write_one(struct crowd *crowd)
{
    struct activation activation = {
        .ns = crowd_namespace(random_next(&crowd->random) % crowd->plan.namespaces),
        .number = ++crowd->written,
        .start_ms = world_now_ms(crowd->world),
        .log_bytes = 720};
    struct buffer json = {0};
    activation_render(activation, &json);
    if (!crowd->plan.writer) {
        openwhisk_write(crowd->world, &json, activation.ns, "hello", activation.number, false);
    } else if (actstore_put_async(crowd->plan.writer, json.data, json.length, 0, on_put, crowd,
                                  NULL, NULL) == ACTSTORE_OK) {
        crowd->in_flight++;
    }
    buffer_free(&json);
}

static void write_due(struct timer *timer)
{
    struct crowd *crowd = CONTAINER_OF(timer, struct crowd, write_timer);
    crowd->writes_due += crowd->plan.writes_per_s * WRITE_STEP_MS / SECOND_MS;
    while (crowd->writes_due >= 1) {
        crowd->writes_due--;
        write_one(crowd);
    }
    timer_start(crowd->world->loop, timer, WRITE_STEP_MS, write_due);
}

struct crowd *crowd_start(struct world *world, actstore_store *store, struct crowd_plan plan)
{
    struct crowd *crowd = calloc(1, sizeof *crowd + plan.pollers * sizeof crowd->pollers[0]);
    assert_non_null(crowd);
    plan.namespaces = plan.namespaces ? plan.namespaces : plan.pollers;
    plan.interval_ms = plan.interval_ms ? plan.interval_ms : WSK_INTERVAL_MS;
    *crowd = (struct crowd){.world = world, .store = store, .plan = plan, .random = world->seed};
    for (size_t i = 0; i < plan.pollers; i++) {
        struct poller *poller = &crowd->pollers[i];
        *poller = (struct poller){.crowd = crowd,
                                  .space = i % plan.namespaces,
                                  .since_ms = world_now_ms(world) - 3 * DAY_MS};
        int64_t delay_ms = (int64_t)(random_next(&crowd->random) % (uint64_t)plan.interval_ms);
        timer_start(world->loop, &poller->timer, delay_ms, poll_now);
    }
    timer_start(world->loop, &crowd->write_timer, WRITE_STEP_MS, write_due);
    return crowd;
}

void crowd_move(struct crowd *crowd, actstore_store *store)
{
    crowd->store = store;
}

void crowd_set_writes(struct crowd *crowd, double writes_per_s)
{
    crowd->plan.writes_per_s = writes_per_s;
}

static int compare_delays(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

struct crowd_figures crowd_take_figures(struct crowd *crowd)
{
    struct crowd_figures figures = crowd->figures;
    int64_t *delays_ms = (void *)crowd->delays_ms.data;
    size_t count = crowd->delays_ms.length / sizeof *delays_ms;
    if (count > 0) {
        qsort(delays_ms, count, sizeof *delays_ms, compare_delays);
        figures.p50_ms = delays_ms[count / 2];
        figures.p99_ms = delays_ms[count * 99 / 100];
    }
    crowd->figures = (struct crowd_figures){0};
    buffer_clear(&crowd->delays_ms);
    return figures;
}

void crowd_stop(struct crowd *crowd)
{
    struct loop *loop = crowd->world->loop;
    crowd->stopping = true;
    timer_stop(loop, &crowd->write_timer);
    for (size_t i = 0; i < crowd->plan.pollers; i++) {
        timer_stop(loop, &crowd->pollers[i].timer);
    }
    while (crowd->in_flight > 0) {
        loop_turn(loop, FOREVER_MS);
    }
    buffer_free(&crowd->delays_ms);
    free(crowd);
}
