/* Puts a record that must be packed, and settles the conflicts of any put.
 *
 * The parts are written first and the shortened record last, so no reader finds a record whose
 * parts are still to come. A put that fails in between leaves parts behind, and they expire.
 *
 * Putting the same record again must succeed, but the inner store compares only what it holds. Two
 * spellings of one record, say with other white space, are shortened differently, so it reports a
 * conflict. We then fetch the stored record, make it whole, and compare the values. Either way our
 * own parts are of no use, and are deleted unless the stored record shares them. If the records are
 * equal, the stored spelling is put again, which finishes whatever an earlier put left half done.
 */
#include "packing/parts.h"

#include "io/coroutine.h"

/* Allocated only for a record that is packed or in conflict. */
struct packed_put {
    struct coroutine co;
    struct packing *packing;
    struct store_put *request;
    struct job job; /* bounds the time from the first part to the record */

    /* What is being stored: at first ours; after a conflict with an equal record, that one. */
    struct record *record;
    struct manifest manifest; /* no parts unless `record` is shortened */
    struct buffer bytes;
    bool adopted;
    uint64_t recreations; /* of the primary, when the parts were written */

    actstore_error *conflict; /* how the put ends, unless the stored record proves equal */
    struct call parts;
    struct store_put put;
    struct store_get get;
    struct restore restore;
};

static void write_parts(struct packed_put *self)
{
    struct tier *primary = self->packing->primary;
    self->recreations = primary->ops->recreations(primary);
    self->job = job_child(self->co.job, PARTS_LEAD_MAX_MS);
    self->parts = co_call_in(&self->co, &self->job);
    parts_write(self->packing, &self->manifest, buffer_span(&self->bytes), &self->parts);
}

static void put_record(struct packed_put *self)
{
    struct store *inner = self->packing->inner;
    self->put = *self->request;
    self->put.call = co_call_in(&self->co, &self->job);
    self->put.record = self->record;
    inner->ops->put(inner, &self->put);
}

/* Whether the parts may have gone with an earlier container. */
static bool lost_parts(const struct packed_put *self)
{
    struct tier *primary = self->packing->primary;
    return self->manifest.part_count > 0 && self->recreations != primary->ops->recreations(primary);
}

static void get_stored(struct packed_put *self)
{
    struct store *inner = self->packing->inner;
    const struct record *ours = self->request->record;
    self->get = (struct store_get){.call = co_call(&self->co), .ns = ours->ns, .id = ours->id};
    inner->ops->get(inner, &self->get);
}

static void restore_stored(struct packed_put *self)
{
    self->restore = (struct restore){.call = co_call(&self->co), .shortened = self->get.row.record};
    restore_start(self->packing, &self->restore);
}

/* Consumes `error`. If there is neither that nor a record, the conflict stands. */
static void compare_with(struct packed_put *self, const struct record *whole, actstore_error *error)
{
    if (error || whole) {
        actstore_error_free(self->conflict);
        self->conflict = error ? error : record_check_repeat(self->request->record, whole);
    }
}

/* They stay if the stored record shares them, or if the key is free again, since another put may
 * then need the same parts. */
static void delete_unused_parts(struct packed_put *self)
{
    const struct record *stored = self->get.row.record;
    bool needed = stored ? stored->packed.data && has_manifest(stored, &self->manifest)
                         : !self->get.deleted && !self->get.foreign;
    self->parts = co_call(&self->co);
    parts_delete(self->packing, needed ? &(struct manifest){0} : &self->manifest, &self->parts);
}

static void warn_of_unused_parts(const struct packed_put *self, actstore_error *error)
{
    if (error) {
        runtime_log(self->co.job->runtime, ACTSTORE_LOG_WARNING,
                    "unused parts of %s/%s are left to expire: %s", self->request->record->ns,
                    self->request->record->id, error->message);
        actstore_error_free(error);
    }
}

static void adopt_stored(struct packed_put *self)
{
    record_release(self->record);
    self->record = record_retain(self->get.row.record);
    self->manifest = self->restore.manifest;
    buffer_free(&self->bytes);
    self->bytes = self->restore.bytes;
    self->restore.bytes = (struct buffer){0};
    self->adopted = true;
}

/* Goes round at most twice: with our record, and with the stored one if that is equal. */
static actstore_error *put_packed(struct coroutine *co, actstore_error *error)
{
    struct packed_put *self = (struct packed_put *)co;

    CO_BEGIN(co);
    error = self->conflict ? NULL
                           : record_shorten(self->request->record, &self->bytes, &self->manifest,
                                            &self->record);
    while (!error) {
        while (!self->conflict) {
            CO_TRY(co, write_parts(self));
            CO_AWAIT(co, put_record(self));
            self->request->written_ms = self->put.written_ms;
            if (error_is(error, ACTSTORE_CONFLICT) && !self->adopted) {
                self->conflict = error;
            } else if (error || !lost_parts(self)) {
                return error;
            }
        }

        CO_AWAIT(co, get_stored(self));
        if (error_is(error, ACTSTORE_NOT_FOUND)) {
            actstore_error_free(error);
        } else if (error) {
            return error;
        } else if (self->get.row.record->packed.data) {
            CO_AWAIT(co, restore_stored(self));
            compare_with(self, self->restore.whole, error);
        } else {
            compare_with(self, self->get.row.record, NULL);
        }
        CO_AWAIT(co, delete_unused_parts(self));
        warn_of_unused_parts(self, error);

        error = self->conflict;
        self->conflict = NULL;
        if (!error) {
            adopt_stored(self);
        }
    }
    return error;
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct packed_put *self = (struct packed_put *)co;
    actstore_error_free(self->conflict);
    record_release(self->record);
    buffer_free(&self->bytes);
    store_get_free(&self->get);
    restore_free(&self->restore);
}

void packed_put_start(struct packing *packing, struct store_put *put, actstore_error *conflict)
{
    struct packed_put *self = co_new(sizeof *self, &put->call, put_packed, clean_up);
    if (!self) {
        actstore_error_free(conflict);
        return;
    }
    self->packing = packing;
    self->request = put;
    self->conflict = conflict;
    co_run(&self->co);
}
