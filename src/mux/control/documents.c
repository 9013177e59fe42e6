#include "mux/control/documents.h"

#include <inttypes.h>
#include <stdio.h>

const struct policy default_policy = {.format = 1,
                                      .primary_ttl_ms = 7 * DAY_MS,
                                      .view_ttl_ms = HOUR_MS,
                                      .fill = FILL_AUTO,
                                      .margin_ms = MINUTE_MS,
                                      .replica_lag_ms = 5 * SECOND_MS};

/* Every stored member is a whole number from 0 to `highest`. */
struct member {
    const char *name;
    size_t offset;
    int64_t highest;
    bool optional; /* 0 if it is missing, and not written then */
};

#define MEMBER(type, name, field)                                                                  \
    {                                                                                              \
        name, offsetof(struct type, field), FOREVER_MS, false                                      \
    }
#define OPTIONAL(type, name, field)                                                                \
    {                                                                                              \
        name, offsetof(struct type, field), FOREVER_MS, true                                       \
    }

static const struct member policy_members[] = {
    MEMBER(policy, "format", format),
    MEMBER(policy, "primary", primary),
    OPTIONAL(policy, "unshared", unshared),
    MEMBER(policy, "primary_ttl", primary_ttl_ms),
    MEMBER(policy, "view_ttl", view_ttl_ms),
    MEMBER(policy, "earlier_ttl", earlier_ttl_ms),
    MEMBER(policy, "ttl_changed", ttl_changed_ms),
    MEMBER(policy, "outliving_until", outliving_until_ms),
    {"writers", offsetof(struct policy, writers), WRITERS_ANY, false},
    {"fill", offsetof(struct policy, fill), FILL_ALL, false},
    MEMBER(policy, "margin", margin_ms),
    MEMBER(policy, "replica_lag", replica_lag_ms),
    MEMBER(policy, "starts_from", starts_from_ms),
    MEMBER(policy, "writes_from", writes_from_ms),
    OPTIONAL(policy, "stamped_from", stamped_from_ms),
    OPTIONAL(policy, "incarnation", incarnation),
    OPTIONAL(policy, "generation", generation),
    OPTIONAL(policy, "generation_delay", generation_delay_ms),
};

static const struct member state_members[] = {
    MEMBER(ns_state, "epoch", epoch),
    MEMBER(ns_state, "paused", paused),
    MEMBER(ns_state, "writes_from", writes_from_ms),
    MEMBER(ns_state, "hot_until", hot_until_ms),
    MEMBER(ns_state, "wanted_until", wanted_until_ms),
    OPTIONAL(ns_state, "exact_from", exact_from_ms),
};

static const struct member route_members[] = {
    MEMBER(route, "salt", salt),
    MEMBER(route, "epoch", epoch),
    MEMBER(route, "until", until_ms),
};

static const struct member watermark_members[] = {
    MEMBER(watermark, "at", at_ms),
    MEMBER(watermark, "starts_from", starts_from_ms),
    MEMBER(watermark, "writes_from", writes_from_ms),
    OPTIONAL(watermark, "generation", generation),
};

static const char *const route_names[ROUTE_MAX_DEPTH] = {"route1", "route2", "route3", "route4",
                                                         "route5"};

static actstore_error *decode(struct span json, const struct member *members, size_t count,
                              void *object)
{
    for (size_t i = 0; json.data && i < count; i++) {
        int64_t *field = (void *)((char *)object + members[i].offset);
        struct span value = json_member(json, members[i].name);
        if (!value.data && members[i].optional) {
            continue;
        }
        if (!json_integer(value, field) || *field < 0 || *field > members[i].highest) {
            return error_new(ACTSTORE_CORRUPT, "its \"%s\" is missing or out of range",
                             members[i].name);
        }
    }
    return NULL;
}

/* Leaves the object open. */
static void encode(const struct member *members, size_t count, const void *object,
                   struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        const int64_t *field = (const void *)((const char *)object + members[i].offset);
        if (*field || !members[i].optional) {
            buffer_printf(out, "%c\"%s\":%" PRId64, i == 0 ? '{' : ',', members[i].name, *field);
        }
    }
}

