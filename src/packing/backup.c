#include "packing/backup.h"

#include "base/timestamp.h"
#include "packing/format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PART_PREFIX "|part|"
#define MOST_PARTS (RECORD_MAX_BYTES / PART_BYTES + 1)
/* Each stands for at least 256 KiB of the backup, and takes under 1 KiB of memory. */
#define MOST_WAITING 32768

struct waiting {
    struct table_entry entry;
    struct manifest manifest; /* only the SHA-256, until the shortened record has come */
    struct place place;
    char ns[NAME_SIZE];
    char id[ACTIVATION_ID_SIZE];
    struct extent {
        off_t offset;
        size_t length; /* 0 until the part has come */
    } parts[MOST_PARTS];
};

/* Damage that would be ACTSTORE_CORRUPT in a store is bad input here. */
static actstore_error *cannot_rebuild(actstore_error *error)
{
    if (error_is(error, ACTSTORE_CORRUPT)) {
        error->status = ACTSTORE_INVALID;
    }
    return error_context(error, "cannot rebuild this packed record");
}

static actstore_error *read_shortened(const struct envelope *document, struct record **record,
                                      struct manifest *manifest)
{
    struct json_cursor cursor = json_cursor_of(document->object);
    actstore_error *error = record_load(&cursor, record, NULL);
    if (!error && !*record) {
        return error_new(ACTSTORE_INVALID, "it is no activation");
    }
    return error ? error : manifest_parse((*record)->packed, manifest);
}

static actstore_error *verify(const struct record *shortened, const struct manifest *manifest,
                              struct span bytes)
{
    struct record *whole = NULL;
    actstore_error *error = shortened_restore(shortened, manifest, bytes, &whole);
    record_release(whole);
    return error;
}

static actstore_error *decode(struct span encoded, struct buffer *bytes)
{
    buffer_clear(bytes);
    bool sound = bytes_decode(encoded, bytes) && bytes->length > 0;
    if (bytes->failed) {
        return error_no_memory();
    }
    return sound ? NULL : error_new(ACTSTORE_INVALID, "its bytes are missing or not base64");
}

static bool is_shortened(const struct envelope *document)
{
    return document->content == CONTENT_RECORD && document->fields.of[FIELD_PACKED].data;
}

/* ---- A record that carries its own bytes ---- */

static actstore_error *import_shortened(const struct envelope *document, struct record **out)
{
    struct record *shortened = NULL;
    struct manifest manifest = {0};
    struct buffer bytes = {0};
    actstore_error *error = read_shortened(document, &shortened, &manifest);
    if (!error && manifest.part_count > 0) {
        error = error_new(ACTSTORE_INVALID, "its parts are documents of their own; give the whole "
                                            "backup to `actstore put` or actstore_reader");
    }
    error = error ? error : decode(shortened->packed_bytes, &bytes);
    error = error ? error : verify(shortened, &manifest, buffer_span(&bytes));
    error = error ? error : record_import(buffer_span(&bytes), out);
    if (*out && shortened) {
        (*out)->updated_ms = shortened->updated_ms;
    }
    record_release(shortened);
    buffer_free(&bytes);
    return cannot_rebuild(error);
}

/* Ordinary records, which are nearly all, are read once. */
actstore_error *backup_import(struct span json, struct record **out)
{
    actstore_error *refusal = record_import(json, out);
    if (!error_is(refusal, ACTSTORE_INVALID)) {
        return refusal;
    }
    struct envelope document;
    actstore_error *error = json_validate(json, NULL);
    error = error ? error : envelope_open(json, &document);
    if (error || !is_shortened(&document)) {
        actstore_error_free(error);
        return refusal;
    }
    actstore_error_free(refusal);
    return import_shortened(&document, out);
}

/* ---- The temporary file ---- */

static actstore_error *file_failure(int number)
{
    return error_new(ACTSTORE_TOO_LARGE, "its parts do not fit in a temporary file in TMPDIR: %s",
                     strerror(number));
}

