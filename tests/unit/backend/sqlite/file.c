/* The SQLite tiers and their file: its name, format, damage and lock. */
#include "support/embedded.h"

#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH "store.db"

static struct embedded db;

static void make_store(const char *path)
{
    assert_ok(embedded_open(&db, path));
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){.padding = 500}, 100);
    embedded_close(&db);
}

static void write_at(const char *mode, long offset, struct span bytes)
{
    FILE *file = fopen(PATH, mode);
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    assert_int_equal(fwrite(bytes.data, 1, bytes.length, file), bytes.length);
    assert_int_equal(fclose(file), 0);
}

static uint64_t file_hash(void)
{
    static char bytes[1 << 20];
    FILE *file = fopen(PATH, "rb");
    assert_non_null(file);
    size_t length = fread(bytes, 1, sizeof bytes, file);
    assert_true(feof(file));
    fclose(file);
    return hash_bytes(bytes, length);
}

static void assert_refused_untouched(actstore_status status, const char *words)
{
    uint64_t before = file_hash();
    actstore_error *error = embedded_open(&db, PATH);
    assert_contains(actstore_error_message(error), PATH);
    assert_fails(error, status, words);
    assert_int_equal(file_hash(), before);
    assert_int_equal(access(PATH "-wal", F_OK), -1);
}

static void new_files_are_private(void **state)
{
    (void)state;
    static const char *const paths[] = {PATH, PATH "-wal", PATH "-shm"};
    mode_t mask = umask(0);
    assert_ok(embedded_open(&db, PATH));
    umask(mask);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat file;
        assert_int_equal(stat(paths[i], &file), 0);
        assert_int_equal(file.st_mode & ALLPERMS, 0600);
    }
    embedded_close(&db);
}

static void a_path_is_never_a_uri(void **state)
{
    (void)state;
    make_store("file:a.db?mode=memory");
    assert_int_equal(run_sql("./file:a.db?mode=memory", "SELECT count(*) FROM primary_rows"), 100);
    make_store(":memory:");
    assert_int_equal(access(":memory:", F_OK), -1);
}

static void a_path_that_names_no_file_is_refused(void **state)
{
    (void)state;
    assert_fails(embedded_open(&db, "missing/a.db"), ACTSTORE_INVALID, "missing/a.db");
    assert_fails(embedded_open(&db, "."), ACTSTORE_INVALID, "must name a file");
    assert_fails(embedded_open(&db, ""), ACTSTORE_INVALID, "must name a file");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_fails(embedded_open(&db, "pipe"), ACTSTORE_INVALID, "must name a file");
}

static void a_newer_format_is_refused_by_name(void **state)
{
    (void)state;
    make_store(PATH);
    assert_int_equal(run_sql(PATH, "PRAGMA user_version"), 1);
    run_sql(PATH, "PRAGMA user_version = 99");
    assert_refused_untouched(ACTSTORE_SETUP, "format 99");
    assert_refused_untouched(ACTSTORE_SETUP, "only format 1");
}

static void another_programs_database_is_refused(void **state)
{
    (void)state;
    run_sql(PATH, "CREATE TABLE recipes (name)");
    assert_refused_untouched(ACTSTORE_SETUP, "another program's");
    run_sql(PATH, "DROP TABLE recipes; PRAGMA application_id = 7; PRAGMA user_version = 1");
    assert_refused_untouched(ACTSTORE_SETUP, "another program's");
}

static void what_is_no_database_is_refused(void **state)
{
    (void)state;
    write_at("wb", 0, span_of("\n"));
    assert_refused_untouched(ACTSTORE_CORRUPT, "not a database");
    write_at("wb", 0, span_of("{\"namespace\":\"ns\"}\n"));
    assert_refused_untouched(ACTSTORE_CORRUPT, "not a database");
}

static void a_truncated_store_is_refused(void **state)
{
    (void)state;
    make_store(PATH);
    assert_int_equal(truncate(PATH, file_size(PATH) / 2), 0);
    assert_refused_untouched(ACTSTORE_CORRUPT, "corrupt");
}

static void a_damaged_page_fails_reads_and_writes(void **state)
{
    (void)state;
    make_store(PATH);
    int64_t offset = run_sql(PATH, "SELECT (rootpage - 1) * page_size FROM sqlite_schema, "
                                   "pragma_page_size WHERE name = 'primary_rows'");
    write_at("r+b", offset, span_of("not a page"));
    assert_ok(embedded_open(&db, PATH));
    struct store_list list = embedded_new_list();
    assert_fails(embedded_list(&db, TIER_PRIMARY, &list), ACTSTORE_CORRUPT, PATH "\": corrupt");
    assert_fails(embedded_put(&db, TIER_PRIMARY, (struct sample){.number = 100}), ACTSTORE_CORRUPT,
                 PATH "\": corrupt");
    rows_free(&list.rows);
    embedded_close(&db);
}

