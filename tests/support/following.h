/* Followers of the namespace "guest", as tests like to use them. */
#pragma once

#include "support/client.h"

/* `token` may be NULL. */
actstore_error *try_follow(actstore_store *store, const char *terms, const char *token,
                           actstore_stream **out);
actstore_stream *follow(actstore_store *store, const char *terms);
/* Replaces a follower without a filter by one that resumes from its token. */
void resume(actstore_store *store, actstore_stream **stream);
