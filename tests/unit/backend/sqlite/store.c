/* A SQLite store through the public API, among other processes and failures. A child cannot use
 * cmocka, so it reports through its exit status and shared memory. */
#include "support/embedded.h"

#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATH "store.db"
#define REQUIRE(condition) require((condition), #condition)

enum {
    WRITERS = 4,
    WINDOW = 256,
    NUMBERS_EACH = 1 << 18,
    NOBODY = 65534,
    WATCHDOG_S = 120
};

/* Shared with the children. Writer N puts the records numbered from N * NUMBERS_EACH. */
static struct shared {
    atomic_bool stop;
    atomic_uint acknowledged[WRITERS];
    bool stored[WRITERS * NUMBERS_EACH];
} * shared;

static sem_t window;
static actstore_error *_Atomic first_failure;

static void require(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "in a child: %s does not hold\n", condition);
        _exit(1);
    }
}

static void require_error(actstore_error *error, actstore_status status, const char *words)
{
    const char *message = actstore_error_message(error);
    if (actstore_error_status(error) != status || !strstr(message, words)) {
        fprintf(stderr, "in a child: expected %s \"%s\", got \"%s\"\n",
                actstore_status_name(status), words, message);
        _exit(1);
    }
    actstore_error_free(error);
}

static actstore_error *try_open(actstore_store **store)
{
    actstore_config *config = NULL;
    actstore_error *error = NULL;
    if (actstore_config_new(&config, &error) == ACTSTORE_OK &&
        actstore_config_set(config, "connection", PATH, &error) == ACTSTORE_OK) {
        actstore_open(config, store, &error);
    }
    actstore_config_free(config);
    return error;
}

static void on_put(actstore_status status, actstore_result *result, actstore_error *error,
                   void *user)
{
    bool *stored = user;
    if (status == ACTSTORE_OK) {
        *stored = true;
        shared->acknowledged[(stored - shared->stored) / NUMBERS_EACH]++;
    }
    actstore_error *none = NULL;
    if (!atomic_compare_exchange_strong(&first_failure, &none, error)) {
        actstore_error_free(error);
    }
    actstore_result_free(result);
    sem_post(&window);
}

/* Writes flat out, until `count` are done, one has failed, or it is told to stop. */
static actstore_error *put_records(actstore_store *store, unsigned first, unsigned count)
{
    struct buffer json = {0};
    actstore_error *refusal = NULL;
    sem_init(&window, 0, WINDOW);
    for (unsigned n = first; n < first + count && !first_failure && !shared->stop; n++) {
        sample_render((struct sample){.number = n, .start_ms = n, .padding = 100}, &json);
        sem_wait(&window);
        actstore_status status = actstore_put_async(store, json.data, json.length, 0, on_put,
                                                    &shared->stored[n], NULL, &refusal);
        if (status != ACTSTORE_OK) {
            on_put(status, NULL, refusal, &shared->stored[n]);
        }
    }
    for (int i = 0; i < WINDOW; i++) {
        sem_wait(&window);
    }
    sem_destroy(&window);
    buffer_free(&json);
    return atomic_exchange(&first_failure, NULL);
}

/* UINT64_MAX on failure. */
static uint64_t count_records(actstore_store *store)
{
    actstore_query *query = NULL;
    actstore_result *result = NULL;
    uint64_t count = UINT64_MAX;
    if (actstore_query_new("ns", &query, NULL) == ACTSTORE_OK &&
        actstore_count(store, query, &result, NULL) == ACTSTORE_OK) {
        count = actstore_result_count(result);
    }
    actstore_result_free(result);
    actstore_query_free(query);
    return count;
}

static pid_t spawn(void (*work)(unsigned writer), unsigned writer)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(WATCHDOG_S);
        work(writer);
        _exit(0);
    }
    return child;
}

