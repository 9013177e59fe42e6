/* The RU benchmark: the reference load under every strategy, then a grid of ranges and pollers.
 * docs/reference/cost.md explains the load and the figures. */
#include "load.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

/* What the simulator charges for a single-partition query that finds nothing. */
#define EMPTY_QUERY_CHARGE 2.8

enum {
    /* Range queries a run, beyond which OpenWhisk's polls in the grid are sampled. */
    GRID_QUERIES = 400000
};

static const char *const names[STRATEGY_COUNT] = {"OpenWhisk", "fallback=always", "view.fill=all",
                                                  "view.fill=auto"};

static double per_second(double charge)
{
    return charge * SECOND_MS / LOAD_MEASURED_MS;
}

static void print_bills(const struct bill bills[STRATEGY_COUNT], bool plain)
{
    const struct bill *stock = &bills[OPENWHISK];
    struct charges base = plain ? stock->plain : stock->full;
    double floor = stock->records * stock->record_charge + stock->lists * EMPTY_QUERY_CHARGE;
    printf("\n%s the sort surcharge; the floor is %.1f RU/s\n", plain ? "Without" : "With",
           per_second(floor));
    printf("%-16s %9s %12s %8s %10s %13s %9s\n", "", "RU/list", "times fewer", "fan out",
           "bill RU/s", "of OpenWhisk", "of floor");
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        const struct bill *bill = &bills[i];
        struct charges own = plain ? bill->plain : bill->full;
        if (bill->lists > 0) {
            printf("%-16s %9.2f %12.1f %7.1f%% %10.1f %13.3f %9.2f\n", names[i],
                   own.lists / bill->lists, base.lists / own.lists * bill->lists / stock->lists,
                   100 * bill->fan_outs / bill->lists, per_second(own.total),
                   own.total / base.total, own.total / floor);
        }
    }
}

static void run_reference(struct load load, bool quick)
{
    struct bill bills[STRATEGY_COUNT] = {0};
    printf("%d ranges, %d pollers, %d listing and %d writing handles, seed %d\n", load.ranges,
           load.pollers, load.controllers, load.invokers, (int)load.seed);
    load.sample = quick ? 20 : 1;
    for (enum strategy strategy = 0; strategy < STRATEGY_COUNT; strategy++) {
        if (!quick || strategy != FALLBACK) {
            bills[strategy] = load_run(load, strategy);
        }
    }
    print_bills(bills, true);
    print_bills(bills, false);
}

static void print_point(FILE *out, struct load load, const struct bill bills[3])
{
    fprintf(out, "%6d %7d", load.ranges, load.pollers);
    for (int plain = 1; plain >= 0; plain--) {
        double totals[3];
        for (size_t i = 0; i < COUNT_OF(totals); i++) {
            totals[i] = per_second(plain ? bills[i].plain.total : bills[i].full.total);
        }
        fprintf(out, " %11.1f %7.1f %7.1f %6.3f", totals[0], totals[1], totals[2],
                totals[2] / (totals[0] < totals[1] ? totals[0] : totals[1]));
    }
    fprintf(out, "\n");
    fflush(out);
}

static void run_grid(struct load load, FILE *data)
{
    static const int ranges[] = {1, 10, 50, 200};
    static const int pollers[] = {0, 5, 20, 100};
    printf("\nThe whole bill in RU/s, and auto over the cheaper of the other two\n"
           "%14s %34s %34s\n%6s %7s",
           "", "without the sort surcharge", "with it", "ranges", "pollers");
    for (int i = 0; i < 2; i++) {
        printf(" %11s %7s %7s %6s", "OpenWhisk", "all", "auto", "ratio");
    }
    printf("\n");
    for (size_t r = 0; r < COUNT_OF(ranges); r++) {
        for (size_t p = 0; p < COUNT_OF(pollers); p++) {
            load.ranges = ranges[r];
            load.pollers = pollers[p];
            load.sample =
                1 + (int)(LOAD_MEASURED_MS / 2000 * load.pollers * load.ranges / GRID_QUERIES);
            struct bill bills[] = {load_run(load, OPENWHISK), load_run(load, FULL_VIEW),
                                   load_run(load, DEFAULT_VIEW)};
            print_point(stdout, load, bills);
            print_point(data, load, bills);
        }
        fprintf(data, "\n\n");
    }
}

int main(int argc, char **argv)
{
    /* Outside a test, a failed assertion is otherwise silent. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    struct load load = {.ranges = 50, .pollers = 20, .controllers = 1, .invokers = 1, .seed = 1};
    const char *grid_file = NULL;
    bool quick = false;
    for (int option; (option = getopt(argc, argv, "r:p:c:i:s:g:q")) != -1;) {
        int value = optarg ? (int)strtol(optarg, NULL, 10) : 0;
        load.ranges = option == 'r' ? value : load.ranges;
        load.pollers = option == 'p' ? value : load.pollers;
        load.controllers = option == 'c' ? value : load.controllers;
        load.invokers = option == 'i' ? value : load.invokers;
        load.seed = option == 's' ? (uint64_t)value : load.seed;
        grid_file = option == 'g' ? optarg : grid_file;
        quick |= option == 'q';
        if (option == '?') {
            fprintf(stderr, "usage: bench_ru [-r RANGES] [-p POLLERS] [-c LISTING_HANDLES] "
                            "[-i WRITING_HANDLES] [-s SEED] [-q] [-g FILE]\n"
                            "  -q  sample OpenWhisk's polls, and leave out fallback=always\n"
                            "  -g  run the grid too, and write its figures to FILE\n");
            return 2;
        }
    }
    FILE *data = grid_file ? fopen(grid_file, "w") : NULL;
    if (grid_file && !data) {
        perror(grid_file);
        return 1;
    }
    run_reference(load, quick);
    if (data) {
        run_grid(load, data);
        return fclose(data) != 0;
    }
    return 0;
}
