/* Settings, query terms and other arguments: what is accepted, and how the rest is refused. */
#include "api/config.h"
#include "support/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct refusal {
    const char *key;
    const char *value;
    const char *words;
};

static void bad_settings_are_refused_by_name_and_never_echoed(void **state)
{
    (void)state;
    static const struct refusal cases[] = {
        {"view.tll", "1h", "no setting named 'view.tll'"},
        {"AccountKey=secret", "x", "'AccountKey'"},
        {"secretWithTheLengthOfAMasterKeyWhichNoSettingHas==", "x", "so long a name"},
        {"view.ttl", "secret", "view.ttl: must be a duration"},
        {"view.ttl", "0", "from 1s to"},
        {"timeout", "99999999999999999999", "timeout"},
        {"writers", "secret", "must be actstore or any"},
        {"level", "secret", "or STORE_FAILURES_NOT_APPLICATION_ERRORS"},
        {"limit.max", "-1", "whole number from 1 to 10000"},
        {"clock.now", "2024-01-01", "with a zone"},
        {"database", "a/secret", "none of /"},
        {"connection", " ", "must not be empty"}};
    actstore_config *config = config_of(":memory:", "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        actstore_error *error = NULL;
        actstore_config_set(config, cases[i].key, cases[i].value, &error);
        assert_null(strstr(actstore_error_message(error), "secret"));
        assert_fails(error, ACTSTORE_INVALID, cases[i].words);
    }
    actstore_config_free(config);
}

static void the_environment_is_read_as_a_dot_env_file_gives_it(void **state)
{
    (void)state;
    setenv("ACTSTORE_VIEW_MAX_LAG", "90", 1);
    setenv("ACTSTORE_CONNECTION", " \"AccountEndpoint=https://a/;AccountKey=YQ==;\"\r", 1);
    setenv("ACTSTORE_KAFKA_SASL_USERNAME", "me", 1);
    setenv("ACTSTORE_SOMETHING_ELSE", "x", 1);
    actstore_config *config = config_of(":memory:", "");
    assert_int_equal(actstore_config_load_env(config, NULL), ACTSTORE_OK);
    assert_int_equal(config->settings.max_lag_ms, 90000);
    assert_string_equal(config->settings.connection, "AccountEndpoint=https://a/;AccountKey=YQ==;");
    assert_memory_equal(config->settings.kafka.data, "sasl.username\0me", 17);

    setenv("ACTSTORE_VIEW_MAX_LAG", "soon", 1);
    actstore_error *error = NULL;
    actstore_config_load_env(config, &error);
    assert_fails(error, ACTSTORE_INVALID, "ACTSTORE_VIEW_MAX_LAG");
    actstore_config_free(config);
}

static void part_of_a_connection_string_never_becomes_a_file(void **state)
{
    (void)state;
    static const char *const parts[] = {"AccountKey=c2VjcmV0", "AccountEndpoint=https://a.example"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        actstore_config *config = config_of(parts[i], "");
        actstore_store *store = NULL;
        actstore_error *error = NULL;
        actstore_open(config, &store, &error);
        assert_null(store);
        assert_null(strstr(actstore_error_message(error), "c2VjcmV0"));
        assert_fails(error, ACTSTORE_INVALID, "Account");
        assert_int_not_equal(access(parts[i], F_OK), 0);
        actstore_config_free(config);
    }
}

static void the_settings_page_lists_every_setting_with_its_default(void **state)
{
    (void)state;
    static char page[32768];
    FILE *file = fopen(TESTS_DIR "/../docs/reference/settings.md", "r");
    assert_non_null(file);
    assert_in_range(fread(page, 1, sizeof page - 1, file), 1, sizeof page - 2);
    fclose(file);
    const char *key = NULL;
    const char *initial = NULL;
    const char *meaning = NULL;
    for (size_t i = 0; actstore_config_describe(i, &key, &initial, &meaning); i++) {
        char row[256];
        snprintf(row, sizeof row, *initial ? "| `%s` | `%s` |" : "| `%s` | %s|", key, initial);
        assert_contains(page, row);
    }
}

