#include "backend/filter.h"
#include "support/check.h"

static struct filter filter_of(const char *name, const char *status)
{
    struct filter filter = {0};
    assert_ok(filter_set(&filter, "ns", filter_term_named("name"), name));
    assert_ok(filter_set(&filter, "ns", filter_term_named("status"), status));
    return filter;
}

static void matches_every_term(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        const char *status;
        bool matches;
    } cases[] = {
        {"", "", true},
        {"  ", "", true},
        {"p/a", "", true},
        {"a", "", false},
        {"p/a 0", "", false},
        {"", "failure", true},
        {"", "developer error", true},
        {"", "2", true},
        {"", "success", false},
        {"", "3", false},
        {"p/a", "failure", true},
        {"p/a", "success", false},
        {"a", "failure", false},
    };
    const struct record record = {.ns = "ns", .nspath = "ns/p/a", .status_code = 2};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct filter filter = filter_of(cases[i].name, cases[i].status);
        assert_int_equal(filter_matches(&filter, &record), cases[i].matches);
    }
    assert_true(filter_matches(NULL, &record));
}

static void every_term_changes_the_key_and_the_hash(void **state)
{
    (void)state;
    struct filter filters[TERM_COUNT + 1] = {0};
    char keys[TERM_COUNT + 1][FILTER_KEY_SIZE];
    for (size_t i = 0; i <= TERM_COUNT; i++) {
        if (i < TERM_COUNT) {
            filters[i].terms[i][0] = '1';
        }
        filter_key(&filters[i], "ns", keys[i]);
        for (size_t k = 0; k < i; k++) {
            assert_string_not_equal(keys[i], keys[k]);
            assert_int_not_equal(filter_hash(&filters[i], "ns"), filter_hash(&filters[k], "ns"));
        }
    }
}

static void a_refused_value_changes_nothing(void **state)
{
    (void)state;
    struct filter filter = filter_of("a", "failure");
    const struct filter before = filter;
    assert_fails(filter_set(&filter, "ns", TERM_NAME, "ns/p/a"), ACTSTORE_INVALID, "namespace");
    assert_fails(filter_set(&filter, "ns", TERM_NAME, "p/a|"), ACTSTORE_INVALID, "name");
    assert_fails(filter_set(&filter, "ns", TERM_STATUS, "4"), ACTSTORE_INVALID, "0 to 3");
    assert_memory_equal(&filter, &before, sizeof filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_every_term),
        cmocka_unit_test(every_term_changes_the_key_and_the_hash),
        cmocka_unit_test(a_refused_value_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
