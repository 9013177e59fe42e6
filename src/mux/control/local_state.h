/* The one control document of a local view: what it copies, how far, and where to go on. It is
 * committed together with the rows that it speaks of. Times are on the store's clock. */
#pragma once

#include "backend/tier.h"

#define LOCAL_STATE_ID "|local"

/* What was stored before the feed was first read is copied by two queries. */
enum fill_pass {
    FILL_RECENT_WRITES, /* after it, pollers can be answered */
    FILL_RECENT_STARTS, /* after it, everyone can */
    FILL_DONE
};

struct local_state {
    int64_t generation; /* 0 for an empty file; another number whenever the view starts over */
    /* The primary's definition, as the view was filled for it. */
    int64_t incarnation;
    int64_t defined_ms;
    int64_t primary_ttl_ms; /* 0 for ever */
    int64_t view_ttl_ms;
    int64_t max_bytes;

    int64_t began_ms;       /* the feed has been read from here */
    int64_t filled_from_ms; /* the first pass of the fill copies what was written from here */
    int64_t round_ms;       /* when the latest finished round began */
    /* Copies that were written before the first of these, and start before the second, have been
     * dropped for room. */
    int64_t evicted_ms;
    int64_t evicted_starts_ms;
    int64_t fill_pass; /* enum fill_pass */

    /* To estimate what catching up would cost. */
    int64_t ranges;
    int64_t changes; /* since changes_from_ms */
    int64_t changes_from_ms;

    /* Positions of walks, as JSON. */
    struct span feed;
    struct span fill;
};

/* The state borrows from `json`. One that is absent or cannot be understood is all zeroes, since
 * the cure for that is the same: to start over. */
struct local_state local_state_decode(struct span json);
void local_state_encode(const struct local_state *state, struct buffer *out);
