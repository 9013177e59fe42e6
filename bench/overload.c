/* The overload benchmark: crowds of pollers under latency, outages and a greedy neighbour, with
 * default settings, on virtual time. So it shows waiting and request units, but not CPU.
 * docs/reference/overload.md has the figures. Arguments choose tables. */
#include "support/crowd.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    POLLERS = 1000,
    WRITES_PER_S = 20
};

struct scene {
    struct world *world;
    actstore_store *writer; /* NULL beside stock OpenWhisk */
    struct persisting persister;
    actstore_store *server;
    struct crowd *crowd;
};

/* A round trip takes `latency_ms`, and up to a fifth more. */
static actstore_store *open_at(struct world *world, int64_t latency_ms, const char *settings)
{
    actstore_store *store = world_open(world, settings);
    world_handle_of(store)->transport->latency_ms = latency_ms;
    world_handle_of(store)->transport->jitter_ms = latency_ms / 5;
    return store;
}

static void set_scene(struct scene *scene, int ranges, int64_t latency_ms, bool fed)
{
    struct world *world = world_new(1, ranges);
    *scene = (struct scene){.world = world};
    sim_controls_of(world->sim, VIEW)->ranges = 4;
    openwhisk_create_container(world, 7 * DAY_MS);
    world_close(world, world_init(world, fed ? "writers=any" : "writers=actstore"));
    if (fed) {
        persisting_start(&scene->persister, open_at(world, latency_ms, ""), "view");
    } else {
        scene->writer = open_at(world, latency_ms, "");
    }
    world_run(world, 2 * MINUTE_MS);
    scene->server = open_at(world, latency_ms, "outage=fail");
}

static void start_crowd(struct scene *scene, struct crowd_plan plan)
{
    plan.writer = scene->writer;
    plan.writes_per_s = WRITES_PER_S;
    scene->crowd = crowd_start(scene->world, scene->server, plan);
}

static void end_scene(struct scene *scene)
{
    if (scene->crowd) {
        crowd_stop(scene->crowd);
    }
    if (!scene->writer) {
        persisting_stop(scene->world, &scene->persister);
    }
    world_free(scene->world);
}

static struct crowd_figures watch(struct scene *scene, int64_t for_ms)
{
    crowd_take_figures(scene->crowd);
    world_run(scene->world, for_ms);
    return crowd_take_figures(scene->crowd);
}

static double range_queries(const struct scene *scene)
{
    return (double)scene->server->runtime.metrics.tiers[TIER_PRIMARY].queries;
}

/* Runs until 20 s have passed without a fan-out or a failure. Returns when the last one was, in
 * seconds from now. */
static double settle_s(struct scene *scene)
{
    int64_t began_ms = world_now_ms(scene->world);
    int64_t last_ms = began_ms;
    while (world_now_ms(scene->world) < last_ms + 20 * SECOND_MS &&
           last_ms - began_ms < 10 * MINUTE_MS) {
        last_ms = max_i64(last_ms, watch(scene, SECOND_MS).last_fan_out_ms);
    }
    return (double)(last_ms - began_ms) / SECOND_MS;
}

static double recovery_s(struct scene *scene, int64_t away_ms, sim_outage outage)
{
    sim_controls_of(scene->world->sim, VIEW)->outage = outage;
    world_run(scene->world, away_ms);
    sim_controls_of(scene->world->sim, VIEW)->outage = SIM_UP;
    return settle_s(scene);
}

static void recovery(void)
{
    static const int range_counts[] = {50, 200};
    static const int64_t latencies_ms[] = {5, 20, 50};
    puts("| Writers | Ranges | Round trip | Cold start: fan-outs for each namespace | They end "
         "after "
         "| After the view hung for 2 s | After it gave 503 for 2 min | Then p99 |\n"
         "|---|--:|--:|--:|--:|--:|--:|--:|");
    for (size_t i = 0; i < 2 * COUNT_OF(range_counts) * COUNT_OF(latencies_ms); i++) {
        bool fed = i >= COUNT_OF(range_counts) * COUNT_OF(latencies_ms);
        int ranges = range_counts[i / COUNT_OF(latencies_ms) % COUNT_OF(range_counts)];
        int64_t latency_ms = latencies_ms[i % COUNT_OF(latencies_ms)];
        struct scene scene;
        set_scene(&scene, ranges, latency_ms, fed);
        start_crowd(&scene, (struct crowd_plan){.pollers = POLLERS});
        double cold_s = settle_s(&scene);
        double fan_outs = range_queries(&scene) / ranges / POLLERS;
        double brief_s = recovery_s(&scene, 2 * SECOND_MS, SIM_OUTAGE_HANG);
        double long_s = recovery_s(&scene, 2 * MINUTE_MS, SIM_OUTAGE_503);
        printf("| %s | %d | %" PRId64 " ms | %.2f | %.0f s | %.0f s | %.0f s | %" PRId64 " ms |\n",
               fed ? "OpenWhisk and a persister" : "actstore", ranges, latency_ms, fan_outs, cold_s,
               brief_s, long_s, watch(&scene, 20 * SECOND_MS).p99_ms);
        fflush(stdout);
        end_scene(&scene);
    }
}

/* One connection of a tenant that asks for a long skip again as soon as it is answered. */
struct greedy {
    actstore_store *store;
    size_t skip;
    bool *stopping;
    size_t *in_flight;
};

