/* The control documents in which persisters keep their state. */
#pragma once

#include "mux/mux.h"

#include <inttypes.h>

/* How long one change to such a document may take. */
#define DOC_TIMEOUT_MS (5 * SECOND_MS)

#define DOC_PREFIX "|persist|"

/* This one holds a random name, so that a new store at an old address is seen to be new. */
#define IDENTITY_ID DOC_PREFIX "identity"

/* For the `edit` of that document: gives the store its name, unless it has one. */
static inline void identity_edit(struct runtime *runtime, struct span body, struct buffer *next)
{
    if (body.length == 0) {
        buffer_printf(next, "{\"name\":\"%016" PRIx64 "\"}", runtime_random(runtime));
    }
}

static inline uint64_t identity_of(struct span body)
{
    struct span name = json_member(body, "name");
    return hash_bytes(name.data, name.length);
}
