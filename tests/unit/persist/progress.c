/* What the progress of Kafka partitions allows the store's watermark to be. */
#include "persist/sources/kafka/progress.h"
#include "support/check.h"

#define NOW_MS 1000000 /* so what ended before 880000 is retired */

static struct progress decoded(const char *json)
{
    struct progress progress;
    progress_decode(span_of(json), &progress);
    return progress;
}

/* This member reads one partition, with a watermark of 995000, and another has this progress. */
static void a_partition_holds_the_watermark_until_it_is_covered(void **state)
{
    (void)state;
    static const struct {
        const char *name, *other;
        int64_t lowest_ms;
        bool kept;
    } cases[] = {
        {"written and copied, but slower", "{\"until\":1060000,\"at\":990000}", 990000, true},
        {"written and copied, and faster", "{\"until\":1060000,\"at\":999000}", 995000, true},
        {"written, and nobody copies it", "{\"until\":1060000,\"at\":500000}", 500000, true},
        {"its lease ended before its watermark", "{\"until\":950000,\"at\":950000}", 995000, true},
        {"its lease ended just after", "{\"until\":950001,\"at\":950000}", 950000, true},
        {"covered but for one namespace",
         "{\"until\":950000,\"at\":960000,\"behind\":{\"a\":940000}}", 940000, true},
        {"never written", "{\"at\":900000}", 995000, true},
        {"covered, and about to retire", "{\"until\":870000,\"at\":880000}", 995000, true},
        {"covered and retired", "{\"until\":870000,\"at\":879999}", 995000, false},
        {"retired, but not covered", "{\"until\":870000,\"at\":800000}", 800000, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct progress own = decoded("{\"until\":1060000,\"at\":995000}");
        struct progress other = decoded(cases[i].other);
        struct progress_total total = progress_total_new();
        assert_true(progress_total_add(&total, &own, true, NOW_MS));
        if (progress_total_add(&total, &other, false, NOW_MS) != cases[i].kept ||
            low_watermark_lowest_ms(&total.watermark) != cases[i].lowest_ms) {
            fail_msg("%s", cases[i].name);
        }
    }
}

static void an_own_partition_always_counts(void **state)
{
    (void)state;
    static const struct {
        const char *own;
        int64_t at_ms;
        bool feeds_primary;
    } cases[] = {
        {"{\"until\":100,\"at\":200}", 200, true}, /* though it is covered and retired */
        {"{\"at\":995000}", 995000, false},        /* nobody has put it in the primary */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct progress own = decoded(cases[i].own);
        struct progress_total total = progress_total_new();
        assert_true(progress_total_add(&total, &own, true, NOW_MS));
        assert_int_equal(total.watermark.at_ms, cases[i].at_ms);
        assert_int_equal(total.feeds_primary, cases[i].feeds_primary);
    }
}

static void only_three_things_move_a_partitions_watermark(void **state)
{
    (void)state;
    enum change {
        LEASE,
        COPY,
        BACKFILL
    };
    static const struct {
        const char *name, *before;
        enum change change;
        int64_t at_ms, expected_ms;
    } cases[] = {
        {"a first lease", "", LEASE, 995000, 995000},
        {"a renewal", "{\"until\":900000,\"at\":500000}", LEASE, 995000, 500000},
        {"copying", "{\"at\":500000}", COPY, 600000, 600000},
        {"a new member that has no sample yet", "{\"at\":500000}", COPY, 0, 500000},
        {"copying after the clock was set back", "{\"at\":2000000}", COPY, 600000, 600000},
        {"a backfill", "{\"at\":500000,\"behind\":{\"a\":1}}", BACKFILL, 600000, 600000},
        {"an older backfill", "{\"at\":500000}", BACKFILL, 400000, 500000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct progress progress = decoded(cases[i].before);
        if (cases[i].change == LEASE) {
            progress_lease(&progress, NOW_MS + WRITE_LEASE_MS, cases[i].at_ms);
            assert_false(progress_is_covered(&progress));
        } else if (cases[i].change == COPY) {
            progress_advance(&progress, &(struct low_watermark){.at_ms = cases[i].at_ms}, NOW_MS);
        } else {
            progress_backfilled(&progress, cases[i].at_ms);
        }
        if (low_watermark_lowest_ms(&progress.watermark) != cases[i].expected_ms) {
            fail_msg("%s", cases[i].name);
        }
    }
}

static void the_stored_form_is_kept(void **state)
{
    (void)state;
    static const char json[] = "{\"until\":9,\"stored\":8,\"level\":2,\"viewed\":7,\"copied\":1,"
                               "\"at\":6,\"behind\":{\"a\":5}}";
    struct progress progress = decoded(json);
    struct buffer again = {0};
    progress_encode(&progress, &again);
    assert_string_equal(buffer_text(&again), json);
    buffer_free(&again);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_partition_holds_the_watermark_until_it_is_covered),
        cmocka_unit_test(an_own_partition_always_counts),
        cmocka_unit_test(only_three_things_move_a_partitions_watermark),
        cmocka_unit_test(the_stored_form_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
