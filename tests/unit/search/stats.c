/* Percentiles and the time line, against plain arithmetic. */
#include "search/stats.h"
#include "search/quantiles.h"
#include "support/client.h"
#include "support/sample.h"

#include <stdlib.h>

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void percentiles_are_within_one_percent(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int run = 0; run < 300; run++) {
        int64_t values[500];
        size_t count = 1 + random_below(&seed, COUNT_OF(values));
        size_t most_bits = 1 + random_below(&seed, 53);
        struct quantiles quantiles = {0};
        for (size_t i = 0; i < count; i++) {
            values[i] = (int64_t)(random_next(&seed) >> (63 - random_below(&seed, most_bits)));
            assert_true(quantiles_add(&quantiles, values[i]));
        }
        qsort(values, count, sizeof *values, compare);
        for (unsigned percent = 1; percent <= 100; percent++) {
            int64_t exact = values[(count * percent + 99) / 100 - 1];
            assert_true(llabs(quantiles_at(&quantiles, percent) - exact) <= exact / 100);
        }
        quantiles_free(&quantiles);
    }
}

static void add(struct stats *stats, struct activation activation)
{
    struct buffer text = {0};
    activation_render(activation, &text);
    struct record *record = sample_import(buffer_span(&text));
    assert_ok(stats_add(stats, record));
    record_release(record);
    buffer_free(&text);
}

static void append_line(void *out, struct span json)
{
    buffer_append_span(out, json);
    buffer_append_text(out, "\n");
}

static void groups_come_worst_first(void **state)
{
    (void)state;
    struct stats stats = {0};
    struct buffer out = {0};
    add(&stats, (struct activation){.path = "o/tick", .start_ms = 5000, .duration_ms = -1});
    add(&stats, (struct activation){.path = "o/p/a", .start_ms = 7999, .duration_ms = 90});
    add(&stats, (struct activation){.path = "o/p/a",
                                    .start_ms = 5999,
                                    .status_code = 2,
                                    .annotation = "{\"key\":\"initTime\",\"value\":3}"});
    assert_ok(stats_render(&stats, append_line, &out));
    assert_string_equal(
        out.data,
        "{\"name\":\"p/a\",\"count\":2,\"failures\":1,\"coldStarts\":1,\"p50\":5,\"p95\":90,"
        "\"p99\":90,\"timeline\":{\"start\":5000,\"step\":1000,\"count\":[1,0,1],"
        "\"failures\":[1,0,0]}}\n"
        "{\"name\":\"tick\",\"count\":1,\"failures\":0,\"coldStarts\":0,\"p50\":null,\"p95\":null,"
        "\"p99\":null,\"timeline\":{\"start\":5000,\"step\":1000,\"count\":[1,0,0],"
        "\"failures\":[0,0,0]}}\n");
    buffer_free(&out);
    stats_clear(&stats);
}

static int64_t number_in(struct span object, const char *name)
{
    int64_t number = 0;
    assert_true(json_integer(json_member(object, name), &number));
    return number;
}

static void the_time_line_puts_each_record_in_its_step(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int run = 0; run < 100; run++) {
        int64_t starts[60];
        size_t most_bits = 8 + random_below(&seed, 44);
        struct stats stats = {0};
        struct buffer out = {0};
        for (size_t i = 0; i < COUNT_OF(starts); i++) {
            starts[i] = 1700000000000 +
                        (int64_t)(random_next(&seed) >> (63 - random_below(&seed, most_bits)));
            add(&stats, (struct activation){.start_ms = starts[i]});
        }
        assert_ok(stats_render(&stats, append_line, &out));
        struct span timeline = json_member(buffer_span(&out), "timeline");
        int64_t step_ms = number_in(timeline, "step");
        int64_t from_ms = number_in(timeline, "start");
        int64_t total = 0;
        struct json_cursor steps = json_cursor_of(json_member(timeline, "count"));
        for (json_enter(&steps, '['); json_next_element(&steps); from_ms += step_ms) {
            int64_t count = 0;
            assert_true(json_integer(json_take(&steps), &count));
            total += count;
            for (size_t i = 0; i < COUNT_OF(starts); i++) {
                count -= starts[i] >= from_ms && starts[i] < from_ms + step_ms;
            }
            assert_int_equal(count, 0);
        }
        assert_int_equal(total, COUNT_OF(starts));
        assert_true(from_ms - number_in(timeline, "start") <= TIMELINE_STEPS * step_ms);
        buffer_free(&out);
        stats_clear(&stats);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_one_percent),
        cmocka_unit_test(groups_come_worst_first),
        cmocka_unit_test(the_time_line_puts_each_record_in_its_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
