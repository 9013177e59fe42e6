/* Requests to several ranges at once, as one call. The first failure cancels the others. */
#pragma once

#include "backend/cosmos/rest/request.h"
#include "io/join.h"

struct fanout {
    /* Finishes when every request has. Its user fills it, and `on_page`, before fanout_begin. */
    struct call call;
    /* Called for each success, with the request's `index`. */
    actstore_error *(*on_page)(struct fanout *fanout, size_t index, const struct reply *reply);
    bool range_gone; /* out, with no error: some pages are missing, as the layout has changed */

    /* Private. */
    struct job job;
    struct join join;
};

void fanout_begin(struct fanout *fanout);
/* A request for the caller to fill and send. NULL if the fan-out has failed, for want of memory. */
struct request *fanout_add(struct fanout *fanout, struct container *container,
                           enum request_kind kind, size_t index);
/* No more will be added. */
void fanout_end(struct fanout *fanout);
