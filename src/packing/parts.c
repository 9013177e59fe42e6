#include "packing/parts.h"

/* A replica may lack what the view or another replica has shown. The pauses double, to 3.1 s in
 * all. */
#define FIRST_RETRY_MS INT64_C(100)
#define RETRIES_MAX 5

bool has_manifest(const struct record *record, const struct manifest *manifest)
{
    return span_is(json_inside(json_member(record->packed, "sha256")), manifest->sha256);
}

/* ---- Writing and deleting ---- */

static void change_next(struct call *call, actstore_error *error)
{
    struct parts_change *change = call->user;
    struct tier *primary = change->primary;
    buffer_clear(&change->body);
    bool more = !error && change->index < change->manifest.part_count;
    if (more && change->bytes.data) {
        size_t offset = change->index * PART_BYTES;
        bytes_encode((struct span){change->bytes.data + offset,
                                   min_size(change->bytes.length - offset, PART_BYTES)},
                     &change->body);
        error = change->body.failed ? error_no_memory() : NULL;
    }
    if (!more || error) {
        buffer_free(&change->body);
        call_finish(&change->call, error);
        return;
    }
    part_id(&change->manifest, change->index++, change->id);
    change->part = (struct tier_doc){.call = call_new(change->call.job, change_next, change),
                                     .id = change->id,
                                     .body = buffer_span(&change->body),
                                     .overwrite = true};
    if (change->bytes.data) {
        primary->ops->doc_write(primary, &change->part);
    } else {
        primary->ops->doc_delete(primary, &change->part);
    }
}

void parts_change(struct packing *packing, struct parts_change *change)
{
    change->primary = packing->primary;
    change->part.call.user = change;
    change_next(&change->part.call, NULL);
}

/* ---- Reading ---- */

static void finish(struct restore *restore, actstore_error *error)
{
    store_get_free(&restore->get);
    if (error_is(error, ACTSTORE_CORRUPT)) {
        error = error_context(error, "record %s/%s is damaged", restore->shortened->ns,
                              restore->shortened->id);
    }
    call_finish(&restore->call, error);
}

static actstore_error *take_bytes(struct restore *restore, struct span encoded)
{
    bool sound = bytes_decode(encoded, &restore->bytes);
    if (restore->bytes.failed) {
        return error_no_memory();
    }
    return sound ? NULL : error_new(ACTSTORE_CORRUPT, "its bytes are missing or not base64");
}

static void assemble(struct restore *restore, actstore_error *error)
{
    finish(restore, error ? error
                          : shortened_restore(restore->shortened, &restore->manifest,
                                              buffer_span(&restore->bytes), &restore->whole));
}

static void read_bytes(struct call *call, actstore_error *error);

static bool retry(struct restore *restore)
{
    if (restore->retries == RETRIES_MAX) {
        return false;
    }
    restore->pause = call_new(restore->call.job, read_bytes, restore);
    call_sleep(&restore->pause, FIRST_RETRY_MS << restore->retries++);
    return true;
}

/* The record is there and a part is not. */
static void on_ttl_known(struct call *call, actstore_error *error)
{
    struct restore *restore = call->user;
    struct tier *primary = restore->packing->primary;
    int64_t ttl_ms = restore->setup.ttl_ms;
    int64_t age_ms = primary->ops->now_ms(primary) - restore->get.row.written_ms;
    int64_t window_ms = PARTS_LEAD_MAX_MS + 2 * primary->clock_error_ms;
    bool expiring = ttl_ms > 0 && age_ms + window_ms >= ttl_ms;
    /* Under a short TTL a record is expiring from the start, and its parts may just be late. */
    if (error || (expiring && age_ms > window_ms)) {
        finish(restore, error);
    } else if (!retry(restore)) {
        finish(restore, expiring ? NULL
                                 : error_new(ACTSTORE_CORRUPT,
                                             "part %zu of %zu is missing; put the record again",
                                             restore->index + 1, restore->manifest.part_count));
    }
}

static void on_record_read(struct call *call, actstore_error *error)
{
    struct restore *restore = call->user;
    const struct record *stored = restore->get.row.record;
    struct tier *primary = restore->packing->primary;
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        /* Without a tombstone, it may be so new that this replica has neither it nor its parts. */
        if (restore->get.deleted || !retry(restore)) {
            finish(restore, NULL);
        }
    } else if (!error && restore->manifest.is_excerpt) {
        restore->whole = stored->packed.data ? NULL : record_retain(restore->get.row.record);
        finish(restore, NULL);
    } else if (error || !has_manifest(stored, &restore->manifest)) {
        finish(restore, error);
    } else if (restore->manifest.part_count == 0) {
        assemble(restore, take_bytes(restore, stored->packed_bytes));
    } else if (restore->setup.existed) {
        on_ttl_known(call, NULL);
    } else {
        restore->setup = (struct tier_setup){.call = call_new(call->job, on_ttl_known, restore)};
        primary->ops->setup(primary, &restore->setup);
    }
}

/* To learn whether it is still there, or for what a projection or an excerpt left out. */
static void read_record(struct restore *restore)
{
    struct store *inner = restore->packing->inner;
    store_get_free(&restore->get);
    restore->get = (struct store_get){.call = call_new(restore->call.job, on_record_read, restore),
                                      .ns = restore->shortened->ns,
                                      .id = restore->shortened->id};
    inner->ops->get(inner, &restore->get);
}

static void on_part_read(struct call *call, actstore_error *error)
{
    struct restore *restore = call->user;
    error = error ? error : take_bytes(restore, buffer_span(&restore->part.found));
    buffer_free(&restore->part.found);
    if (error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        read_record(restore);
    } else if (error || ++restore->index == restore->manifest.part_count) {
        assemble(restore, error);
    } else {
        read_bytes(call, NULL);
    }
}

static void read_part(struct restore *restore)
{
    struct tier *primary = restore->packing->primary;
    part_id(&restore->manifest, restore->index, restore->id);
    restore->part = (struct tier_doc){.call = call_new(restore->call.job, on_part_read, restore),
                                      .id = restore->id};
    primary->ops->doc_read(primary, &restore->part);
}

static void read_bytes(struct call *call, actstore_error *error)
{
    struct restore *restore = call->user;
    if (error) {
        finish(restore, error);
    } else if (restore->manifest.part_count > 0) {
        read_part(restore);
    } else if (restore->shortened->packed_bytes.data) {
        assemble(restore, take_bytes(restore, restore->shortened->packed_bytes));
    } else {
        read_record(restore);
    }
}

void restore_start(struct packing *packing, struct restore *restore)
{
    restore->packing = packing;
    restore->pause.user = restore;
    read_bytes(&restore->pause, manifest_parse(restore->shortened->packed, &restore->manifest));
}

void restore_free(struct restore *restore)
{
    record_release(restore->whole);
    restore->whole = NULL;
    buffer_free(&restore->bytes);
}
