/* Seeded fault runs; see docs/internals/fault-runs.md. */
#include "base/timestamp.h"
#include "faults/workload.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

static int usage(void)
{
    fputs("usage: fault_runs [--seed N] [--answers N] [--trace] [--coverage]\n"
          "  --seed N      the first seed; 1 by default\n"
          "  --answers N   go on to later seeds until N answers have been checked\n"
          "  --trace       print every operation and fault\n"
          "  --coverage    fail if something that is counted never happened\n",
          stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"seed", required_argument, NULL, 's'},
                                            {"answers", required_argument, NULL, 'a'},
                                            {"trace", no_argument, NULL, 't'},
                                            {"coverage", no_argument, NULL, 'c'},
                                            {0}};
    int64_t seed = 1;
    int64_t answers = 0;
    bool tracing = false;
    bool needs_coverage = false;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        tracing |= option == 't';
        needs_coverage |= option == 'c';
        int64_t *number = option == 's' ? &seed : option == 'a' ? &answers : NULL;
        if (option == '?' || (number && !parse_count(span_of(optarg), number))) {
            return usage();
        }
    }
    if (optind < argc) {
        return usage();
    }
    struct totals tally = {0};
    do {
        workload_run((uint64_t)seed++, tracing, &tally);
    } while (tally.of[TALLY_ANSWERS] < (uint64_t)answers);
    if (!tally_print(&tally) && needs_coverage) {
        puts("FAILED: something that should occur never did");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
