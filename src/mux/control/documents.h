/* What all processes agree on, as kept in the view's control notes. Times are on the store's
 * clock. docs/internals/multiplexer.md gives the reasoning. */
#pragma once

#include "backend/tier.h"

#define POLICY_ID "|policy"
#define WATERMARK_ID "|watermark"
/* The last bar keeps a namespace's final dot from ending a URL, where servers may drop it. */
#define NS_STATE_ID_FORMAT "|ns|%s|"

#define ROUTE_MAX_DEPTH 5

/* The newest format that this library reads. Format 2 adds generations, and a store keeps format 1
 * until it has its first, so that older processes can go on sharing it. */
#define STORE_FORMAT 2

/* Written by init. */
struct policy {
    int64_t format;  /* 0 if the store has not been initialised */
    int64_t primary; /* policy_primary of the container that the view copies */
    /* The primary's definition, as the view was filled for it. */
    int64_t incarnation;    /* 0 until some handle has entered it */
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
};

extern const struct policy default_policy;

/* The 4^depth keys over which a busy namespace's copies are, or were, spread. */
struct route {
    int64_t salt;     /* part of each key */
    int64_t epoch;    /* at which it was last opened */
    int64_t until_ms; /* writers leave it then; 0 if there is no route of this depth */
};

/* One namespace. All zeroes, as when it has no note, means copied under its own name. */
struct ns_state {
    int64_t epoch;           /* counts the changes that writers must let settle */
    int64_t paused;          /* the epoch at which copying stopped, or 0 */
    int64_t writes_from_ms;  /* no copy has been skipped since */
    int64_t hot_until_ms;    /* a pause for load is not lifted earlier */
    int64_t wanted_until_ms; /* readers ask that it stay copied */
    /* A record that was written before this may be deleted and still have a copy, because its
     * partition was too full for a tombstone. */
    int64_t exact_from_ms;
    struct route routes[ROUTE_MAX_DEPTH];
};

/* The members of the watermark note that readers use. Persisters keep more in it. */
struct watermark {
    int64_t at_ms;          /* "at": all that the primary stored before this is in the view */
    int64_t starts_from_ms; /* "starts_from" and "writes_from": as in the policy */
    int64_t writes_from_ms;
    int64_t generation;  /* of the view that all this is about */
    bool from_kafka;     /* it may vouch only for the records that came through Kafka */
    bool has_persister;  /* one holds the lease on the change feed */
    struct span behind;  /* "behind": {"namespace": an earlier at, ...} */
    struct span session; /* "session": the view's session, as a JSON string */
};

/* An absent `json` decodes to all zeroes. A watermark borrows from it. */
actstore_error *policy_decode(struct span json, struct policy *policy);
actstore_error *ns_state_decode(struct span json, struct ns_state *state);
actstore_error *watermark_decode(struct span json, struct watermark *watermark);
void policy_encode(const struct policy *policy, struct buffer *out);
void ns_state_encode(const struct ns_state *state, struct buffer *out);

/* How much later than its writer had reckoned with a change was stored. */
struct delay {
    int64_t sent_ms;
    int64_t by_ms;
};

/* A change names times by which everyone will know of it. These put off those that were still to
 * come when it was sent. The next change stores the result. */
void policy_allow_for_delay(struct policy *policy, struct delay delay);
void ns_state_allow_for_delay(struct ns_state *state, struct delay delay);

/* Stands for "primary.container", or is 0 on SQLite, where one file holds both tiers. */
int64_t policy_primary(const struct settings *settings, const struct tier *view);
static inline bool policy_is_usable(const struct policy *policy)
{
    return policy->format > 0 && policy->format <= STORE_FORMAT;
}

/* Refuses a format newer than this library's. */
actstore_error *policy_check_format(const struct policy *policy);
/* Whether the view was filled for this primary. `incarnation` stands in where the policy has none.
 */
bool policy_fits(const struct policy *policy, const struct tier_definition *primary,
                 int64_t incarnation, int64_t now_ms);
/* With writers=actstore: whether what was stored before copying began is yet to be gone through. */
static inline bool policy_awaits_catch_up(const struct policy *policy)
{
    return policy->writers == WRITERS_ACTSTORE && policy->starts_from_ms == FOREVER_MS;
}

int64_t watermark_of(const struct watermark *watermark, const char *ns);

static inline size_t route_width(size_t depth)
{
    return (size_t)1 << (2 * depth);
}

/* Depth 0 is the namespace's own partition. `slot` is below route_width(depth). */
void route_partition(const char *ns, int64_t generation, const struct ns_state *state, size_t depth,
                     size_t slot, char out[PARTITION_SIZE]);
size_t route_slot(const char *id, size_t depth);
