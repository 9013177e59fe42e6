/* Where a source keeps its state, such as its position, between runs.
 *
 * The state says what the sink already has, so it must share the sink's fate: if the sink is
 * deleted and the state survives, records are skipped. For a sink in the store, the state is
 * therefore in control documents of the view. Any other sink keeps it itself. */
#pragma once

#include "mux/mux.h"

#include <inttypes.h>

/* Kafka keeps a consumer group's offsets, and cannot share that fate. So a group is named after its
 * sink, its topic and a number that is the sink's own, and a new sink starts a new group. */
#define GROUP_FORMAT "actstore-%s-%s-%016" PRIx64

/* ---- In the view ---- */

/* How long one change to a control document may take. */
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

/* ---- In the sink ---- */

/* What a sink keeps for its source. It has one value for each topic, and for each primary. */
struct kept_state {
    struct buffer value; /* JSON as last seen, and empty if it never was */

    /* For the change feed. */
    struct tier_definition primary; /* the one that `value` is about */
    /* 0, or there is no value, but the sink has followed another primary up to this time. */
    int64_t displaced_ms;
};

/* A compare-and-swap of that value. */
struct state_change {
    struct call call;
    /* Gets the call's `user`. Appends the next value, or nothing to leave it. Runs again whenever
     * another process came first. */
    void (*edit)(void *user, struct span value, struct buffer *next);
    bool identify; /* first find out again which primary this is */
};
