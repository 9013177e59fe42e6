#include "serve/log_limit.h"

#include "base/clock.h"
#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    QUIET_MS = 10000
};

void log_limited(struct log_limit *limit, const char *subject, const char *cause)
{
    int64_t now_tick = clock_tick();
    if (now_tick < limit->quiet_until_tick) {
        limit->left_out++;
        return;
    }
    char message[2 * ERROR_MESSAGE_SIZE];
    if (limit->left_out) {
        snprintf(message, sizeof message, "%s: %s (and %" PRIu64 " more not shown)", subject, cause,
                 limit->left_out);
    } else {
        snprintf(message, sizeof message, "%s: %s", subject, cause);
    }
    limit->log(ACTSTORE_LOG_WARNING, message, NULL);
    limit->left_out = 0;
    limit->quiet_until_tick = now_tick + QUIET_MS;
}
