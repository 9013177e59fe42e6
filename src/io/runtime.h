/* What a handle's parts are handed: the loop, the wall clock, randomness, HTTP, the log. */
#pragma once

#include "base/list.h"
#include "io/loop.h"
#include "io/metrics.h"
#include "io/settings.h"

#include <stdatomic.h>

struct call;
struct transport;

/* For the I/O thread only, except `stopped_clock_ms`. */
struct runtime {
    struct loop *loop;
    const struct settings *settings;
    struct transport *transport; /* on SQLite, NULL until an archive needs one */
    /* Epoch milliseconds on this machine, which may disagree with the service. */
    int64_t (*wall_ms)(const struct runtime *runtime);
    _Atomic int64_t stopped_clock_ms; /* overrides wall_ms unless SETTING_UNSET */
    uint64_t random_state;
    struct metrics metrics;

    TAILQ_HEAD(, call) waiting; /* see call_wait */
    size_t background;          /* work in flight that no operation waits for */
    bool stopping;              /* every job now fails with ACTSTORE_CLOSED */
};

/* Uses the system's clock; a test then replaces `wall_ms`. */
void runtime_init(struct runtime *runtime, struct loop *loop, const struct settings *settings,
                  uint64_t seed);
int64_t runtime_wall_ms(const struct runtime *runtime);
/* For jitter and names, not for secrets. */
uint64_t runtime_random(struct runtime *runtime);
/* Lets forks through, so never with a lock held or inside a SQLite transaction. */
void runtime_log(const struct runtime *runtime, int32_t level, const char *format, ...)
    PRINTF_LIKE(3, 4);

static inline int64_t runtime_tick(const struct runtime *runtime)
{
    return loop_tick(runtime->loop);
}
