/* The parts of the RU benchmark whose mistakes would pass for results. */
#include "bill.h"
#include "support/embedded.h"
#include "support/openwhisk.h"
#include "support/persisting.h"
#include "trace.h"

#include <stdio.h>
#include <stdlib.h>

#define INVOCATIONS "HashOwner,HashApp,HashFunction,Trigger,1,2,3\n"
#define DURATIONS                                                                                  \
    "HashOwner,HashApp,HashFunction,Average,Count,Minimum,Maximum,percentile_Average_0,"           \
    "percentile_Average_1,percentile_Average_25,percentile_Average_50,percentile_Average_75,"      \
    "percentile_Average_99,percentile_Average_100\n"

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void a_trace_is_read_by_owner_and_function(void **state)
{
    (void)state;
    write_file("invocations_per_function_md.anon.d01.csv", INVOCATIONS "bb,x,f,http,100,0,20\r\n"
                                                                       "b,x,f,timer,0,150,0\n"
                                                                       "bb,y,g,queue,0,0,90\n\n");
    write_file("function_durations_percentiles.anon.d01.csv",
               DURATIONS "zz,x,f,1,1,1.0,1.0,1,1,1,1,1,1,1\n"
                         "bb,y,g,30,90,0.0,900.0,0,1,20,30,40,50,900\n");
    struct trace trace;
    assert_ok(trace_read(".", &trace));
    assert_int_equal(trace.minutes, 3);
    assert_int_equal(trace.function_count, 3);
    assert_int_equal(trace.owners, 2);
    assert_float_equal(trace_per_second(&trace), 2, 1e-6);
    assert_int_equal(trace_busiest_minute(&trace), 1);
    assert_string_equal(trace.functions[2].key, "bb,y,g");
    assert_float_equal(trace_duration_ms(&trace.functions[2], 0.375), 25, 1e-6);
    assert_float_equal(trace_duration_ms(&trace.functions[2], 0.995), 475, 1e-3);
    assert_float_equal(trace_duration_ms(&trace.functions[1], 0.5), 0, 1e-6);

    trace_silence_busiest_owner(&trace);
    assert_float_equal(trace_per_second(&trace), 150.0 / 180, 1e-6);
    trace_free(&trace);
}

static void a_bad_trace_is_refused_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "line 1 "},
        {DURATIONS, "line 1 "},
        {INVOCATIONS, "no functions"},
        {INVOCATIONS "a,b,c,http\n", "line 2 "},
        {INVOCATIONS "a,b,c,http,1,-2,3\n", "line 2 "},
        {INVOCATIONS "a,b,c,http,1,many,3\n", "line 2 "},
        {INVOCATIONS "a,b,c,http,1,2,3\na,b,d,http,1,2\n", "line 3 "},
        {INVOCATIONS "a,b,c,http,1,2,3\na,b,d,http,1,2,3,4\n", "line 3 "},
        {INVOCATIONS "a,b,c,http,1,2,3\n", "has no *durations*.csv"}};
    struct trace trace;
    assert_fails(trace_read(".", &trace), ACTSTORE_INVALID, "has no invocations*.csv");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file("invocations.csv", cases[i][0]);
        assert_fails(trace_read(".", &trace), ACTSTORE_INVALID, cases[i][1]);
    }
    write_file("durations.csv", DURATIONS "a,b,c,1,2\n");
    assert_fails(trace_read(".", &trace), ACTSTORE_INVALID, "durations.csv: line 2 ");
}

/* Writes, follows and lists records that are larger by `extra_bytes`, and meters them as being of
 * `record_kb`. Returns the primary's charges. */
static struct charge meter_some_records(size_t extra_bytes, double record_kb)
{
    static struct usage usage;
    memset(&usage, 0, sizeof usage);
    struct world *world = world_new(1, 2);
    openwhisk_create_container(world, DAY_MS);
    actstore_store *store = world_open(world, "view.connection=:memory:");
    persist_until_idle(store, "view");
    meter_use(&(struct meter){world, record_kb, world_now_ms(world), &usage});
    for (uint64_t number = 0; number < 20; number++) {
        struct activation activation = meter_record("guest", number, world_now_ms(world));
        activation.log_bytes += extra_bytes;
        openwhisk_put(world, activation);
    }
    persist_until_idle(store, "view");
    openwhisk_list(world, "guest", 0, 30, false);
    meter_use(NULL);
    world_free(world);
    const struct charge *ranges = usage.tiers[TIER_PRIMARY].charges[0];
    assert_true(ranges[0].writes > 0 && ranges[1].writes > 0);
    assert_float_equal(usage.tiers[TIER_PRIMARY].records_written, 20, 0);
    return (struct charge){ranges[0].writes + ranges[1].writes, ranges[0].feed + ranges[1].feed,
                           ranges[0].reads + ranges[1].reads};
}

static void small_records_are_charged_as_large_ones_would_be(void **state)
{
    (void)state;
    struct charge real = meter_some_records((size_t)99 * 1024, 1);
    struct charge metered = meter_some_records(0, 100);
    assert_float_equal(metered.writes / real.writes, 1, 0.01);
    assert_float_equal(metered.feed / real.feed, 1, 0.01);
    assert_float_equal(metered.reads / real.reads, 1, 0.01);
}

static struct invoice invoice_for(const struct container_usage *usage, struct terms terms)
{
    struct invoice invoice = {0};
    bill_container(usage, terms, &invoice);
    return invoice;
}

static void every_range_is_provisioned_for_the_busiest(void **state)
{
    (void)state;
    static struct container_usage usage = {.ranges = 10};
    struct terms terms = {.stored_gb = 100, .feed_factor = 1};
    assert_float_equal(invoice_for(&usage, terms).provisioned_ru_per_s, 400, 0);

    usage.charges[3][7] = (struct charge){.writes = 60 * 80, .feed = 60 * 15};
    struct invoice invoice = invoice_for(&usage, terms);
    assert_float_equal(invoice.consumed_ru_per_s, 95.0 / METERED_MINUTES, 1e-3);
    assert_float_equal(invoice.provisioned_ru_per_s, 1000, 0);
    assert_float_equal(invoice.throughput_dollars, 58.4, 1e-3);
    assert_float_equal(invoice.storage_dollars, 25, 1e-3);

    terms.feed_factor = 10;
    assert_float_equal(invoice_for(&usage, terms).provisioned_ru_per_s, 2300, 0);
    terms.stored_gb = 4950;
    assert_float_equal(invoice_for(&usage, terms).provisioned_ru_per_s, 5000, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_trace_is_read_by_owner_and_function),
        scratch_test(a_bad_trace_is_refused_with_its_line),
        cmocka_unit_test(small_records_are_charged_as_large_ones_would_be),
        cmocka_unit_test(every_range_is_provisioned_for_the_busiest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