static void a_damaged_body_is_an_error_not_a_short_answer(void **state)
{
    (void)state;
    static const char *const damage[] = {
        "UPDATE primary_rows SET body = substr(body, 1, 90) WHERE start_ms = 7",
        "UPDATE primary_rows SET body = '{}' WHERE start_ms = 7",
        "UPDATE primary_rows SET body = NULL WHERE start_ms = 7"};
    make_store(PATH);
    assert_ok(embedded_open(&db, PATH));
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        run_sql(PATH, damage[i]);
        struct store_get get;
        assert_fails(embedded_get(&db, TIER_PRIMARY, 7, &get), ACTSTORE_CORRUPT, "07 is corrupt");
        row_free(&get.row);
        struct store_list list = embedded_new_list();
        assert_fails(embedded_list(&db, TIER_PRIMARY, &list), ACTSTORE_CORRUPT, PATH);
        rows_free(&list.rows);
        struct buffer position = {0};
        struct query everything = query_all(NULL);
        struct tier_walk walk = {.kind = WALK_RECORDS, .query = &everything, .position = &position};
        assert_fails(embedded_walk(&db, TIER_PRIMARY, &walk), ACTSTORE_CORRUPT, PATH);
        assert_int_equal(walk.rows.count + position.length, 0);
    }
    embedded_close(&db);
}

static sqlite3 *take_write_lock(void)
{
    sqlite3 *rival = NULL;
    assert_int_equal(sqlite3_open(PATH, &rival), SQLITE_OK);
    assert_int_equal(sqlite3_exec(rival, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    return rival;
}

static void writes_and_changes_wait_for_the_lock_while_reads_go_on(void **state)
{
    (void)state;
    make_store(PATH);
    sqlite3 *rival = take_write_lock();
    assert_ok(embedded_open(&db, PATH));
    struct tier *primary = db.tiers[TIER_PRIMARY];
    struct ending put_ending;
    struct ending walk_ending;
    struct buffer position = {0};
    struct store_put put = embedded_new_put(&db, (struct sample){.number = 100}, &put_ending);
    struct tier_walk walk = {
        .call = embedded_call(&db, &walk_ending), .kind = WALK_CHANGES, .position = &position};
    primary->ops->walk(primary, &walk);
    primary->store.ops->put(&primary->store, &put);
    for (int i = 0; i < 10; i++) {
        loop_turn(db.runtime.loop, FOREVER_MS);
    }
    assert_int_equal(embedded_total(&db, TIER_PRIMARY), 100);
    assert_false(put_ending.done || walk_ending.done);

    db.runtime.stopped_clock_ms += 5;
    sqlite3_close(rival);
    assert_ok(embedded_await(&db, &put_ending));
    assert_ok(embedded_await(&db, &walk_ending));
    assert_int_equal(put.written_ms, EMBEDDED_EPOCH_MS + 5);
    assert_int_equal(walk.rows.count, 101);
    record_release(put.record);
    rows_free(&walk.rows);
    buffer_free(&position);
    embedded_close(&db);
}

static void a_waiting_write_can_time_out_or_be_cancelled(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, PATH));
    sqlite3 *rival = take_write_lock();
    db.job = job_new(&db.runtime, SECOND_MS);
    assert_fails(embedded_put(&db, TIER_PRIMARY, (struct sample){0}), ACTSTORE_TIMEOUT, "its lock");

    db.job = job_new(&db.runtime, SECOND_MS);
    struct store *primary = &db.tiers[TIER_PRIMARY]->store;
    struct ending ending;
    struct store_put put = embedded_new_put(&db, (struct sample){0}, &ending);
    primary->ops->put(primary, &put);
    loop_turn(db.runtime.loop, FOREVER_MS);
    job_cancel(&db.job);
    assert_fails(embedded_await(&db, &ending), ACTSTORE_CANCELLED, "");
    record_release(put.record);

    sqlite3_close(rival);
    db.job = job_new(&db.runtime, SECOND_MS);
    assert_ok(embedded_put(&db, TIER_PRIMARY, (struct sample){0}));
    embedded_close(&db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(new_files_are_private),
        scratch_test(a_path_is_never_a_uri),
        scratch_test(a_path_that_names_no_file_is_refused),
        scratch_test(a_newer_format_is_refused_by_name),
        scratch_test(another_programs_database_is_refused),
        scratch_test(what_is_no_database_is_refused),
        scratch_test(a_truncated_store_is_refused),
        scratch_test(a_damaged_page_fails_reads_and_writes),
        scratch_test(a_damaged_body_is_an_error_not_a_short_answer),
        scratch_test(writes_and_changes_wait_for_the_lock_while_reads_go_on),
        scratch_test(a_waiting_write_can_time_out_or_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
