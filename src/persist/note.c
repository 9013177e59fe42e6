#include "persist/note.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ID_SIZE = 64,
    CLOSE_POLL_MS = 10
};

struct own_note {
    struct cached_doc lease;
    struct timer timer;
    char id[ID_SIZE];
};

static void on_read(struct call *call, actstore_error *error)
{
    struct note_update *update = call->user;
    if (error) {
        call_finish(&update->change.call, error);
    } else {
        cached_doc_change(update->lease, &update->change);
    }
}

static void on_admitted(struct call *call, actstore_error *error)
{
    struct note_update *update = call->user;
    if (error || !update->read_first) {
        on_read(call, error);
        return;
    }
    update->wait = (struct cached_doc_wait){.call = call_new(call->job, on_read, update)};
    cached_doc_wait(update->lease, update->admit.began_tick, &update->wait);
}

void note_update(struct mux *mux, struct note_update *update)
{
    update->admit =
        (struct mux_load_policy){.call = call_new(update->change.call.job, on_admitted, update),
                                 .began_tick = runtime_tick(mux->runtime)};
    mux_load_policy(mux, &update->admit);
}

static actstore_error *adopt_anything(struct cached_doc *lease, struct span json,
                                      int64_t modified_ms)
{
    (void)lease;
    (void)json;
    (void)modified_ms;
    return NULL;
}

struct cached_doc *note_open(struct mux *mux, const char *name)
{
    struct own_note *note = calloc(1, sizeof *note);
    if (!note) {
        return NULL;
    }
    snprintf(note->id, sizeof note->id, NOTE_PREFIX "%s", name);
    cached_doc_init(&note->lease, mux->runtime, mux->view, note->id, adopt_anything);
    return &note->lease;
}

static void free_when_idle(struct timer *timer)
{
    struct own_note *note = CONTAINER_OF(timer, struct own_note, timer);
    struct runtime *runtime = note->lease.runtime;
    if (!cached_doc_idle(&note->lease)) {
        timer_start(runtime->loop, timer, CLOSE_POLL_MS, free_when_idle);
        return;
    }
    runtime->background--;
    cached_doc_free(&note->lease);
    free(note);
}

void note_close(struct cached_doc *lease)
{
    if (lease) {
        lease->runtime->background++;
        free_when_idle(&CONTAINER_OF(lease, struct own_note, lease)->timer);
    }
}

actstore_error *identity_edit(struct cached_doc_change *change, struct buffer *body)
{
    if (change->doc->body.length == 0) {
        buffer_printf(body, "{\"name\":\"%016" PRIx64 "\"}", runtime_random(change->doc->runtime));
    }
    return NULL;
}

uint64_t identity_of(struct span note)
{
    struct span name = note_member(note, "name");
    return hash_bytes(name.data, name.length);
}

struct span note_member(struct span object, const char *name)
{
    struct span value = json_member(object, name);
    return value.data ? value : span_of("");
}

int64_t note_number(struct span object, const char *name)
{
    int64_t value = 0;
    bool sound = json_integer(note_member(object, name), &value) && value >= 0;
    return sound ? min_i64(value, FOREVER_MS) : 0;
}

void note_append_member(struct span name, struct span value, struct buffer *out)
{
    buffer_append_text(out, "\"");
    buffer_append_span(out, name);
    buffer_append_text(out, "\":");
    buffer_append_span(out, value);
}

void note_append_session(struct tier *tier, struct buffer *out)
{
    struct buffer session = {0};
    tier->ops->session_export(tier, &session);
    buffer_append_quoted(out, buffer_span(&session));
    out->failed |= session.failed;
    buffer_free(&session);
}
