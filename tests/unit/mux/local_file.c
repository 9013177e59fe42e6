/* The local view's file: whatever happens to it costs request units, and never an answer. */
#include "backend/sqlite/database.h"
#include "support/children.h"
#include "support/embedded.h"
#include "support/openwhisk.h"
#include "support/persisting.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH "view.db"
#define LOG PATH "-wal"
#define LOCAL "view.connection=" PATH

enum {
    PAGE = CHECKED_PAGE_BYTES,
    RECORDS = 150
};

static void *folder;
static struct world *world;
static uint64_t written;

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static int set_up(void **state)
{
    (void)state;
    enter_scratch_folder(&folder);
    world = world_new(1, 4);
    written = 0;
    openwhisk_create_container(world, 7 * DAY_MS);
    world_run(world, MINUTE_MS);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    limit_files(RLIM_INFINITY);
    world_free(world);
    return leave_scratch_folder(&folder);
}

static void run_actions(int count)
{
    for (int i = 0; i < count; i++) {
        openwhisk_put(world, (struct activation){.ns = "guest",
                                                 .number = ++written,
                                                 .start_ms = world_now_ms(world),
                                                 .result = "{\"fruit\":\"apple\"}",
                                                 .log_bytes = 720});
    }
}

static actstore_store *open_filled(const char *settings)
{
    actstore_store *store = world_open(world, settings);
    persist_until_idle(store, "view");
    return store;
}

static const char *log_of(const actstore_store *store)
{
    const struct buffer *log = &world_handle_of(store)->log;
    return log->length ? log->data : "";
}

/* Returns a checksum of the whole answer, and sets whether the view alone gave it. */
static uint64_t list_all(actstore_store *store, const char *terms, bool *from_view)
{
    char page[64];
    snprintf(page, sizeof page, "limit=%zu %s", min_size(written, 200), terms);
    actstore_query *query = query_of("guest", page);
    actstore_result *result = NULL;
    assert_int_equal(actstore_list(store, query, &result, NULL), ACTSTORE_OK);
    actstore_query_free(query);
    size_t length = 0;
    const char *json = actstore_result_json(result, &length);
    uint64_t hash = hash_bytes(json, length);
    *from_view = answer_of(result).primary_queries == 0;
    return hash;
}

/* Fails unless fresh lists are those of the primary. True if the view gave them. */
static bool answers_rightly(actstore_store *store)
{
    static const char *const questions[] = {"docs=true", "name=hello"};
    actstore_store *plain = world_open(world, "");
    bool all_from_view = true;
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        bool from_view = false;
        uint64_t expected = list_all(plain, questions[i], &from_view);
        assert_int_equal(list_all(store, questions[i], &from_view), expected);
        all_from_view &= from_view;
    }
    world_close(world, plain);
    assert_int_equal(ask_count(store, "guest", "since=30m").count, written);
    return all_from_view;
}

static void assert_recovers(actstore_store *store)
{
    for (int seconds = 0; !answers_rightly(store); seconds++) {
        assert_in_range(seconds, 0, 15);
        world_run(world, SECOND_MS);
    }
    assert_null(strstr(log_of(store), "backup"));
    assert_null(strstr(log_of(store), "\"connection\""));
}

static void assert_private(void)
{
    static const char *const paths[] = {PATH, LOG, PATH "-shm"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat file;
        assert_int_equal(stat(paths[i], &file), 0);
        assert_int_equal(file.st_mode & ALLPERMS, 0600);
    }
}

/* ---- Damage ---- */

static struct buffer read_file(const char *path)
{
    struct buffer bytes = {0};
    size_t size = (size_t)file_size(path);
    assert_true(buffer_reserve(&bytes, size + 1));
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    bytes.length = fread(bytes.data, 1, size, file);
    fclose(file);
    return bytes;
}

/* In place, and frees the bytes. */
static void write_file(const char *path, struct buffer bytes)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes.data, 1, bytes.length, file), bytes.length);
    assert_int_equal(fclose(file), 0);
    buffer_free(&bytes);
}

