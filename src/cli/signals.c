/* Waiting for whichever comes first: a signal, a callback, a descriptor or a time. */
#include "cli/cli.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define OVERDUE "the stop took too long; the next run may repeat some work"

enum {
    FATAL_SIGNAL_COUNT = 3,
    STOP_LIMIT_S = 10,
    CANCEL_LIMIT_S = 1,
    LONGEST_SLEEP_MS = 60000
};

static int wakeups = -1;
static atomic_bool woken; /* spares a system call while a wake-up is pending */
static atomic_int signal_count;
static atomic_bool stop_is_limited;

static void wake(void)
{
    if (!atomic_exchange(&woken, true)) {
        eventfd_write(wakeups, 1);
    }
}

static void on_signal(int number)
{
    int saved_errno = errno;
    int count = ++signal_count;
    if (count == FATAL_SIGNAL_COUNT) {
        signal(number, SIG_DFL);
        raise(number);
    }
    if (stop_is_limited) {
        alarm(count == 1 ? STOP_LIMIT_S : CANCEL_LIMIT_S);
    }
    wake();
    errno = saved_errno;
}

/* The library keeps to the limit unless its I/O thread is stuck: in SQLite on a dead disk, or in
 * logging to a full pipe. So this message must not block either. */
static void on_overdue(int number)
{
    (void)number;
    const char *message = cli_reports_json() ? "{\"level\":\"error\",\"message\":\"" OVERDUE "\"}\n"
                                             : "actstore: " OVERDUE "\n";
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1) {
        (void)!write(STDERR_FILENO, message, strlen(message));
    }
    _exit(EXIT_FAILURE);
}

void cli_limit_stop(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_overdue}, NULL);
    stop_is_limited = true;
}

void cli_catch_signals(void)
{
    wakeups = eventfd(0, EFD_CLOEXEC);
    if (wakeups < 0) {
        exit(cli_fail("cannot wait for signals: %s", strerror(errno)));
    }
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int cli_signal_count(void)
{
    return signal_count;
}

bool cli_await(int descriptor, short events, int64_t until_tick)
{
    struct pollfd watched[] = {{wakeups, POLLIN, 0}, {descriptor, events, 0}};
    int64_t left_ms = until_tick - clock_tick();
    poll(watched, 2,
         left_ms < 0                  ? 0
         : left_ms > LONGEST_SLEEP_MS ? LONGEST_SLEEP_MS
                                      : (int)left_ms);
    if (watched[0].revents) {
        eventfd_t count = 0;
        eventfd_read(wakeups, &count);
        woken = false;
    }
    return watched[1].revents != 0;
}

void cli_sleep_until(int64_t until_tick)
{
    cli_await(-1, 0, until_tick);
}

void cli_on_outcome(actstore_status status, actstore_result *result, actstore_error *error,
                    void *user)
{
    (void)status;
    struct outcome *outcome = user;
    outcome->result = result;
    outcome->error = error;
    outcome->ready = true;
    wake();
}