static actstore_error *open_file(struct backup *backup)
{
    const char *folder = secure_getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/actstore-XXXXXX", folder && *folder ? folder : P_tmpdir);
    backup->file = mkostemp(path, O_CLOEXEC);
    if (backup->file < 0) {
        return file_failure(errno);
    }
    unlink(path);
    backup->has_file = true;
    return NULL;
}

static actstore_error *save_part(struct backup *backup, struct extent *extent)
{
    const struct buffer *bytes = &backup->bytes;
    actstore_error *error = backup->has_file ? NULL : open_file(backup);
    if (error) {
        return error;
    }
    ssize_t written = pwrite(backup->file, bytes->data, bytes->length, backup->file_size);
    if (written != (ssize_t)bytes->length) {
        return file_failure(written < 0 ? errno : ENOSPC);
    }
    *extent = (struct extent){backup->file_size, bytes->length};
    backup->file_size += written;
    return NULL;
}

static actstore_error *append_part(struct backup *backup, struct extent extent)
{
    struct buffer *bytes = &backup->bytes;
    if (!buffer_reserve(bytes, extent.length)) {
        return error_no_memory();
    }
    ssize_t count = pread(backup->file, bytes->data + bytes->length, extent.length, extent.offset);
    if (count != (ssize_t)extent.length) {
        return file_failure(count < 0 ? errno : EIO);
    }
    bytes->length += extent.length;
    bytes->data[bytes->length] = '\0';
    return NULL;
}

/* ---- Records in parts ---- */

static actstore_error *find_waiting(struct backup *backup, const char *sha256, struct waiting **out)
{
    struct table_entry *entry = table_find(&backup->waiting, sha256);
    if (entry) {
        *out = CONTAINER_OF(entry, struct waiting, entry);
        return NULL;
    }
    if (backup->waiting.count == MOST_WAITING) {
        return error_new(ACTSTORE_TOO_LARGE, "%d others are still incomplete", MOST_WAITING);
    }
    struct waiting *waiting = calloc(1, sizeof *waiting);
    if (waiting) {
        memcpy(waiting->manifest.sha256, sha256, SHA256_HEX_SIZE);
    }
    if (!waiting || !table_add(&backup->waiting, &waiting->entry, waiting->manifest.sha256)) {
        free(waiting);
        return error_no_memory();
    }
    *out = waiting;
    return NULL;
}

/* Gives the disk space back too, where the file system can. */
static void forget(struct backup *backup, struct waiting *waiting)
{
    for (size_t i = 0; i < MOST_PARTS; i++) {
        const struct extent *extent = &waiting->parts[i];
        if (extent->length > 0) {
            (void)!fallocate(backup->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                             extent->offset, (off_t)extent->length);
        }
    }
    table_remove(&backup->waiting, &waiting->entry);
    free(waiting);
}

static actstore_error *add_shortened(struct backup *backup, const struct envelope *document,
                                     struct place place, struct waiting **out)
{
    struct record *shortened = NULL;
    struct manifest manifest = {0};
    actstore_error *error = read_shortened(document, &shortened, &manifest);
    error = error ? error : find_waiting(backup, manifest.sha256, out);
    if (*out && shortened) {
        struct waiting *waiting = *out;
        waiting->manifest = manifest;
        waiting->place = place;
        snprintf(waiting->ns, sizeof waiting->ns, "%s", shortened->ns);
        memcpy(waiting->id, shortened->id, sizeof waiting->id);
    }
    record_release(shortened);
    return error;
}