static void overwrite(const char *path, size_t offset, size_t length, int byte)
{
    struct buffer bytes = read_file(path);
    memset(bytes.data + offset, byte, min_size(length, bytes.length - offset));
    write_file(path, bytes);
}

static void replace_text(const char *path, const char *old, const char *new)
{
    struct buffer bytes = read_file(path);
    assert_non_null(memmem(bytes.data, bytes.length, old, strlen(old)));
    for (char *at = NULL; (at = memmem(bytes.data, bytes.length, old, strlen(old)));) {
        memcpy(at, new, strlen(old));
    }
    write_file(path, bytes);
}

static void zero_header(void)
{
    overwrite(PATH, 0, PAGE, 0);
}

static void zero_later_pages(void)
{
    overwrite(PATH, (size_t)PAGE * 16, SIZE_MAX, 0);
}

static void fill_with_garbage(void)
{
    overwrite(PATH, 100, SIZE_MAX, 0x5a);
}

static void cut_in_half(void)
{
    assert_int_equal(truncate(PATH, file_size(PATH) / 2), 0);
}

static void cut_to_nothing(void)
{
    assert_int_equal(truncate(PATH, 0), 0);
}

static void alter_results(void)
{
    replace_text(PATH, "apple", "lemon");
}

static void alter_index_entries(void)
{
    replace_text(PATH, "guestguest/hello", "guestguest/hellp");
}

static void drop_a_table(void)
{
    run_sql(PATH, "DROP TABLE view_rows; PRAGMA wal_checkpoint");
}

static void delete_some_rows(void)
{
    run_sql(PATH, "DELETE FROM view_rows WHERE sequence % 7 = 3");
}

static void claim_another_format(void)
{
    run_sql(PATH, "PRAGMA user_version = 2147483647");
}

static void delete_the_file(void)
{
    assert_int_equal(unlink(PATH), 0);
}

static void (*const damages[])(void) = {zero_header,          zero_later_pages, fill_with_garbage,
                                        cut_in_half,          cut_to_nothing,   alter_results,
                                        alter_index_entries,  drop_a_table,     delete_some_rows,
                                        claim_another_format, delete_the_file};

static void damage_found_at_open_is_cured(void **state)
{
    (void)state;
    run_actions(RECORDS);
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        world_close(world, open_filled(LOCAL));
        damages[i]();
        actstore_store *store = world_open(world, LOCAL);
        assert_false(answers_rightly(store));
        assert_recovers(store);
        assert_private();
        world_close(world, store);
    }
}

static void damage_under_two_running_processes_is_cured(void **state)
{
    (void)state;
    run_actions(RECORDS);
    actstore_store *stores[] = {open_filled(LOCAL), open_filled(LOCAL)};
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        run_sql(PATH, "PRAGMA wal_checkpoint(TRUNCATE)");
        damages[i]();
        run_actions(1);
        for (size_t turn = 0; turn < 4; turn++) {
            assert_recovers(stores[(i + turn) % 2]);
        }
    }
    assert_contains(log_of(stores[0]), "was damaged, and is rebuilt");
}

static void a_damaged_or_deleted_log_is_cured(void **state)
{
    (void)state;
    run_actions(RECORDS);
    actstore_store *stores[] = {open_filled(LOCAL), open_filled(LOCAL)};
    for (int damage = 0; damage < 3; damage++) {
        if (damage == 0) {
            replace_text(LOG, "apple", "lemon");
        } else {
            assert_int_equal(damage == 1 ? truncate(LOG, file_size(LOG) / 2) : unlink(LOG), 0);
        }
        run_actions(1);
        for (size_t turn = 0; turn < 4; turn++) {
            assert_recovers(stores[turn % 2]);
        }
    }
}

static void copy_as_after_a_kill(void)
{
    actstore_store *store = open_filled(LOCAL);
    write_file("copy.db", read_file(PATH));
    write_file("copy.db-wal", read_file(LOG));
    world_close(world, store);
}

