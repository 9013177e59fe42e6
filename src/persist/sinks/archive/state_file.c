#include "persist/sinks/archive/state_file.h"

#include "persist/persister.h"

#include <inttypes.h>
#include <stdio.h>

#define FILE_NAME ".actstore.json"
#define FILE_FORMAT 1
#define CHANGES_PREFIX "changes "
#define CONFLICT_SLEEP_MS 20

static void read_file(struct state_file *bookmark);

static void finish(struct state_file *bookmark, actstore_error *error)
{
    call_finish(&bookmark->change->call, error);
}

/* A step in the store. Unlike one in the storage, it is given up after a while. */
static struct call store_call(struct state_file *bookmark,
                              void (*done)(struct call *, actstore_error *))
{
    bookmark->store_job = job_child(bookmark->change->call.job, DOC_TIMEOUT_MS);
    return call_new(&bookmark->store_job, done, bookmark);
}

static actstore_error *set_value(struct state_file *bookmark, struct span value)
{
    buffer_clear(&bookmark->persister->kept.value);
    buffer_append_span(&bookmark->persister->kept.value, value);
    return bookmark->persister->kept.value.failed ? error_no_memory() : NULL;
}

/* ---- Writing ---- */

static void on_note_deleted(struct call *call, actstore_error *error)
{
    struct state_file *bookmark = call->user;
    bookmark->inherited = error != NULL; /* the next change tries again */
    actstore_error_free(error);
    finish(bookmark, NULL);
}

static void on_slept(struct call *call, actstore_error *error)
{
    if (error) {
        finish(call->user, error);
    } else {
        read_file(call->user);
    }
}

static void on_written(struct call *call, actstore_error *error)
{
    struct state_file *bookmark = call->user;
    struct tier *view = bookmark->persister->view;
    if (error_is(error, ACTSTORE_CONFLICT)) {
        actstore_error_free(error);
        bookmark->step.sleep = call_new(call->job, on_slept, bookmark);
        call_sleep(&bookmark->step.sleep,
                   1 + (int64_t)(runtime_random(call->job->runtime) % CONFLICT_SLEEP_MS));
        return;
    }
    bookmark->seen |= !error;
    error = error ? error : set_value(bookmark, buffer_span(&bookmark->next));
    if (error || !bookmark->inherited) {
        finish(bookmark, error);
        return;
    }
    /* Left there, it would be inherited by the next archive that gets this path. */
    bookmark->step.doc =
        (struct tier_doc){.call = store_call(bookmark, on_note_deleted), .id = bookmark->doc_id};
    view->ops->doc_delete(view, &bookmark->step.doc);
}

static void edit_and_write(struct state_file *bookmark)
{
    struct state_change *change = bookmark->change;
    buffer_clear(&bookmark->next);
    change->edit(change->call.user, buffer_span(&bookmark->persister->kept.value), &bookmark->next);
    if (bookmark->next.length == 0 && !bookmark->next.failed) {
        finish(bookmark, NULL);
        return;
    }
    struct buffer text = {.failed = bookmark->next.failed};
    buffer_printf(&text, "{\"format\":%d,", FILE_FORMAT);
    struct json_cursor cursor = json_cursor_of(buffer_span(&bookmark->file.content));
    struct span name;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        if (!span_is(name, "format") && !span_is(name, bookmark->name)) {
            doc_append_member(name, value, &text);
            buffer_append_text(&text, ",");
        }
    }
    doc_append_member(span_of(bookmark->name), buffer_span(&bookmark->next), &text);
    buffer_append_text(&text, "}\n");
    buffer_free(&bookmark->file.content);
    bookmark->file.content = text;
    if (text.failed) {
        finish(bookmark, error_no_memory());
        return;
    }
    bookmark->file.call = call_new(change->call.job, on_written, bookmark);
    bookmark->storage->ops->write(bookmark->storage, &bookmark->file);
}

/* ---- What 0.1.0 kept in the view, under a hash of the folder's real path ---- */

