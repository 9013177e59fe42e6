/* Stores the parts, then the record; and settles a conflict by the values of whole records, since
 * two spellings of one record are shortened differently. */
#include "packing/parts.h"

#include <stdlib.h>

/* Allocated only for a record that is packed or in conflict. */
struct packed_put {
    struct packing *packing;
    struct store_put *request;
    struct job job; /* bounds the time from the first part to the record */

    /* What is being stored: at first ours; after a conflict with an equal record, that one. */
    struct record *record;
    struct manifest manifest; /* no parts unless `record` is shortened */
    struct buffer bytes;
    bool adopted;
    uint64_t recreations; /* of the primary, when the parts were written */

    actstore_error *verdict; /* held while our parts are deleted; NULL for an equal record */
    struct store_put put;
    struct store_get get;
    struct restore restore;
    struct parts_change change;
};

static void finish(struct packed_put *op, actstore_error *error)
{
    call_finish(&op->request->call, error);
    actstore_error_free(op->verdict);
    record_release(op->record);
    buffer_free(&op->bytes);
    store_get_free(&op->get);
    restore_free(&op->restore);
    free(op);
}

static void change_parts(struct packed_put *op, struct call call, struct span bytes)
{
    op->change = (struct parts_change){.call = call, .manifest = op->manifest, .bytes = bytes};
    parts_change(op->packing, &op->change);
}

static void store_all(struct packed_put *op);

/* Putting the stored spelling again finishes whatever an earlier put of it left half done. */
static void adopt_stored(struct packed_put *op)
{
    record_release(op->record);
    op->record = record_retain(op->get.row.record);
    op->manifest = op->restore.manifest;
    buffer_free(&op->bytes);
    op->bytes = op->restore.bytes;
    op->restore.bytes = (struct buffer){0};
    op->adopted = true;
    store_all(op);
}

static void on_parts_deleted(struct call *call, actstore_error *error)
{
    struct packed_put *op = call->user;
    if (error) {
        runtime_log(call->job->runtime, ACTSTORE_LOG_WARNING,
                    "unused parts of %s/%s are left to expire: %s", op->request->record->ns,
                    op->request->record->id, error->message);
        actstore_error_free(error);
    }
    if (op->verdict) {
        actstore_error *verdict = op->verdict;
        op->verdict = NULL;
        finish(op, verdict);
    } else {
        adopt_stored(op);
    }
}

/* The key is known to hold other bytes than ours, or a tombstone. */
static void delete_our_parts(struct packed_put *op)
{
    change_parts(op, call_new(op->request->call.job, on_parts_deleted, op), (struct span){0});
}

static void compare_with(struct packed_put *op, const struct record *whole, actstore_error *error)
{
    if (error || whole) {
        actstore_error_free(op->verdict);
        op->verdict = error ? error : record_check_repeat(op->request->record, whole);
    }
    delete_our_parts(op);
}

static void on_stored_restored(struct call *call, actstore_error *error)
{
    struct packed_put *op = call->user;
    compare_with(op, op->restore.whole, error);
}

static void on_stored_read(struct call *call, actstore_error *error)
{
    struct packed_put *op = call->user;
    const struct record *stored = op->get.row.record;
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        /* If the key is free again, another put may need the same parts. */
        bool taken = op->get.deleted || op->get.foreign;
        op->manifest.part_count = taken ? op->manifest.part_count : 0;
        delete_our_parts(op);
    } else if (error) {
        finish(op, error);
    } else if (!stored->packed.data) {
        compare_with(op, stored, NULL);
    } else {
        bool shared = has_manifest(stored, &op->manifest);
        op->manifest.part_count = shared ? 0 : op->manifest.part_count;
        op->restore = (struct restore){
            .call = call_new(op->request->call.job, on_stored_restored, op), .shortened = stored};
        restore_start(op->packing, &op->restore);
    }
}

static void settle_conflict(struct packed_put *op, actstore_error *conflict)
{
    struct store *inner = op->packing->inner;
    op->verdict = conflict;
    op->get = (struct store_get){.call = call_new(op->request->call.job, on_stored_read, op),
                                 .ns = op->request->record->ns,
                                 .id = op->request->record->id};
    inner->ops->get(inner, &op->get);
}

static void on_record_stored(struct call *call, actstore_error *error)
{
    struct packed_put *op = call->user;
    struct tier *primary = op->packing->primary;
    op->request->written_ms = op->put.written_ms;
    if (error_is(error, ACTSTORE_CONFLICT) && !op->adopted) {
        settle_conflict(op, error);
    } else if (!error && op->manifest.part_count > 0 &&
               op->recreations != primary->ops->recreations(primary)) {
        store_all(op); /* the parts may have gone with an earlier container */
    } else {
        finish(op, error);
    }
}

static void on_parts_written(struct call *call, actstore_error *error)
{
    struct packed_put *op = call->user;
    struct store *inner = op->packing->inner;
    if (error) {
        finish(op, error);
        return;
    }
    op->put = *op->request;
    op->put.call = call_new(&op->job, on_record_stored, op);
    op->put.record = op->record;
    inner->ops->put(inner, &op->put);
}

static void store_all(struct packed_put *op)
{
    op->recreations = op->packing->primary->ops->recreations(op->packing->primary);
    op->job = job_child(op->request->call.job, PARTS_LEAD_MAX_MS);
    change_parts(op, call_new(&op->job, on_parts_written, op), buffer_span(&op->bytes));
}

void packed_put_start(struct packing *packing, struct store_put *put, actstore_error *conflict)
{
    struct packed_put *op = calloc(1, sizeof *op);
    if (!op) {
        actstore_error_free(conflict);
        call_finish(&put->call, error_no_memory());
        return;
    }
    op->packing = packing;
    op->request = put;
    if (conflict) {
        settle_conflict(op, conflict);
        return;
    }
    actstore_error *error = record_shorten(put->record, &op->bytes, &op->manifest, &op->record);
    if (error) {
        finish(op, error);
    } else {
        store_all(op);
    }
}
