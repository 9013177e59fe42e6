#include "mux/control/ns_state.h"

#include "mux/control/codec.h"

#include <inttypes.h>
#include <stdio.h>

static const struct doc_member state_members[] = {
    DOC_MEMBER(ns_state, "epoch", epoch),
    DOC_MEMBER(ns_state, "paused", paused),
    DOC_MEMBER(ns_state, "writes_from", writes_from_ms),
    DOC_MEMBER(ns_state, "hot_until", hot_until_ms),
    DOC_MEMBER(ns_state, "wanted_until", wanted_until_ms),
    DOC_OPTIONAL(ns_state, "exact_from", exact_from_ms),
};

static const struct doc_member route_members[] = {
    DOC_MEMBER(route, "salt", salt),
    DOC_MEMBER(route, "epoch", epoch),
    DOC_MEMBER(route, "until", until_ms),
};

static const char *const route_names[ROUTE_MAX_DEPTH] = {"route1", "route2", "route3", "route4",
                                                         "route5"};

actstore_error *ns_state_decode(struct span json, struct ns_state *state)
{
    *state = (struct ns_state){0};
    actstore_error *error = members_decode(json, state_members, COUNT_OF(state_members), state);
    for (size_t i = 0; json.data && !error && i < ROUTE_MAX_DEPTH; i++) {
        error = members_decode(json_member(json, route_names[i]), route_members,
                               COUNT_OF(route_members), &state->routes[i]);
    }
    return error;
}

void ns_state_encode(const struct ns_state *state, struct buffer *out)
{
    members_encode(state_members, COUNT_OF(state_members), state, out);
    for (size_t i = 0; i < ROUTE_MAX_DEPTH; i++) {
        if (state->routes[i].until_ms) {
            buffer_printf(out, ",\"%s\":", route_names[i]);
            members_encode(route_members, COUNT_OF(route_members), &state->routes[i], out);
            buffer_append_text(out, "}");
        }
    }
    buffer_append_text(out, "}");
}

void ns_state_allow_for_delay(struct ns_state *state, struct delay delay)
{
    state->writes_from_ms = delay_put_off(state->writes_from_ms, delay);
}

void route_partition(const char *ns, int64_t generation, const struct ns_state *state, size_t depth,
                     size_t slot, char out[PARTITION_SIZE])
{
    size_t length = (size_t)snprintf(out, PARTITION_SIZE, "%s", ns);
    if (generation) {
        length += (size_t)snprintf(out + length, PARTITION_SIZE - length,
                                   GENERATION_MARK "%" PRId64, generation);
    }
    if (depth > 0) {
        snprintf(out + length, PARTITION_SIZE - length, "|%" PRIx64 "|%zu",
                 (uint64_t)state->routes[depth - 1].salt, slot);
    }
}

size_t route_slot(const char *id, size_t depth)
{
    return (size_t)hash_bytes(id, strlen(id)) & (route_width(depth) - 1);
}
