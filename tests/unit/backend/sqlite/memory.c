/* Fails SQLite's own Nth allocation, once or for good, raising N until none fails. */
#include "support/embedded.h"

#include <limits.h>
#include <sqlite3.h>

static sqlite3_mem_methods system_methods;
static int allocations_left;
static bool for_good;

static bool may_allocate(void)
{
    allocations_left--;
    return for_good ? allocations_left >= 0 : allocations_left != -1;
}

static void *failing_malloc(int size)
{
    return may_allocate() ? system_methods.xMalloc(size) : NULL;
}

static void *failing_realloc(void *old, int size)
{
    return may_allocate() ? system_methods.xRealloc(old, size) : NULL;
}

static actstore_error *open_a_store(int allocations)
{
    struct embedded db;
    allocations_left = allocations;
    actstore_error *error = embedded_open(&db, ":memory:");
    if (!error) {
        embedded_close(&db);
    }
    return error;
}

static actstore_error *use_a_store(int allocations)
{
    struct embedded db;
    allocations_left = INT_MAX;
    assert_ok(embedded_open(&db, ":memory:"));
    allocations_left = allocations;
    struct store_list list = embedded_new_list();
    actstore_error *error = embedded_put(&db, TIER_VIEW, (struct sample){.padding = 9000});
    error = error ? error : embedded_list(&db, TIER_VIEW, &list);
    assert_true(error || list.rows.count == 1);
    rows_free(&list.rows);
    embedded_close(&db);
    return error;
}

static void sweep(actstore_error *(*work)(int allocations), int stride)
{
    for (int mode = 0; mode < 2; mode++) {
        for_good = mode;
        int failures = 0;
        for (int n = 0; n == 0 || allocations_left < 0; n += stride) {
            actstore_error *error = work(n);
            /* SQLite can do without some of its allocations. */
            if (error) {
                assert_fails(error, ACTSTORE_NO_MEMORY, "");
                failures++;
            }
            assert_int_equal(sqlite3_memory_used(), 0);
        }
        assert_true(failures > 0);
    }
}

/* Opening makes thousands of allocations, nearly all of them to compile statements. */
static void opening_fails_cleanly(void **state)
{
    (void)state;
    sweep(open_a_store, 23);
}

static void writing_and_reading_fail_cleanly(void **state)
{
    (void)state;
    sweep(use_a_store, 1);
}

static int replace_allocator(void **state)
{
    (void)state;
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &system_methods);
    sqlite3_mem_methods methods = system_methods;
    methods.xMalloc = failing_malloc;
    methods.xRealloc = failing_realloc;
    return sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_fails_cleanly),
        cmocka_unit_test(writing_and_reading_fail_cleanly),
    };
    return cmocka_run_group_tests(tests, replace_allocator, NULL);
}
