/* Keeps a failure that strikes every request from flooding the log. */
#pragma once

#include <stdint.h>

/* Zero-initialised is ready. For one thread. */
struct log_limit {
    int64_t quiet_until_ms;
    uint64_t left_out;
};

/* Logs "warning: SUBJECT: CAUSE" at most once in 10 s, with a count of the lines left out. */
void log_limited(struct log_limit *limit, const char *subject, const char *cause);
