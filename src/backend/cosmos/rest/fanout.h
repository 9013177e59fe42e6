/* Requests to several ranges at once, as one call. The first failure cancels the others. */
#pragma once

#include "backend/cosmos/rest/request.h"
#include "io/join.h"

struct fanout;

/* Called for each success, with the request's `index`. The reply is lent. */
typedef actstore_error *fanout_page(struct fanout *fanout, size_t index, const struct reply *reply);

struct fanout {
    bool range_gone; /* out, with no error: some pages are missing, as the layout has changed */

    /* Private. */
    struct call call;
    fanout_page *on_page;
    struct job job;
    struct join join;
};

/* `call` finishes after fanout_end, when every request has. */
void fanout_begin(struct fanout *fanout, struct call call, fanout_page *on_page);
/* A request for the caller to fill and send. NULL if the fan-out has failed, for want of memory. */
struct request *fanout_add(struct fanout *fanout, struct container *container,
                           enum request_kind kind, size_t index);
/* No more will be added. */
void fanout_end(struct fanout *fanout);
