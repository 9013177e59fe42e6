/* GETs of one URL on an event loop, through libcurl. Certificates are verified, and neither
 * redirects nor proxies are used. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct fetcher;

/* With a status of 0, `text` says why there was no reply; otherwise it is the body. It is lent. */
typedef void (*fetcher_callback)(long status, const char *text, void *user);

/* Borrows the strings. `ca_path` is NULL for the system's certificates. */
struct fetcher *fetcher_new(struct event_base *base, const char *url, const char *ca_path);
/* If this returns true, `done` is called once, later, within a few seconds. */
bool fetcher_get(struct fetcher *fetcher, const char *header, fetcher_callback done, void *user);
/* Nothing may be in flight. Accepts NULL. */
void fetcher_free(struct fetcher *fetcher);
