#include "load.h"

#include "draw.h"
#include "support/openwhisk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define WARM_UP_MS HOUR_MS
#define POLLER_LIFE_MS (15 * MINUTE_MS)
#define POLL_EVERY_MS (2 * SECOND_MS)
#define WRITES_PER_S 20.0
#define PLAIN_LISTS_PER_S (300.0 / 3600)
#define LONG_RUN_SHARE 0.03
#define ZIPF_EXPONENT 1.5

enum {
    NAMESPACES = 400,
    MOST_HANDLES = 32,
    MOST_POLLERS = 100,
    LOG_BYTES = 580 /* makes the primary's document 1 KB */
};

struct space {
    char name[16];
    double cumulative_weight;
    int64_t newest_start_ms;
};

/* As `wsk activation poll`: first the newest record, then all since the newest seen. */
struct poller {
    struct run *run;
    struct timer timer;
    uint64_t random;
    struct space *space;
    int64_t ends_ms;
    int64_t since_ms;
};

struct run {
    struct load load;
    enum strategy strategy;
    struct world *world;
    struct space spaces[NAMESPACES];
    actstore_store *controllers[MOST_HANDLES];
    actstore_store *invokers[MOST_HANDLES];
    struct poller pollers[MOST_POLLERS];
    /* Each stream of events has its own generator, so that every strategy meets the same load. */
    struct timer write_timer, list_timer;
    uint64_t write_random, list_random;
    uint64_t writes, lists;
    bool measuring;
    struct bill bill;
    /* Of the polls that a sample stands for. */
    double unsent_charge;
    double unsent_surcharge;
};

static void on_put(actstore_status status, actstore_result *result, actstore_error *error,
                   void *user)
{
    (void)status;
    (void)user;
    assert_ok(error);
    actstore_result_free(result);
}

static void write_record(struct timer *timer)
{
    struct run *run = CONTAINER_OF(timer, struct run, write_timer);
    uint64_t *random = &run->write_random;
    double weight = draw_unit(random) * run->spaces[NAMESPACES - 1].cumulative_weight;
    struct space *space = run->spaces;
    while (space->cumulative_weight < weight) {
        space++;
    }
    int64_t ran_ms = draw_unit(random) < LONG_RUN_SHARE
                         ? MINUTE_MS + draw_below(random, 14 * MINUTE_MS)
                         : 5 + draw_below(random, 500);
    struct activation activation = {.ns = space->name,
                                    .number = random_next(random),
                                    .start_ms = world_now_ms(run->world) - ran_ms,
                                    .log_bytes = LOG_BYTES};
    space->newest_start_ms = max_i64(space->newest_start_ms, activation.start_ms);
    run->bill.records += run->measuring;
    if (run->strategy == OPENWHISK) {
        openwhisk_put(run->world, activation);
    } else {
        struct buffer json = {0};
        activation_render(activation, &json);
        actstore_store *invoker = run->invokers[run->writes++ % (uint64_t)run->load.invokers];
        assert_int_equal(
            actstore_put_async(invoker, json.data, json.length, 0, on_put, NULL, NULL, NULL), 0);
        buffer_free(&json);
    }
    timer_start(run->world->loop, timer, llround(draw_gap_ms(random, WRITES_PER_S)), write_record);
}

static void list_as_openwhisk(struct run *run, const struct space *space, int64_t since_ms,
                              int limit, bool docs)
{
    int sample = limit == 200 ? run->load.sample : 1;
    run->bill.fan_outs += run->measuring;
    if (!run->measuring || draw_below(&run->lists, sample) != 0) {
        return;
    }
    const sim_meters *meters = sim_meters_of(run->world->sim, PRIMARY);
    sim_meters before = *meters;
    openwhisk_list(run->world, space->name, since_ms, limit, docs);
    run->unsent_charge += (meters->total.ru - before.total.ru) * (sample - 1);
    run->unsent_surcharge += (meters->sort_surcharge_ru - before.sort_surcharge_ru) * (sample - 1);
}

static void list_with_actstore(struct run *run, const struct space *space, const char *terms,
                               actstore_callback callback, void *user)
{
    actstore_query *query = query_of(space->name, terms);
    actstore_store *controller = run->controllers[run->lists++ % (uint64_t)run->load.controllers];
    assert_int_equal(actstore_list_async(controller, query, callback, user, NULL, NULL), 0);
    actstore_query_free(query);
}

static void on_listed(actstore_status status, actstore_result *result, actstore_error *error,
                      void *user)
{
    struct run *run = user;
    run->bill.fan_outs +=
        result && run->measuring && actstore_result_queries(result, ACTSTORE_PRIMARY) > 0;
    on_put(status, result, error, NULL);
}

static void list_plainly(struct timer *timer)
{
    struct run *run = CONTAINER_OF(timer, struct run, list_timer);
    const struct space *space = &run->spaces[draw_below(&run->list_random, NAMESPACES)];
    run->bill.lists += run->measuring;
    if (run->strategy == OPENWHISK) {
        list_as_openwhisk(run, space, 0, 30, false);
    } else {
        list_with_actstore(run, space, "", on_listed, run);
    }
    timer_start(run->world->loop, timer, llround(draw_gap_ms(&run->list_random, PLAIN_LISTS_PER_S)),
                list_plainly);
}

static void on_polled(actstore_status status, actstore_result *result, actstore_error *error,
                      void *user)
{
    struct poller *poller = user;
    struct span newest = {0};
    newest.data = result ? actstore_result_item(result, 0, &newest.length) : NULL;
    if (newest.data) {
        assert_true(json_integer(json_member(newest, "start"), &poller->since_ms));
        poller->since_ms++;
    }
    on_listed(status, result, error, poller->run);
}