static void a_killed_process_leaves_its_work_in_the_log(void **state)
{
    (void)state;
    run_actions(RECORDS);
    copy_as_after_a_kill();
    assert_true(answers_rightly(world_open(world, "view.connection=copy.db")));
}

static void a_log_that_is_damaged_after_a_kill_only_loses_work(void **state)
{
    (void)state;
    run_actions(RECORDS);
    copy_as_after_a_kill();
    replace_text("copy.db-wal", "apple", "lemon");
    assert_recovers(world_open(world, "view.connection=copy.db"));
}

static void a_read_of_part_of_a_page_is_checked_too(void **state)
{
    (void)state;
    world_close(world, open_filled(LOCAL));
    struct checksums checksums;
    sqlite3 *connection = NULL;
    sqlite3_file *file = NULL;
    char mark[5] = "";
    assert_int_equal(checksums_open(&checksums, PATH, SQLITE_OPEN_READONLY, &connection), 0);
    sqlite3_file_control(connection, NULL, SQLITE_FCNTL_FILE_POINTER, &file);
    assert_int_equal(file->pMethods->xRead(file, mark, 4, 2 * PAGE - CHECKSUM_BYTES - 4), 0);
    assert_string_equal(mark, "ore.");
    overwrite(PATH, PAGE + 100, 1, 1);
    assert_int_equal(file->pMethods->xRead(file, mark, 4, PAGE + 4), SQLITE_IOERR_DATA);
    sqlite3_close(connection);
}

/* ---- Other files ---- */

static actstore_error *try_open(const char *connection, const char *settings)
{
    actstore_config *config = config_of(connection, settings);
    actstore_store *store = NULL;
    actstore_error *error = NULL;
    actstore_open(config, &store, &error);
    actstore_config_free(config);
    actstore_close(store);
    return error;
}

static uint64_t hash_of(const char *path)
{
    struct buffer bytes = read_file(path);
    uint64_t hash = hash_bytes(bytes.data, bytes.length);
    buffer_free(&bytes);
    return hash;
}

static void assert_refused_untouched(const char *words)
{
    uint64_t before = hash_of(PATH);
    actstore_error *error = try_open(SIM_CONNECTION, LOCAL);
    assert_contains(actstore_error_message(error), "\"view.connection\"");
    assert_fails(error, ACTSTORE_SETUP, words);
    assert_int_equal(hash_of(PATH), before);
    assert_int_equal(access(PATH "-shm", F_OK), -1);
    assert_int_equal(unlink(PATH), 0);
}

static struct buffer text_of(const char *text)
{
    struct buffer bytes = {0};
    buffer_append_text(&bytes, text);
    return bytes;
}

static void any_other_file_is_refused_and_left_alone(void **state)
{
    (void)state;
    assert_ok(try_open(PATH, ""));
    assert_refused_untouched("a store of its own");
    write_file(PATH, text_of("\n"));
    assert_refused_untouched("not a local view");
    write_file(PATH, text_of("This file is a local view of actstore."));
    assert_refused_untouched("not a local view");

    /* SQLite would move this log into its database. */
    sqlite3 *other = NULL;
    assert_int_equal(sqlite3_open("other.db", &other), SQLITE_OK);
    sqlite3_exec(other, "PRAGMA journal_mode = WAL; CREATE TABLE recipes (name)", NULL, NULL, NULL);
    write_file(PATH, read_file("other.db"));
    write_file(LOG, read_file("other.db-wal"));
    sqlite3_close(other);
    uint64_t log = hash_of(LOG);
    assert_refused_untouched("a database, but no local view");
    assert_int_equal(hash_of(LOG), log);

    assert_fails(try_open(SIM_CONNECTION, "view.connection=."), ACTSTORE_INVALID,
                 "\"view.connection\" must name a file");
    assert_fails(try_open(SIM_CONNECTION, "view.connection=missing/view.db"), ACTSTORE_INVALID,
                 "\"view.connection\" must name a file");
}

