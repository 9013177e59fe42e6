/* A host that is signalled. Each test runs in a child, since it changes how signals are handled. */
#include "io/loop.h"
#include "support/children.h"
#include "support/embedded.h"

#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SETTINGS "writers=actstore view.fill=all"

static pthread_t main_thread;
static atomic_int handled;
static atomic_int handled_elsewhere;

static void count_signal(int number)
{
    (void)number;
    handled++;
    handled_elsewhere += !pthread_equal(pthread_self(), main_thread);
}

/* Signals the whole process 10,000 times a second, with a handler that interrupts system calls. */
static void start_storm(void)
{
    main_thread = pthread_self();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct timespec period = {.tv_nsec = 100000};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    assert_int_equal(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL), 0);
}

static actstore_error *put_number(actstore_store *store, uint64_t number)
{
    return try_put(store, (struct activation){.number = number, .start_ms = 1});
}

static void blocking_calls_are_not_interrupted(void **state)
{
    (void)state;
    char cosmos[CONNECTION_SIZE];
    pid_t simulator = child_simulator(cosmos);
    pid_t child = child_fork();
    if (child == 0) {
        start_storm();
        const char *const connections[] = {"store.db", cosmos};
        for (size_t i = 0; i < COUNT_OF(connections); i++) {
            actstore_store *store = open_store(connections[i], SETTINGS);
            assert_ok(try_init(store));
            for (uint64_t number = 0; number < 100; number++) {
                assert_ok(put_number(store, number));
            }
            assert_int_equal(ask_count(store, "guest", "limit=0").count, 100);
            assert_int_equal(actstore_close(store), ACTSTORE_OK);
        }
        _exit(handled == 0 || handled_elsewhere > 0);
    }
    child_await(child);
    child_kill(simulator);
}

static void opening_waits_its_whole_timeout_for_a_lock(void **state)
{
    (void)state;
    pid_t child = child_fork();
    if (child == 0) {
        sqlite3 *locker = NULL;
        struct loop *clock = NULL;
        actstore_store *store = NULL;
        assert_ok(loop_new(&clock));
        sqlite3_open("store.db", &locker);
        assert_int_equal(sqlite3_exec(locker, "BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
        start_storm();
        int64_t began_ms = loop_tick(clock);
        assert_int_equal(actstore_open(config_of("store.db", "timeout=500ms"), &store, NULL),
                         ACTSTORE_BUSY);
        _exit(loop_tick(clock) - began_ms < 499);
    }
    child_await(child);
}

static void write_to_broken_pipe(actstore_status status, actstore_result *result,
                                 actstore_error *error, void *user)
{
    (void)status;
    (void)error;
    int *fd = user;
    *fd = (int)write(*fd, "", 1);
    actstore_result_free(result);
}

/* OpenSSL writes to a dead connection in the same way, and on the same thread. */
static void sigpipe_on_the_io_thread_never_reaches_the_host(void **state)
{
    (void)state;
    pid_t child = child_fork();
    if (child == 0) {
        int ends[2];
        signal(SIGPIPE, SIG_DFL);
        assert_int_equal(pipe(ends), 0);
        close(ends[0]);
        actstore_store *store = open_store(":memory:", "");
        actstore_metrics_async(store, 0, write_to_broken_pipe, &ends[1], NULL, NULL);
        actstore_close(store);
        _exit(ends[1] != -1);
    }
    child_await(child);
}

static void on_reply(struct watch *watch, int events)
{
    (void)watch;
    (void)events;
    _exit(0);
}

static void on_timeout(struct timer *timer)
{
    (void)timer;
    _exit(1);
}

static bool is_asleep(pid_t process)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)process);
    FILE *file = fopen(text, "r");
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    return strstr(text, ") S ");
}

static void a_reply_that_came_during_a_stop_beats_its_timeout(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = child_fork();
    if (child == 0) {
        struct loop *loop = NULL;
        struct watch watch = {.ready = on_reply, .fd = ends[0]};
        struct timer timer = {0};
        assert_ok(loop_new(&loop));
        loop_watch(loop, &watch, WATCH_READ);
        timer_start(loop, &timer, 1000, on_timeout);
        for (;;) {
            loop_turn(loop, FOREVER_MS);
        }
    }
    while (!is_asleep(child)) {
        usleep(1000);
    }
    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    assert_int_equal(write(ends[1], "", 1), 1);
    usleep(1100000);
    kill(child, SIGCONT);
    child_await(child);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(blocking_calls_are_not_interrupted),
        scratch_test(opening_waits_its_whole_timeout_for_a_lock),
        scratch_test(sigpipe_on_the_io_thread_never_reaches_the_host),
        scratch_test(a_reply_that_came_during_a_stop_beats_its_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
