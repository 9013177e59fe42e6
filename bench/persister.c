/* The persister benchmark: a change-feed persister beside stock OpenWhisk and a crowd of pollers,
 * with default settings, on virtual time. So it shows waiting and request units, but not CPU.
 * docs/reference/persist.md has the figures. Arguments choose tables. */
#include "support/adopted.h"

#include <inttypes.h>
#include <stdio.h>

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void keeping_up(void)
{
    static const struct {
        double per_s;
        size_t namespaces;
        int ranges;
        int latency_ms;
        int connections;
    } rows[] = {{300, 1000, 50, 50, 256},   {300, 1000, 200, 50, 256},  {5000, 1000, 200, 20, 256},
                {5000, 1000, 200, 50, 256}, {5000, 1000, 200, 50, 512}, {4000, 1, 200, 20, 256}};
    puts("| Records/s | Namespaces | Ranges | Round trip | `connections` | Copied/s | Polls that "
         "fan out | Highest `persist_lag_seconds` |\n|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char settings[32];
        snprintf(settings, sizeof settings, "connections=%d", rows[i].connections);
        struct adopted scene;
        adopted_open(&scene, (struct adopted_plan){.ranges = rows[i].ranges,
                                                   .view_ranges = 8,
                                                   .latency_ms = rows[i].latency_ms,
                                                   .namespaces = rows[i].namespaces,
                                                   .pollers = rows[i].namespaces});
        adopted_start_persister(&scene, settings);
        world_run(scene.world, 20 * SECOND_MS);
        adopted_start_crowd(&scene, 0);
        adopted_warm_up(&scene);
        crowd_set_writes(scene.crowd, rows[i].per_s);
        world_run(scene.world, 6 * SECOND_MS);
        struct adopted_figures seen = adopted_watch(&scene, 20 * SECOND_MS);
        printf("| %.0f | %zu | %d | %d ms | %d | %.0f | %.1f%% | %.1f |\n", rows[i].per_s,
               rows[i].namespaces, rows[i].ranges, rows[i].latency_ms, rows[i].connections,
               (double)seen.copies / 20, percent(seen.crowd.fan_outs, seen.crowd.polls),
               (double)seen.highest_lag_ms / SECOND_MS);
        fflush(stdout);
        adopted_close(&scene);
    }
}

static void catching_up(void)
{
    static const struct {
        int view_ru_per_s;
        size_t pollers;
        double per_s;
        int64_t away_ms; /* 0 for a first start */
    } rows[] = {{400, 20, 5, 0},
                {4000, 200, 25, 0},
                {400, 20, 5, 30 * MINUTE_MS},
                {4000, 200, 25, 10 * MINUTE_MS}};
    puts(
        "| The persister | View's RU/s | Pollers | Records/s | Records to copy | Caught up after | "
        "Polls fan out for | Rerouted or paused | Failed polls |\n"
        "|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int64_t behind_ms = rows[i].away_ms ? rows[i].away_ms : HOUR_MS;
        struct adopted scene;
        adopted_open(&scene, (struct adopted_plan){.ranges = 8,
                                                   .view_ranges = 1,
                                                   .view_ru_per_s = rows[i].view_ru_per_s,
                                                   .latency_ms = 20,
                                                   .namespaces = rows[i].pollers,
                                                   .pollers = rows[i].pollers});
        adopted_fall_behind(&scene, rows[i].per_s, behind_ms, rows[i].away_ms > 0);
        struct adopted_figures seen = adopted_catch_up(&scene);
        char what[32] = "starts for the first time";
        if (rows[i].away_ms) {
            snprintf(what, sizeof what, "was away for %d min", (int)(rows[i].away_ms / MINUTE_MS));
        }
        printf("| %s | %d | %zu | %.0f | %.0f | %.0f s | %.0f s | %" PRIu64 " | %" PRIu64 " |\n",
               what, rows[i].view_ru_per_s, rows[i].pollers, rows[i].per_s,
               rows[i].per_s * (double)behind_ms / SECOND_MS, (double)seen.caught_up_ms / SECOND_MS,
               (double)seen.fanning_out_ms / SECOND_MS, seen.interventions, seen.crowd.failures);
        fflush(stdout);
        adopted_close(&scene);
    }
}

int main(int argc, char **argv)
{
    bool keeps = argc == 1 || (argc == 2 && strcmp(argv[1], "keeping-up") == 0);
    bool catches = argc == 1 || (argc == 2 && strcmp(argv[1], "catching-up") == 0);
    if (!keeps && !catches) {
        fputs("usage: bench_persister [keeping-up | catching-up]\n", stderr);
        return 2;
    }
    if (keeps) {
        keeping_up();
        puts("");
    }
    if (catches) {
        catching_up();
    }
    return 0;
}
