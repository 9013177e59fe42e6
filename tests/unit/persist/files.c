/* Persisters over SQLite, and the archive. */
#include "support/embedded.h"
#include "support/persisting.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define STOPPED "clock.now=1700000000000 " /* 2023-11-14, 22:13 UTC */
#define EVERY_FILE "archive/date=*/hour=*/*.jsonl.gz"

static void put_at(actstore_store *store, uint64_t number, int64_t start_ms)
{
    assert_ok(try_put(store, (struct activation){.number = number, .start_ms = start_ms}));
}

/* Puts every line of the matching files into a store, and returns how many there were. */
static size_t restore(const char *pattern, actstore_store *store)
{
    static char line[4 << 20];
    size_t count = 0;
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        gzFile file = gzopen(found.gl_pathv[i], "rb");
        assert_false(gzdirect(file));
        for (; gzgets(file, line, sizeof line); count++) {
            assert_int_equal(actstore_put(store, line, strlen(line), 0, NULL, NULL), ACTSTORE_OK);
        }
        assert_int_equal(gzclose(file), Z_OK);
    }
    globfree(&found);
    return count;
}

static void a_watermark_vouches_for_sqlite_too(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", "writers=any");
    int64_t now_ms = runtime_wall_ms(&store->runtime);
    put_at(store, 1, now_ms);
    put_at(store, 2, now_ms);
    assert_answer(ask_list(store, "guest", "since=10m"), "2 1", "no_watermark");
    persist_until_idle(store, "view");
    assert_ok(try_delete(store, "guest", 1));
    put_at(store, 3, now_ms);
    assert_contains(persist_until_idle(store, "view"), "\"stored\":2,");

    actstore_store *reader = open_store("store.db", "view.max_lag=10m");
    assert_answer(ask_poll(reader, "guest", "since=10m"), "3 2", "view_complete");
    actstore_set_clock(reader, now_ms + 20 * MINUTE_MS, NULL);
    assert_answer(ask_list(reader, "guest", "since=30m"), "3 2", "stale_watermark");
    actstore_close(reader);
    actstore_close(store);
}

static void a_stopped_clock_hides_nothing(void **state)
{
    (void)state;
    actstore_store *store = open_store(":memory:", STOPPED "writers=any");
    put_at(store, 1, SIM_EPOCH_MS);
    persist_until_idle(store, "view");
    assert_numbers(ask_list(store, "guest", "since=10m"), "1");
    actstore_set_clock(store, SIM_EPOCH_MS + SECOND_MS, NULL);
    assert_answer(ask_poll(store, "guest", "since=10m"), "1", "view_complete");
    actstore_close(store);
}

static void closing_stops_a_persister_and_frees_its_lease(void **state)
{
    (void)state;
    struct persisting persister;
    persisting_start(&persister, open_store("store.db", STOPPED), "view");
    actstore_store *store = open_store("store.db", STOPPED);
    persist_until_idle(store, "view");
    actstore_close(persister.store);
    assert_true(persister.finished);
    assert_int_equal(persister.status, ACTSTORE_OK);
    put_at(store, 1, SIM_EPOCH_MS);
    actstore_set_clock(store, SIM_EPOCH_MS + SECOND_MS, NULL);
    assert_contains(persist_until_idle(store, "view"), "\"stored\":1,");
    actstore_close(store);
}

static void the_archive_is_laid_out_by_start_and_goes_on_where_it_stopped(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", STOPPED);
    actstore_store *copy = open_store(":memory:", STOPPED);
    put_at(store, 1, SIM_EPOCH_MS);
    put_at(store, 2, SIM_EPOCH_MS + 2 * HOUR_MS);
    put_at(store, 3, SIM_EPOCH_MS);
    assert_contains(persist_until_idle(store, "archive:archive"), "\"stored\":3,");
    assert_int_equal(restore("archive/date=2023-11-14/hour=22/*.jsonl.gz", copy), 2);
    assert_int_equal(restore("archive/date=2023-11-15/hour=00/*.jsonl.gz", copy), 1);

    actstore_set_clock(store, SIM_EPOCH_MS + SECOND_MS, NULL);
    assert_ok(try_delete(store, "guest", 1));
    put_at(store, 4, 1);
    assert_contains(persist_until_idle(store, "archive:./archive/"), "\"stored\":1,\"skipped\":1");
    assert_int_equal(restore(EVERY_FILE, copy), 4);
    assert_numbers(ask_list(copy, "guest", "limit=0"), "2 3 1 4");
    actstore_close(copy);
    actstore_close(store);
}

static void only_abandoned_temporaries_are_removed(void **state)
{
    (void)state;
    actstore_store *store = open_store(":memory:", "");
    mkdir("archive", 0700);
    close(creat("archive/.actstore-crashed.tmp", 0600));
    int busy = creat("archive/.actstore-busy.tmp", 0600);
    assert_int_equal(flock(busy, LOCK_EX), 0);
    persist_until_idle(store, "archive:archive");
    assert_int_equal(access("archive/.actstore-crashed.tmp", F_OK), -1);
    assert_int_equal(access("archive/.actstore-busy.tmp", F_OK), 0);
    close(busy);
    actstore_close(store);
}

static void the_position_waits_for_whole_records_to_be_on_disk(void **state)
{
    (void)state;
    struct world *world = world_new(1, 8);
    actstore_store *store = world_init(world, DIRECT);
    actstore_store *copy = open_store(":memory:", STOPPED);
    struct activation huge = {.number = 1, .start_ms = SIM_EPOCH_MS, .log_bytes = 3000000};
    assert_ok(try_put(store, huge));
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "archive:archive");
    world_run(world, 30 * SECOND_MS);
    assert_int_equal(restore(EVERY_FILE, copy), 0);

    /* A file is in the way of the day's folder, through a roll and a stop. */
    close(creat("archive/date=2023-11-14", 0600));
    world_run(world, MINUTE_MS);
    assert_contains(buffer_text(&world_handle_of(persister.store)->log), "Not a directory");
    persisting_stop(world, &persister);
    assert_contains(persister.counts, "\"waiting\":1}");

    unlink("archive/date=2023-11-14");
    persisting_start(&persister, world_open(world, ""), "archive:archive");
    world_run(world, 70 * SECOND_MS);
    persisting_kill(world, &persister);
    assert_contains(persist_until_idle(store, "archive:archive"), "\"stored\":0,");
    assert_int_equal(restore(EVERY_FILE, copy), 1);
    assert_ok(try_put(copy, huge)); /* no conflict, so it came back whole */
    world_free(world);
    actstore_close(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_watermark_vouches_for_sqlite_too),
        scratch_test(a_stopped_clock_hides_nothing),
        scratch_test(closing_stops_a_persister_and_frees_its_lease),
        scratch_test(the_archive_is_laid_out_by_start_and_goes_on_where_it_stopped),
        scratch_test(only_abandoned_temporaries_are_removed),
        scratch_test(the_position_waits_for_whole_records_to_be_on_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