actstore_error *policy_decode(struct span json, struct policy *policy)
{
    *policy = (struct policy){0};
    /* Of a newer format, only the number can be understood. */
    actstore_error *error = decode(json, policy_members, 1, policy);
    if (error || policy->format > STORE_FORMAT) {
        return error;
    }
    return decode(json, policy_members, COUNT_OF(policy_members), policy);
}

void policy_encode(const struct policy *policy, struct buffer *out)
{
    encode(policy_members, COUNT_OF(policy_members), policy, out);
    buffer_append_text(out, "}");
}

static int64_t put_off(int64_t time_ms, struct delay delay)
{
    return time_ms > delay.sent_ms ? min_i64(time_ms + delay.by_ms, FOREVER_MS) : time_ms;
}

void policy_allow_for_delay(struct policy *policy, struct delay delay)
{
    policy->ttl_changed_ms = put_off(policy->ttl_changed_ms, delay);
    policy->writes_from_ms = put_off(policy->writes_from_ms, delay);
    policy->stamped_from_ms = put_off(policy->stamped_from_ms, delay);
    policy->generation_delay_ms =
        put_off(policy->generation + policy->generation_delay_ms, delay) - policy->generation;
}

void ns_state_allow_for_delay(struct ns_state *state, struct delay delay)
{
    state->writes_from_ms = put_off(state->writes_from_ms, delay);
}

int64_t policy_primary(const struct settings *settings, const struct tier *view)
{
    const char *name = settings->primary_container;
    return view->has.provisioned ? (int64_t)(hash_bytes(name, strlen(name)) % FOREVER_MS) : 0;
}

actstore_error *policy_check_format(const struct policy *policy)
{
    if (policy->format <= STORE_FORMAT) {
        return NULL;
    }
    return error_new(ACTSTORE_SETUP,
                     "the store has format %" PRId64 ", and this actstore reads up to format %d; "
                     "upgrade actstore",
                     policy->format, STORE_FORMAT);
}

bool policy_fits(const struct policy *policy, const struct tier_definition *primary,
                 int64_t incarnation, int64_t now_ms)
{
    return primary->incarnation == (policy->incarnation ? policy->incarnation : incarnation) &&
           primary->ttl_ms == policy->primary_ttl_ms && now_ms >= policy->outliving_until_ms;
}

actstore_error *ns_state_decode(struct span json, struct ns_state *state)
{
    *state = (struct ns_state){0};
    actstore_error *error = decode(json, state_members, COUNT_OF(state_members), state);
    for (size_t i = 0; json.data && !error && i < ROUTE_MAX_DEPTH; i++) {
        error = decode(json_member(json, route_names[i]), route_members, COUNT_OF(route_members),
                       &state->routes[i]);
    }
    return error;
}

void ns_state_encode(const struct ns_state *state, struct buffer *out)
{
    encode(state_members, COUNT_OF(state_members), state, out);
    for (size_t i = 0; i < ROUTE_MAX_DEPTH; i++) {
        if (state->routes[i].until_ms) {
            buffer_printf(out, ",\"%s\":", route_names[i]);
            encode(route_members, COUNT_OF(route_members), &state->routes[i], out);
            buffer_append_text(out, "}");
        }
    }
    buffer_append_text(out, "}");
}

actstore_error *watermark_decode(struct span json, struct watermark *watermark)
{
    *watermark = (struct watermark){0};
    if (json.data) {
        watermark->has_persister =
            json_inside(json_member(json_member(json, "changes"), "owner")).length > 0;
        watermark->from_kafka = json_member(json, "kafka").data != NULL;
        watermark->behind = json_member(json, "behind");
        watermark->session = json_member(json, "session");
    }
    return decode(json, watermark_members, COUNT_OF(watermark_members), watermark);
}

int64_t watermark_of(const struct watermark *watermark, const char *ns)
{
    struct span own =
        watermark->behind.data ? json_member(watermark->behind, ns) : (struct span){0};
    if (!own.data) {
        return watermark->at_ms;
    }
    int64_t at_ms = 0;
    return json_integer(own, &at_ms) ? min_i64(max_i64(at_ms, 0), watermark->at_ms) : 0;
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
