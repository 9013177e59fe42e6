/* One read of the store on behalf of a request, from its wait for memory to its reply. */
#pragma once

#include "serve/api.h"
#include "serve/parameters.h"
#include "serve/reply.h"

/* Copies its inputs, and leads to the reply. A record that is missing is awaited for `wait_s`. */
void read_begin(struct api *api, const struct reply *reply, const char *ns,
                const struct resource *resource, const struct parameters *parameters,
                int64_t wait_s);
