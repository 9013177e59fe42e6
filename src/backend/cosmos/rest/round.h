/* Requests to several ranges at once, as one call. The first failure cancels the others. */
#pragma once

#include "backend/cosmos/rest/request.h"

struct round {
    /* Finishes when every request has. Its user fills it, and `on_page`, before round_begin. */
    struct call call;
    /* Called for each success, with the request's `index`. */
    actstore_error *(*on_page)(struct round *round, size_t index, const struct reply *reply);
    bool range_gone; /* out, with no error: some pages are missing, as the layout has changed */

    /* Private. */
    struct job job;
    size_t pending;
    actstore_error *error;
};

void round_begin(struct round *round);
/* A request for the caller to fill and send. NULL if the round has failed, for want of memory. */
struct request *round_add(struct round *round, struct container *container, enum request_kind kind,
                          size_t index);
/* No more will be added. */
void round_end(struct round *round);
