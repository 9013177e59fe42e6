/* --controller URL: OpenWhisk's own controller says whose credentials these are. */
#pragma once

#include "base/error.h"
#include "serve/credentials.h"
#include "serve/fetcher.h"

#include <event2/event.h>
#include <stdint.h>

struct controller;

struct controller_options {
    const char *url;
    struct fetcher_options connection;
    bool allows_plain_http; /* beyond loopback */
    int64_t remember_s;     /* how long accepted credentials are believed */
    actstore_log_fn log;
};

/* One request's question. It must live until it is answered. */
struct question {
    /* `ns` is lent, and is set only with IDENTITY_KNOWN. */
    void (*answer)(struct question *question, enum identity identity, const char *ns);
    struct question *next; /* private */
};

/* A URL that will not do is ACTSTORE_INVALID. */
actstore_error *controller_open(struct event_base *base, const struct controller_options *options,
                                struct controller **out);
/* Answers exactly once, and before returning if it remembers. `credentials` are those of `token`.
 */
void controller_ask(struct controller *controller, const char *token,
                    const struct credentials *credentials, struct question *question);
/* Every question must have been answered. Accepts NULL. */
void controller_free(struct controller *controller);
