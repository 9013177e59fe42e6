/* The machine's monotonic clock, for code that has no loop to ask. */
#pragma once

#include "base/util.h"

#include <time.h>

/* Milliseconds since some moment in the past. Only differences mean anything. */
static inline int64_t clock_tick(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}
