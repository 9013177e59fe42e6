/* What the view is trusted for, as tables of cases. It is 13:00, view.ttl is 1h, primary.ttl is 7d,
 * clock.margin is 1m and replica.max_lag is 5s. */
#include "mux/coverage/coverage.h"
#include "support/check.h"

#define AT(hours, minutes, seconds)                                                                \
    (100 * DAY_MS + (hours)*HOUR_MS + (minutes)*MINUTE_MS + (seconds)*SECOND_MS)
#define NOW AT(13, 0, 0)

static const struct tier cosmos = {.has.networked = true, .clock_error_ms = 2 * SECOND_MS};

/* The defaults, with those members of `changes` that are not 0. */
static struct policy policy_with(struct policy changes)
{
    changes.format = default_policy.format;
    changes.primary_ttl_ms = changes.primary_ttl_ms ? changes.primary_ttl_ms : 7 * DAY_MS;
    changes.view_ttl_ms = changes.view_ttl_ms ? changes.view_ttl_ms : HOUR_MS;
    changes.earlier_ttl_ms = changes.earlier_ttl_ms ? changes.earlier_ttl_ms : changes.view_ttl_ms;
    changes.margin_ms = changes.margin_ms ? changes.margin_ms : MINUTE_MS;
    changes.replica_lag_ms = default_policy.replica_lag_ms;
    return changes;
}

struct circumstances {
    const char *what;
    struct policy policy;
    struct ns_state state;
    struct watermark watermark;
};

static struct coverage coverage_in(const struct circumstances *given)
{
    struct policy policy = policy_with(given->policy);
    struct timing timing = timing_of(&policy, &cosmos);
    return coverage_of(&policy, &timing, &given->state, &given->watermark, "guest", NOW, NOW,
                       10 * SECOND_MS);
}

static void the_view_is_complete_from(void **state)
{
    (void)state;
    static const struct {
        struct circumstances given;
        int64_t starts_from_ms;
        int64_t writes_from_ms;
    } cases[] = {
        {{.what = "a steady store"}, AT(12, 1, 0), AT(12, 1, 0)},
        {{"a margin below what replicas and clocks need", .policy.margin_ms = 1},
         AT(12, 0, 10),
         AT(12, 0, 10)},
        {{"copying began at 12:30",
          .policy = {.starts_from_ms = AT(12, 31, 0), .writes_from_ms = AT(12, 30, 0)}},
         AT(12, 31, 0),
         AT(12, 30, 5)},
        {{"a pause ended at 12:40", .state.writes_from_ms = AT(12, 40, 0)},
         AT(12, 41, 0),
         AT(12, 40, 5)},
        {{"view.ttl was raised from 10m at 12:45",
          .policy = {.earlier_ttl_ms = 10 * MINUTE_MS, .ttl_changed_ms = AT(12, 45, 0)}},
         AT(12, 46, 0),
         AT(12, 46, 0)},
        {{"the same at 12:55, so that the old copies still reach further",
          .policy = {.earlier_ttl_ms = 10 * MINUTE_MS, .ttl_changed_ms = AT(12, 55, 0)}},
         AT(12, 51, 0),
         AT(12, 51, 0)},
        {{"a persister began at 12:50 and copied what started from 12:20",
          .policy.writers = WRITERS_ANY,
          .watermark = {.at_ms = NOW - 7 * SECOND_MS,
                        .starts_from_ms = AT(12, 20, 0),
                        .writes_from_ms = AT(12, 50, 0)}},
         AT(12, 20, 0),
         AT(12, 50, 5)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].given.what);
        struct coverage coverage = coverage_in(&cases[i].given);
        assert_true(coverage.trusted);
        assert_int_equal(coverage.starts_from_ms, cases[i].starts_from_ms);
        assert_int_equal(coverage.writes_from_ms, cases[i].writes_from_ms);
        assert_int_equal(coverage.watermark_ms, cases[i].given.watermark.at_ms);
    }
}