static void ask_greedily(actstore_status status, actstore_result *result, actstore_error *error,
                         void *user)
{
    (void)status;
    struct greedy *greedy = user;
    actstore_result_free(result);
    actstore_error_free(error);
    if (*greedy->stopping) {
        --*greedy->in_flight;
        return;
    }
    char terms[64];
    snprintf(terms, sizeof terms, "docs=true limit=200 skip=%zu", greedy->skip);
    actstore_query *query = query_of("greedy", terms);
    assert_int_equal(actstore_list_async(greedy->store, query, ask_greedily, greedy, NULL, NULL),
                     ACTSTORE_OK);
    actstore_query_free(query);
}

static void print_crowd(const char *what, struct crowd_figures figures)
{
    printf("| %s | %" PRIu64 " | %" PRIu64 " | %" PRIu64 " | %" PRId64 " ms | %" PRId64 " ms |\n",
           what, figures.polls, figures.fan_outs, figures.failures, figures.p50_ms, figures.p99_ms);
    fflush(stdout);
}

static void print_crowd_heading(void)
{
    puts("| | Polls | Fan-outs | Failures | p50 | p99 |\n|---|--:|--:|--:|--:|--:|");
}

static void neighbour(void)
{
    struct scene scene;
    set_scene(&scene, 50, 20, false);
    actstore_store *importer = open_at(scene.world, 0, "");
    for (uint64_t number = 1; number <= 25000; number++) {
        assert_ok(try_put(importer, (struct activation){.ns = "greedy",
                                                        .number = number,
                                                        .start_ms = world_now_ms(scene.world)}));
    }
    start_crowd(&scene, (struct crowd_plan){.pollers = POLLERS});
    settle_s(&scene);
    print_crowd_heading();
    print_crowd("Alone", watch(&scene, 20 * SECOND_MS));

    struct greedy connections[50];
    bool stopping = false;
    size_t in_flight = COUNT_OF(connections);
    for (size_t i = 0; i < COUNT_OF(connections); i++) {
        connections[i] = (struct greedy){scene.server, 24000 + i, &stopping, &in_flight};
        ask_greedily(ACTSTORE_OK, NULL, NULL, &connections[i]);
    }
    print_crowd("Beside 50 loops of `skip=24000`", watch(&scene, 20 * SECOND_MS));
    stopping = true;
    while (in_flight > 0) {
        world_run(scene.world, SECOND_MS);
    }

    sim_controls_of(scene.world->sim, VIEW)->latency =
        (sim_latency){.slow_rate = 0.001, .slow_ms = 2 * SECOND_MS};
    print_crowd("When one reply of the view in 1,000 takes 2 s", watch(&scene, 20 * SECOND_MS));
    end_scene(&scene);
}

static void namespaces(void)
{
    static const size_t counts[] = {10000, 30000, 100000};
    print_crowd_heading();
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct scene scene;
        set_scene(&scene, 16, 5, false);
        start_crowd(&scene,
                    (struct crowd_plan){.pollers = counts[i], .interval_ms = 30 * SECOND_MS});
        world_run(scene.world, 90 * SECOND_MS);
        char what[64];
        snprintf(what, sizeof what, "%zu namespaces, each polled twice a minute", counts[i]);
        print_crowd(what, watch(&scene, 30 * SECOND_MS));
        end_scene(&scene);
    }
}

static void outage(void)
{
    static const struct {
        const char *name;
        sim_outage outage;
    } kinds[] = {{"answers 503", SIM_OUTAGE_503}, {"hangs", SIM_OUTAGE_HANG}};
    puts(
        "| The primary | Slowest failure at first | Slowest after 15 s | Requests a second to it | "
        "Polls are answered again after |\n|---|--:|--:|--:|--:|");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct scene scene;
        set_scene(&scene, 50, 20, false);
        ask_list(scene.server, "guest", "limit=1");
        sim_controls *primary = sim_controls_of(scene.world->sim, PRIMARY);
        primary->outage = kinds[i].outage;
        start_crowd(&scene, (struct crowd_plan){.pollers = 200});
        struct crowd_figures first = watch(&scene, 15 * SECOND_MS);
        const struct tier_metrics *sent = &scene.server->runtime.metrics.tiers[TIER_PRIMARY];
        uint64_t before = sent->requests;
        struct crowd_figures later = watch(&scene, 30 * SECOND_MS);
        double per_s = (double)(sent->requests - before) / 30;
        primary->outage = SIM_UP;
        int64_t back_ms = world_now_ms(scene.world);
        while (watch(&scene, 100).polls == 0) {
        }
        printf("| %s | %" PRId64 " ms | %" PRId64 " ms | %.1f | %.1f s |\n", kinds[i].name,
               first.slowest_failure_ms, later.slowest_failure_ms, per_s,
               (double)(world_now_ms(scene.world) - back_ms) / SECOND_MS);
        end_scene(&scene);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } tables[] = {{"recovery", recovery},
                  {"neighbour", neighbour},
                  {"namespaces", namespaces},
                  {"outage", outage}};
    bool printed = false;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        bool chosen = argc == 1;
        for (int k = 1; k < argc; k++) {
            chosen |= strcmp(argv[k], tables[i].name) == 0;
        }
        if (chosen) {
            tables[i].print();
            puts("");
            printed = true;
        }
    }
    if (!printed) {
        fputs("usage: bench_overload [recovery] [neighbour] [namespaces] [outage]\n", stderr);
    }
    return printed ? 0 : 2;
}
