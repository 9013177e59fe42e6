#include "persist/sinks/archive/state_file.h"

#include "base/backoff.h"
#include "io/coroutine.h"

#include <inttypes.h>
#include <stdio.h>

#define FILE_FORMAT 1
#define CHANGES_PREFIX "changes "
#define CONFLICT_SLEEP_MS 20

struct changing {
    struct coroutine co;
    struct state_file *state;
    struct state_change *change;
    struct persister *persister;
    struct storage_file file;
    struct buffer next; /* the member's value */
    struct buffer identity;
    char doc_id[64];
    struct job store_job;
    union {
        struct mux_check_format check_format;
        struct tier_describe describe;
        struct mux_edit_doc edit_doc;
        struct tier_doc doc;
        struct call call;
    } step;
};

/* A step in the store. Unlike one in the storage, it is given up after a while. */
static struct call store_call(struct changing *self)
{
    self->store_job = job_child(self->co.job, DOC_TIMEOUT_MS);
    return co_call_in(&self->co, &self->store_job);
}

static actstore_error *set_value(struct kept_state *kept, struct span value)
{
    buffer_clear(&kept->value);
    buffer_append_span(&kept->value, value);
    return kept->value.failed ? error_no_memory() : NULL;
}

static void clean_up(struct coroutine *co)
{
    struct changing *self = (struct changing *)co;
    buffer_free(&self->file.content);
    buffer_free(&self->next);
    buffer_free(&self->identity);
}

static void start(struct state_file *state, struct state_change *change, struct call *call,
                  coroutine_body *body)
{
    struct changing *self = co_new(sizeof *self, call, body, clean_up);
    if (self) {
        self->state = state;
        self->change = change;
        self->persister = state->persister;
        co_run(&self->co);
    }
}

/* ---- Which primary ---- */

static void name_primary(struct state_file *state, uint64_t number)
{
    char member[sizeof state->member];
    snprintf(member, sizeof member, CHANGES_PREFIX "%" PRIu64, number);
    if (strcmp(member, state->member) != 0) {
        memcpy(state->member, member, sizeof member);
        buffer_clear(&state->persister->kept.value);
        state->seen = state->inherited = false;
    }
}

static void edit_identity(void *user, struct span body, struct buffer *next)
{
    identity_edit(((struct changing *)user)->persister->runtime, body, next);
}

static actstore_error *identify(struct coroutine *co, actstore_error *error)
{
    struct changing *self = (struct changing *)co;
    struct persister *persister = self->persister;
    const struct settings *settings = persister->runtime->settings;
    struct tier *primary = persister->primary;

    CO_BEGIN(co);
    self->step.check_format = (struct mux_check_format){.call = store_call(self)};
    CO_TRY(co, mux_check_format(persister->mux, &self->step.check_format));
    self->step.describe = (struct tier_describe){.call = store_call(self)};
    CO_TRY(co, primary->ops->describe(primary, &self->step.describe));
    if (self->step.describe.definition.incarnation == 0) {
        return error_new(ACTSTORE_SETUP,
                         "there is no container %s in database %s; check the settings that name "
                         "them",
                         settings->primary_container, settings->database);
    }
    persister->kept.primary = self->step.describe.definition;
    if (primary->has.provisioned) {
        name_primary(self->state, (uint64_t)persister->kept.primary.incarnation);
        return NULL;
    }

    /* An incarnation does not tell SQLite files apart, but each has its view inside it, for good.
     */
    self->step.edit_doc = (struct mux_edit_doc){.call = store_call(self),
                                                .id = IDENTITY_ID,
                                                .edit = edit_identity,
                                                .body = &self->identity};
    CO_TRY(co, mux_edit_doc(persister->mux, &self->step.edit_doc));
    name_primary(self->state, identity_of(buffer_span(&self->identity)));
    CO_END();
}

/* ---- Reading ---- */