static void a_follower_refuses_upto_and_a_list_takes_any_epoch(void **state)
{
    (void)state;
    actstore_store *store = open_store(":memory:", "clock.now=1000");
    actstore_query *query = query_of("guest", "since=300 upto=400");
    actstore_stream *stream = NULL;
    actstore_error *error = NULL;
    actstore_follow(store, query, NULL, &stream, &error);
    assert_fails(error, ACTSTORE_INVALID, "upto");
    assert_ok(try_put(store, (struct activation){.number = 1, .start_ms = 350}));
    assert_numbers(ask_list(store, "guest", "since=300 upto=400"), "1");
    actstore_query_free(query);
    actstore_close(store);
}

static void bad_query_terms_are_refused_and_change_nothing(void **state)
{
    (void)state;
    static const struct refusal cases[] = {{"name", "guest/p/a", "without the namespace"},
                                           {"name", "/a", "package"},
                                           {"name", "a'\x1b[2J", "name"},
                                           {"since", "2023-11-14", "with its zone"},
                                           {"upto", "2023-02-30T00:00:00Z", "upto '2023-02-30"},
                                           {"since", "2023-11-14T00:00:00", "with its zone"},
                                           {"skip", "-1", "0 or more"},
                                           {"docs", "yes", "true or false"},
                                           {"status", "4", "0 to 3"},
                                           {"cursor", "12-ab", "a list returned"},
                                           {"order", "asc", "key 'order'"}};
    actstore_store *store = open_store(":memory:", "limit.max=50");
    actstore_query *query = query_of("guest", "");
    actstore_error *error = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        actstore_query_set(query, cases[i].key, cases[i].value, &error);
        assert_null(strchr(actstore_error_message(error), '\x1b'));
        assert_fails(error, ACTSTORE_INVALID, cases[i].words);
    }
    actstore_query_set(query, "skip", "100001", &error);
    assert_fails(error, ACTSTORE_TOO_LARGE, "cursor");

    actstore_result *result = NULL;
    assert_ok(try_put(store, (struct activation){.number = 1, .start_ms = 5}));
    assert_int_equal(actstore_list(store, query, &result, NULL), ACTSTORE_OK);
    assert_numbers(answer_of(result), "1");
    actstore_query_set(query, "limit", "51", NULL);
    actstore_list(store, query, &result, &error);
    assert_fails(error, ACTSTORE_INVALID, "0 to 50");
    actstore_query_free(query);
    actstore_close(store);
}

static void bad_arguments_are_errors(void **state)
{
    (void)state;
    char id[ACTIVATION_ID_SIZE];
    activation_id(1, id);
    actstore_store *store = open_store(":memory:", "");
    actstore_query *query = NULL;
    assert_int_equal(actstore_query_new("a|b", &query, NULL), ACTSTORE_INVALID);
    assert_int_equal(actstore_get(store, "guest", "12", 0, NULL, NULL), ACTSTORE_INVALID);
    assert_int_equal(actstore_get(store, "guest", id, 4, NULL, NULL), ACTSTORE_INVALID);
    assert_int_equal(actstore_put(store, "{}", 2, 8, NULL, NULL), ACTSTORE_INVALID);
    assert_int_equal(actstore_check(store, 2, NULL, NULL), ACTSTORE_INVALID);
    assert_int_equal(actstore_set_key(store, "YQ==", NULL), ACTSTORE_INVALID);
    assert_int_equal(actstore_set_clock(store, -1, NULL), ACTSTORE_INVALID);
    assert_int_equal(actstore_get(NULL, "guest", id, 0, NULL, NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_delete(store, NULL, id, NULL, NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_list(store, NULL, NULL, NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_init_async(store, NULL, NULL, NULL, NULL), ACTSTORE_MISUSE);
    assert_string_equal(actstore_status_name(ACTSTORE_MISUSE), "misuse");
    assert_string_equal(actstore_status_name(99), "unknown");
    actstore_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_settings_are_refused_by_name_and_never_echoed),
        cmocka_unit_test(the_environment_is_read_as_a_dot_env_file_gives_it),
        cmocka_unit_test(part_of_a_connection_string_never_becomes_a_file),
        cmocka_unit_test(the_settings_page_lists_every_setting_with_its_default),
        cmocka_unit_test(a_follower_refuses_upto_and_a_list_takes_any_epoch),
        cmocka_unit_test(bad_query_terms_are_refused_and_change_nothing),
        cmocka_unit_test(bad_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
