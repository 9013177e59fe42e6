#include "io/runtime.h"

#include "base/fork.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static int64_t system_wall_ms(const struct runtime *runtime)
{
    (void)runtime;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

void runtime_init(struct runtime *runtime, struct loop *loop, const struct settings *settings,
                  uint64_t seed)
{
    *runtime = (struct runtime){.loop = loop,
                                .settings = settings,
                                .wall_ms = system_wall_ms,
                                .random_state = seed,
                                .metrics.opened_tick = loop_tick(loop)};
    atomic_init(&runtime->stopped_clock_ms, settings->clock_now_ms);
    TAILQ_INIT(&runtime->waiting);
}

int64_t runtime_wall_ms(const struct runtime *runtime)
{
    int64_t stopped_ms = runtime->stopped_clock_ms;
    return stopped_ms != SETTING_UNSET ? stopped_ms : runtime->wall_ms(runtime);
}

uint64_t runtime_random(struct runtime *runtime)
{
    return random_next(&runtime->random_state);
}

void runtime_log(const struct runtime *runtime, int32_t level, const char *format, ...)
{
    if (!runtime->settings->log) {
        return;
    }
    char message[2 * ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    message_sanitize(message);
    bool held = forks_hold(false);
    runtime->settings->log(level, message, runtime->settings->log_user);
    forks_hold(held);
}
