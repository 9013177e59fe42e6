/* The C library's side of the bindings' benchmarks.
 *
 * Usage: bench_list FILE. It stores the records that both sides list, and prints a line. Then for
 * each line of input, "true" or "false" as for the query's `docs`, it prints the median time of
 * some lists in microseconds. So a benchmark can take turns with it, and noise falls on both. */
#include "support/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    RECORDS = 1000,
    LISTS = 50
};

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double time_list(actstore_store *store, const char *terms)
{
    double began_us = now_us();
    actstore_query *query = query_of("guest", terms);
    actstore_result *result = NULL;
    assert_int_equal(actstore_list(store, query, &result, NULL), ACTSTORE_OK);
    assert_int_equal(actstore_result_count(result), 200);
    actstore_result_free(result);
    actstore_query_free(query);
    return now_us() - began_us;
}

static int compare(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: bench_list FILE\n", stderr);
        return 2;
    }
    actstore_store *store = open_store(argv[1], "");
    int64_t now_ms = (int64_t)time(NULL) * 1000;
    for (uint64_t number = 1; number <= RECORDS; number++) {
        assert_ok(try_put(store, (struct activation){.number = number,
                                                     .start_ms = now_ms - (int64_t)number,
                                                     .log_bytes = 720}));
    }
    /* Until malloc has seen a large block, it gives the memory of each list back to the kernel. */
    time_list(store, "limit=200 docs=true");
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");

    char line[16];
    while (fgets(line, sizeof line, stdin)) {
        double times_us[LISTS];
        for (size_t i = 0; i < LISTS; i++) {
            times_us[i] = time_list(store, line[0] == 't' ? "limit=200 docs=true" : "limit=200");
        }
        qsort(times_us, LISTS, sizeof *times_us, compare);
        printf("%f\n", times_us[LISTS / 2]);
    }
    return actstore_close(store);
}
