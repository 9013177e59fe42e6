/* Writing, deleting and fetching the parts of one record.
 *
 * Parts are written before their record and deleted after it, so a record that is stored has had
 * all of its parts. Yet a reader can find one missing, for four reasons, and only the last is
 * damage:
 *
 * 1. The record has been deleted since it was listed. Reading it again shows that.
 * 2. The replica that answered is behind. Waiting cures that, so the reader tries for some 3 s.
 * 3. The part has expired. It is older than its record by up to PARTS_LEAD_MAX_MS and has the same
 *    TTL, so a record that is this close to its own expiry counts as gone.
 * 4. Somebody has removed the part. That is ACTSTORE_CORRUPT, and putting the record again cures
 * it. */
#include "packing/parts.h"

#include "base/backoff.h"
#include "io/coroutine.h"

#define RETRIES_MAX 5

static const struct backoff replica_backoff = {.first_ms = 100, .longest_ms = 1600};

bool has_manifest(const struct record *record, const struct manifest *manifest)
{
    return span_is(json_inside(json_member(record->packed, "sha256")), manifest->sha256);
}

/* ---- Writing and deleting ---- */

struct changing {
    struct coroutine co;
    struct tier *primary;
    struct manifest manifest;
    struct span bytes; /* absent to delete */
    size_t index;
    char id[PART_ID_SIZE];
    struct buffer body;
    struct tier_doc part;
};

static void change_part(struct changing *self)
{
    struct tier *primary = self->primary;
    part_id(&self->manifest, self->index, self->id);
    self->part = (struct tier_doc){.call = co_call(&self->co), .id = self->id, .overwrite = true};
    if (!self->bytes.data) {
        primary->ops->doc_delete(primary, &self->part);
        return;
    }
    size_t offset = self->index * PART_BYTES;
    buffer_clear(&self->body);
    bytes_encode(
        (struct span){self->bytes.data + offset, min_size(self->bytes.length - offset, PART_BYTES)},
        &self->body);
    self->part.body = buffer_span(&self->body);
    if (self->body.failed) {
        call_finish(&self->part.call, error_no_memory());
    } else {
        primary->ops->doc_write(primary, &self->part);
    }
}

static actstore_error *change_parts(struct coroutine *co, actstore_error *error)
{
    struct changing *self = (struct changing *)co;
    CO_BEGIN(co);
    for (; self->index < self->manifest.part_count; self->index++) {
        CO_TRY(co, change_part(self));
    }
    CO_END();
}

static void free_changing(struct coroutine *co)
{
    buffer_free(&((struct changing *)co)->body);
}

void parts_write(struct packing *packing, const struct manifest *manifest, struct span bytes,
                 struct call *call)
{
    struct changing *self = co_new(sizeof *self, call, change_parts, free_changing);
    if (self) {
        self->primary = packing->primary;
        self->manifest = *manifest;
        self->bytes = bytes;
        co_run(&self->co);
    }
}

void parts_delete(struct packing *packing, const struct manifest *manifest, struct call *call)
{
    parts_write(packing, manifest, (struct span){0}, call);
}

/* ---- Reading ---- */

struct restoring {
    struct coroutine co;
    struct packing *packing;
    struct restore *request;
    size_t index; /* of the first part that is still to come */
    int retries;
    char id[PART_ID_SIZE];
    struct tier_doc part;
    struct store_get get;
    struct tier_setup setup;
};

static actstore_error *take_bytes(struct restore *restore, struct span encoded)
{
    bool sound = bytes_decode(encoded, &restore->bytes);
    if (restore->bytes.failed) {
        return error_no_memory();
    }
    return sound ? NULL : error_new(ACTSTORE_CORRUPT, "its bytes are missing or not base64");
}

static actstore_error *assemble(struct restore *restore)
{
    return shortened_restore(restore->shortened, &restore->manifest, buffer_span(&restore->bytes),
                             &restore->whole);
}

/* For a record that carries its bytes itself. */
static actstore_error *assemble_from(struct restore *restore, const struct record *record)
{
    actstore_error *error = take_bytes(restore, record->packed_bytes);
    return error ? error : assemble(restore);
}

static void read_part(struct restoring *self)
{
    struct tier *primary = self->packing->primary;
    part_id(&self->request->manifest, self->index, self->id);
    buffer_free(&self->part.found);
    self->part = (struct tier_doc){.call = co_call(&self->co), .id = self->id};
    primary->ops->doc_read(primary, &self->part);
}

static void read_record(struct restoring *self)
{
    struct store *inner = self->packing->inner;
    const struct record *shortened = self->request->shortened;
    store_get_free(&self->get);
    self->get =
        (struct store_get){.call = co_call(&self->co), .ns = shortened->ns, .id = shortened->id};
    inner->ops->get(inner, &self->get);
}

