#include "faults/guard.h"

/* Another program that has written within this time is taken to be writing still. */
#define RECENT_MS (10 * MINUTE_MS)
/* Covers whole seconds, and how exactly a handle knows the service's time. */
#define DATE_DOUBT_MS (3 * SECOND_MS)

enum objection {
    NO_OBJECTION,
    MAY_OBJECT,
    MUST_OBJECT
};

/* How surely the version stands in the change's way. */
static enum objection objection_of(const struct op *op, const struct version *version)
{
    const struct run *run = op->run;
    const struct operator_state *state = &run->operator_state;
    const struct vantage *vantage = &op->vantage;
    if (version->content != CONTENT_RECORD || !model_may_hold(&run->model, version, vantage)) {
        return NO_OBJECTION;
    }
    int64_t least_age_ms = vantage->lowest_date_ms - version->date_ms - DATE_DOUBT_MS;
    int64_t most_age_ms = vantage->highest_date_ms - version->date_ms + DATE_DOUBT_MS;
    bool shortens = state->primary_ttl_ms && state->primary_ttl_ms < state->earlier_ttl_ms;
    bool contradicts = !state->wants_any_writer && version->by_stock;

    bool is_there = version->written_ms + run->scenario.lag_ms < op->asked_ms &&
                    version->replaced_ms == FOREVER_MS && version->dropped_ms == FOREVER_MS &&
                    !version->may_be_purged && most_age_ms < state->earlier_ttl_ms &&
                    version->expiry_date_ms >= vantage->lowest_date_ms;
    if (is_there && ((shortens && least_age_ms > state->primary_ttl_ms) ||
                     (contradicts && state->was_fed && most_age_ms < RECENT_MS &&
                      most_age_ms < run->model.ttl_ms))) {
        return MUST_OBJECT;
    }
    return (shortens && most_age_ms > state->primary_ttl_ms) ||
                   (contradicts && least_age_ms < RECENT_MS)
               ? MAY_OBJECT
               : NO_OBJECTION;
}

void guard_check(const struct op *op, actstore_status status)
{
    struct run *run = op->run;
    bool confirmed = run->operator_state.confirms;
    bool has_cause = false;
    for (size_t i = 0; i < run->model.count && !confirmed; i++) {
        const struct entry *entry = run->model.entries[i];
        for (size_t k = 0; k < entry->version_count; k++) {
            enum objection objection = objection_of(op, &entry->versions[k]);
            if (objection == MUST_OBJECT && status == ACTSTORE_OK) {
                run_fail(run, op, entry, "it made a change that this record should have stopped");
            }
            has_cause |= objection != NO_OBJECTION;
        }
    }
    /* A change that an earlier init sent may land meanwhile, and make view.ttl too long. */
    bool overtaken = run->model.ttl_ms != run->operator_state.earlier_ttl_ms;
    if (status == ACTSTORE_INVALID && !has_cause && !overtaken) {
        run_fail(run, op, NULL, "it refused a harmless change");
    }
    run_count(run, TALLY_REFUSALS, status == ACTSTORE_INVALID);
}
