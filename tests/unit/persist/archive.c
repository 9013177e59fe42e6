/* An archive of the change feed keeps its position with its files, and reports what it has lost. */
#include "support/embedded.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STOPPED "clock.now=1700000000000 "
#define POSITION_FILE "kept/.actstore.json"

static struct world *world;

static int set_up(void **state)
{
    world = world_new(1, 4);
    return enter_scratch_folder(state);
}

static int tear_down(void **state)
{
    world_free(world);
    return leave_scratch_folder(state);
}

#define archive_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void write_records(uint64_t first, uint64_t last)
{
    for (uint64_t number = first; number <= last; number++) {
        openwhisk_put(world,
                      (struct activation){.number = number, .start_ms = world_now_ms(world)});
    }
}

static void put_records(actstore_store *store, uint64_t first, uint64_t last)
{
    for (uint64_t number = first; number <= last; number++) {
        assert_ok(try_put(store, (struct activation){.number = number, .start_ms = SIM_EPOCH_MS}));
    }
}

static const char *archive_to(const char *sink)
{
    return persist_until_idle(world_open(world, ""), sink);
}

static const char *log_of(actstore_store *store)
{
    return buffer_text(&world_handle_of(store)->log);
}

static void it_needs_no_view(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    write_records(1, 3);
    assert_contains(archive_to("archive:kept"), "\"stored\":3,");
    world_init(world, "");
    write_records(4, 4);
    assert_contains(archive_to("archive:kept"), "\"stored\":1,");
    assert_true(sim_delete_container(world->sim, VIEW));
    write_records(5, 5);
    assert_contains(archive_to("archive:kept"), "\"stored\":1,");
    assert_string_equal(archived_numbers("kept"), "1 2 3 4 5");
}

static void the_position_moves_with_the_folder(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    write_records(1, 2);
    archive_to("archive:kept");
    assert_int_equal(rename("kept", "moved"), 0);
    write_records(3, 3);
    archive_to("archive:moved");
    archive_to("archive:kept");
    assert_string_equal(archived_numbers("moved"), "1 2 3");
    assert_string_equal(archived_numbers("kept"), "1 2 3");
}

static void one_persister_writes_at_a_time(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    struct persisting first;
    struct persisting second;
    persisting_start(&first, world_open(world, "archive.roll=1s"), "archive:kept");
    world_run(world, SECOND_MS);
    persisting_start(&second, world_open(world, "archive.roll=1s"), "archive:./kept");
    write_records(1, 2);
    world_run(world, 20 * SECOND_MS);
    assert_int_equal(second.store->runtime.metrics.persist_stored, 0);

    assert_int_equal(unlink(POSITION_FILE), 0); /* the owner writes it again */
    world_run(world, 5 * SECOND_MS);
    persisting_kill(world, &first);
    write_records(3, 3);
    world_run(world, 12 * SECOND_MS);
    assert_string_equal(archived_numbers("kept"), "1 2 3");
    persisting_stop(world, &second);
}

static void a_primary_made_anew_is_archived_from_its_start(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    write_records(1, 5);
    archive_to("archive:kept");
    assert_true(sim_recreate_container(world->sim, PRIMARY, world_now_ms(world)));
    write_records(6, 6);
    struct persisting persister;
    persisting_start(&persister, world_open(world, "archive.roll=1s"), "archive:kept");
    world_run(world, 10 * SECOND_MS);
    assert_contains(log_of(persister.store), "created anew");

    buffer_clear(&world_handle_of(persister.store)->log);
    assert_true(sim_recreate_container(world->sim, PRIMARY, world_now_ms(world)));
    write_records(7, 7);
    world_run(world, 15 * SECOND_MS);
    assert_contains(log_of(persister.store), "from its oldest record");
    persisting_stop(world, &persister);
    archive_to("archive:kept");
    assert_string_equal(archived_numbers("kept"), "1 2 3 4 5 6 7");
}

