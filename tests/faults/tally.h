/* How often each thing worth testing happened, over all seeds. */
#pragma once

#include "base/metrics.h"

#include <stdbool.h>

#define TALLIES(X)                                                                                 \
    X(SEEDS, "seeds")                                                                              \
    X(MINUTES, "simulated minutes")                                                                \
    X(ANSWERS, "answers checked")                                                                  \
    X(CERTAIN, "  of which only one was right")                                                    \
    X(LISTS, "lists")                                                                              \
    X(COUNTS, "counts")                                                                            \
    X(GETS, "gets")                                                                                \
    X(BATCHES, "followers' batches")                                                               \
    X(ROWS, "records compared")                                                                    \
    X(MARKED, "answers that relied on a mark")                                                     \
    X(WATERMARKED, "answers as of a watermark")                                                    \
    X(CURSOR_PAGES, "pages after a cursor")                                                        \
    X(LONG_SKIPS, "records listed after a skip above 256")                                         \
    X(CUT_TIES, "pages that ended inside a tie")                                                   \
    X(TIMED_OUTAGES, "lists timed against a dead view")                                            \
    X(PUTS, "puts acknowledged")                                                                   \
    X(STOCK_WRITES, "writes by stock OpenWhisk")                                                   \
    X(FINISHED_PUTS, "puts acknowledged only on a repeat")                                         \
    X(OVERSIZED, "oversized records read back")                                                    \
    X(CONFLICTS, "conflicts")                                                                      \
    X(DELETES, "deletes acknowledged")                                                             \
    X(FAILURES, "operations that failed")                                                          \
    X(DELIVERIES, "records delivered to followers")                                                \
    X(FOLLOWER_RESUMES, "followers resumed from a token")                                          \
    X(REROUTES, "reroutes")                                                                        \
    X(PAUSES, "pauses")                                                                            \
    X(RESUMES, "resumes")                                                                          \
    X(SKIPPED_COPIES, "copies skipped")                                                            \
    X(SPLITS, "splits")                                                                            \
    X(CRASHES, "handles that crashed")                                                             \
    X(TAKEOVERS, "takeovers after a persister crashed")                                            \
    X(TTL_CHANGES, "changes of view.ttl")                                                          \
    X(WRITERS_CHANGES, "changes of writers")                                                       \
    X(CHECKS, "runs of actstore_check on a trusted view")

enum tallied {
#define X(name, text) TALLY_##name,
    TALLIES(X)
#undef X
    TALLY_COUNT
};

struct tally {
    uint64_t of[TALLY_COUNT];
    uint64_t reasons[REASON_COUNT];
};

/* Returns whether everything happened at least once. */
bool tally_print(const struct tally *tally);
