/* Reads a container's definition from the service's JSON. No I/O. */
#pragma once

#include "backend/cosmos/rest/client.h"

/* From 1 to below FOREVER_MS. It is stored in positions and control documents: never change it. */
static inline int64_t incarnation_of(struct span resource_id)
{
    return 1 + (int64_t)(hash_bytes(resource_id.data, resource_id.length) % (FOREVER_MS - 1));
}

/* ACTSTORE_SETUP if the container has another partition key than its plan. */
actstore_error *definition_read(struct span json, const struct container_plan *plan,
                                struct definition *out);
/* Whether the definition's policy indexes the values at a path such as "/_c/nspath". */
bool definition_indexes(struct span json, const char *path);
