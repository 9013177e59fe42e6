/* Some records as server-sent events, written out once however many clients get them. Each client's
 * connection refers to the parts that it wants, and the last to let go frees it. The store's thread
 * fills a shipment, and then leaves it to the endpoint's. */
#pragma once

#include "base/buffer.h"
#include "serve/budget.h"

#include <event2/buffer.h>

struct shipment {
    uint64_t serial;    /* never 0, and never given out again */
    struct claim claim; /* ended with it, if it is given one */

    /* Private to shipment.c. */
    size_t references;
    struct buffer text;
    struct buffer places;
};

/* On the endpoint's thread. NULL without memory. */
struct shipment *shipment_new(void);
/* Accepts NULL. */
void shipment_release(struct shipment *shipment);

/* `id` resumes just after the record. False without memory. */
bool shipment_add(struct shipment *shipment, struct span record, const char *id);
size_t shipment_count(const struct shipment *shipment);
size_t shipment_bytes(const struct shipment *shipment);
struct span shipment_record(const struct shipment *shipment, size_t index);

/* Appends the events that `wanted` marks, or all if it is NULL. False without memory. */
bool shipment_lend(struct shipment *shipment, const bool *wanted, struct evbuffer *out);
