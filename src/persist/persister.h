/* What the parts of a running persister share.
 *
 * A source turns what it reads into items, the backlog carries them to the sink, and the source
 * commits its position behind the oldest item left. Nothing here calls back into a source:
 * whatever changes something wakes the persister, and each part then looks at what it can do. */
#pragma once

#include "persist/backlog.h"
#include "persist/persist.h"
#include "persist/ru_limiter.h"

/* How long a source that has read all there is waits for its items, before it publishes a
 * watermark that leaves their namespaces behind. */
#define SETTLING_PATIENCE_MS 400

enum phase {
    PHASE_RUNNING,
    PHASE_DRAINING, /* nothing more is read */
    PHASE_HALTING,  /* what is still in flight has been cancelled */
    PHASE_CLOSING   /* the source commits for the last time */
};

struct source {
    /* Starts whatever is due. True once it is closing and has nothing left in flight. */
    bool (*advance)(struct source *source);
    void (*free)(struct source *source);
};

struct persister {
    struct persist *request;
    const struct plan *plan;
    struct runtime *runtime;
    struct mux *mux;
    struct tier *primary;
    struct tier *view;
    struct job job;  /* pays for everything, and ends when a stop has taken too long. Positions are
                      * written under it directly. */
    struct job work; /* reading and storing, which the ceiling holds back and a stop cuts short */

    enum phase phase;
    bool established; /* it has worked once, so a refusal may be a passing one */
    bool finishing;   /* the source has read all that it was asked to */
    struct source *source;
    struct backlog backlog;
    struct ru_limiter limiter;
    struct archive *archive; /* NULL for another sink */
    struct rejects *rejects;

    /* Private to persister.c. */
    struct timer timer;
    struct call life; /* waits all along, to hear of a cancellation */
    int64_t drain_until_tick;
    int64_t stop_until_tick;
    int64_t quiet_until_tick;
    uint64_t unreported;
    actstore_error *error;
};

static inline int64_t persister_tick(const struct persister *persister)
{
    return runtime_tick(persister->runtime);
}

void persister_wake(struct persister *persister);
/* Whether that time has come, on the loop's clock. If not, the persister wakes then. */
bool persister_is_due(struct persister *persister, int64_t due_tick);
/* Whether a source may read another batch. */
bool persister_wants_more(struct persister *persister);
/* How often a source asks for news and publishes. */
int64_t persister_interval_ms(const struct persister *persister);
/* About that long, from a round that began at `began_ms` on the store's clock to the next. */
int64_t persister_gap_ms(const struct persister *persister, int64_t began_ms);

/* The sink has all that the primary stored before `at_ms`, which is 0 if that is unknown. */
void persister_report_lag(struct persister *persister, int64_t at_ms);
/* Starts finding the containers' ranges. Until they are known, all writes share one lane. */
void persister_warm_up(struct persister *persister);

/* Both consume the error. The first ends the persister; the second is for what will be tried
 * again, and warns, unless the error shows that the persister was never going to work. */
void persister_fail(struct persister *persister, actstore_error *error);
void persister_report_error(struct persister *persister, actstore_error *error);
/* Counts records that will never reach the sink. The caller logs why. */
void persister_count_lost(struct persister *persister, int64_t count);
/* Logs a warning, unless there was one lately. */
void persister_warn(struct persister *persister, const char *message);
int64_t persister_backoff_ms(struct persister *persister, unsigned failures);

/* Something that a persister does again and again, one call at a time. */
struct activity {
    struct job job;
    bool busy;
    int64_t due_tick;
    unsigned failures;
};

bool activity_due(struct persister *persister, struct activity *activity);
/* Returns the job for this turn. */
struct job *activity_begin(struct activity *activity, struct job *parent, int64_t timeout_ms);
/* Consumes the error, and then puts off the next turn. True if there was none. */
bool activity_end(struct persister *persister, struct activity *activity, actstore_error *error);