static void a_file_that_takes_its_place_is_left_alone(void **state)
{
    (void)state;
    run_actions(3);
    actstore_store *store = open_filled(LOCAL);
    write_file("notes", text_of("water the pear trees"));
    uint64_t before = hash_of("notes");
    assert_int_equal(rename("notes", PATH), 0);
    assert_false(answers_rightly(store));
    assert_contains(log_of(store), "not a local view");
    assert_int_equal(hash_of(PATH), before);
    delete_the_file();
    assert_recovers(store);
}

static void a_local_view_is_no_store(void **state)
{
    (void)state;
    world_close(world, open_filled(LOCAL));
    uint64_t before = hash_of(PATH);
    assert_fails(try_open(PATH, ""), ACTSTORE_SETUP, "a local view, not a store");
    assert_int_equal(hash_of(PATH), before);
}

static void a_link_and_a_change_of_folder_lead_to_the_same_file(void **state)
{
    (void)state;
    run_actions(3);
    assert_int_equal(symlink(PATH, "link.db"), 0);
    actstore_store *store = open_filled("view.connection=link.db");
    delete_the_file();
    int here = open(".", O_RDONLY | O_CLOEXEC);
    assert_int_equal(chdir("/"), 0);
    assert_recovers(store);
    assert_int_equal(fchdir(here), 0);
    close(here);
    assert_private();
}

/* ---- Other processes ---- */

static void processes_that_create_it_at_once_share_one_file(void **state)
{
    (void)state;
    mode_t mask = umask(0);
    for (int round = 0; round < 5; round++) {
        pid_t children[4];
        for (size_t i = 0; i < COUNT_OF(children); i++) {
            if ((children[i] = child_fork()) == 0) {
                assert_string_equal(log_of(open_filled(LOCAL)), "");
                _exit(0);
            }
        }
        for (size_t i = 0; i < COUNT_OF(children); i++) {
            child_await(children[i]);
        }
        assert_private();
        delete_the_file();
    }
    umask(mask);
}

static void a_child_that_replaces_the_file_leaves_its_parent_working(void **state)
{
    (void)state;
    run_actions(3);
    actstore_store *store = open_filled(LOCAL);
    pid_t child = child_fork();
    if (child == 0) {
        assert_int_equal(sqlite_tier_of(&store->local_view->store)->database->view_file->pin, -1);
        world = world_new(2, 4);
        openwhisk_create_container(world, DAY_MS);
        open_filled(LOCAL);
        _exit(0);
    }
    child_await(child);
    assert_recovers(store);
}

static void a_locked_folder_delays_only_the_view(void **state)
{
    (void)state;
    run_actions(3);
    actstore_store *store = open_filled(LOCAL);
    int here = open(".", O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(here, LOCK_EX), 0);
    assert_true(answers_rightly(store));
    delete_the_file();
    assert_false(answers_rightly(store));
    close(here);
    assert_recovers(store);
}

/* ---- Room ---- */

static void a_full_disk_at_open_fails_no_question(void **state)
{
    (void)state;
    run_actions(3);
    for (rlim_t room = 0; room < 100000; room = 8 * room + 20) {
        limit_files(room);
        actstore_store *store = world_open(world, LOCAL);
        assert_false(answers_rightly(store));
        assert_contains(log_of(store), "the disk is full");
        limit_files(RLIM_INFINITY);
        assert_recovers(store);
        world_close(world, store);
        delete_the_file();
    }
}

static void a_disk_that_fills_up_later_fails_no_question(void **state)
{
    (void)state;
    actstore_store *store = open_filled(LOCAL);
    limit_files((rlim_t)file_size(LOG) + 50000);
    run_actions(RECORDS);
    for (int i = 0; i < 5; i++) {
        assert_false(answers_rightly(store));
        world_run(world, 20 * SECOND_MS);
    }
    assert_contains(log_of(store), "the disk is full");
    limit_files(RLIM_INFINITY);
    assert_recovers(store);
    assert_null(strstr(log_of(store), "damaged"));
}

