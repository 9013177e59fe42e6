/* A run has four parts, so that a few minutes can stand for a store that has run for weeks.
 *
 * 1. Each namespace gets a page of records from the day before. Without them the library would
 *    learn that nothing is older than the view, and lists that reach further would be free.
 * 2. An hour of the trace fills the view's reach and lets view.fill=auto pause namespaces. Busy
 *    functions are thinned, as a few records a minute are enough for both.
 * 3. The readers start, and the trace plays in full.
 * 4. The minutes around the trace's busiest one are metered.
 *
 * Each stream of events has its own generator, so that every deployment meets the same load. */
#include "load.h"

#include "cosmos-sim/charges.h"
#include "draw.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define POLLER_LIFE_MS (15 * MINUTE_MS)
#define POLL_EVERY_MS (2 * SECOND_MS)
#define PLAIN_LISTS_PER_S (300.0 / 3600)

enum {
    THINNED_MINUTES = 60,
    THINNED_PER_MINUTE = 4,
    LEAD_IN_MINUTES = 2,
    LIST_LIMIT = 30,
    POLL_LIMIT = 200,
    WRITERS = 8,
    PERSISTERS = 2 /* one stands by */
};

struct space {
    char name[32];
    int64_t newest_start_ms;
    int64_t written;
    actstore_store *reader; /* a proxy keeps each key on one */
};

/* As `wsk activation poll`: first the newest record, then all since the newest seen. */
struct poller {
    struct run *run;
    struct timer timer;
    uint64_t random;
    struct space *space;
    int64_t ends_ms;
    int64_t since_ms;
    int64_t written; /* in its namespace, at its last poll */
};

struct run {
    struct load load;
    enum deployment deployment;
    struct world *world;
    struct meter meter;
    struct outcome *outcome;
    struct space *spaces;
    actstore_store *writers[WRITERS];
    struct persisting persisters[PERSISTERS];
    struct timer list_timer;
    uint64_t write_random, list_random;
    size_t in_flight;
    struct poller pollers[];
};

static bool is_metered(const struct run *run)
{
    return meter_minute(&run->meter) >= 0;
}

static struct space *draw_space(struct run *run, uint64_t *random)
{
    return &run->spaces[draw_below(random, (int64_t)run->load.trace->owners)];
}

static void on_done(actstore_status status, actstore_result *result, actstore_error *error,
                    void *user)
{
    (void)status;
    assert_ok(error);
    actstore_result_free(result);
    ((struct run *)user)->in_flight--;
}

static void write_record(struct run *run, struct space *space, int64_t ran_ms, bool stock)
{
    struct activation activation = meter_record(space->name, random_next(&run->write_random),
                                                world_now_ms(run->world) - ran_ms);
    space->newest_start_ms = max_i64(space->newest_start_ms, activation.start_ms);
    space->written++;
    if (stock) {
        openwhisk_put(run->world, activation);
        return;
    }
    struct buffer json = {0};
    activation_render(activation, &json);
    actstore_store *writer = run->writers[activation.number % WRITERS];
    run->in_flight++;
    assert_int_equal(
        actstore_put_async(writer, json.data, json.length, 0, on_done, run, NULL, NULL), 0);
    buffer_free(&json);
}

/* The end of an invocation. */
struct ending {
    int64_t at_ms;
    size_t function;
};

static int compare_endings(const void *a, const void *b)
{
    const struct ending *left = a, *right = b;
    return left->at_ms != right->at_ms
               ? (left->at_ms > right->at_ms) - (left->at_ms < right->at_ms)
               : (left->function > right->function) - (left->function < right->function);
}

static void play_minute(struct run *run, size_t minute, uint32_t most_of_a_function)
{
    const struct trace *trace = run->load.trace;
    int64_t from_ms = world_now_ms(run->world);
    struct buffer list = {0};
    for (size_t i = 0; i < trace->function_count; i++) {
        for (uint32_t n = 0; n < trace->functions[i].counts[minute] && n < most_of_a_function;
             n++) {
            struct ending ending = {from_ms + draw_below(&run->write_random, MINUTE_MS), i};
            buffer_append(&list, &ending, sizeof ending);
        }
    }
    assert_false(list.failed);
    struct ending *endings = (void *)list.data;
    size_t count = list.length / sizeof *endings;
    if (count > 0) {
        qsort(endings, count, sizeof *endings, compare_endings);
    }
    for (size_t i = 0; i < count; i++) {
        const struct trace_function *function = &trace->functions[endings[i].function];
        world_run(run->world, endings[i].at_ms - world_now_ms(run->world));
        write_record(run, &run->spaces[function->owner],
                     llround(trace_duration_ms(function, draw_unit(&run->write_random))),
                     run->deployment != DIRECT_WRITES);
    }
    world_run(run->world, from_ms + MINUTE_MS - world_now_ms(run->world));
    buffer_free(&list);
}

