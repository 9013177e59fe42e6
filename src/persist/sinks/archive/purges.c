#include "persist/sinks/archive/purges.h"

#include "io/coroutine.h"
#include "mux/mux.h"
#include "packing/format.h"

#include <inttypes.h>

#define FILE_NAME ".actstore.purges"

struct changing {
    struct coroutine co;
    struct purges *purges;
    struct storage *storage;
    const char *ns; /* NULL only to read */
    int64_t at_ms;
};

static actstore_error *find_latest(struct purges *purges, const struct storage *storage)
{
    struct json_cursor cursor = json_cursor_of(buffer_span(&purges->file.content));
    struct span name;
    bool sound = json_enter(&cursor, '{');
    purges->latest_ms = 0;
    while (sound && json_next_member(&cursor, &name)) {
        int64_t at_ms = 0;
        sound = json_integer(json_take(&cursor), &at_ms);
        purges->latest_ms = max_i64(purges->latest_ms, at_ms);
    }
    if (*purges->file.version && (!sound || cursor.failed)) {
        return error_new(ACTSTORE_SETUP, "%s/" FILE_NAME " is damaged; restore it, or delete it",
                         storage->location);
    }
    return NULL;
}

static actstore_error *add_member(struct purges *purges, const char *ns, int64_t at_ms)
{
    struct manifest digest;
    actstore_error *error = manifest_of(span_of(ns), &digest);
    if (error) {
        return error;
    }
    struct span old = buffer_span(&purges->file.content);
    struct buffer text = {0};
    buffer_printf(&text, "{\"%s\":%" PRId64, digest.sha256,
                  max_i64(at_ms, doc_number(old, digest.sha256)));
    struct json_cursor cursor = json_cursor_of(old);
    struct span name;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        if (!span_is(name, digest.sha256)) {
            buffer_append_text(&text, ",\n");
            doc_append_member(name, value, &text);
        }
    }
    buffer_append_text(&text, "}\n");
    buffer_free(&purges->file.content);
    purges->file.content = text;
    return text.failed ? error_no_memory() : NULL;
}

static actstore_error *change(struct coroutine *co, actstore_error *error)
{
    struct changing *self = (struct changing *)co;
    struct storage *storage = self->storage;
    struct storage_file *file = &self->purges->file;

    CO_BEGIN(co);
    do {
        actstore_error_free(error); /* another purge came first */
        buffer_free(&file->content);
        *file = (struct storage_file){.call = co_call(co), .name = FILE_NAME, .conditional = true};
        CO_TRY(co, storage->ops->read(storage, file));
        if ((error = find_latest(self->purges, storage)) || !self->ns ||
            (error = add_member(self->purges, self->ns, self->at_ms))) {
            return error;
        }
        file->call = co_call(co);
        CO_AWAIT(co, storage->ops->write(storage, file));
    } while (error_is(error, ACTSTORE_CONFLICT));
    return error;
    CO_END();
}

void purges_add(struct purges *purges, struct storage *storage, const char *ns, int64_t at_ms,
                struct call *call)
{
    struct changing *self = co_new(sizeof *self, call, change, NULL);
    if (self) {
        self->purges = purges;
        self->storage = storage;
        self->ns = ns;
        self->at_ms = at_ms;
        co_run(&self->co);
    }
}

void purges_read(struct purges *purges, struct storage *storage, struct call *call)
{
    purges_add(purges, storage, NULL, 0, call);
}

actstore_error *purges_cover(const struct purges *purges, struct span line, int64_t stored_ms,
                             bool *covered)
{
    *covered = false;
    if (purges->latest_ms == 0 || stored_ms > purges->latest_ms) {
        return NULL;
    }
    char ns[NAME_SIZE];
    struct span name = json_decode(json_inside(json_member(line, "namespace")), ns, sizeof ns);
    struct manifest digest;
    actstore_error *error = manifest_of(name, &digest);
    int64_t at_ms = error ? 0 : doc_number(buffer_span(&purges->file.content), digest.sha256);
    *covered = at_ms > 0 && stored_ms <= at_ms;
    return error;
}

void purges_free(struct purges *purges)
{
    buffer_free(&purges->file.content);
}
