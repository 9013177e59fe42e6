/* Calls the user's token callback, which may block, on a thread of its own. */
#pragma once

#include "base/error.h"
#include "io/settings.h"

#define TOKEN_SIZE 16384

struct token_thread;

enum token_fetch {
    TOKEN_PENDING,
    TOKEN_FAILED,
    TOKEN_FETCHED
};

actstore_error *token_thread_start(const struct settings *settings, struct token_thread **out);
/* Starts a fetch unless one is under way. When one has ended, reports it instead, and appends any
 * token to `token`. Never blocks on the callback. */
enum token_fetch token_thread_poll(struct token_thread *thread, struct buffer *token,
                                   int64_t *expires_ms);
/* Waits for a callback that is running. Accepts NULL. */
void token_thread_stop(struct token_thread *thread);
