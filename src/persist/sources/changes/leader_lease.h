/* Which of several persisters reads the change feed. The claim shares a note with the position
 * and the watermark, so one that has lost it can move neither. */
#pragma once

#include "mux/mux.h"

/* The owner renews its claim at least this often, and a standby looks this often. */
#define LEASE_RENEW_MS 2500
#define LEASE_WATCH_MS 1000

struct leader_lease {
    struct runtime *runtime;
    char name[20];
    int64_t seen_beat;
    int64_t seen_tick; /* on the loop's clock: since when the beat has not changed */
};

void leader_lease_init(struct leader_lease *lease, struct runtime *runtime);
/* `json` is the object that leader_lease_encode's members were written into. */
bool leader_lease_is_ours(const struct leader_lease *lease, struct span json);
/* Whether nobody holds it, or its owner has fallen silent. */
bool leader_lease_is_free(struct leader_lease *lease, struct mux *mux, struct span json);
/* Appends the members that take or renew it, or else give it up. */
void leader_lease_encode(const struct leader_lease *lease, struct mux *mux, struct span json,
                         bool keep, struct buffer *out);
