/* Keeps a failure that strikes every request from flooding the log. */
#pragma once

#include <actstore/actstore.h>

/* Set `log`, and leave the rest zero. For one thread. */
struct log_limit {
    actstore_log_fn log; /* its `user` is NULL */
    int64_t quiet_until_tick;
    uint64_t left_out;
};

/* Logs the warning "SUBJECT: CAUSE" at most once in 10 s, with a count of the lines left out. */
void log_limited(struct log_limit *limit, const char *subject, const char *cause);
