/* Waiting for whichever comes first: a signal, a callback or a time. */
#include "cli.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum {
    FATAL_SIGNAL_COUNT = 3,
    LONGEST_SLEEP_MS = 60000
};

static sem_t wakeups;
static atomic_int signal_count;

static void on_signal(int number)
{
    if (++signal_count == FATAL_SIGNAL_COUNT) {
        signal(number, SIG_DFL);
        raise(number);
    }
    sem_post(&wakeups);
}

void cli_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sem_init(&wakeups, 0, 0);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int cli_signal_count(void)
{
    return signal_count;
}

int64_t cli_steady_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void cli_sleep_until(int64_t until_ms)
{
    int64_t latest_ms = cli_steady_ms() + LONGEST_SLEEP_MS;
    until_ms = until_ms < latest_ms ? until_ms : latest_ms;
    struct timespec until = {(time_t)(until_ms / 1000), (long)(until_ms % 1000) * 1000000};
    sem_clockwait(&wakeups, CLOCK_MONOTONIC, &until);
}

void cli_wake(void)
{
    sem_post(&wakeups);
}

void cli_on_outcome(actstore_status status, actstore_result *result, actstore_error *error,
                    void *user)
{
    (void)status;
    struct outcome *outcome = user;
    outcome->result = result;
    outcome->error = error;
    outcome->ready = true;
    cli_wake();
}
