/* The hot-partition benchmark: one namespace outgrows its range while 100 others write normally.
 * It fails if a record is lost or an answer is wrong. docs/reference/cost.md has the figures. */
#include "draw.h"
#include "support/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define RANGE_RU_PER_S 400.0
#define RANGE_WRITES_PER_S 54.0 /* what that admits, at 7.4 RU a copy */
#define QUIET_WRITES_PER_S 50.0 /* of all the quiet namespaces together */
#define RETRY_MS 500

enum {
    RANGES = 16,
    BUSY = 0, /* the index of the busy namespace */
    SPACES = 101,
    LOG_BYTES = 580
};

static const struct phase {
    const char *name;
    double times_range; /* the busy namespace's load */
    int64_t lasts_ms;
} phases[] = {{"without it", 0, 2 * MINUTE_MS},
              {"3 times, first minute", 3, MINUTE_MS},
              {"3 times, after that", 3, 2 * MINUTE_MS},
              {"20 times, first minute", 20, MINUTE_MS},
              {"20 times, after that", 20, MINUTE_MS},
              {"calming down", 0.05, 4 * MINUTE_MS},
              {"calm", 0.05, MINUTE_MS}};

/* Its start is when it was offered, and its number counts up, so the newest is listed first. */
struct offer {
    struct run *run;
    struct offer *older; /* in the same namespace */
    struct timer retry;
    size_t space;
    size_t phase;
    uint64_t number;
    int64_t start_ms;
    int64_t acknowledged_ms;
};

struct tally {
    struct buffer quiet_delays_ms; /* int64_t each */
    uint64_t refusals;
    size_t peak_in_flight;
    size_t peak_unacknowledged;
    uint64_t polls, view_queries, fan_outs; /* of the busy namespace */
};

struct run {
    struct world *world;
    actstore_store *writer;
    actstore_store *reader;
    uint64_t random;
    char names[SPACES][16];
    struct offer *newest[SPACES];
    uint64_t offered[SPACES];
    uint64_t numbers;
    size_t unacknowledged;
    size_t phase;
    struct timer tick;
    double next_busy_ms, next_quiet_ms;
    uint64_t answers;
    struct tally tallies[COUNT_OF(phases)];
};

struct question {
    struct run *run;
    size_t space;
    int64_t asked_ms;
    int64_t since_ms;
};

static void submit(struct timer *timer);

static void on_put(actstore_status status, actstore_result *result, actstore_error *error,
                   void *user)
{
    struct offer *offer = user;
    struct run *run = offer->run;
    actstore_result_free(result);
    if (status != ACTSTORE_OK) {
        assert_true(actstore_error_retriable(error));
        actstore_error_free(error);
        run->tallies[run->phase].refusals++;
        /* The wait grows with the backlog, as a caller's back-off would. */
        int64_t wait_ms = RETRY_MS + (int64_t)run->unacknowledged / 4;
        timer_start(run->world->loop, &offer->retry,
                    wait_ms / 2 + draw_below(&run->random, wait_ms), submit);
        return;
    }
    offer->acknowledged_ms = world_now_ms(run->world);
    run->unacknowledged--;
    int64_t delay_ms = offer->acknowledged_ms - offer->start_ms;
    buffer_append(&run->tallies[offer->phase].quiet_delays_ms, &delay_ms,
                  offer->space == BUSY ? 0 : sizeof delay_ms);
}

static void submit(struct timer *timer)
{
    struct offer *offer = CONTAINER_OF(timer, struct offer, retry);
    struct run *run = offer->run;
    struct tally *tally = &run->tallies[run->phase];
    struct buffer json = {0};
    activation_render((struct activation){.ns = run->names[offer->space],
                                          .number = offer->number,
                                          .start_ms = offer->start_ms,
                                          .log_bytes = LOG_BYTES},
                      &json);
    actstore_error *error = NULL;
    if (actstore_put_async(run->writer, json.data, json.length, 0, on_put, offer, NULL, &error)) {
        on_put(actstore_error_status(error), NULL, error, offer);
    }
    buffer_free(&json);
    tally->peak_in_flight =
        (size_t)max_i64((int64_t)tally->peak_in_flight, (int64_t)run->writer->in_flight);
    tally->peak_unacknowledged =
        (size_t)max_i64((int64_t)tally->peak_unacknowledged, (int64_t)run->unacknowledged);
}

static void offer_record(struct run *run, size_t space)
{
    struct offer *offer = malloc(sizeof *offer);
    assert_non_null(offer);
    *offer = (struct offer){.run = run,
                            .older = run->newest[space],
                            .space = space,
                            .phase = run->phase,
                            .number = ++run->numbers,
                            .start_ms = world_now_ms(run->world),
                            .acknowledged_ms = FOREVER_MS};
    run->newest[space] = offer;
    run->offered[space]++;
    run->unacknowledged++;
    submit(&offer->retry);
}

/* The answer must be the newest offers in order, lacking none that was acknowledged in time. */
static void on_listed(actstore_status status, actstore_result *result, actstore_error *error,
                      void *user)
{
    (void)status;
    struct question *question = user;
    struct run *run = question->run;
    assert_ok(error);
    size_t matched = 0;
    for (const struct offer *offer = run->newest[question->space];
         offer && offer->start_ms >= question->since_ms && matched < 200; offer = offer->older) {
        struct span item = {0};
        item.data = actstore_result_item(result, matched, &item.length);
        bool shown = item.data && strtoull(json_member(item, "activationId").data + 1, NULL, 16) ==
                                      offer->number;
        assert_true(shown || offer->acknowledged_ms >= question->asked_ms);
        matched += shown;
    }
    assert_int_equal(matched, actstore_result_count(result));
    run->answers++;
    if (question->space == BUSY) {
        struct tally *tally = &run->tallies[run->phase];
        tally->polls++;
        tally->view_queries += actstore_result_queries(result, ACTSTORE_VIEW);
        tally->fan_outs += actstore_result_queries(result, ACTSTORE_PRIMARY) > 0;
    }
    actstore_result_free(result);
    free(question);
}