static void what_expires_unread_is_reported_once(void **state)
{
    (void)state;
    openwhisk_create_container(world, HOUR_MS);
    write_records(1, 2);
    world_run(world, 2 * HOUR_MS);
    write_records(3, 4);
    assert_contains(archive_to("archive:kept"), "\"lost\":0,"); /* they were never its own */
    world_run(world, 2 * HOUR_MS);
    assert_contains(archive_to("archive:kept"), "\"lost\":0,"); /* nothing was written */

    write_records(5, 7);
    world_run(world, 2 * HOUR_MS);
    write_records(8, 8);
    actstore_store *store = world_open(world, "");
    assert_contains(persist_until_idle(store, "archive:kept"), "\"lost\":3,");
    assert_contains(log_of(store), "up to 3 records stored since 2023-11-16T02:13");
    assert_int_equal(store->runtime.metrics.persist_lost, 3);
    assert_contains(archive_to("archive:kept"), "\"lost\":0,");
    assert_string_equal(archived_numbers("kept"), "3 4 8");
}

static void an_outage_longer_than_a_changed_ttl_is_a_loss_too(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "archive:kept");
    world_run(world, 10 * SECOND_MS);
    assert_true(sim_set_ttl(world->sim, PRIMARY, 120, world_now_ms(world)));
    world_run(world, 20 * SECOND_MS);
    world_handle_of(persister.store)->transport->dead = true;
    write_records(1, 2);
    world_run(world, 3 * MINUTE_MS);
    world_handle_of(persister.store)->transport->dead = false;
    world_run(world, MINUTE_MS);
    persisting_stop(world, &persister);
    assert_contains(persister.counts, "\"lost\":2,");
}

static void sqlite_reports_what_expired_even_if_it_is_purged(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", STOPPED "primary.ttl=2h");
    put_records(store, 1, 2);
    persist_until_idle(store, "archive:kept");
    actstore_set_clock(store, SIM_EPOCH_MS + 3 * HOUR_MS, NULL);
    assert_contains(persist_until_idle(store, "archive:kept"), "\"lost\":0,");
    put_records(store, 3, 5);
    actstore_set_clock(store, SIM_EPOCH_MS + 6 * HOUR_MS, NULL);
    put_records(store, 6, 6);
    assert_contains(persist_until_idle(store, "archive:kept"), "\"lost\":3,");
    put_records(store, 7, 7);
    actstore_set_clock(store, SIM_EPOCH_MS + 9 * HOUR_MS, NULL);
    assert_contains(persist_until_idle(store, "archive:kept"), "\"lost\":1,");
    actstore_close(store);
}

static void two_stores_share_a_folder(void **state)
{
    (void)state;
    actstore_store *stores[] = {open_store("a.db", ""), open_store("b.db", "")};
    for (uint64_t number = 1; number <= 4; number++) {
        put_records(stores[number % 2], number, number);
        persist_until_idle(stores[number % 2], "archive:kept");
    }
    assert_string_equal(archived_numbers("kept"), "1 2 3 4");
    actstore_close(stores[0]);
    actstore_close(stores[1]);
}

static void a_file_restored_from_a_backup_is_not_skipped_over(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", STOPPED);
    persist_until_idle(store, "archive:kept");
    run_sql("store.db", "VACUUM INTO 'backup.db'");
    actstore_set_clock(store, SIM_EPOCH_MS + SECOND_MS, NULL);
    put_records(store, 1, 2);
    persist_until_idle(store, "archive:kept");
    actstore_close(store);

    store = open_store("backup.db", "clock.now=1700000002000");
    put_records(store, 3, 5);
    persist_until_idle(store, "archive:kept");
    assert_string_equal(archived_numbers("kept"), "1 2 3 4 5");
    actstore_close(store);
}

/* As 0.1.0 would have left it: the source's state is in the view, under the folder's path. */
static void move_position_to_view(actstore_store *store)
{
    char text[4096] = "";
    FILE *file = fopen(POSITION_FILE, "r");
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    assert_int_equal(unlink(POSITION_FILE), 0);
    char *path = realpath("kept", NULL);
    char id[64];
    snprintf(id, sizeof id, "|persist|archive-%016" PRIx64, hash_bytes(path, strlen(path)));
    free(path);
    struct buffer body = {0};
    buffer_printf(&body, "{\"changes\":%s", strstr(text, "{\"owner\""));
    write_view_doc(world, store, id, body.data);
    buffer_free(&body);
}

