/* Finding, creating and changing a container. */
#pragma once

#include "backend/cosmos/rest/client.h"

struct provision {
    struct call call;
    bool create; /* the database and the container, if it is missing; and correct an owned one */
    bool change_ttl; /* of one that exists */
    int64_t ttl_s;   /* in for those two, and out as found or set; 0 if nothing expires */
    bool existed;    /* out */
};

void container_provision(struct container *container, struct provision *provision);
/* The JSON with which a new container is created. */
void provision_append_definition(struct buffer *out, const struct container_plan *plan,
                                 int64_t ttl_s);