static uint64_t path_hash(const struct state_file *bookmark)
{
    return hash_bytes(bookmark->storage->location, strlen(bookmark->storage->location));
}

static actstore_error *inherit(struct state_file *bookmark, struct span doc)
{
    const char *topic = bookmark->persister->plan->topic;
    if (!topic) {
        bookmark->inherited = true;
        return set_value(bookmark, json_member(doc, "changes"));
    }
    buffer_clear(&bookmark->persister->kept.value);
    buffer_printf(&bookmark->persister->kept.value, "{\"group\":\"" GROUP_FORMAT "\"}",
                  bookmark->persister->plan->sink->name, topic,
                  identity_of(doc) ^ path_hash(bookmark));
    return bookmark->persister->kept.value.failed ? error_no_memory() : NULL;
}

static void on_note_read(struct call *call, actstore_error *error)
{
    struct state_file *bookmark = call->user;
    if (!error) {
        error = inherit(bookmark, buffer_span(&bookmark->step.doc.found));
    } else if (error_is(error, ACTSTORE_NOT_FOUND) || error_is(error, ACTSTORE_SETUP) ||
               error_is(error, ACTSTORE_DENIED)) {
        actstore_error_free(error); /* without a view that it could use, it kept nothing */
        error = NULL;
    }
    buffer_free(&bookmark->step.doc.found);
    if (error) {
        finish(bookmark, error_context(error, "looking for an earlier position in the view"));
    } else {
        edit_and_write(bookmark);
    }
}

static void read_note(struct state_file *bookmark)
{
    struct tier *view = bookmark->persister->view;
    snprintf(bookmark->doc_id, sizeof bookmark->doc_id, DOC_PREFIX "archive-%016" PRIx64,
             path_hash(bookmark));
    bookmark->step.doc =
        (struct tier_doc){.call = store_call(bookmark, on_note_read),
                          .id = bookmark->persister->plan->topic ? IDENTITY_ID : bookmark->doc_id};
    view->ops->doc_read(view, &bookmark->step.doc);
}

/* ---- Reading ---- */

static actstore_error *check_file(const struct state_file *bookmark)
{
    struct span text = buffer_span(&bookmark->file.content);
    if (!*bookmark->file.version) {
        return NULL;
    }
    actstore_error *damage = json_validate(text, NULL);
    if (error_is(damage, ACTSTORE_NO_MEMORY)) {
        return damage;
    }
    int64_t format = damage ? 0 : doc_number(text, "format");
    actstore_error_free(damage);
    if (format == FILE_FORMAT) {
        return NULL;
    }
    return error_new(ACTSTORE_SETUP, "%s/" FILE_NAME " %s", bookmark->storage->location,
                     format ? "has a newer format; upgrade actstore"
                            : "is damaged; restore it, or delete it to archive from the beginning");
}

/* 0 if the file names no primary. */
static int64_t last_followed_ms(struct span text)
{
    int64_t latest_ms = 0;
    struct json_cursor cursor = json_cursor_of(text);
    struct span name;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        if (span_starts_with(name, CHANGES_PREFIX)) {
            int64_t at_ms = max_i64(doc_number(value, "at"), doc_number(value, "began"));
            latest_ms = max_i64(latest_ms, max_i64(at_ms, 1));
        }
    }
    return latest_ms;
}

/* If the file is removed under a running persister, the value that it last saw stands. */
static void on_read(struct call *call, actstore_error *error)
{
    struct state_file *bookmark = call->user;
    struct span text = buffer_span(&bookmark->file.content);
    error = error ? error : check_file(bookmark);
    struct span value = error ? span_of("") : json_member(text, bookmark->name);
    if (value.length > 0) {
        bookmark->seen = true;
        error = set_value(bookmark, value);
    }
    if (error) {
        finish(bookmark, error);
        return;
    }
    if (!bookmark->seen) {
        bookmark->persister->kept.displaced_ms = last_followed_ms(text);
    }
    /* The view cannot tell which folder a consumer group was made for, and two archives in one
     * group would each get a part of the topic. So an empty folder gets a group of its own. */
    if (!bookmark->seen && (!bookmark->persister->plan->topic || bookmark->storage->had_records)) {
        read_note(bookmark);
    } else {
        edit_and_write(bookmark);
    }
}