static int reap(pid_t child)
{
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void await_progress(pid_t child, unsigned writer, unsigned count)
{
    while (shared->acknowledged[writer] < count) {
        assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
        usleep(500);
    }
}

/* Returns how many were acknowledged. */
static unsigned assert_nothing_lost(void)
{
    actstore_store *store = NULL;
    assert_ok(try_open(&store));
    unsigned count = 0;
    for (unsigned n = 0; n < COUNT_OF(shared->stored); n++) {
        if (shared->stored[n]) {
            char id[ACTIVATION_ID_SIZE];
            activation_id(n, id);
            assert_int_equal(actstore_get(store, "ns", id, ACTSTORE_GET_RECORD, NULL, NULL), 0);
            count++;
        }
    }
    actstore_close(store);
    assert_true(run_sql(PATH, "SELECT min(integrity_check = 'ok') FROM pragma_integrity_check"));
    return count;
}

static void write_until_stopped(unsigned writer)
{
    actstore_store *store = NULL;
    require_error(try_open(&store), ACTSTORE_OK, "");
    require_error(put_records(store, writer * NUMBERS_EACH, NUMBERS_EACH), ACTSTORE_OK, "");
    REQUIRE(shared->stop);
    actstore_close(store);
}

/* No writer lets up until each has had its share, so one that starved would fail the test. */
static void several_writers_all_make_progress(void **state)
{
    (void)state;
    pid_t children[WRITERS];
    for (unsigned i = 0; i < WRITERS; i++) {
        children[i] = spawn(write_until_stopped, i);
    }
    for (unsigned i = 0; i < WRITERS; i++) {
        await_progress(children[i], i, 4 * WINDOW);
    }
    shared->stop = true;
    for (unsigned i = 0; i < WRITERS; i++) {
        assert_int_equal(reap(children[i]), 0);
    }
    unsigned acknowledged = assert_nothing_lost();
    assert_int_equal(run_sql(PATH, "SELECT count(status) FROM primary_rows"), acknowledged);
}

static void write_one(unsigned writer)
{
    actstore_store *store = NULL;
    require_error(try_open(&store), ACTSTORE_OK, "");
    require_error(put_records(store, writer, 1), ACTSTORE_OK, "");
    actstore_close(store);
}

static void several_processes_create_one_file(void **state)
{
    (void)state;
    for (int round = 0; round < 10; round++) {
        pid_t children[2 * WRITERS];
        for (unsigned i = 0; i < COUNT_OF(children); i++) {
            children[i] = spawn(write_one, i);
        }
        for (unsigned i = 0; i < COUNT_OF(children); i++) {
            assert_int_equal(reap(children[i]), 0);
        }
        assert_int_equal(assert_nothing_lost(), COUNT_OF(children));
        assert_int_equal(unlink(PATH), 0);
    }
}

static void sigkill_loses_nothing_that_was_acknowledged(void **state)
{
    (void)state;
    for (unsigned i = 0; i < WRITERS; i++) {
        pid_t child = spawn(write_until_stopped, i);
        await_progress(child, i, 1 + i * WINDOW);
        usleep(700 * i);
        assert_int_equal(kill(child, SIGKILL), 0);
        assert_int_equal(WTERMSIG(reap(child)), SIGKILL);
    }
    assert_true(assert_nothing_lost() > 6 * WINDOW);
}

static void fill_the_disk(unsigned writer)
{
    struct rlimit unlimited;
    REQUIRE(getrlimit(RLIMIT_FSIZE, &unlimited) == 0);
    signal(SIGXFSZ, SIG_IGN);
    actstore_store *store = NULL;
    require_error(try_open(&store), ACTSTORE_OK, "");
    require_error(put_records(store, 0, WINDOW), ACTSTORE_OK, "");
    rlim_t room = (rlim_t)file_size(PATH "-wal") + (1 << 20);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, unlimited.rlim_max}) == 0);
    require_error(put_records(store, WINDOW, 20000), ACTSTORE_FULL, PATH "\": the disk is full");
    uint64_t count = count_records(store);
    REQUIRE(count >= shared->acknowledged[writer] && count < 20000);

    REQUIRE(setrlimit(RLIMIT_FSIZE, &unlimited) == 0);
    require_error(put_records(store, 0, (unsigned)count + 2 * WINDOW), ACTSTORE_OK, "");
    actstore_close(store);
}

static void a_full_disk_is_named_and_outlived(void **state)
{
    (void)state;
    assert_int_equal(reap(spawn(fill_the_disk, 0)), 0);
    assert_true(assert_nothing_lost() >= 3 * WINDOW);
}

/* Permissions do not bind root. */
static void give_up_root(void)
{
    REQUIRE(geteuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0));
}

static void read_but_fail_to_write(unsigned writer)
{
    give_up_root();
    actstore_store *store = NULL;
    require_error(try_open(&store), ACTSTORE_OK, "");
    REQUIRE(count_records(store) == 1);
    require_error(put_records(store, writer, 1), ACTSTORE_DENIED, PATH "\": read-only");
    REQUIRE(count_records(store) == 1);
    actstore_close(store);
}

static void fail_to_open(unsigned writer)
{
    (void)writer;
    give_up_root();
    actstore_store *store = NULL;
    require_error(try_open(&store), ACTSTORE_DENIED, "permission");
}

static void run_with_modes(mode_t folder, mode_t file, void (*work)(unsigned))
{
    assert_int_equal(chmod(PATH, file), 0);
    assert_int_equal(chmod(".", folder), 0);
    int status = reap(spawn(work, 1));
    assert_int_equal(chmod(".", S_IRWXU), 0);
    assert_int_equal(status, 0);
}

static void permissions_are_named(void **state)
{
    (void)state;
    assert_int_equal(reap(spawn(write_one, 0)), 0);
    run_with_modes(0777, 0000, fail_to_open);
    /* Even a reader has to create the -wal and -shm files, unless they are there. */
    run_with_modes(0555, 0444, fail_to_open);
    run_with_modes(0777, 0444, read_but_fail_to_write);
    run_with_modes(0555, 0444, read_but_fail_to_write);
}

static void the_file_levels_off_as_records_expire(void **state)
{
    (void)state;
    int64_t now_ms = EMBEDDED_EPOCH_MS;
    int64_t sizes[5];
    for (unsigned round = 0; round < COUNT_OF(sizes); round++) {
        actstore_store *store = NULL;
        assert_ok(try_open(&store));
        assert_int_equal(actstore_set_clock(store, now_ms, NULL), ACTSTORE_OK);
        assert_ok(put_records(store, round * 10000, 10000));
        assert_int_equal(count_records(store), 10000);
        now_ms += 7 * DAY_MS;
        assert_int_equal(actstore_set_clock(store, now_ms, NULL), ACTSTORE_OK);
        assert_int_equal(count_records(store), 0);
        actstore_close(store);
        sizes[round] = file_size(PATH) + file_size(PATH "-wal");
    }
    assert_in_range(sizes[4], sizes[0], sizes[0] + sizes[0] / 5);
}

static int begin(void **state)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared == MAP_FAILED ? -1 : enter_scratch_folder(state);
}

static int end(void **state)
{
    shared->stop = true;
    munmap(shared, sizeof *shared);
    return leave_scratch_folder(state);
}

#define store_test(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        store_test(several_writers_all_make_progress),
        store_test(several_processes_create_one_file),
        store_test(sigkill_loses_nothing_that_was_acknowledged),
        store_test(a_full_disk_is_named_and_outlived),
        store_test(permissions_are_named),
        store_test(the_file_levels_off_as_records_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