static void a_burst_within_one_second_does_not_pass_max_size(void **state)
{
    (void)state;
    actstore_store *store = open_filled(LOCAL " view.max_size=1MB");
    run_actions(3000);
    persist_until_idle(store, "view");
    assert_false(answers_rightly(store));
    world_run(world, 2 * MINUTE_MS);
    run_actions(10);
    assert_int_equal(ask_count(store, "guest", "since=10s").count, 10);
    assert_string_equal(ask_count(store, "guest", "since=10s").reason, "view_complete");
    assert_in_range(file_size(LOG), 0, 10 << 20);
    world_close(world, store);
    assert_in_range(file_size(PATH), 1 << 19, 1 << 20);
}

static void max_size_is_kept_in_the_file_and_can_be_lowered(void **state)
{
    (void)state;
    run_actions(2000);
    world_close(world, open_filled(LOCAL));
    assert_true(file_size(PATH) > 2 << 20);
    world_close(world, open_filled(LOCAL " view.max_size=1MB"));
    assert_in_range(file_size(PATH), 1, 1 << 20);
    world_run(world, 2 * MINUTE_MS);
    run_actions(2000);
    actstore_store *store = open_filled(LOCAL);
    assert_false(answers_rightly(store));
    world_close(world, store);
    assert_in_range(file_size(PATH), 1, 1 << 20);
}

static void what_cannot_be_evicted_does_not_pass_max_size(void **state)
{
    (void)state;
    actstore_store *store = open_filled(LOCAL " view.max_size=1MB");
    while (written < 1500) {
        openwhisk_put(world, (struct activation){.ns = "guest",
                                                 .number = ++written,
                                                 .start_ms = world_now_ms(world) + DAY_MS,
                                                 .log_bytes = 720});
    }
    assert_false(answers_rightly(store));
    assert_contains(log_of(store), "view.max_size");
    world_close(world, store);
    assert_in_range(file_size(PATH), 1, 1 << 20);
}

static void large_and_packed_records_list_as_from_the_primary(void **state)
{
    (void)state;
    static const size_t sizes[] = {PAGE, 1900000, 2090000, 3000000};
    actstore_store *store = open_filled(LOCAL " view.max_size=16MB");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(try_put(store, (struct activation){.number = ++written,
                                                     .start_ms = world_now_ms(world),
                                                     .log_bytes = sizes[i]}));
        assert_true(answers_rightly(store));
    }
}

int main(void)
{
    signal(SIGXFSZ, SIG_IGN);
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(damage_found_at_open_is_cured),
        TEST(damage_under_two_running_processes_is_cured),
        TEST(a_damaged_or_deleted_log_is_cured),
        TEST(a_killed_process_leaves_its_work_in_the_log),
        TEST(a_log_that_is_damaged_after_a_kill_only_loses_work),
        TEST(a_read_of_part_of_a_page_is_checked_too),
        TEST(any_other_file_is_refused_and_left_alone),
        TEST(a_file_that_takes_its_place_is_left_alone),
        TEST(a_local_view_is_no_store),
        TEST(a_link_and_a_change_of_folder_lead_to_the_same_file),
        TEST(processes_that_create_it_at_once_share_one_file),
        TEST(a_child_that_replaces_the_file_leaves_its_parent_working),
        TEST(a_locked_folder_delays_only_the_view),
        TEST(a_full_disk_at_open_fails_no_question),
        TEST(a_disk_that_fills_up_later_fails_no_question),
        TEST(a_burst_within_one_second_does_not_pass_max_size),
        TEST(max_size_is_kept_in_the_file_and_can_be_lowered),
        TEST(what_cannot_be_evicted_does_not_pass_max_size),
        TEST(large_and_packed_records_list_as_from_the_primary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
