/* The zones of ISO-8601 times. */
#include "base/timestamp.h"
#include "base/util.h"
#include "support/check.h"

#include <stdio.h>

#define NOON_MS INT64_C(1714564800000)

static bool parse_noon_in(const char *zone, int64_t *epoch_ms)
{
    char text[64];
    snprintf(text, sizeof text, "2024-05-01T12:00:00%s", zone);
    return parse_iso_time(span_of(text), epoch_ms);
}

static void a_zone_is_taken_off(void **state)
{
    (void)state;
    const struct {
        const char *zone;
        int64_t minutes;
    } cases[] = {{"Z", 0},        {" Z", 0},       {"+00:00", 0},    {"+02", 120},
                 {"+05:30", 330}, {"-0930", -570}, {" -00:30", -30}, {".000+14:00", 840}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t epoch_ms = 0;
        assert_true(parse_noon_in(cases[i].zone, &epoch_ms));
        assert_int_equal(epoch_ms, NOON_MS - cases[i].minutes * MINUTE_MS);
    }
}

static void anything_else_is_refused(void **state)
{
    (void)state;
    const char *zones[] = {"",   "Z1",     "Z ",     "+",      "+2",     "+020", "+02:",
                           "02", "+02:60", "+02-00", "+02:3x", "++0200", "UTC",  "+02:00:00"};
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        int64_t epoch_ms = 0;
        assert_false(parse_noon_in(zones[i], &epoch_ms));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zone_is_taken_off),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
