/* A handle's copy of one control note, and how old that copy is. Reads are shared by everyone who
 * waits for them; changes go by compare-and-swap. */
#pragma once

#include "store/mux/state.h"

/* How long one attempt to store a change may take. Times inside a note allow for it. A stalled
 * process or network can still make a change land later; see lease_delay. */
#define LEASE_WRITE_MS (2 * SECOND_MS)

struct lease;
struct lease_wait;

/* Decodes new content, absent if there is no note, into the lease's owner. `json` lives until the
 * next success. After an error the old content stands, and grows older. */
typedef actstore_error *(*lease_adopt_fn)(struct lease *lease, struct span json,
                                          int64_t modified_ms);

struct lease {
    struct runtime *runtime;
    struct tier *tier;
    const char *id;
    lease_adopt_fn adopt;
    bool optional; /* a missing container counts as a missing note */
    bool dated; /* each change, which must be a JSON object with members, says when it was sent */

    /* On the loop's clock: the content was current at or after this. 0 until first read. */
    int64_t asked_ms;
    struct buffer body;
    char version[NOTE_VERSION_SIZE];

    /* Private to lease.c. */
    struct lease_read *read; /* in flight */
    uint64_t recreations;    /* of the tier, when the content came */
    int64_t tried_ms;
    TAILQ_HEAD(, lease_wait) waiters;
};

struct lease_wait {
    struct call call;
    struct lease *lease;
    int64_t since_ms;
    TAILQ_ENTRY(lease_wait) link;
};

struct lease_change {
    struct call call;
    /* Appends the note's next body, judging by the lease's content, or nothing to leave it. Runs
     * again, on fresh content, whenever another process came first or a reply was lost. */
    actstore_error *(*edit)(struct lease_change *change, struct buffer *body);
    bool written; /* out */

    struct lease *lease;
    struct lease_wait wait;
    struct job attempt;
    struct tier_note note;
    struct buffer body;
    int64_t sent_ms;
};

/* Borrows `id`. */
void lease_init(struct lease *lease, struct runtime *runtime, struct tier *tier, const char *id,
                lease_adopt_fn adopt);
/* Only while lease_idle. */
void lease_free(struct lease *lease);

static inline bool lease_idle(const struct lease *lease)
{
    return !lease->read;
}

static inline bool lease_fresh(const struct lease *lease, int64_t since_ms)
{
    return lease->asked_ms > 0 && lease->asked_ms >= since_ms &&
           lease->recreations == lease->tier->ops->recreations(lease->tier);
}

/* For a lease_adopt_fn of a dated lease. Everyone who reads the note comes to the same result. */
struct delay lease_delay(struct span json, int64_t modified_ms);

/* Finishes once the content is as recent as `since_ms`. */
void lease_wait(struct lease *lease, int64_t since_ms, struct lease_wait *wait);
/* Reads in the background, unless a read was tried within `age_ms`. */
void lease_renew(struct lease *lease, int64_t age_ms);
void lease_change(struct lease *lease, struct lease_change *change);