static actstore_error *check_file(const struct changing *self)
{
    struct span text = buffer_span(&self->file.content);
    if (!*self->file.version) {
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
    return error_new(ACTSTORE_SETUP, "%s/" STORAGE_STATE_FILE " %s", self->state->storage->location,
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
static actstore_error *take_file(struct changing *self)
{
    struct kept_state *kept = &self->persister->kept;
    actstore_error *error = check_file(self);
    if (error) {
        return error;
    }
    struct span text = buffer_span(&self->file.content);
    struct span value = json_member(text, self->state->member);
    if (value.length > 0) {
        self->state->seen = true;
        return set_value(kept, value);
    }
    if (!self->state->seen) {
        kept->displaced_ms = last_followed_ms(text);
    }
    return NULL;
}

/* ---- What 0.1.0 kept in the view ---- */

static uint64_t path_hash(const struct state_file *state)
{
    return hash_bytes(state->storage->location, strlen(state->storage->location));
}

/* The view cannot tell which folder a consumer group was made for, and two archives in one group
 * would each get a part of the topic. So an empty folder gets a group of its own. */
static bool may_inherit(const struct state_file *state)
{
    return !state->seen && (!state->persister->plan->topic || state->storage->had_records);
}

/* A topic's group was named after the store, and the change feed's position had a document. */
static struct tier_doc *old_doc(struct changing *self)
{
    snprintf(self->doc_id, sizeof self->doc_id, DOC_PREFIX "archive-%016" PRIx64,
             path_hash(self->state));
    self->step.doc = (struct tier_doc){
        .call = store_call(self), .id = self->persister->plan->topic ? IDENTITY_ID : self->doc_id};
    return &self->step.doc;
}

static actstore_error *inherit(struct state_file *state, struct span doc)
{
    const struct plan *plan = state->persister->plan;
    struct kept_state *kept = &state->persister->kept;
    if (!plan->topic) {
        state->inherited = true;
        return set_value(kept, json_member(doc, "changes"));
    }
    buffer_clear(&kept->value);
    buffer_printf(&kept->value, "{\"group\":\"" GROUP_FORMAT "\"}", plan->sink->name, plan->topic,
                  identity_of(doc) ^ path_hash(state));
    return kept->value.failed ? error_no_memory() : NULL;
}

/* Consumes the outcome of reading old_doc. */
static actstore_error *take_old_doc(struct changing *self, actstore_error *error)
{
    if (!error) {
        error = inherit(self->state, buffer_span(&self->step.doc.found));
    } else if (error_is(error, ACTSTORE_NOT_FOUND) || error_is(error, ACTSTORE_SETUP) ||
               error_is(error, ACTSTORE_DENIED)) {
        actstore_error_free(error); /* without a view that it could use, it kept nothing */
        error = NULL;
    }
    buffer_free(&self->step.doc.found);
    return error_context(error, "looking for an earlier position in the view");
}

/* ---- Writing ---- */

/* Puts `next` into the file's content. False without memory. */
static bool replace_member(struct changing *self)
{
    const char *member = self->state->member;
    struct buffer text = {.failed = self->next.failed};
    buffer_printf(&text, "{\"format\":%d,", FILE_FORMAT);
    struct json_cursor cursor = json_cursor_of(buffer_span(&self->file.content));
    struct span name;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        if (!span_is(name, "format") && !span_is(name, member)) {
            doc_append_member(name, value, &text);
            buffer_append_text(&text, ",");
        }
    }
    doc_append_member(span_of(member), buffer_span(&self->next), &text);
    buffer_append_text(&text, "}\n");
    buffer_free(&self->file.content);
    self->file.content = text;
    return !text.failed;
}

static actstore_error *change_file(struct coroutine *co, actstore_error *error)
{
    struct changing *self = (struct changing *)co;
    struct state_file *state = self->state;
    struct storage *storage = state->storage;
    struct persister *persister = self->persister;
    struct tier *view = persister->view;

    CO_BEGIN(co);
    if (self->change->identify) {
        self->step.call = co_call(co);
        CO_TRY(co, start(state, NULL, &self->step.call, identify));
    }
    for (;;) {
        buffer_free(&self->file.content);
        self->file = (struct storage_file){
            .call = co_call(co), .name = STORAGE_STATE_FILE, .conditional = true};
        CO_TRY(co, storage->ops->read(storage, &self->file));
        error = take_file(self);
        if (!error && may_inherit(state)) {
            CO_AWAIT(co, view->ops->doc_read(view, old_doc(self)));
            error = take_old_doc(self, error);
        }
        if (error) {
            return error;
        }

        buffer_clear(&self->next);
        self->change->edit(self->change->call.user, buffer_span(&persister->kept.value),
                           &self->next);
        if (self->next.length == 0 && !self->next.failed) {
            return NULL;
        }
        if (!replace_member(self)) {
            return error_no_memory();
        }
        self->file.call = co_call(co);
        CO_AWAIT(co, storage->ops->write(storage, &self->file));
        if (!error_is(error, ACTSTORE_CONFLICT)) {
            break;
        }
        actstore_error_free(error);
        CO_TRY(co,
               co_sleep(co, jitter_ms(1, CONFLICT_SLEEP_MS, runtime_random(persister->runtime))));
    }
    state->seen |= !error;
    error = error ? error : set_value(&persister->kept, buffer_span(&self->next));
    if (error || !state->inherited) {
        return error;
    }

    /* Left there, it would be inherited by the next archive that gets this path. */
    CO_AWAIT(co, view->ops->doc_delete(view, old_doc(self)));
    state->inherited = error != NULL; /* the next change tries again */
    actstore_error_free(error);
    CO_END();
}

void state_file_change(struct state_file *state, struct state_change *change)
{
    const char *topic = state->persister->plan->topic;
    if (topic) {
        snprintf(state->member, sizeof state->member, "kafka %s", topic);
    }
    start(state, change, &change->call, change_file);
}
