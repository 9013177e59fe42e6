#include "faults/checker.h"

/* A write goes to the primary itself, so it has no excuse for not knowing of a change there. */
static struct vantage writers_vantage(const struct op *op)
{
    struct vantage vantage = op->vantage;
    vantage.informed_ms = vantage.asked_ms;
    return vantage;
}

/* Returns what the key may have held that keeps this variant out, or NULL. */
static const struct version *obstacle_to(const struct model *model, const struct entry *entry,
                                         int variant, const struct vantage *vantage)
{
    for (size_t i = 0; i < entry->version_count; i++) {
        const struct version *version = &entry->versions[i];
        if ((version->content != CONTENT_RECORD || version->variant != variant) &&
            model_may_hold(model, version, vantage)) {
            return version;
        }
    }
    return NULL;
}

static _Noreturn void fail_outcome(const struct op *op, actstore_status status)
{
    run_fail(op->run, op, op->entry, "the outcome cannot be %s", actstore_status_name(status));
}

void check_put(const struct op *op, actstore_status status)
{
    struct run *run = op->run;
    struct entry *entry = op->entry;
    struct vantage vantage = writers_vantage(op);
    entry_add_history(entry, op->answered_ms, op->client_id, "put:", actstore_status_name(status));
    if (status == ACTSTORE_OK) {
        struct version *version =
            check_visible(op, (struct found_record){entry, op->variant}, &vantage);
        run_count(run, TALLY_PUTS, 1);
        run_count(run, TALLY_FINISHED_PUTS,
                  version->put_ms == FOREVER_MS && version->written_ms < op->asked_ms);
        struct witness *witness = version_witness(version, &vantage);
        version->put_ms = min_i64(version->put_ms, op->answered_ms);
        witness->put_ms = min_i64(witness->put_ms, op->answered_ms);
    } else if (status == ACTSTORE_CONFLICT) {
        const struct version *obstacle = obstacle_to(&run->model, entry, op->variant, &vantage);
        if (!obstacle) {
            fail_outcome(op, status);
        }
        run_count(run,
                  obstacle->content == CONTENT_FOREIGN ? TALLY_FOREIGN_CONFLICTS : TALLY_CONFLICTS,
                  1);
    } else if (status == ACTSTORE_NOT_FOUND) {
        fail_outcome(op, status);
    }
    entry->put_pending &= status > ACTSTORE_CONFLICT;
}

bool check_consumed(struct run *run, const struct produced *message, bool dropped)
{
    struct entry *entry = message->entry;
    int variant = message->variant;
    int64_t now_ms = run_now_ms(run);
    struct vantage vantage = model_vantage(&run->model, message->produced_ms, now_ms);
    struct version *version = model_visible(&run->model, entry, variant, &vantage);
    bool obstructed = obstacle_to(&run->model, entry, variant, &vantage);
    entry_add_history(entry, now_ms, OUTSIDER, "its message is committed", "");
    entry->put_pending = false;
    /* A persister of the primary alone does not finish a worker's put that had stopped half-way. */
    bool finishes = version && (run->scenario.intake == KAFKA_TO_BOTH ||
                                version->written_ms >= message->produced_ms);
    if (finishes && !obstructed && !dropped) {
        version->put_ms = min_i64(version->put_ms, now_ms);
        run_count(run, TALLY_CONSUMED, 1);
    }
    return version || obstructed;
}

void check_delete(const struct op *op, actstore_status status)
{
    struct run *run = op->run;
    struct entry *entry = op->entry;
    struct vantage vantage = writers_vantage(op);
    struct version *version = model_visible(&run->model, entry, ANY, &vantage);
    entry_add_history(entry, op->answered_ms, op->client_id,
                      "delete:", actstore_status_name(status));

    /* Not finding a record that was there means that it finished an earlier delete. */
    bool was_there = version && model_knows_put(&run->model, version, &vantage) &&
                     model_outlasts(&run->model, entry, version, &vantage);
    bool acknowledged = status == ACTSTORE_OK || (status == ACTSTORE_NOT_FOUND && was_there);
    if (status == ACTSTORE_CONFLICT || (acknowledged && !version) ||
        (acknowledged && was_there && version->replaced_ms == FOREVER_MS)) {
        fail_outcome(op, status);
    }
    if (acknowledged) {
        struct witness *witness = version_witness(version, &vantage);
        version->deleted_ms = min_i64(version->deleted_ms, op->answered_ms);
        witness->deleted_ms = min_i64(witness->deleted_ms, op->answered_ms);
        run_count(run, TALLY_DELETES, 1);
    }
    entry->delete_pending &= status > ACTSTORE_CONFLICT;
}
