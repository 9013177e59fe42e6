/* The policy: the store's settings, which `init` writes and every handle obeys, and the times from
 * which readers may count on each change to them. Times are on the store's clock. */
#pragma once

#include "mux/control/cached_doc.h"

#define POLICY_ID "|policy"

/* The newest format that this library reads. Format 2 adds generations, and a store keeps format 1
 * until it has its first, so that older processes can go on sharing it. */
#define STORE_FORMAT 2

struct policy {
    int64_t format;  /* 0 if the store has not been initialised */
    int64_t primary; /* policy_primary of the container that the view copies */
    /* The primary's definition, as the view was filled for it. */
    int64_t incarnation;    /* 0 in a policy that 0.1.0 wrote */
    int64_t defined_ms;     /* it had last been changed no later than this */
    int64_t primary_ttl_ms; /* 0 for ever */
    /* Part of every key of the view, so that changing it leaves all earlier copies behind. It is 0
     * at first, and afterwards the time by which every writer knew of the change. */
    int64_t generation;
    int64_t generation_delay_ms; /* how much later than that they knew, if it landed late */
    int64_t view_ttl_ms;
    /* Copies written before ttl_changed_ms may live only earlier_ttl_ms. */
    int64_t earlier_ttl_ms;
    int64_t ttl_changed_ms;
    /* Format 1 let copies outlive a shortened TTL until then. A new generation clears it. */
    int64_t outliving_until_ms;
    int64_t writers; /* enum writers */
    int64_t fill;    /* enum fill */
    int64_t margin_ms;
    int64_t replica_lag_ms;
    /* 1 if the operator declared writers=actstore, and only a persister made it writers=any. */
    int64_t unshared;
    /* With writers=actstore, TTL aside, the view has every record that starts from the first of
     * these, and every record written from the second. With writers=any, the second is when
     * the last reader will have learnt so, if a persister made the change. */
    int64_t starts_from_ms;
    int64_t writes_from_ms;
    /* With writers=any: copies made from then on bear their record's exact date. */
    int64_t stamped_from_ms;
    /* If the view was made for a primary that was in use: every replica has what a writer with a
     * local view stored, without a copy, while it still believed that there was no other view.
     * With format 0 it is the only member that is set; see look_for_view.c. */
    int64_t announced_ms;
};

extern const struct policy default_policy;

/* An absent `json` decodes to all zeroes. `modified_ms` is the document's date. */
actstore_error *policy_decode(struct span json, int64_t modified_ms, struct policy *policy);
void policy_encode(const struct policy *policy, struct buffer *out);
/* Appends a JSON object of the settings, as users write them. */
void policy_describe(const struct policy *policy, struct buffer *json);
void policy_allow_for_delay(struct policy *policy, struct delay delay);

/* Stands for "primary.container", or is 0 on SQLite, where one file holds both tiers. */
int64_t policy_primary(const struct settings *settings, const struct tier *view);
static inline bool policy_is_usable(const struct policy *policy)
{
    return policy->format > 0 && policy->format <= STORE_FORMAT;
}

/* Refuses a format newer than this library's. */
actstore_error *policy_check_format(const struct policy *policy);
/* Whether the view was filled for this primary. A definition that has changed since may have gone
 * through any other on the way, such as a TTL that expired half of the records. */
bool policy_fits(const struct policy *policy, const struct tier_definition *primary,
                 int64_t now_ms);
/* With writers=actstore: whether what was stored before copying began is yet to be gone through. */
static inline bool policy_awaits_catch_up(const struct policy *policy)
{
    return policy->writers == WRITERS_ACTSTORE && policy->starts_from_ms == FOREVER_MS;
}