/* `found` is about how many records the list gives. Most polls find none, and since the price of
 * that is known, they are charged without being sent. */
static void list_as_openwhisk(struct run *run, const struct space *space, int64_t since_ms,
                              int limit, int64_t found)
{
    int minute = meter_minute(&run->meter);
    if (minute < 0) {
        return;
    }
    run->outcome->lists++;
    run->outcome->fan_outs++;
    if (space->newest_start_ms >= since_ms) {
        openwhisk_list(run->world, space->name, since_ms, limit, limit != LIST_LIMIT);
        run->outcome->records_listed += (double)min_i64(found, limit);
        return;
    }
    for (int range = 0; range < run->load.ranges; range++) {
        run->outcome->usage.tiers[TIER_PRIMARY].charges[minute][range].reads += SIM_RU_QUERY_PAGE;
    }
}

static void list_with_actstore(struct run *run, const struct space *space, const char *terms,
                               actstore_callback callback, void *user)
{
    actstore_query *query = query_of(space->name, terms);
    run->in_flight++;
    assert_int_equal(actstore_list_async(space->reader, query, callback, user, NULL, NULL), 0);
    actstore_query_free(query);
}

static void on_listed(actstore_status status, actstore_result *result, actstore_error *error,
                      void *user)
{
    struct run *run = user;
    if (result && is_metered(run)) {
        run->outcome->lists++;
        run->outcome->fan_outs += actstore_result_queries(result, ACTSTORE_PRIMARY) > 0;
    }
    on_done(status, result, error, run);
}

static void list_plainly(struct timer *timer)
{
    struct run *run = CONTAINER_OF(timer, struct run, list_timer);
    const struct space *space = draw_space(run, &run->list_random);
    if (run->deployment == OPENWHISK) {
        list_as_openwhisk(run, space, 0, LIST_LIMIT, space->written);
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
        poller->space = draw_space(run, &poller->random);
        poller->since_ms = poller->written = 0;
    }
    const struct space *space = poller->space;
    if (run->deployment == OPENWHISK) {
        list_as_openwhisk(run, space, poller->since_ms, first ? 1 : POLL_LIMIT,
                          space->written - poller->written);
        poller->since_ms = space->newest_start_ms + 1;
        poller->written = space->written;
    } else {
        char terms[64];
        snprintf(terms, sizeof terms, "docs=true limit=%d since=%" PRId64, first, poller->since_ms);
        list_with_actstore(run, space, terms, on_polled, poller);
    }
    timer_start(run->world->loop, timer, POLL_EVERY_MS, poll_once);
}

/* All of the handle's round trip is the simulator's latency. */
static actstore_store *open_handle(struct run *run, const char *settings)
{
    actstore_store *store = world_open(run->world, settings);
    world_handle_of(store)->transport->latency_ms = 0;
    return store;
}

static void create_containers(struct run *run)
{
    struct world *world = run->world;
    sim_account *account = sim_account_of(world->sim);
    int latency_ms = run->load.latency_ms;
    account->latency = (sim_latency){.latency_ms = latency_ms,
                                     .jitter_ms = latency_ms,
                                     .slow_rate = 0.01,
                                     .slow_ms = 10 * latency_ms};
    account->sort_surcharge = false;
    sim_controls_of(world->sim, VIEW)->ranges = run->load.view_ranges;
    run->outcome->usage.tiers[TIER_PRIMARY].ranges = run->load.ranges;
    if (run->deployment != DIRECT_WRITES) {
        openwhisk_create_container(world, PRIMARY_TTL_MS);
    }
    if (run->deployment == DIRECT_WRITES || run->deployment == PERSISTER) {
        const char *writers = run->deployment == PERSISTER ? "writers=any" : "writers=actstore";
        world_close(world, world_init(world, writers));
        run->outcome->usage.tiers[TIER_VIEW].ranges = run->load.view_ranges;
    }
}