/* Reads "|part|SHA256|INDEX". */
static bool read_part_id(const struct envelope *document, char sha256[SHA256_HEX_SIZE],
                         int64_t *index)
{
    char text[PART_ID_SIZE];
    struct span id = json_decode(json_inside(document->fields.of[FIELD_ID]), text, sizeof text);
    size_t index_at = strlen(PART_PREFIX) + SHA256_HEX_SIZE;
    if (!span_starts_with(id, PART_PREFIX) || id.length <= index_at) {
        return false;
    }
    memcpy(sha256, text + strlen(PART_PREFIX), SHA256_HEX_SIZE - 1);
    sha256[SHA256_HEX_SIZE - 1] = '\0';
    return parse_count(span_of(text + index_at), index) && *index < (int64_t)MOST_PARTS;
}

static actstore_error *add_part(struct backup *backup, const struct envelope *document,
                                struct waiting **out)
{
    char sha256[SHA256_HEX_SIZE];
    int64_t index = 0;
    read_part_id(document, sha256, &index);
    actstore_error *error = decode(json_member(document->object, "_note"), &backup->bytes);
    error = error ? error : find_waiting(backup, sha256, out);
    if (*out && (*out)->parts[index].length == 0) {
        error = save_part(backup, &(*out)->parts[index]);
    }
    return error;
}

/* Counted from 0. It is the number of parts if all are there. */
static size_t first_missing(const struct waiting *waiting)
{
    size_t index = 0;
    while (index < waiting->manifest.part_count && waiting->parts[index].length > 0) {
        index++;
    }
    return index;
}

static actstore_error *assemble(struct backup *backup, const struct waiting *waiting)
{
    actstore_error *error = NULL;
    buffer_clear(&backup->bytes);
    for (size_t i = 0; i < waiting->manifest.part_count && !error; i++) {
        error = append_part(backup, waiting->parts[i]);
    }
    struct record key = {.ns = waiting->ns};
    memcpy(key.id, waiting->id, sizeof key.id);
    return error ? error : verify(&key, &waiting->manifest, buffer_span(&backup->bytes));
}

bool backup_wants(const struct envelope *document)
{
    char sha256[SHA256_HEX_SIZE];
    int64_t number = 0;
    if (is_shortened(document)) {
        return json_integer(json_member(document->fields.of[FIELD_PACKED], "parts"), &number) &&
               number > 0;
    }
    return document->content == CONTENT_NOTHING && read_part_id(document, sha256, &number) &&
           json_member(document->object, "_note").data;
}

actstore_error *backup_add(struct backup *backup, const struct envelope *document,
                           struct place *place, struct span *whole)
{
    struct waiting *waiting = NULL;
    *whole = (struct span){0};
    actstore_error *error = is_shortened(document)
                                ? add_shortened(backup, document, *place, &waiting)
                                : add_part(backup, document, &waiting);
    size_t needed = waiting && !error ? waiting->manifest.part_count : 0;
    if (needed > 0 && first_missing(waiting) == needed) {
        error = assemble(backup, waiting);
        *whole = error ? *whole : buffer_span(&backup->bytes);
        *place = waiting->place;
        forget(backup, waiting);
    }
    return cannot_rebuild(error); /* NOLINT(clang-analyzer-unix.Malloc): the table holds it */
}

/* Parts without a record are no loss: a delete or a put that failed leaves them behind. */
actstore_error *backup_next_incomplete(struct backup *backup, struct place *place)
{
    actstore_error *error = NULL;
    while (backup->waiting.oldest && !error) {
        struct waiting *waiting = CONTAINER_OF(backup->waiting.oldest, struct waiting, entry);
        if (waiting->manifest.part_count > 0) {
            *place = waiting->place;
            error = error_new(ACTSTORE_INVALID,
                              "part %zu of %zu is not in this input; if the backup has several "
                              "files, join them, for example with `zcat -f`",
                              first_missing(waiting) + 1, waiting->manifest.part_count);
        }
        forget(backup, waiting);
    }
    return cannot_rebuild(error);
}

static void free_waiting(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct waiting, entry));
}

void backup_free(struct backup *backup)
{
    table_free(&backup->waiting, free_waiting);
    buffer_free(&backup->bytes);
    if (backup->has_file) {
        close(backup->file);
    }
}
