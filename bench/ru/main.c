/* The RU benchmark: what each deployment costs under one load, as a Markdown table.
 * docs/reference/cost.md explains the load and the columns. */
#include "bill.h"
#include "cosmos-sim/charges.h"
#include "load.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#define DEAR_FEED_FACTOR 10
/* What the model of a global secondary index borrows from a persister. */
#define INDEXED_VALUES_OF_A_COPY 5
#define FEED_READS_A_MINUTE 30

static const char usage_text[] =
    "usage: bench_ru [-t FOLDER] [-w] [-k KB] [-p POLLERS] [-r RANGES] [-n READERS] [-l MS]\n"
    "                [-s SEED]\n"
    "  -t  play the Azure Functions trace in FOLDER, instead of a made-up load\n"
    "  -w  leave out the busiest owner\n"
    "  -k  the size of a record (10)\n"
    "  -p  pollers at any time (20)\n"
    "  -r  the primary's ranges (as many as its data needs)\n"
    "  -n  try the local view with 1, 2 and 8 readers, up to this many (8)\n"
    "  -l  the shortest round trip (5)\n";

static double primary_gb(struct load load)
{
    return price_stored_gb(trace_per_second(load.trace), load.record_kb, PRIMARY_TTL_MS);
}

static struct invoice invoice_of(const struct usage *usage, struct load load, struct terms view)
{
    struct invoice invoice = {0};
    struct terms primary = {.stored_gb = primary_gb(load), .feed_factor = view.feed_factor};
    bill_container(&usage->tiers[TIER_PRIMARY], primary, &invoice);
    bill_container(&usage->tiers[TIER_VIEW], view, &invoice);
    return invoice;
}

static void print_row(const char *name, const struct outcome *outcome, struct load load,
                      struct terms view)
{
    view.feed_factor = DEAR_FEED_FACTOR;
    struct invoice dear = invoice_of(&outcome->usage, load, view);
    view.feed_factor = 1;
    struct invoice invoice = invoice_of(&outcome->usage, load, view);
    char serverless[32] = "";
    if (!view.autoscale) {
        snprintf(serverless, sizeof serverless, "%.0f",
                 invoice.serverless_dollars + invoice.storage_dollars);
    }
    printf("| %s | %.1f | %.0f | %.0f | %.0f | %.0f | %.0f | %s |\n", name,
           outcome->lists > 0 ? 100 * outcome->fan_outs / outcome->lists : 0,
           invoice.consumed_ru_per_s, invoice.provisioned_ru_per_s, invoice.storage_dollars,
           invoice.throughput_dollars + invoice.storage_dollars,
           dear.throughput_dollars + dear.storage_dollars, serverless);
    fflush(stdout);
}

static double per_second(double count)
{
    return count / (METERED_MINUTES * 60);
}

static void run_and_print(const char *name, struct load load, enum deployment deployment,
                          int readers)
{
    struct outcome *outcome = load_run(load, deployment, readers);
    double copies_per_s = per_second(outcome->usage.tiers[TIER_VIEW].records_written);
    print_row(
        name, outcome, load,
        (struct terms){.stored_gb = price_stored_gb(copies_per_s, load.record_kb, VIEW_TTL_MS)});
    free(outcome);
}

/* Turns OpenWhisk's outcome into that of a global secondary index, by arithmetic alone. The index
 * reads the primary's feed, writes a copy of each record, and answers each list with one query.
 * Its load is taken to be even over ranges and minutes, which flatters it. */
static void model_index(struct outcome *outcome, struct load load)
{
    struct container_usage *primary = &outcome->usage.tiers[TIER_PRIMARY];
    struct container_usage *index = &outcome->usage.tiers[TIER_VIEW];
    double share = 1.0 / METERED_MINUTES / load.ranges;
    double records = primary->records_written * share;
    double copy = SIM_RU_WRITE + INDEXED_VALUES_OF_A_COPY * SIM_RU_WRITE_PER_INDEX_ENTRY +
                  (load.record_kb - 1) * SIM_RU_WRITE_PER_EXTRA_KB;
    double lists = outcome->lists * SIM_RU_QUERY_PAGE +
                   outcome->records_listed *
                       (SIM_RU_QUERY_PER_DOCUMENT + load.record_kb * SIM_RU_QUERY_PER_KB);
    for (int minute = 0; minute < METERED_MINUTES; minute++) {
        for (int range = 0; range < load.ranges; range++) {
            primary->charges[minute][range].reads = 0;
            primary->charges[minute][range].feed = FEED_READS_A_MINUTE * SIM_RU_FEED_PAGE +
                                                   records * load.record_kb * SIM_RU_FEED_PER_KB;
            index->charges[minute][range] =
                (struct charge){.writes = records * copy, .reads = lists * share};
        }
    }
    index->ranges = load.ranges;
    outcome->fan_outs = 0;
}

