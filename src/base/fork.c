#include "base/fork.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

/* A hung disk must not keep the host from starting other programs. */
#define FORK_PATIENCE_S 10
#define FORK_POLL_NS 100000

/* A fork has `turn` locked and `forking` set from its start to its end. A thread counts itself
 * among the holders and then looks at `forking`, and a fork does the reverse, so one sees the
 * other. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool forking;
static atomic_int holders;
static _Thread_local bool holding;
static bool quiet; /* under `turn`: every holder has left */
static const struct fork_handlers *_Atomic extra_handlers;

/* Written only in a new child, which has one thread. */
static uint64_t generation_now;
static bool unsafe_child;

bool forks_hold(bool hold)
{
    bool held = holding;
    holding = hold;
    if (hold && !held) {
        for (holders++; forking; holders++) {
            holders--;
            pthread_mutex_lock(&turn);
            pthread_mutex_unlock(&turn);
        }
    } else if (held && !hold) {
        holders--;
    }
    return held;
}

uint64_t fork_generation(void)
{
    return generation_now;
}

actstore_error *fork_check_owner(uint64_t generation)
{
    if (generation == generation_now) {
        return NULL;
    }
    return error_new(ACTSTORE_MISUSE,
                     "this store was opened before a fork; open a new one in the child");
}

actstore_error *fork_check_child(void)
{
    if (!unsafe_child) {
        return NULL;
    }
    return error_new(ACTSTORE_MISUSE,
                     "this process was forked while a thread was in the middle of a store's work, "
                     "so it cannot open one; fork again, or exec");
}

void fork_set_handlers(const struct fork_handlers *handlers)
{
    extra_handlers = handlers;
}

static time_t steady_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

/* A thread that holds forks back can only fork in a signal handler, and would wait for itself. */
static void before_fork(void)
{
    pthread_mutex_lock(&turn);
    forking = true;
    time_t deadline_s = steady_s() + FORK_PATIENCE_S;
    while (!(quiet = holders == 0) && !holding && steady_s() < deadline_s) {
        nanosleep(&(struct timespec){.tv_nsec = FORK_POLL_NS}, NULL);
    }
    quiet = quiet && !holding && !unsafe_child;
    if (quiet && extra_handlers) {
        extra_handlers->before();
    }
}

static void after_fork(bool is_child)
{
    if (quiet && extra_handlers) {
        extra_handlers->after(is_child);
    }
    forking = false;
    pthread_mutex_unlock(&turn);
}

static void in_parent(void)
{
    after_fork(false);
}

static void in_child(void)
{
    generation_now++;
    unsafe_child = !quiet;
    holders = 0;
    holding = false;
    after_fork(true);
}

/* At load, since registering at the first open could race with a fork. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