static void a_position_in_the_view_is_taken_over_once(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, FED);
    write_records(1, 2);
    archive_to("archive:kept");
    move_position_to_view(store);
    write_records(3, 3);

    /* While the view is out of reach, it cannot be known that there is none. */
    sim_controls_of(world->sim, VIEW)->outage = SIM_OUTAGE_503;
    struct persisting persister;
    persisting_start(&persister, world_open(world, "archive.roll=1s"), "archive:kept");
    world_run(world, 30 * SECOND_MS);
    sim_controls_of(world->sim, VIEW)->outage = SIM_UP;
    world_run(world, 30 * SECOND_MS);
    persisting_stop(world, &persister);
    assert_string_equal(archived_numbers("kept"), "1 2 3");

    assert_int_equal(rename("kept", "moved"), 0);
    assert_contains(archive_to("archive:moved"), "\"stored\":0,");
    assert_contains(archive_to("archive:kept"), "\"stored\":3,");
}

static void a_position_that_cannot_be_read_is_left_alone(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "damaged"}, {"{\"format\":1,", "damaged"}, {"{\"format\":2}", "newer format"}};
    actstore_store *store = open_store(":memory:", "");
    mkdir("kept", 0700);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FILE *file = fopen(POSITION_FILE, "w");
        fputs(cases[i][0], file);
        fclose(file);
        actstore_error *error = NULL;
        actstore_persist(store, "changes", "archive:kept", 0, NULL, &error);
        assert_fails(error, ACTSTORE_SETUP, cases[i][1]);
        assert_int_equal(file_size(POSITION_FILE), strlen(cases[i][0]));
    }
    actstore_close(store);
}

static bool has_temporary(void)
{
    glob_t found = {0};
    bool has = glob("kept/.actstore-*.tmp", 0, NULL, &found) == 0;
    globfree(&found);
    return has;
}

/* The lock stands in for a disk that hangs. If closing waited for it, this would never end. */
static void a_write_that_hangs_is_left_behind(void **state)
{
    (void)state;
    mkdir("kept", 0700);
    int lock = open("kept/.actstore.lock", O_RDWR | O_CREAT, 0600);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    struct persisting persister;
    persisting_start(&persister, open_store(":memory:", ""), "archive:kept");
    while (!has_temporary()) {
        usleep(1000);
    }
    actstore_cancel(persister.store, 0);
    actstore_close(persister.store);
    assert_int_equal(persister.status, ACTSTORE_CANCELLED);
    close(lock);
    while (has_temporary()) {
        usleep(1000);
    }
}

static void raising_the_ttl_afterwards_hides_no_loss(void **state)
{
    (void)state;
    openwhisk_create_container(world, HOUR_MS);
    archive_to("archive:kept");
    write_records(1, 2);
    world_run(world, 2 * HOUR_MS);
    assert_true(sim_set_ttl(world->sim, PRIMARY, 7 * DAY_MS / SECOND_MS, world_now_ms(world)));
    assert_contains(archive_to("archive:kept"), "\"lost\":2,");
}

static void a_ttl_that_was_shortened_a_moment_ago_hides_no_loss(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    archive_to("archive:kept");
    write_records(1, 2);
    world_run(world, HOUR_MS);
    actstore_store *store = world_open(world, "");
    ask_list(store, "guest", "limit=1"); /* now it has the definition in its cache */
    assert_true(sim_set_ttl(world->sim, PRIMARY, 600, world_now_ms(world)));
    assert_contains(persist_until_idle(store, "archive:kept"), "\"lost\":2,");
}

static void what_expires_unread_in_a_new_primary_is_a_loss(void **state)
{
    (void)state;
    openwhisk_create_container(world, HOUR_MS);
    archive_to("archive:kept");
    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    write_records(1, 2);
    world_run(world, 2 * HOUR_MS);
    assert_contains(archive_to("archive:kept"), "\"lost\":2,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        archive_test(it_needs_no_view),
        archive_test(the_position_moves_with_the_folder),
        archive_test(one_persister_writes_at_a_time),
        archive_test(a_primary_made_anew_is_archived_from_its_start),
        archive_test(what_expires_unread_is_reported_once),
        archive_test(an_outage_longer_than_a_changed_ttl_is_a_loss_too),
        archive_test(sqlite_reports_what_expired_even_if_it_is_purged),
        archive_test(two_stores_share_a_folder),
        archive_test(a_file_restored_from_a_backup_is_not_skipped_over),
        archive_test(a_position_in_the_view_is_taken_over_once),
        archive_test(a_position_that_cannot_be_read_is_left_alone),
        archive_test(a_write_that_hangs_is_left_behind),
        archive_test(raising_the_ttl_afterwards_hides_no_loss),
        archive_test(a_ttl_that_was_shortened_a_moment_ago_hides_no_loss),
        archive_test(what_expires_unread_in_a_new_primary_is_a_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