static void compare(struct load load, int most_readers)
{
    static const int readers[] = {1, 2, 8};
    struct outcome *stock = load_run(load, OPENWHISK, 0);
    printf(
        "%zu namespaces, %.0f records/s of %.0f KB (%.0f/s while metered), %.0f GB, %d ranges, "
        "%d pollers\n\n"
        "| Deployment | Fan out, %% | RU/s consumed | RU/s provisioned | Storage, $ | Total, $ | "
        "If the feed is dear, $ | Serverless, $ |\n|---|--:|--:|--:|--:|--:|--:|--:|\n",
        load.trace->owners, trace_per_second(load.trace), load.record_kb,
        per_second(stock->usage.tiers[TIER_PRIMARY].records_written), primary_gb(load), load.ranges,
        load.pollers);
    print_row("OpenWhisk alone", stock, load, (struct terms){0});
    for (size_t i = 0; i < COUNT_OF(readers) && readers[i] <= most_readers; i++) {
        char name[32];
        snprintf(name, sizeof name, "Local view, %d reader%s", readers[i], i ? "s" : "");
        run_and_print(name, load, LOCAL_VIEW, readers[i]);
    }
    run_and_print("Persister", load, PERSISTER, 1);
    run_and_print("Direct writes", load, DIRECT_WRITES, 1);
    model_index(stock, load);
    print_row("Secondary index (model)", stock, load,
              (struct terms){.stored_gb = primary_gb(load), .autoscale = true});
    free(stock);
}

static bool read_number(const char *text, int least, int most, int *number)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);
    *number = (int)value;
    return end != text && *end == '\0' && value >= least && value <= most;
}

int main(int argc, char **argv)
{
    /* Outside a test, a failed assertion is otherwise silent. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    struct trace trace;
    struct load load = {.trace = &trace, .pollers = 20, .latency_ms = 5};
    const char *folder = NULL;
    bool without_busiest = false;
    int record_kb = 10, most_readers = 8, seed = 1;
    bool good = true;
    for (int option; good && (option = getopt(argc, argv, "t:wk:p:r:n:l:s:")) != -1;) {
        folder = option == 't' ? optarg : folder;
        without_busiest |= option == 'w';
        good = option == 'k'   ? read_number(optarg, 1, 1000, &record_kb)
               : option == 'p' ? read_number(optarg, 0, 2000, &load.pollers)
               : option == 'r' ? read_number(optarg, 1, MOST_RANGES, &load.ranges)
               : option == 'n' ? read_number(optarg, 0, 8, &most_readers)
               : option == 'l' ? read_number(optarg, 1, 100, &load.latency_ms)
               : option == 's' ? read_number(optarg, 0, INT32_MAX, &seed)
                               : option != '?';
    }
    if (!good || optind < argc) {
        fputs(usage_text, stderr);
        return 2;
    }
    actstore_error *error = folder ? trace_read(folder, &trace) : NULL;
    if (error) {
        fprintf(stderr, "bench_ru: %s\n", actstore_error_message(error));
        actstore_error_free(error);
        return 1;
    }
    if (!folder) {
        trace_make_up(&trace);
    }
    if (without_busiest) {
        trace_silence_busiest_owner(&trace);
    }
    load.seed = (uint64_t)seed;
    load.record_kb = record_kb;
    load.ranges = load.ranges ? load.ranges : price_ranges(primary_gb(load));
    load.view_ranges =
        price_ranges(price_stored_gb(trace_per_second(&trace), load.record_kb, VIEW_TTL_MS));
    bool fits = load.ranges <= MOST_RANGES;
    if (fits) {
        compare(load, most_readers);
    } else {
        fprintf(stderr, "bench_ru: this load needs over %d ranges; use a sample\n", MOST_RANGES);
    }
    trace_free(&trace);
    return !fits;
}