static void read_ttl(struct restoring *self)
{
    struct tier *primary = self->packing->primary;
    self->setup = (struct tier_setup){.call = co_call(&self->co)};
    primary->ops->setup(primary, &self->setup);
}

/* The record is there and a part is not. True if that is final: the part has expired, or with
 * `*error` is lost. */
static bool gives_up_on_part(const struct restoring *self, actstore_error **error)
{
    struct tier *primary = self->packing->primary;
    int64_t ttl_ms = self->setup.ttl_ms;
    int64_t age_ms = primary->ops->now_ms(primary) - self->get.row.written_ms;
    int64_t window_ms = PARTS_LEAD_MAX_MS + 2 * primary->clock_error_ms;
    bool expiring = ttl_ms > 0 && age_ms + window_ms >= ttl_ms;
    bool out_of_retries = self->retries == RETRIES_MAX;
    if (out_of_retries && !expiring) {
        *error = error_new(ACTSTORE_CORRUPT, "part %zu of %zu is missing; put the record again",
                           self->index + 1, self->request->manifest.part_count);
    }
    /* Under a short TTL a record is expiring from the start, and its parts may just be late. */
    return out_of_retries || (expiring && age_ms > window_ms);
}

/* Takes the outcome of read_record. True if that ends the restore, with `*error`. False if the
 * record or a part is missing and may yet show up. */
static bool record_decides(struct restoring *self, actstore_error **error)
{
    struct restore *restore = self->request;
    struct record *stored = self->get.row.record;
    if (error_is(*error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(*error);
        *error = NULL;
        /* Without a tombstone, it may be so new that this replica has neither it nor its parts. */
        return self->get.deleted || self->retries == RETRIES_MAX;
    }
    if (!*error && restore->manifest.is_excerpt) {
        restore->whole = stored->packed.data ? NULL : record_retain(stored);
        return true;
    }
    if (*error || !has_manifest(stored, &restore->manifest)) {
        return true;
    }
    if (restore->manifest.part_count == 0) {
        *error = assemble_from(restore, stored);
        return true;
    }
    return false;
}

static actstore_error *fetch_whole(struct coroutine *co, actstore_error *error)
{
    struct restoring *self = (struct restoring *)co;
    struct restore *restore = self->request;
    const struct manifest *manifest = &restore->manifest;

    CO_BEGIN(co);
    error = manifest_parse(restore->shortened->packed, &restore->manifest);
    if (error) {
        return error;
    }
    if (manifest->part_count == 0 && restore->shortened->packed_bytes.data) {
        return assemble_from(restore, restore->shortened);
    }
    for (;; self->retries++) {
        while (!error && self->index < manifest->part_count) {
            CO_AWAIT(co, read_part(self));
            error = error ? error : take_bytes(restore, buffer_span(&self->part.found));
            self->index += !error;
        }
        if (manifest->part_count > 0 && !error_is(error, ACTSTORE_NOT_FOUND)) {
            return error ? error : assemble(restore);
        }
        actstore_error_free(error);

        /* To learn whether it is still there, or for what a projection or an excerpt left out. */
        CO_AWAIT(co, read_record(self));
        if (record_decides(self, &error)) {
            return error;
        }
        if (self->get.row.record && !self->setup.existed) {
            CO_TRY(co, read_ttl(self));
        }
        if (self->get.row.record && gives_up_on_part(self, &error)) {
            return error;
        }
        CO_TRY(co, co_sleep(co, backoff_ms(replica_backoff, self->retries)));
    }
    CO_END();
}

/* Runs fetch_whole, and names the record if it is damaged. */
static actstore_error *restore_record(struct coroutine *co, actstore_error *error)
{
    const struct record *shortened = ((struct restoring *)co)->request->shortened;
    error = fetch_whole(co, error);
    return error_is(error, ACTSTORE_CORRUPT)
               ? error_context(error, "record %s/%s is damaged", shortened->ns, shortened->id)
               : error;
}

static void free_restoring(struct coroutine *co)
{
    struct restoring *self = (struct restoring *)co;
    buffer_free(&self->part.found);
    store_get_free(&self->get);
}

void restore_start(struct packing *packing, struct restore *restore)
{
    struct restoring *self = co_new(sizeof *self, &restore->call, restore_record, free_restoring);
    if (self) {
        self->packing = packing;
        self->request = restore;
        co_run(&self->co);
    }
}

void restore_free(struct restore *restore)
{
    record_release(restore->whole);
    restore->whole = NULL;
    buffer_free(&restore->bytes);
}