static void ask(struct run *run, size_t space)
{
    struct question *question = malloc(sizeof *question);
    assert_non_null(question);
    int64_t now_ms = world_now_ms(run->world);
    *question = (struct question){run, space, now_ms, now_ms - 10 * SECOND_MS};
    char terms[64];
    snprintf(terms, sizeof terms, "limit=0 since=%" PRId64, question->since_ms);
    actstore_query *query = query_of(run->names[space], terms);
    assert_int_equal(actstore_list_async(run->reader, query, on_listed, question, NULL, NULL), 0);
    actstore_query_free(query);
}

static void on_millisecond(struct timer *timer)
{
    struct run *run = CONTAINER_OF(timer, struct run, tick);
    int64_t now_ms = world_now_ms(run->world);
    double busy_per_s = phases[run->phase].times_range * RANGE_WRITES_PER_S;
    while (run->next_quiet_ms <= 0) {
        offer_record(run, 1 + (size_t)draw_below(&run->random, SPACES - 1));
        run->next_quiet_ms += draw_gap_ms(&run->random, QUIET_WRITES_PER_S);
    }
    while (busy_per_s > 0 && run->next_busy_ms <= 0) {
        offer_record(run, BUSY);
        run->next_busy_ms += draw_gap_ms(&run->random, busy_per_s);
    }
    run->next_quiet_ms--;
    run->next_busy_ms -= busy_per_s > 0;
    if (now_ms % 1937 == 0) { /* about every 2 s, at every part of a budget's second */
        ask(run, BUSY);
        ask(run, 1 + (size_t)draw_below(&run->random, SPACES - 1));
    }
    timer_start(run->world->loop, timer, 1, on_millisecond);
}

static int compare_delays(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void print_tally(const char *name, struct tally *tally)
{
    int64_t *delays_ms = (void *)tally->quiet_delays_ms.data;
    size_t count = tally->quiet_delays_ms.length / sizeof *delays_ms;
    qsort(delays_ms, count, sizeof *delays_ms, compare_delays);
    printf("%-24s %12" PRId64 " %9" PRIu64 " %9zu %9zu %12.1f %8.0f%%\n", name,
           delays_ms[count * 99 / 100], tally->refusals, tally->peak_in_flight,
           tally->peak_unacknowledged, (double)tally->view_queries / (double)tally->polls,
           100.0 * (double)tally->fan_outs / (double)tally->polls);
    buffer_free(&tally->quiet_delays_ms);
}

/* Lets every put through, and then counts each namespace. */
static void check_nothing_is_lost(struct run *run)
{
    timer_stop(run->world->loop, &run->tick);
    sim_controls_of(run->world->sim, VIEW)->range_ru_per_s = SIM_UNLIMITED;
    do {
        world_run(run->world, MINUTE_MS);
    } while (run->unacknowledged > 0);
    for (size_t space = 0; space < SPACES; space++) {
        assert_int_equal(ask_count(run->reader, run->names[space], "skip=0").count,
                         run->offered[space]);
        while (run->newest[space]) {
            struct offer *offer = run->newest[space];
            run->newest[space] = offer->older;
            free(offer);
        }
    }
}

static void run_phases(const char *settings, uint64_t seed)
{
    static struct run state;
    struct run *run = &state;
    *run = (struct run){.world = world_new(seed, RANGES), .random = seed};
    sim_controls_of(run->world->sim, VIEW)->range_ru_per_s = RANGE_RU_PER_S;
    run->reader = world_init(run->world, DIRECT);
    run->writer = world_open(run->world, settings);
    world_handle_of(run->writer)->transport->jitter_ms = 4;
    for (size_t space = 0; space < SPACES; space++) {
        snprintf(run->names[space], sizeof run->names[space], "tenant%03zu", space);
    }
    on_millisecond(&run->tick);
    for (size_t phase = 0; phase < COUNT_OF(phases); phase++) {
        run->phase = phase;
        world_run(run->world, phases[phase].lasts_ms);
    }
    check_nothing_is_lost(run);
    printf("\n%s\n%-24s %12s %9s %9s %9s %12s %9s\n", settings, "the busy namespace",
           "quiet p99 ms", "refusals", "in flight", "backlog", "view queries", "fan out");
    for (size_t phase = 0; phase < COUNT_OF(phases); phase++) {
        print_tally(phases[phase].name, &run->tallies[phase]);
    }
    const struct metrics *metrics = &run->writer->runtime.metrics;
    printf("%" PRIu64 " records, none lost; %" PRIu64 " answers, all exact; %" PRIu64
           " reroutes, %" PRIu64 " pauses\n",
           run->numbers, run->answers, metrics->reroutes, metrics->pauses);
    world_free(run->world);
}

/* The one argument, if any, is a seed. */
int main(int argc, char **argv)
{
    /* Outside a test, a failed assertion is otherwise silent. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    uint64_t seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    run_phases("lanes=true", seed);
    run_phases("lanes=false", seed);
    return 0;
}