static void write_the_day_before(struct run *run)
{
    for (size_t owner = 0; owner < run->load.trace->owners; owner++) {
        struct space *space = &run->spaces[owner];
        snprintf(space->name, sizeof space->name, "tenant%03zu", owner);
        for (int64_t ran_ms = 0; ran_ms < LIST_LIMIT; ran_ms++) {
            write_record(run, space, ran_ms, true);
        }
    }
    world_run(run->world, DAY_MS);
}

static void start_writers(struct run *run)
{
    for (size_t i = 0; run->deployment == DIRECT_WRITES && i < WRITERS; i++) {
        run->writers[i] = open_handle(run, "");
    }
    for (size_t i = 0; run->deployment == PERSISTER && i < PERSISTERS; i++) {
        persisting_start(&run->persisters[i], open_handle(run, ""), "view");
    }
}

static void start_readers(struct run *run, size_t readers, uint64_t *seeds)
{
    const char *settings = run->deployment == LOCAL_VIEW ? "view.connection=:memory:" : "";
    for (size_t i = 0; readers > 0 && i < run->load.trace->owners; i++) {
        run->spaces[i].reader =
            i < readers ? open_handle(run, settings) : run->spaces[i % readers].reader;
    }
    run->list_random = random_next(seeds);
    timer_start(run->world->loop, &run->list_timer, 1, list_plainly);
    for (int i = 0; i < run->load.pollers; i++) {
        struct poller *poller = &run->pollers[i];
        *poller = (struct poller){.run = run, .random = random_next(seeds)};
        timer_start(run->world->loop, &poller->timer, 1 + draw_below(seeds, POLL_EVERY_MS),
                    poll_once);
    }
}

static void stop_readers(struct run *run)
{
    timer_stop(run->world->loop, &run->list_timer);
    for (int i = 0; i < run->load.pollers; i++) {
        timer_stop(run->world->loop, &run->pollers[i].timer);
    }
}

struct outcome *load_run(struct load load, enum deployment deployment, int readers)
{
    const struct trace *trace = load.trace;
    assert_in_range(load.ranges, 1, MOST_RANGES);
    assert_in_range(load.view_ranges, 1, MOST_RANGES);
    uint64_t seeds = load.seed;
    struct run *run = calloc(1, sizeof *run + (size_t)load.pollers * sizeof run->pollers[0]);
    struct outcome *outcome = calloc(1, sizeof *outcome);
    struct space *spaces = calloc(trace->owners, sizeof *spaces);
    assert_true(run && outcome && spaces);
    *run = (struct run){.load = load,
                        .deployment = deployment,
                        .world = world_new(load.seed, load.ranges),
                        .outcome = outcome,
                        .spaces = spaces,
                        .write_random = random_next(&seeds)};
    run->meter = (struct meter){run->world, load.record_kb, FOREVER_MS, &outcome->usage};
    meter_use(&run->meter);
    create_containers(run);
    write_the_day_before(run);
    start_writers(run);

    /* The trace repeats, so that there are minutes on both sides of its busiest. */
    size_t before = THINNED_MINUTES + LEAD_IN_MINUTES + METERED_MINUTES / 2;
    size_t minute = trace_busiest_minute(trace) + before * (trace->minutes - 1);
    for (int i = 0; i < THINNED_MINUTES; i++) {
        play_minute(run, minute++ % trace->minutes, THINNED_PER_MINUTE);
    }
    start_readers(run, (size_t)readers, &seeds);
    run->meter.from_ms = world_now_ms(run->world) + LEAD_IN_MINUTES * MINUTE_MS;
    for (int i = 0; i < LEAD_IN_MINUTES + METERED_MINUTES; i++) {
        play_minute(run, minute++ % trace->minutes, UINT32_MAX);
    }
    stop_readers(run);
    while (run->in_flight > 0) {
        loop_turn(run->world->loop, FOREVER_MS);
    }
    meter_use(NULL);
    world_free(run->world);
    free(spaces);
    free(run);
    return outcome;
}
