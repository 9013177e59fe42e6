/* Which of several persisters reads the change feed.
 *
 * The leader names itself in the source's state, and each write of that state renews the lease and
 * counts a beat. A standby takes over once the leader has been silent for LEASE_LIFE_MS.
 *
 * Safety does not rest on that time. The lease shares a document with the position and the
 * watermark, and every write is a compare-and-swap, so a leader that was replaced while it stalled
 * can move neither. It may still store some records that the new leader stores too. That is
 * harmless in the view, and leaves repeated lines in an archive. */
#pragma once

#include "mux/mux.h"

#define LEASE_LIFE_MS (8 * SECOND_MS)
/* The leader renews it at least this often, and a standby reads it this often. */
#define LEASE_RENEW_MS 2500
#define LEASE_WATCH_MS 1000

struct leader_lease {
    struct runtime *runtime;
    char name[20];
    char process[96]; /* "host:pid", for people; empty in a simulation, which must repeat exactly */
    int64_t seen_beat;
    int64_t seen_tick; /* since when the beat has not changed */
};

void leader_lease_init(struct leader_lease *lease, struct runtime *runtime, bool is_real);
/* `json` is the object that leader_lease_encode's members were written into. */
bool leader_lease_is_ours(const struct leader_lease *lease, struct span json);
/* Whether somebody has renewed it lately, by the store's clock. */
bool leader_lease_is_held(struct span json, int64_t now_ms);
/* Whether nobody holds it, or its owner has fallen silent. */
bool leader_lease_is_free(struct leader_lease *lease, struct mux *mux, struct span json);
/* Appends the members that take or renew it, or else give it up. */
void leader_lease_encode(const struct leader_lease *lease, struct mux *mux, struct span json,
                         bool keep, struct buffer *out);
