/* How often each thing worth testing happened, over all seeds. */
#pragma once

#include "io/metrics.h"

#include <stdbool.h>

#define TALLIES(X)                                                                                 \
    X(SEEDS, "seeds")                                                                              \
    X(MINUTES, "simulated minutes")                                                                \
    X(ANSWERS, "answers checked")                                                                  \
    X(CERTAIN, "  of which only one was right")                                                    \
    X(ON_SQLITE, "  on SQLite")                                                                    \
    X(ON_EVENTUAL, "  under Eventual consistency")                                                 \
    X(ON_LOCAL_VIEWS, "  on handles with a local view")                                            \
    X(FROM_LOCAL_VIEWS, "    and from that view alone")                                            \
    X(LISTS, "lists")                                                                              \
    X(COUNTS, "counts")                                                                            \
    X(GETS, "gets")                                                                                \
    X(ROWS, "records compared")                                                                    \
    X(FRACTIONS, "  with a fraction")                                                              \
    X(OVERSIZED, "  oversized")                                                                    \
    X(LATE_POLLS, "polls that were allowed to be late")                                            \
    X(QUIET_SINCE, "answers that relied on a quiet-since")                                         \
    X(CURSOR_PAGES, "pages after a cursor")                                                        \
    X(LONG_SKIPS, "records listed after a skip above 256")                                         \
    X(CUT_TIES, "pages that ended inside a tie")                                                   \
    X(TIMED_OUTAGES, "lists timed against a dead view")                                            \
    X(STEADY_FED, "quiet minutes of steady pollers beside a persister")                            \
    X(STEADY_DIRECT, "quiet minutes of steady pollers beside direct writers")                      \
    X(STEADY_LOCAL, "quiet minutes of steady pollers with local views")                            \
    X(PROMPT_RECOVERIES, "  of all those, the ones due within 30 s of the last fault")             \
    X(SHARED_ANSWERS, "answers shared between identical questions")                                \
    X(TURNS, "steps at which a list waited for its turn")                                          \
    X(BREAKERS, "circuit breakers that opened")                                                    \
    X(ROUNDS, "rounds of local views")                                                             \
    X(EVICTIONS, "evictions from local views")                                                     \
    X(FULL_DISKS, "writes to a local view that found the disk full")                               \
    X(DAMAGE, "files of local views damaged or deleted")                                           \
    X(PUTS, "puts acknowledged")                                                                   \
    X(FINISHED_PUTS, "  only on a repeat")                                                         \
    X(STOCK_WRITES, "writes by stock OpenWhisk")                                                   \
    X(REUSED_KEYS, "records stored under a key that was free again")                               \
    X(CONFLICTS, "conflicts")                                                                      \
    X(FOREIGN_CONFLICTS, "conflicts with a foreign document")                                      \
    X(DELETES, "deletes acknowledged")                                                             \
    X(FAILURES, "operations that failed")                                                          \
    X(BATCHES, "followers' batches")                                                               \
    X(DELIVERIES, "records delivered to followers")                                                \
    X(FOLLOWER_RESUMES, "followers resumed from a token")                                          \
    X(COSMOS_SLICES, "slices that left a follower behind on Cosmos DB")                            \
    X(SQLITE_SLICES, "slices that left a follower behind on SQLite")                               \
    X(CONSUMED, "Kafka messages stored and committed")                                             \
    X(KAFKA_LOSSES, "Kafka messages lost to retention, and reported")                              \
    X(REBALANCES, "rebalances")                                                                    \
    X(ARCHIVED, "records archived")                                                                \
    X(ARCHIVE_LOSSES, "records lost to an archive, and reported")                                  \
    X(REROUTES, "reroutes")                                                                        \
    X(PAUSES, "pauses")                                                                            \
    X(RESUMES, "resumes")                                                                          \
    X(SKIPPED_COPIES, "copies skipped")                                                            \
    X(SPLITS, "splits")                                                                            \
    X(CRASHES, "workers that crashed")                                                             \
    X(PERSISTER_CRASHES, "persisters that crashed")                                                \
    X(STALLS, "stalls")                                                                            \
    X(COMMIT_STALLS, "stalls inside a SQLite commit")                                              \
    X(LATE_WRITES, "writes that landed late")                                                      \
    X(SKEW_STEPS, "steps of a machine's clock on Cosmos DB")                                       \
    X(CLOCK_STEPS, "steps of a SQLite store's clock")                                              \
    X(VIEW_TTL_CHANGES, "changes of view.ttl")                                                     \
    X(PRIMARY_TTL_CHANGES, "changes of the primary's TTL")                                         \
    X(WRITERS_CHANGES, "changes of writers")                                                       \
    X(REFUSALS, "inits refused for want of a confirmation")                                        \
    X(NEW_PRIMARIES, "primaries created anew")                                                     \
    X(NEW_VIEWS, "views deleted")                                                                  \
    X(CHECKS, "runs of actstore_check on a trusted view")                                          \
    X(FINDINGS, "  and the differences that they found")

enum tallied {
#define X(name, text) TALLY_##name,
    TALLIES(X)
#undef X
    TALLY_COUNT
};

struct totals {
    uint64_t of[TALLY_COUNT];
    uint64_t reasons[REASON_COUNT];
};

/* Returns whether everything happened at least once. */
bool tally_print(const struct totals *tally);
