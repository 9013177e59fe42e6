/* A poll that loses nothing. Each round finds the keys of what has been written since the last
 * (discover.c), and then fetches and delivers those records, oldest first (follow.c). */
#pragma once

#include "store/stream/place.h"
#include "store/stream/stream.h"

struct follower {
    struct stream stream;
    struct query filter; /* points into the two arrays at the end */
    struct place place;

    /* The round under way: its keys in list order, so delivered from the last to the first. */
    bool in_round;
    struct rows pending;
    struct verdict verdict;
    int64_t next_primary_from_ms; /* the place once it has ended */
    int64_t next_view_from_ms;

    char ns[NAME_SIZE];
    char nspath[NSPATH_SIZE];
};

/* Follows the query's filter: records that start from its since_ms (FOREVER_MS for none), then all
 * that are written from `now_ms` on. Both times are by this machine's clock. */
actstore_error *follower_new(const struct query *query, int64_t now_ms, const char *token,
                             struct follower **out);

/* Begins a round: fills `pending` and the members after it. Fails leaving no round begun. */
void follower_discover(struct follower *follower, struct mux *mux, struct call *call);
