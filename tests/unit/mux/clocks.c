/* A SQLite store's clock is set back. */
#include "support/embedded.h"
#include "support/persisting.h"

#define NOON_MS INT64_C(1700000000000)
#define AT_NOON "clock.now=1700000000000 "

static void put_at(actstore_store *store, uint64_t number, int64_t now_ms)
{
    actstore_set_clock(store, now_ms, NULL);
    assert_ok(try_put(store, (struct activation){.number = number, .start_ms = now_ms}));
}

static void a_poll_does_not_hide_what_is_dated_in_the_future(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", AT_NOON "writers=any");
    put_at(store, 1, NOON_MS + HOUR_MS);
    actstore_set_clock(store, NOON_MS, NULL);
    persist_until_idle(store, "view");
    actstore_set_clock(store, NOON_MS + SECOND_MS, NULL);
    for (int round = 0; round < 3; round++) {
        assert_numbers(ask_list(store, "guest", "since=5m"), "1");
    }
    actstore_close(store);
}

static void an_earlier_answer_proves_nothing_about_what_was_written_meanwhile(void **state)
{
    (void)state;
    actstore_store *reader = open_store("store.db", AT_NOON);
    actstore_store *writer = open_store("store.db", AT_NOON);
    assert_numbers(ask_list(reader, "guest", "since=1d"), "");
    put_at(writer, 1, NOON_MS - 2 * HOUR_MS);
    assert_numbers(ask_list(reader, "guest", "since=1d"), "1");
    actstore_close(writer);
    actstore_close(reader);
}

static void a_longer_view_ttl_does_not_count_for_copies_that_are_dated_later(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", AT_NOON "view.ttl=5m");
    put_at(store, 1, NOON_MS + HOUR_MS);
    actstore_store *changer = open_store("store.db", AT_NOON "view.ttl=1d");
    assert_ok(try_init(changer));
    actstore_close(changer);
    actstore_set_clock(store, NOON_MS + 2 * HOUR_MS, NULL);
    assert_numbers(ask_list(store, "guest", "since=90m"), "1");
    actstore_close(store);
}

static void a_purged_copy_is_not_counted_on_however_small_the_step(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", AT_NOON "view.ttl=1m clock.margin=100ms");
    put_at(store, 1, NOON_MS);
    put_at(store, 2, NOON_MS + MINUTE_MS);
    actstore_set_clock(store, NOON_MS + MINUTE_MS - SECOND_MS, NULL);
    assert_numbers(ask_list(store, "guest", "since=5m"), "2 1");
    actstore_close(store);
}

static void a_late_copy_of_a_deleted_record_stays_out_without_a_tombstone_in_the_view(void **state)
{
    (void)state;
    struct embedded embedded;
    struct sample sample = {.number = 1, .start_ms = EMBEDDED_EPOCH_MS};
    assert_ok(embedded_open(&embedded, "store.db"));
    assert_ok(embedded_put(&embedded, TIER_PRIMARY, sample));
    assert_ok(embedded_delete(&embedded, TIER_PRIMARY, 1, (struct span){0}));
    struct ending ending = {0};
    struct store_put copy = embedded_new_put(&embedded, sample, &ending);
    copy.needs_original = true;
    assert_fails(embedded_send_put(&embedded, TIER_VIEW, copy), ACTSTORE_CONFLICT, "is gone");
    embedded_close(&embedded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_poll_does_not_hide_what_is_dated_in_the_future),
        scratch_test(an_earlier_answer_proves_nothing_about_what_was_written_meanwhile),
        scratch_test(a_longer_view_ttl_does_not_count_for_copies_that_are_dated_later),
        scratch_test(a_purged_copy_is_not_counted_on_however_small_the_step),
        scratch_test(a_late_copy_of_a_deleted_record_stays_out_without_a_tombstone_in_the_view),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
