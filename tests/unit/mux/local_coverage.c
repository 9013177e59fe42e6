/* What a local view holds, as tables of cases. It is 13:00, the view began at 12:30, view.ttl is
 * 1h, primary.ttl is 7d, clock.margin is 1m and replica.max_lag is 5s. */
#include "mux/coverage/local_coverage.h"
#include "support/check.h"

#define AT(hours, minutes, seconds)                                                                \
    (100 * DAY_MS + (hours)*HOUR_MS + (minutes)*MINUTE_MS + (seconds)*SECOND_MS)
#define NOW AT(13, 0, 0)

static const struct tier_definition primary = {7, 7 * DAY_MS, 5000};
static const struct timing timing = {
    .lag_ms = 5 * SECOND_MS, .margin_ms = MINUTE_MS, .clock_error_ms = 2 * SECOND_MS};

static struct local_state state_with(int64_t view_ttl_ms)
{
    struct local_state state = local_state_new(&primary, &timing, view_ttl_ms, AT(12, 30, 0));
    state.generation = 1;
    state.round_ms = NOW - 1500;
    return state;
}

static void the_view_is_complete_from(void **unused)
{
    (void)unused;
    static const struct {
        const char *what;
        int64_t view_ttl_ms;
        enum fill_pass pass;
        int64_t evicted_ms;
        int64_t starts_from_ms;
        int64_t writes_from_ms;
    } cases[] = {
        {"pollers only", HOUR_MS, FILL_RECENT_STARTS, 0, FOREVER_MS, AT(12, 29, 32)},
        {"filled", HOUR_MS, FILL_DONE, 0, AT(12, 1, 0), AT(12, 29, 32)},
        {"a short TTL", 10 * MINUTE_MS, FILL_DONE, 0, AT(12, 51, 0), AT(12, 51, 0)},
        {"a full copy", 7 * DAY_MS, FILL_DONE, 0, 0, AT(12, 29, 32)},
        {"evicted up to 12:40", 7 * DAY_MS, FILL_DONE, AT(12, 40, 0), AT(12, 41, 0), AT(12, 40, 7)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].what);
        struct local_state state = state_with(cases[i].view_ttl_ms);
        assert_false(local_coverage_of(&state, &timing, NOW).trusted);
        state.fill_pass = cases[i].pass;
        state.evicted_ms = cases[i].evicted_ms;
        state.evicted_starts_ms = cases[i].evicted_ms ? cases[i].evicted_ms + MINUTE_MS : 0;
        struct coverage coverage = local_coverage_of(&state, &timing, NOW);
        assert_true(coverage.trusted);
        assert_int_equal(coverage.starts_from_ms, cases[i].starts_from_ms);
        assert_int_equal(coverage.writes_from_ms, cases[i].writes_from_ms);
        assert_int_equal(coverage.watermark_ms, AT(12, 59, 58));
    }
}

static void the_view_goes_on_or_starts_over(void **unused)
{
    (void)unused;
    static const struct {
        struct tier_definition primary;
        int64_t view_ttl_ms;
        int64_t wanted_ttl_ms;
        int64_t unread_ms;
        bool fits;
    } cases[] = {
        {{7, 7 * DAY_MS, 5000}, HOUR_MS, SETTING_UNSET, HOUR_MS, true},
        {{7, 7 * DAY_MS, 5000}, HOUR_MS, HOUR_MS, 0, true},
        {{7, 7 * DAY_MS, 5000}, HOUR_MS, DAY_MS, 0, false},
        {{7, 7 * DAY_MS, 5000}, HOUR_MS, SETTING_UNSET, HOUR_MS + 1, false},
        {{7, 7 * DAY_MS, 5000}, 7 * DAY_MS, SETTING_UNSET, 8 * HOUR_MS, true},
        {{7, 7 * DAY_MS, 5000}, 7 * DAY_MS, SETTING_UNSET, 10 * HOUR_MS, false},
        {{8, 7 * DAY_MS, 5000}, HOUR_MS, SETTING_UNSET, 0, false},
        {{7, DAY_MS, 5000}, HOUR_MS, SETTING_UNSET, 0, false},
        {{7, 7 * DAY_MS, 6000}, HOUR_MS, SETTING_UNSET, 0, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct local_state state = state_with(cases[i].view_ttl_ms);
        assert_int_equal(local_fits(&state, &cases[i].primary, cases[i].wanted_ttl_ms,
                                    state.round_ms + cases[i].unread_ms),
                         cases[i].fits);
    }
}

static void a_copy_lives_until(void **unused)
{
    (void)unused;
    static const struct {
        int64_t start_ms;
        int64_t written_ms;
        int64_t expires_ms;
    } cases[] = {
        {AT(12, 0, 0), NOW, AT(14, 0, 0)},
        {AT(15, 0, 0), NOW, AT(16, 0, 0)},             /* it starts in the future */
        {NOW + 30 * DAY_MS, NOW, NOW + 7 * DAY_MS},    /* but does not outlive its record */
        {AT(12, 0, 0), AT(12, 39, 0), 0},              /* its like have been evicted */
        {AT(12, 45, 0), AT(12, 39, 0), AT(13, 45, 0)}, /* but readers still count on this one */
    };
    struct local_state state = state_with(HOUR_MS);
    state.evicted_ms = AT(12, 40, 0);
    state.evicted_starts_ms = AT(12, 41, 0);
    struct record record = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct row row = {.key.start_ms = cases[i].start_ms,
                          .written_ms = cases[i].written_ms,
                          .record = &record};
        assert_int_equal(local_expires_ms(&state, &row), cases[i].expires_ms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_view_is_complete_from),
        cmocka_unit_test(the_view_goes_on_or_starts_over),
        cmocka_unit_test(a_copy_lives_until),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
