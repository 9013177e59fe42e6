/* Which primary a policy fits, and which policy follows another, as tables of cases. */
#include "mux/coverage/policy_change.h"
#include "support/check.h"

#define NOW (100 * DAY_MS)
/* The clock's error, the write, the replicas' lag, and how long a writer or a reader caches. */
#define WRITERS_KNOW (NOW + (2 + 2 + 5 + 60) * SECOND_MS)
#define READERS_KNOW (NOW + (2 + 2 + 5 + 5) * SECOND_MS)

static const struct tier cosmos = {.has.networked = true, .clock_error_ms = 2 * SECOND_MS};
static const struct tier_definition primary = {7, 7 * DAY_MS, 5000};

static struct policy stored(int64_t writers)
{
    struct policy policy = default_policy;
    policy.writers = writers;
    policy.earlier_ttl_ms = policy.view_ttl_ms;
    policy.incarnation = primary.incarnation;
    policy.defined_ms = primary.modified_ms;
    return policy;
}

static void a_policy_fits_the_primary_that_it_was_made_for(void **state)
{
    (void)state;
    static const struct {
        struct tier_definition primary;
        bool fits;
    } cases[] = {
        {{7, 7 * DAY_MS, 5000}, true},
        {{7, 7 * DAY_MS, 4000}, true},  /* the definition is what is out of date */
        {{7, 7 * DAY_MS, 6000}, false}, /* altered, and perhaps restored */
        {{7, DAY_MS, 5000}, false},     /* altered within the second */
        {{8, 7 * DAY_MS, 5000}, false}, /* created anew within the second */
    };
    struct policy policy = stored(WRITERS_ANY);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(policy_fits(&policy, &cases[i].primary, NOW), cases[i].fits);
    }
}

static void a_change_says_from_when_it_counts(void **state)
{
    (void)state;
    static const struct {
        const char *what;
        struct {
            int64_t old_writers;
            int64_t writers;
            int64_t view_ttl_ms;
            bool view_fits;
        } given;
        struct policy next;
    } cases[] = {
        {"nothing changes", {WRITERS_ANY, WRITERS_ANY, HOUR_MS, true}, {.format = 1}},
        {"view.ttl is raised",
         {WRITERS_ANY, WRITERS_ANY, DAY_MS, true},
         {.format = 1, .ttl_changed_ms = WRITERS_KNOW}},
        {"others may write",
         {WRITERS_ACTSTORE, WRITERS_ANY, HOUR_MS, true},
         {.format = 1, .writes_from_ms = READERS_KNOW, .stamped_from_ms = WRITERS_KNOW}},
        {"actstore takes over",
         {WRITERS_ANY, WRITERS_ACTSTORE, HOUR_MS, true},
         {.format = 1, .writes_from_ms = WRITERS_KNOW, .starts_from_ms = FOREVER_MS}},
        {"a persister's view starts over",
         {WRITERS_ANY, WRITERS_ANY, HOUR_MS, false},
         {.format = 2, .generation = WRITERS_KNOW}},
        {"a direct view starts over",
         {WRITERS_ACTSTORE, WRITERS_ACTSTORE, HOUR_MS, false},
         {.format = 2,
          .generation = WRITERS_KNOW,
          .writes_from_ms = WRITERS_KNOW,
          .starts_from_ms = FOREVER_MS}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].what);
        struct policy old = stored(cases[i].given.old_writers);
        struct settings given = {.writers = cases[i].given.writers,
                                 .view_ttl_ms = cases[i].given.view_ttl_ms,
                                 .primary_ttl_ms = SETTING_UNSET,
                                 .fill = SETTING_UNSET,
                                 .clock_margin_ms = SETTING_UNSET,
                                 .replica_lag_ms = SETTING_UNSET,
                                 .primary_container = "activations"};
        struct policy_change change = {.old = &old,
                                       .given = &given,
                                       .view = &cosmos,
                                       .primary_existed = true,
                                       .primary = primary,
                                       .view_fits = cases[i].given.view_fits};
        struct policy next;
        assert_ok(policy_next(&change, NOW, &next));
        const struct policy *expected = &cases[i].next;
        assert_int_equal(next.format, expected->format);
        assert_int_equal(next.generation, expected->generation);
        assert_int_equal(next.ttl_changed_ms, expected->ttl_changed_ms);
        assert_int_equal(next.earlier_ttl_ms, HOUR_MS);
        assert_int_equal(next.starts_from_ms, expected->starts_from_ms);
        assert_int_equal(next.writes_from_ms, expected->writes_from_ms);
        assert_int_equal(next.stamped_from_ms, expected->stamped_from_ms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_fits_the_primary_that_it_was_made_for),
        cmocka_unit_test(a_change_says_from_when_it_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