static void poll_once(struct timer *timer)
{
    struct poller *poller = CONTAINER_OF(timer, struct poller, timer);
    struct run *run = poller->run;
    int64_t now_ms = world_now_ms(run->world);
    bool first = !poller->space || now_ms >= poller->ends_ms;
    if (first) {
        /* The first lives are cut short at random, so that pollers do not come and go together. */
        poller->ends_ms =
            now_ms + (poller->space ? POLLER_LIFE_MS : draw_below(&poller->random, POLLER_LIFE_MS));
        poller->space = &run->spaces[draw_below(&poller->random, NAMESPACES)];
        poller->since_ms = 0;
    }
    run->bill.lists += run->measuring;
    if (run->strategy == OPENWHISK) {
        list_as_openwhisk(run, poller->space, poller->since_ms, first ? 1 : 200, true);
        poller->since_ms = poller->space->newest_start_ms + (poller->space->newest_start_ms > 0);
    } else {
        char terms[64];
        snprintf(terms, sizeof terms, "docs=true limit=%d since=%" PRId64, first, poller->since_ms);
        list_with_actstore(run, poller->space, terms, on_polled, poller);
    }
    timer_start(run->world->loop, timer, POLL_EVERY_MS, poll_once);
}

static void open_stores(struct run *run)
{
    static const char *const settings[STRATEGY_COUNT] = {[FALLBACK] = DIRECT " fallback=always",
                                                         [FULL_VIEW] = DIRECT,
                                                         [DEFAULT_VIEW] = "writers=actstore"};
    if (run->strategy == OPENWHISK) {
        openwhisk_create_container(run->world, 7 * DAY_MS);
        return;
    }
    world_close(run->world, world_init(run->world, settings[run->strategy]));
    for (int i = 0; i < run->load.controllers; i++) {
        run->controllers[i] = world_open(run->world, settings[run->strategy]);
    }
    for (int i = 0; i < run->load.invokers; i++) {
        run->invokers[i] = world_open(run->world, "");
    }
}

static void start_load(struct run *run)
{
    struct loop *loop = run->world->loop;
    uint64_t seeds = run->load.seed;
    double weight = 0;
    for (int i = 0; i < NAMESPACES; i++) {
        weight += pow(i + 1, -ZIPF_EXPONENT);
        run->spaces[i].cumulative_weight = weight;
        snprintf(run->spaces[i].name, sizeof run->spaces[i].name, "tenant%03d", i);
    }
    run->write_random = random_next(&seeds);
    run->list_random = random_next(&seeds);
    timer_start(loop, &run->write_timer, 1, write_record);
    timer_start(loop, &run->list_timer, 1, list_plainly);
    for (int i = 0; i < run->load.pollers; i++) {
        struct poller *poller = &run->pollers[i];
        *poller = (struct poller){.run = run, .random = random_next(&seeds)};
        timer_start(loop, &poller->timer, 1 + draw_below(&seeds, POLL_EVERY_MS), poll_once);
    }
}

static void stop_load(struct run *run)
{
    timer_stop(run->world->loop, &run->write_timer);
    timer_stop(run->world->loop, &run->list_timer);
    for (int i = 0; i < run->load.pollers; i++) {
        timer_stop(run->world->loop, &run->pollers[i].timer);
    }
}

static double controllers_charge(const struct run *run)
{
    double charge = 0;
    for (int i = 0; run->strategy != OPENWHISK && i < run->load.controllers; i++) {
        const struct tier_metrics *tiers = run->controllers[i]->runtime.metrics.tiers;
        charge += tiers[TIER_PRIMARY].charge + tiers[TIER_VIEW].charge;
    }
    return charge;
}

static void add_up(struct run *run, double lists_charge)
{
    const sim_meters *primary = sim_meters_of(run->world->sim, PRIMARY);
    const sim_meters *view = sim_meters_of(run->world->sim, VIEW);
    struct bill *bill = &run->bill;
    bill->full.total = primary->total.ru + view->total.ru + run->unsent_charge;
    bill->full.lists = lists_charge;
    if (run->strategy == OPENWHISK) {
        bill->full.lists = bill->full.total - primary->writes.ru;
        bill->record_charge = primary->writes.ru / (double)primary->writes.requests;
    }
    double surcharge = primary->sort_surcharge_ru + view->sort_surcharge_ru + run->unsent_surcharge;
    bill->plain = (struct charges){bill->full.lists - surcharge, bill->full.total - surcharge};
}

struct bill load_run(struct load load, enum strategy strategy)
{
    assert_in_range(load.pollers, 0, MOST_POLLERS);
    assert_in_range(load.controllers, 1, MOST_HANDLES);
    assert_in_range(load.invokers, 1, MOST_HANDLES);
    struct run *run = calloc(1, sizeof *run);
    assert_non_null(run);
    *run = (struct run){
        .load = load, .strategy = strategy, .world = world_new(load.seed, load.ranges)};
    open_stores(run);
    start_load(run);
    world_run(run->world, WARM_UP_MS);

    double charged_before = controllers_charge(run);
    sim_reset_meters(run->world->sim);
    run->measuring = true;
    world_run(run->world, LOAD_MEASURED_MS);
    add_up(run, controllers_charge(run) - charged_before);
    struct bill bill = run->bill;

    stop_load(run);
    world_free(run->world);
    free(run);
    return bill;
}