static void the_view_is_not_trusted(void **state)
{
    (void)state;
    const struct {
        struct circumstances given;
        enum reason reason;
    } cases[] = {
        {{"paused", .state.paused = 1}, REASON_PAUSED},
        {{"catching up", .policy.starts_from_ms = FOREVER_MS}, REASON_BEFORE_VIEW},
        {{"no persister", .policy.writers = WRITERS_ANY}, REASON_NO_WATERMARK},
        {{"a watermark older than view.max_lag", .policy.writers = WRITERS_ANY,
          .watermark.at_ms = NOW - 10 * SECOND_MS - 1},
         REASON_STALE_WATERMARK},
        {{"a watermark from the future", .policy.writers = WRITERS_ANY, .watermark.at_ms = NOW + 1},
         REASON_STALE_WATERMARK},
        {{"this namespace is behind", .policy.writers = WRITERS_ANY,
          .watermark = {.at_ms = NOW, .behind = span_of("{\"guest\":1}")}},
         REASON_STALE_WATERMARK},
        {{"a watermark of the last generation", .policy = {.writers = WRITERS_ANY, .generation = 1},
          .watermark.at_ms = NOW},
         REASON_NO_WATERMARK},
        {{"a watermark from before copies bore dates",
          .policy = {.writers = WRITERS_ANY, .stamped_from_ms = NOW + 1}, .watermark.at_ms = NOW},
         REASON_NO_WATERMARK},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].given.what);
        struct coverage coverage = coverage_in(&cases[i].given);
        assert_false(coverage.trusted);
        assert_int_equal(coverage.reason, cases[i].reason);
    }
}

static void a_copy_lives(void **state)
{
    (void)state;
    static const struct {
        const char *what;
        int64_t start_ms;
        int64_t written_ms;
        int64_t from_ms;
        int64_t ttl_ms;
    } cases[] = {
        {"a put", AT(12, 59, 0), NOW, NOW, HOUR_MS},
        {"a persister's, 20m late", AT(12, 0, 0), AT(12, 40, 0), AT(12, 40, 0), 40 * MINUTE_MS},
        {"too late to be made", AT(11, 0, 0), AT(12, 0, 0), AT(12, 0, 0), 0},
        {"a start within the margin", AT(13, 0, 30), NOW, NOW, HOUR_MS + 30 * SECOND_MS},
        {"a start beyond it", AT(13, 2, 0), NOW, NOW, 7 * DAY_MS},
        {"a repeat just before expiry", 0, NOW - 7 * DAY_MS + MINUTE_MS, NOW, MINUTE_MS},
    };
    struct policy policy = policy_with((struct policy){0});
    struct timing timing = timing_of(&policy, &cosmos);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].what);
        assert_int_equal(copy_ttl_ms(&policy, &timing, cases[i].start_ms, cases[i].written_ms,
                                     cases[i].from_ms, NOW),
                         cases[i].ttl_ms);
    }
}

static void a_tombstone_lives(void **state)
{
    (void)state;
    static const struct {
        int64_t primary_ttl_ms;
        int64_t deleted_ms;
        int64_t ttl_ms;
    } cases[] = {
        {7 * DAY_MS, NOW, LONGEST_COPY_DELAY_MS}, /* until any copy has landed */
        {MINUTE_MS, NOW, 58 * SECOND_MS},         /* but not past the primary's tombstone */
        {7 * DAY_MS, 0, 1},                       /* without one, the key is free at once */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct policy policy =
            policy_with((struct policy){.primary_ttl_ms = cases[i].primary_ttl_ms});
        struct timing timing = timing_of(&policy, &cosmos);
        assert_int_equal(tombstone_ttl_ms(&policy, &timing, cases[i].deleted_ms, NOW),
                         cases[i].ttl_ms);
    }
}

static void a_route_is_read(void **state)
{
    (void)state;
    static const struct {
        int64_t until_ms;
        int64_t since_ms;
        bool matters;
    } cases[] = {
        {0, 0, false},                        /* there is none */
        {AT(12, 30, 0), 0, true},             /* its copies are alive */
        {AT(12, 30, 0), AT(12, 31, 0), true}, /* a record may start a margin ahead */
        {AT(12, 30, 0), AT(12, 31, 1), false},
        {AT(11, 58, 0), 0, true}, /* view.ttl, the margin and a slow put ago */
        {AT(11, 57, 59), 0, false},
    };
    struct policy policy = policy_with((struct policy){0});
    struct timing timing = timing_of(&policy, &cosmos);
    int64_t retired_ms = routes_retired_ms(&policy, &timing, NOW);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct route route = {.until_ms = cases[i].until_ms};
        assert_int_equal(route_matters(&route, &timing, retired_ms, cases[i].since_ms),
                         cases[i].matters);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_view_is_complete_from),
        cmocka_unit_test(the_view_is_not_trusted),
        cmocka_unit_test(a_copy_lives),
        cmocka_unit_test(a_tombstone_lives),
        cmocka_unit_test(a_route_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
