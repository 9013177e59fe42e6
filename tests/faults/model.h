/* What the store must and may show. It goes by what the primary really held, as watched from
 * outside the library, and by what callers were told. It knows nothing of views, watermarks,
 * routes or pauses. */
#pragma once

#include "faults/entry.h"
#include "faults/scenario.h"

enum {
    CLOCK_STEPS_MAX = 64
};

struct model {
    const struct scenario *scenario;
    struct entry *entries[ENTRIES_MAX]; /* in order of creation */
    size_t count;
    struct space {
        struct entry *entries[ENTRIES_MAX]; /* in list order */
        size_t count;
    } spaces[SPACES];

    /* The primary. */
    int64_t created_ms; /* 0 for the first */
    int64_t ttl_ms;
    int64_t ttl_changed_ms;
    bool ttl_was_shortened;
    int64_t shortest_ttl_ms; /* that it has ever had */
    int64_t longest_ttl_ms;

    /* The store's clock less the run's. Only SQLite's ever steps. */
    int64_t clock_offset_ms;
    struct clock_step {
        int64_t at_ms;
        int64_t earlier_offset_ms;
    } steps[CLOCK_STEPS_MAX];
    size_t step_count;
};

/* Who asked, when, and what the promises allow them not to know. */
struct vantage {
    int client;
    int worker; /* the handle's place among the workers, or ANY */
    int64_t asked_ms;
    int64_t answered_ms;
    /* The store's clock stayed between these. */
    int64_t lowest_date_ms;
    int64_t highest_date_ms;
    /* The handle knows of every change to the primary's container from before this. */
    int64_t informed_ms;
    /* A poll may be as of this instant, or a later one. FOREVER_MS for a fresh answer. */
    int64_t as_of_ms;
    /* The change feed has filled the view since then, so no answer relied on a writer's own copy.
     */
    int64_t fed_since_ms;
    /* Even a poll then shows the handle's own puts, and even its own deletes need no persister. */
    bool has_local_view;
    bool counts_on_repairs;
};

enum showing {
    MUST_NOT_SHOW,
    MAY_SHOW,
    MUST_SHOW
};

/* Completes `number`, whose high bits the draft gives. */
struct entry *model_add(struct model *model, struct entry draft);
void model_free(struct model *model);
/* By an activation id, whose first character is passed over, and so may be a quote. Or NULL. */
struct entry *model_find(const struct model *model, struct span id);

/* ---- What happens to the primary ---- */

/* Of `draft`, the members up to `written_ms` count, and `date_ms`. */
void model_write(struct model *model, struct entry *entry, struct version draft);
void model_set_ttl(struct model *model, int64_t ttl_ms, int64_t now_ms);
void model_recreate(struct model *model, int64_t now_ms);
void model_step_clock(struct model *model, int64_t by_ms, int64_t now_ms);
/* What the key holds at this moment, or NULL. */
struct version *model_current(const struct model *model, const struct entry *entry, int64_t now_ms);

/* ---- What answers may show ---- */

/* Of a fresh answer to a handle that has seen nothing yet. */
struct vantage model_vantage(const struct model *model, int64_t asked_ms, int64_t answered_ms);
enum showing model_showing(const struct model *model, const struct entry *entry,
                           const struct vantage *vantage);
/* The oldest record of the key that may show and is of this variant, which may be ANY. Or NULL. */
struct version *model_visible(const struct model *model, const struct entry *entry, int variant,
                              const struct vantage *vantage);
static inline bool vantage_saw_step(const struct vantage *vantage)
{
    return vantage->highest_date_ms - vantage->lowest_date_ms !=
           vantage->answered_ms - vantage->asked_ms;
}

/* Whether the version may have been in the primary, as some replica had it, at some moment. */
bool model_may_hold(const struct model *model, const struct version *version,
                    const struct vantage *vantage);
/* Whether it has neither expired nor lost its container by the time of the answer, for certain. */
bool model_outlasts(const struct model *model, const struct entry *entry,
                    const struct version *version, const struct vantage *vantage);
/* Whether a record's put was acknowledged early enough to bind the answer. */
bool model_knows_put(const struct model *model, const struct version *version,
                     const struct vantage *vantage);

/* What the asker, who must be a worker, has been told of the version. */
struct witness *version_witness(struct version *version, const struct vantage *vantage);
