/* A running persister, and what the engine does for its source and its sink. All of it runs on the
 * I/O thread.
 *
 * The parts of a persister wait on each other: the source for room in the backlog, the backlog for
 * the RU limiter, a commit for the items before it. If each told the others when to go on, every
 * part would have to know all of them, and be ready to be entered from any of them. So none does.
 * Whatever changes something calls persister_wake, and a part that waits for a time says so through
 * persister_is_due. On the next turn of the loop, persist.c asks every part to start what it now
 * can. A wake that was not needed does no harm. One that is forgotten delays work until the next.
 */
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

struct persister {
    struct persist *request;
    const struct plan *plan;
    struct runtime *runtime;
    struct mux *mux;
    struct tier *primary;
    struct tier *view;
    /* Pays for everything, and ends when a stop has taken too long. Positions are written under it
     * directly. */
    struct job job;
    struct job work; /* reading and storing, which the limiter holds back and a stop cuts short */

    enum phase phase;
    bool established; /* it has worked once, so a refusal may be a passing one */
    bool finishing;   /* the source has read all that it was asked to */
    void *source;     /* each one's `self` */
    void *sink;
    struct kept_state kept; /* if the sink has `change_state` */
    struct backlog backlog;
    struct ru_limiter limiter;
    struct rejects *rejects;

    /* Private to persist.c and persister.c. */
    struct timer timer;
    void (*on_wake)(struct timer *timer);
    struct call life; /* waits all along, to hear of a cancellation */
    struct call sink_opening;
    enum {
        SINK_OPENING,
        SINK_OPEN,
        SINK_FAILED
    } sink_stage;
    int64_t drain_until_tick;
    int64_t stop_until_tick;
    int64_t quiet_until_tick; /* warnings are counted until then, and not logged */
    uint64_t unreported;
    int64_t progress_tick;   /* when progress was last logged, or catching up began; else 0 */
    uint64_t progress_count; /* the overdue items that had finished by then */
    bool has_logged_progress;
    int64_t unfilled_ms;
    bool is_active;
    actstore_error *error;
};

/* ---- Time ---- */

static inline int64_t persister_tick(const struct persister *persister)
{
    return runtime_tick(persister->runtime);
}

void persister_wake(struct persister *persister);
/* Whether that time has come. If not, the persister wakes then. */
bool persister_is_due(struct persister *persister, int64_t due_tick);
/* Whether persist.max_ru allows more work. If not, the persister wakes when it does. */
bool persister_may_spend(struct persister *persister);
/* How often a source asks for news and publishes. */
int64_t persister_interval_ms(const struct persister *persister);
/* About that long, from a round that began at `began_ms` on the store's clock to the next. */
int64_t persister_gap_ms(const struct persister *persister, int64_t began_ms);

/* ---- The store ---- */

/* Starts finding the containers' ranges. Until they are known, all writes share one lane. */
void persister_warm_up(struct persister *persister);
/* Whether such a TTL may have run out on what the primary stored at that time. */
bool persister_has_expired(const struct persister *persister, int64_t written_ms, int64_t ttl_ms);

/* ---- Ending and reporting ---- */

/* Makes it store what it holds, commit and finish. */
void persister_stop(struct persister *persister);
/* Both consume the error. The first ends the persister. The second is for what will be tried again:
 * it warns, unless the error shows that the persister was never going to work. */
void persister_fail(struct persister *persister, actstore_error *error);
void persister_report_error(struct persister *persister, actstore_error *error);
/* Logs a warning, unless there was one lately. */
void persister_warn(struct persister *persister, const char *message);
/* Counts records that will never reach the sink. The caller logs why. */
void persister_count_lost(struct persister *persister, int64_t count);
/* The sink has all that the primary stored before `at_ms`, which is 0 if that is unknown. */
void persister_report_lag(struct persister *persister, int64_t at_ms);
/* Whether it is at work, and neither stands by nor has lost touch. */
void persister_report_active(struct persister *persister, bool is_active);

/* A backfill has yet to copy the records of this span of time. */
void persister_report_unfilled(struct persister *persister, int64_t span_ms);
/* Logs how a backfill or a catch-up is going, now and then, and when it has ended. */
void persister_report_progress(struct persister *persister);

/* ---- Trying again ---- */

int64_t persister_backoff_ms(struct persister *persister, unsigned failures);

/* Something that a persister does again and again, one call at a time, backing off while it fails.
 */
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
