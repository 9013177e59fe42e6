#include "mux/control/policy.h"

#include "base/timestamp.h"
#include "mux/control/codec.h"

#include <inttypes.h>

const struct policy default_policy = {.format = 1,
                                      .primary_ttl_ms = 7 * DAY_MS,
                                      .view_ttl_ms = HOUR_MS,
                                      .fill = FILL_AUTO,
                                      .margin_ms = MINUTE_MS,
                                      .replica_lag_ms = 5 * SECOND_MS};

static const struct doc_member policy_members[] = {
    DOC_MEMBER(policy, "format", format),
    DOC_MEMBER(policy, "primary", primary),
    DOC_OPTIONAL(policy, "unshared", unshared),
    DOC_MEMBER(policy, "primary_ttl", primary_ttl_ms),
    DOC_MEMBER(policy, "view_ttl", view_ttl_ms),
    DOC_MEMBER(policy, "earlier_ttl", earlier_ttl_ms),
    DOC_MEMBER(policy, "ttl_changed", ttl_changed_ms),
    DOC_MEMBER(policy, "outliving_until", outliving_until_ms),
    {"writers", offsetof(struct policy, writers), WRITERS_ANY, false},
    {"fill", offsetof(struct policy, fill), FILL_ALL, false},
    DOC_MEMBER(policy, "margin", margin_ms),
    DOC_MEMBER(policy, "replica_lag", replica_lag_ms),
    DOC_MEMBER(policy, "starts_from", starts_from_ms),
    DOC_MEMBER(policy, "writes_from", writes_from_ms),
    DOC_OPTIONAL(policy, "stamped_from", stamped_from_ms),
    DOC_OPTIONAL(policy, "announced", announced_ms),
    DOC_OPTIONAL(policy, "incarnation", incarnation),
    DOC_OPTIONAL(policy, "defined", defined_ms),
    DOC_OPTIONAL(policy, "generation", generation),
    DOC_OPTIONAL(policy, "generation_delay", generation_delay_ms),
};

actstore_error *policy_decode(struct span json, int64_t modified_ms, struct policy *policy)
{
    *policy = (struct policy){0};
    /* Of a newer format, only the number can be understood. */
    actstore_error *error = members_decode(json, policy_members, 1, policy);
    if (error || policy->format > STORE_FORMAT) {
        return error;
    }
    /* Without "defined", the primary is known only to have been as it was when this was written. */
    policy->defined_ms = json.data ? modified_ms : 0;
    return members_decode(json, policy_members, COUNT_OF(policy_members), policy);
}

void policy_encode(const struct policy *policy, struct buffer *out)
{
    members_encode(policy_members, COUNT_OF(policy_members), policy, out);
    buffer_append_text(out, "}");
}

void policy_allow_for_delay(struct policy *policy, struct delay delay)
{
    policy->ttl_changed_ms = delay_put_off(policy->ttl_changed_ms, delay);
    policy->writes_from_ms = delay_put_off(policy->writes_from_ms, delay);
    policy->stamped_from_ms = delay_put_off(policy->stamped_from_ms, delay);
    policy->announced_ms = delay_put_off(policy->announced_ms, delay);
    policy->generation_delay_ms =
        delay_put_off(policy->generation + policy->generation_delay_ms, delay) - policy->generation;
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

bool policy_fits(const struct policy *policy, const struct tier_definition *primary, int64_t now_ms)
{
    return (!policy->incarnation || primary->incarnation == policy->incarnation) &&
           primary->modified_ms <= policy->defined_ms &&
           primary->ttl_ms == policy->primary_ttl_ms && now_ms >= policy->outliving_until_ms;
}

void policy_describe(const struct policy *policy, struct buffer *json)
{
    char text[4][TIMESTAMP_SIZE];
    buffer_printf(json,
                  "{\"format\":%" PRId64 ",\"writers\":\"%s\",\"primary.ttl\":\"%s\","
                  "\"view.ttl\":\"%s\",\"view.fill\":\"%s\",\"clock.margin\":\"%s\","
                  "\"replica.max_lag\":\"%s\"}",
                  policy->format, policy->writers == WRITERS_ANY ? "any" : "actstore",
                  format_duration(policy->primary_ttl_ms, text[0]),
                  format_duration(policy->view_ttl_ms, text[1]),
                  policy->fill == FILL_ALL ? "all" : "auto",
                  format_duration(policy->margin_ms, text[2]),
                  format_duration(policy->replica_lag_ms, text[3]));
}
