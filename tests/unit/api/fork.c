/* A host that forks. */
#include "base/fork.h"
#include "api/handle.h"
#include "backend/sqlite/database.h"
#include "support/children.h"
#include "support/embedded.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SETTINGS "writers=actstore view.fill=all"

static char cosmos[CONNECTION_SIZE];

static actstore_error *put_number(actstore_store *store, const char *ns, uint64_t number)
{
    return try_put(store, (struct activation){.ns = ns, .number = number, .start_ms = 1});
}

static uint64_t count_of(actstore_store *store, const char *ns)
{
    return ask_count(store, ns, "limit=0").count;
}

/* A daemon puts 100 records, and stops after every tenth until this process has counted. Closing
 * the file here deletes its log, unless the daemon holds a lock. */
static void daemonise(bool closes_inherited)
{
    int counted[2];
    int stored[2];
    char byte = 0;
    assert_int_equal(pipe(counted) | pipe(stored) | prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t starter = child_fork();
    if (starter == 0) {
        actstore_store *inherited = open_store("store.db", "");
        assert_ok(put_number(inherited, NULL, 0));
        assert_int_equal(daemon(1, 1), 0);
        alarm(60);
        /* It closes what it does not know, and those numbers come to mean other files. */
        int first = stored[1] + 1;
        for (int fd = first; fd < first + 32; fd++) {
            close(fd);
        }
        for (int fd = first; fd < first + 8; fd++) {
            assert_int_equal(dup2(counted[0], fd), fd);
        }
        assert_int_equal(read(counted[0], &byte, 1), 1);
        actstore_store *store = open_store("store.db", "");
        actstore_close(closes_inherited ? inherited : NULL);
        for (int fd = first; fd < first + 8; fd++) {
            assert_true(fcntl(fd, F_GETFD) >= 0);
        }
        for (uint64_t number = 1; number <= 100; number++) {
            assert_ok(put_number(store, NULL, number));
            assert_true(number % 10 ||
                        (write(stored[1], "", 1) == 1 && read(counted[0], &byte, 1) == 1));
        }
        _exit(0);
    }
    close(stored[1]);
    child_await(starter);
    for (uint64_t expected = 1; expected <= 101; expected += 10) {
        actstore_store *store = open_store("store.db", "");
        uint64_t count = count_of(store, "guest");
        actstore_close(store);
        assert_int_equal(count, expected);
        assert_int_equal(write(counted[1], "", 1), 1);
        assert_int_equal(read(stored[0], &byte, 1), expected < 101);
    }
    int status = -1;
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
    close(counted[0]);
    close(counted[1]);
    close(stored[0]);
}

static void a_daemon_loses_nothing(void **state)
{
    (void)state;
    daemonise(false);
}

static void a_daemon_may_close_what_it_inherited(void **state)
{
    (void)state;
    daemonise(true);
}

static void use_inherited(actstore_store *store, actstore_stream *stream)
{
    actstore_error *error = NULL;
    actstore_stream *other = NULL;
    const char *token = NULL;
    assert_fails(put_number(store, "inherited", 2), ACTSTORE_MISUSE, "before a fork");
    assert_fails(try_get(store, "inherited", 1), ACTSTORE_MISUSE, "before a fork");
    assert_int_equal(actstore_metrics(store, 0, NULL, NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_persist(store, "changes", "view", 0, NULL, NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_set_clock(store, 1, NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_set_key(store, "a2V5", NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_export(store, NULL, &other, NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_stream_token(stream, &token, NULL), ACTSTORE_MISUSE);
    actstore_stream_next(stream, NULL, &error);
    assert_fails(error, ACTSTORE_MISUSE, "before a fork");
    actstore_cancel(store, 0);
    actstore_persist_stop(store);
    assert_int_equal(actstore_close(store), ACTSTORE_OK);
    actstore_stream_free(stream);
}

static void what_is_inherited_is_refused_and_the_parent_goes_on(void **state)
{
    (void)state;
    const char *const connections[] = {"store.db", ":memory:", cosmos};
    for (size_t i = 0; i < COUNT_OF(connections); i++) {
        actstore_store *store = open_store(connections[i], SETTINGS);
        actstore_query *query = query_of("inherited", "since=0");
        actstore_stream *stream = NULL;
        assert_ok(try_init(store));
        assert_ok(put_number(store, "inherited", 1));
        assert_int_equal(actstore_follow(store, query, NULL, &stream, NULL), ACTSTORE_OK);
        pid_t child = child_fork();
        if (child == 0) {
            use_inherited(store, stream);
            _exit(0);
        }
        child_await(child);
        assert_ok(put_number(store, "inherited", 3));
        assert_numbers(ask_list(store, "inherited", "limit=0"), "3 1");
        assert_int_equal(actstore_stream_next(stream, NULL, NULL), ACTSTORE_OK);
        actstore_stream_free(stream);
        actstore_query_free(query);
        actstore_close(store);
    }
}

struct busy {
    const char *connection;
    actstore_store *store;
    atomic_bool done;
    atomic_uint_fast64_t puts;
};

static void *keep_putting(void *user)
{
    struct busy *busy = user;
    while (!busy->done) {
        assert_ok(put_number(busy->store, "parent", ++busy->puts));
    }
    return NULL;
}

static void *keep_opening(void *user)
{
    struct busy *busy = user;
    while (!busy->done) {
        actstore_close(open_store(busy->connection, ""));
        actstore_query_free(query_of("guest", "since=2024-01-01T00:00:00Z"));
    }
    return NULL;
}

/* The host's own use of SQLite, on another database. */
static void *keep_querying(void *user)
{
    struct busy *busy = user;
    while (!busy->done) {
        run_sql(":memory:", "SELECT randomblob(100000)");
    }
    return NULL;
}

static void fork_among_threads(const char *connection, size_t thread_count)
{
    static void *(*const jobs[])(void *) = {keep_putting, keep_putting, keep_opening,
                                            keep_querying};
    const uint64_t children = 40;
    struct busy busy = {.connection = connection, .store = open_store(connection, SETTINGS)};
    pthread_t threads[COUNT_OF(jobs)];
    assert_ok(try_init(busy.store));
    for (size_t i = 0; i < thread_count; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, jobs[i], &busy), 0);
    }
    for (uint64_t number = 0; number < children; number++) {
        pid_t child = child_fork();
        if (child == 0) {
            actstore_close(busy.store);
            actstore_store *own = open_store(connection, "");
            actstore_query_free(query_of("guest", "since=2024-01-01T00:00:00Z"));
            assert_ok(put_number(own, "children", number));
            actstore_close(own);
            _exit(0);
        }
        child_await(child);
    }
    busy.done = true;
    for (size_t i = 0; i < thread_count; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(count_of(busy.store, "children"), children);
    assert_int_equal(count_of(busy.store, "parent"), busy.puts);
    actstore_close(busy.store);
}

static void other_threads_may_be_inside_the_library(void **state)
{
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* its allocator's own locks are inherited */
#endif
    fork_among_threads("store.db", 4);
    assert_int_equal(
        run_sql("store.db", "SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    fork_among_threads(cosmos, 3);
}

static sem_t entered;
static sem_t released;

static void wait_in_callback(actstore_status status, actstore_result *result, actstore_error *error,
                             void *user)
{
    (void)status;
    (void)user;
    actstore_result_free(result);
    actstore_error_free(error);
    sem_post(&entered);
    sem_wait(&released);
}

static int commit_slowly(void *committed)
{
    sem_post(&entered);
    usleep(200000);
    *(atomic_bool *)committed = true;
    return 0;
}

static void *put_one(void *store)
{
    assert_ok(put_number(store, NULL, 1));
    return NULL;
}

/* A child that closed a connection in a transaction would roll it back in the shared memory. */
static void a_fork_waits_for_a_commit(void **state)
{
    (void)state;
    atomic_bool committed = false;
    pthread_t thread;
    actstore_store *store = open_store("store.db", "");
    sem_init(&entered, 0, 0);
    sqlite3_commit_hook(sqlite_tier_of(&store->tiers[TIER_PRIMARY]->store)->database->connection,
                        commit_slowly, &committed);
    assert_int_equal(pthread_create(&thread, NULL, put_one, store), 0);
    sem_wait(&entered);
    pid_t child = child_fork();
    if (child == 0) {
        _exit(0);
    }
    bool waited = committed;
    pthread_join(thread, NULL);
    actstore_close(store);
    child_await(child);
    assert_true(waited);
}

/* As in Python and Node.js, where a callback waits for the thread that forks. */
static void a_fork_does_not_wait_for_a_callback(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", "");
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    actstore_metrics_async(store, 0, wait_in_callback, NULL, NULL, NULL);
    sem_wait(&entered);
    pid_t child = child_fork();
    if (child == 0) {
        assert_ok(put_number(open_store("store.db", ""), NULL, 1));
        _exit(0);
    }
    child_await(child);
    sem_post(&released);
    assert_int_equal(count_of(store, "guest"), 1);
    actstore_close(store);
}

/* As from a signal handler that has interrupted the library. */
static void a_fork_that_cannot_wait_leaves_a_child_that_refuses_to_open(void **state)
{
    (void)state;
    actstore_config *config = config_of("store.db", "");
    forks_hold(true);
    pid_t child = child_fork();
    forks_hold(false);
    if (child == 0) {
        actstore_store *store = NULL;
        _exit(actstore_open(config, &store, NULL) != ACTSTORE_MISUSE);
    }
    child_await(child);
    actstore_close(open_store("store.db", ""));
    actstore_config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_daemon_loses_nothing),
        scratch_test(a_daemon_may_close_what_it_inherited),
        scratch_test(what_is_inherited_is_refused_and_the_parent_goes_on),
        scratch_test(other_threads_may_be_inside_the_library),
        scratch_test(a_fork_waits_for_a_commit),
        scratch_test(a_fork_does_not_wait_for_a_callback),
        scratch_test(a_fork_that_cannot_wait_leaves_a_child_that_refuses_to_open),
    };
    pid_t simulator = child_simulator(cosmos);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    child_kill(simulator);
    return failures;
}
