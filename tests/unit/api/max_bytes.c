/* The bound that a caller may put on the memory of a read. */
#include "support/world.h"

enum {
    PACKED_BYTES = 3000000
};

static actstore_error *try_list(actstore_store *store, const char *terms)
{
    actstore_query *query = query_of("guest", terms);
    actstore_error *error = NULL;
    actstore_list(store, query, NULL, &error);
    actstore_query_free(query);
    return error;
}

static actstore_error *try_get_within(actstore_store *store, uint64_t number, size_t max_bytes)
{
    char id[ACTIVATION_ID_SIZE];
    actstore_error *error = NULL;
    actstore_get_within(store, "guest", activation_id(number, id), ACTSTORE_GET_RECORD, max_bytes,
                        0, NULL, &error);
    return error;
}

/* Record 1 is packed on Cosmos DB, and 2 to 5 have 100 KB each. */
static actstore_store *fill(actstore_store *store, int64_t now_ms)
{
    for (uint64_t number = 1; number <= 5; number++) {
        assert_ok(
            try_put(store, (struct activation){.number = number,
                                               .start_ms = now_ms + (int64_t)number,
                                               .log_bytes = number == 1 ? PACKED_BYTES : 100000}));
    }
    return store;
}

static void check_bounds(actstore_store *store)
{
    assert_numbers(ask_list(store, "guest", "docs=true limit=3 max_bytes=600000"), "5 4 3");
    assert_fails(try_list(store, "docs=true limit=3 max_bytes=250000"), ACTSTORE_TOO_LARGE,
                 "250000 bytes");
    assert_fails(try_list(store, "docs=true max_bytes=2000000"), ACTSTORE_TOO_LARGE,
                 "2000000 bytes");
    assert_numbers(ask_list(store, "guest", "docs=true max_bytes=40000000"), "5 4 3 2 1");
    assert_numbers(ask_list(store, "guest", "docs=true max_bytes=0"), "5 4 3 2 1");

    assert_ok(try_get_within(store, 2, 200000));
    assert_fails(try_get_within(store, 2, 50000), ACTSTORE_TOO_LARGE, "50000 bytes");
    assert_fails(try_get_within(store, 1, 2000000), ACTSTORE_TOO_LARGE, "2000000 bytes");
    assert_ok(try_get_within(store, 1, 0));
}

static void a_read_fails_past_its_bound_on_sqlite(void **state)
{
    (void)state;
    actstore_store *store = fill(open_store(":memory:", ""), 0);
    check_bounds(store);
    actstore_close(store);
}

static void a_read_fails_past_its_bound_on_cosmos(void **state)
{
    check_bounds(fill(world_init(*state, DIRECT), world_now_ms(*state)));
}

static void summaries_load_no_whole_record_on_cosmos(void **state)
{
    actstore_store *store = fill(world_init(*state, DIRECT), world_now_ms(*state));
    assert_numbers(ask_list(store, "guest", "max_bytes=20000"), "5 4 3 2 1");
    store = world_init(*state, "writers=any");
    struct answer answer = ask_list(store, "guest", "max_bytes=20000");
    assert_numbers(answer, "5 4 3 2 1");
    assert_int_equal(answer.view_queries, 0);
}

static void a_refusal_asks_neither_the_primary_nor_for_parts(void **state)
{
    actstore_store *store = fill(world_init(*state, DIRECT), world_now_ms(*state));
    const struct tier_metrics *primary = &store->runtime.metrics.tiers[TIER_PRIMARY];
    assert_answer(ask_list(store, "guest", "limit=3"), "5 4 3", "view_filled");
    uint64_t requests = primary->requests;
    assert_fails(try_list(store, "docs=true limit=3 max_bytes=250000"), ACTSTORE_TOO_LARGE, "");
    assert_int_equal(primary->requests, requests);
    assert_fails(try_get_within(store, 1, 2000000), ACTSTORE_TOO_LARGE, "");
    assert_int_equal(primary->requests, requests + 1);
}

static void the_bound_is_a_whole_number(void **state)
{
    (void)state;
    actstore_query *query = query_of("guest", "");
    actstore_error *error = NULL;
    actstore_query_set(query, "max_bytes", "1MB", &error);
    assert_fails(error, ACTSTORE_INVALID, "max_bytes '1MB'");
    actstore_query_free(query);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_fails_past_its_bound_on_sqlite),
        world_test(a_read_fails_past_its_bound_on_cosmos),
        world_test(summaries_load_no_whole_record_on_cosmos),
        world_test(a_refusal_asks_neither_the_primary_nor_for_parts),
        cmocka_unit_test(the_bound_is_a_whole_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