static void read_file(struct state_file *bookmark)
{
    buffer_free(&bookmark->file.content);
    bookmark->file.call = call_new(bookmark->change->call.job, on_read, bookmark);
    bookmark->storage->ops->read(bookmark->storage, &bookmark->file);
}

/* ---- Which primary ---- */

static void name_primary(struct state_file *bookmark, uint64_t number)
{
    char name[sizeof bookmark->name];
    snprintf(name, sizeof name, CHANGES_PREFIX "%" PRIu64, number);
    if (strcmp(name, bookmark->name) != 0) {
        memcpy(bookmark->name, name, sizeof name);
        buffer_clear(&bookmark->persister->kept.value);
        bookmark->seen = bookmark->inherited = false;
    }
    read_file(bookmark);
}

static void on_identified(struct call *call, actstore_error *error)
{
    struct state_file *bookmark = call->user;
    if (error) {
        finish(bookmark, error);
    } else {
        name_primary(bookmark, identity_of(buffer_span(&bookmark->identity)));
    }
}

static void edit_identity(void *user, struct span body, struct buffer *next)
{
    identity_edit(((struct state_file *)user)->persister->runtime, body, next);
}

/* An incarnation does not tell SQLite files apart, but each has its view inside it, for good. */
static void identify_file(struct state_file *bookmark)
{
    bookmark->step.update = (struct mux_edit_doc){.call = store_call(bookmark, on_identified),
                                                  .id = IDENTITY_ID,
                                                  .edit = edit_identity,
                                                  .body = &bookmark->identity};
    mux_edit_doc(bookmark->persister->mux, &bookmark->step.update);
}

static void on_described(struct call *call, actstore_error *error)
{
    struct state_file *bookmark = call->user;
    struct persister *persister = bookmark->persister;
    const struct settings *settings = persister->runtime->settings;
    if (!error && bookmark->step.describe.definition.incarnation == 0) {
        error = error_new(ACTSTORE_SETUP,
                          "there is no container %s in database %s; check the settings that name "
                          "them",
                          settings->primary_container, settings->database);
    }
    if (error) {
        finish(bookmark, error);
        return;
    }
    bookmark->persister->kept.primary = bookmark->step.describe.definition;
    if (persister->primary->has.provisioned) {
        name_primary(bookmark, (uint64_t)bookmark->persister->kept.primary.incarnation);
    } else {
        identify_file(bookmark);
    }
}

static void on_format_checked(struct call *call, actstore_error *error)
{
    struct state_file *bookmark = call->user;
    struct tier *primary = bookmark->persister->primary;
    if (error) {
        finish(bookmark, error);
        return;
    }
    bookmark->step.describe = (struct tier_describe){.call = store_call(bookmark, on_described)};
    primary->ops->describe(primary, &bookmark->step.describe);
}

void state_file_change(struct state_file *bookmark, struct state_change *change)
{
    bookmark->change = change;
    if (!change->identify) {
        read_file(bookmark);
        return;
    }
    bookmark->step.check_format =
        (struct mux_check_format){.call = store_call(bookmark, on_format_checked)};
    mux_check_format(bookmark->persister->mux, &bookmark->step.check_format);
}

void state_file_init(struct state_file *bookmark, struct persister *persister,
                     struct storage *storage)
{
    *bookmark = (struct state_file){.persister = persister,
                                    .storage = storage,
                                    .file = {.name = FILE_NAME, .conditional = true}};
    if (persister->plan->topic) {
        snprintf(bookmark->name, sizeof bookmark->name, "kafka %s", persister->plan->topic);
    }
}

void state_file_free(struct state_file *bookmark)
{
    buffer_free(&bookmark->next);
    buffer_free(&bookmark->file.content);
    buffer_free(&bookmark->identity);
}
