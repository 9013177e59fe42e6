/* One read of the store on behalf of a request, from its wait for memory to its reply. */
#pragma once

#include "serve/api.h"
#include "serve/parameters.h"
#include "serve/reply.h"

/* Both copy their inputs, and lead to the reply. */
void read_record(struct api *api, const struct reply *reply, const char *ns,
                 const struct resource *resource);
void read_list(struct api *api, const struct reply *reply, const char *ns,
               const struct parameters *parameters);
