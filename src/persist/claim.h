/* Which of several persisters reads the change feed. The claim shares a note with the position
 * and the watermark, so one that has lost it can move neither. */
#pragma once

#include "mux/mux.h"

/* The owner renews its claim at least this often, and a standby looks this often. */
#define CLAIM_RENEW_MS 2500
#define CLAIM_WATCH_MS 1000

struct claim {
    struct runtime *runtime;
    char name[20];
    int64_t seen_beat;
    int64_t seen_tick; /* on the loop's clock: since when the beat has not changed */
};

void claim_init(struct claim *claim, struct runtime *runtime);
/* `json` is the object that claim_encode's members were written into. */
bool claim_is_ours(const struct claim *claim, struct span json);
/* Whether nobody holds it, or its owner has fallen silent. */
bool claim_is_free(struct claim *claim, struct mux *mux, struct span json);
/* Appends the members that take or renew it, or else give it up. */
void claim_encode(const struct claim *claim, struct mux *mux, struct span json, bool keep,
                  struct buffer *out);
