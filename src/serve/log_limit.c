#include "serve/log_limit.h"

#include "cli/cli.h"

#include <inttypes.h>

enum {
    QUIET_MS = 10000
};

void log_limited(struct log_limit *limit, const char *subject, const char *cause)
{
    int64_t now_ms = cli_steady_ms();
    if (now_ms < limit->quiet_until_ms) {
        limit->left_out++;
        return;
    }
    if (limit->left_out) {
        cli_note("warning: %s: %s (and %" PRIu64 " more not shown)", subject, cause,
                 limit->left_out);
    } else {
        cli_note("warning: %s: %s", subject, cause);
    }
    *limit = (struct log_limit){.quiet_until_ms = now_ms + QUIET_MS};
}
