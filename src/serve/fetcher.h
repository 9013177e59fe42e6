/* GETs of one URL on an event loop, through libcurl. Certificates are verified, and neither
 * redirects nor proxies are used. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct fetcher;

/* With a status of 0, `text` says why there was no reply; otherwise it is the body. It is lent. */
typedef void (*fetcher_callback)(long status, const char *text, void *user);

/* How to reach the server. Each may be NULL. */
struct fetcher_options {
    const char *ca_path;          /* in place of the system's certificates */
    const char *certificate_path; /* a PEM certificate chain to show the server */
    const char *key_path;         /* and its private key */
    const char *address;          /* HOST:PORT to connect to, in place of the URL's */
};

/* Borrows the strings. */
struct fetcher *fetcher_new(struct event_base *base, const char *url,
                            const struct fetcher_options *options);
/* If this returns true, `done` is called once, later, within a few seconds. */
bool fetcher_get(struct fetcher *fetcher, const char *header, fetcher_callback done, void *user);
/* Nothing may be in flight. Accepts NULL. */
void fetcher_free(struct fetcher *fetcher);
