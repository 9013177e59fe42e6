#include "mux/control/cached_doc.h"

#include "base/backoff.h"
#include "io/coroutine.h"

#include <inttypes.h>
#include <stdlib.h>

struct cached_doc_read {
    struct job job;
    struct tier_doc stored;
    struct cached_doc *doc;
    int64_t asked_tick;
    uint64_t recreations;
    bool overtaken; /* by this handle's own change */
};

static actstore_error *start_read(struct cached_doc *doc);

void cached_doc_init(struct cached_doc *doc, struct runtime *runtime, struct tier *tier,
                     const char *id, cached_doc_decode_fn decode)
{
    *doc = (struct cached_doc){.runtime = runtime, .tier = tier, .id = id, .decode = decode};
    TAILQ_INIT(&doc->waiters);
}

void cached_doc_free(struct cached_doc *doc)
{
    buffer_free(&doc->body);
}

/* Swaps `body` for the old one, on success. */
static actstore_error *take_content(struct cached_doc *doc, struct buffer *body,
                                    const struct tier_doc *stored, int64_t asked_tick)
{
    struct span json = {body->length ? body->data : NULL, body->length};
    actstore_error *error = doc->decode(doc, json, stored->modified_ms);
    if (error) {
        return error_context(error, "control document %s", doc->id);
    }
    struct buffer old = doc->body;
    doc->body = *body;
    *body = old;
    memcpy(doc->version, stored->version, sizeof doc->version);
    doc->asked_tick = max_i64(doc->asked_tick, asked_tick);
    doc->recreations = doc->tier->ops->recreations(doc->tier);
    return NULL;
}

/* Releases those whom the content satisfies, and on failure all the others. */
static void release_waiters(struct cached_doc *doc, actstore_error *error)
{
    struct cached_doc_wait *next = NULL;
    for (struct cached_doc_wait *wait = TAILQ_FIRST(&doc->waiters); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        bool satisfied = cached_doc_fresh(doc, wait->since_tick);
        if (satisfied || error) {
            TAILQ_REMOVE(&doc->waiters, wait, link);
            call_finish(&wait->call, satisfied ? NULL : error_copy(error));
        }
    }
    actstore_error_free(error);
}

static void on_read(struct call *call, actstore_error *error)
{
    struct cached_doc_read *read = call->user;
    struct cached_doc *doc = read->doc;
    /* The operation that caused the read pays for it. */
    if (!TAILQ_EMPTY(&doc->waiters)) {
        job_pay(TAILQ_FIRST(&doc->waiters)->call.job, TIER_VIEW, read->job.cost.charge, false);
    }
    bool out_of_reach = (error_is(error, ACTSTORE_SETUP) && doc->optional) ||
                        (error_is(error, ACTSTORE_DENIED) && doc->may_be_denied);
    if (out_of_reach || error_is(error, ACTSTORE_NOT_FOUND)) {
        actstore_error_free(error);
        error = NULL;
        buffer_clear(&read->stored.found);
        read->stored.version[0] = '\0';
    }
    if (!error && !read->overtaken) {
        error = take_content(doc, &read->stored.found, &read->stored, read->asked_tick);
        doc->recreations = error ? doc->recreations : read->recreations;
        doc->out_of_reach = out_of_reach;
    }
    buffer_free(&read->stored.found);
    free(read);
    doc->read = NULL;
    doc->runtime->background--;
    release_waiters(doc, error);
    if (!TAILQ_EMPTY(&doc->waiters)) {
        release_waiters(doc, start_read(doc));
    }
}

static actstore_error *start_read(struct cached_doc *doc)
{
    if (doc->read) {
        return NULL;
    }
    struct runtime *runtime = doc->runtime;
    struct cached_doc_read *read = calloc(1, sizeof *read);
    if (!read) {
        return error_no_memory();
    }
    read->job = job_new(runtime, runtime->settings->timeout_ms);
    read->stored.call = call_new(&read->job, on_read, read);
    read->stored.id = doc->id;
    read->doc = doc;
    read->asked_tick = doc->tried_tick = runtime_tick(runtime);
    read->recreations = doc->tier->ops->recreations(doc->tier);
    doc->read = read;
    runtime->background++;
    doc->tier->ops->doc_read(doc->tier, &read->stored);
    return NULL;
}

static void on_wait_interrupted(struct call *call, actstore_error *why)
{
    struct cached_doc_wait *wait = CONTAINER_OF(call, struct cached_doc_wait, call);
    TAILQ_REMOVE(&wait->doc->waiters, wait, link);
    call_finish(call, error_context(why, "reading the view's control document %s", wait->doc->id));
}

void cached_doc_wait(struct cached_doc *doc, int64_t since_tick, struct cached_doc_wait *wait)
{
    bool fresh = cached_doc_fresh(doc, since_tick);
    actstore_error *error = fresh ? NULL : start_read(doc);
    if (fresh || error) {
        call_finish(&wait->call, error);
        return;
    }
    wait->doc = doc;
    wait->since_tick = since_tick;
    TAILQ_INSERT_TAIL(&doc->waiters, wait, link);
    call_wait(&wait->call, on_wait_interrupted);
}

void cached_doc_forget(struct cached_doc *doc)
{
    doc->asked_tick = 0;
    if (doc->read) {
        doc->read->overtaken = true;
    }
}

void cached_doc_refresh(struct cached_doc *doc, int64_t age_ms)
{
    if (runtime_tick(doc->runtime) - max_i64(doc->tried_tick, doc->asked_tick) >= age_ms) {
        actstore_error_free(start_read(doc));
    }
}

struct delay cached_doc_delay(struct span json, int64_t modified_ms)
{
    struct delay delay = {0};
    if (json.data && json_integer(json_member(json, "sent"), &delay.sent_ms) && delay.sent_ms > 0) {
        delay.by_ms = max_i64(modified_ms - CHANGE_TIMEOUT_MS, delay.sent_ms) - delay.sent_ms;
    }
    return delay;
}

struct changing {
    struct coroutine co;
    struct cached_doc_change *request;
    struct cached_doc_wait wait;
    struct job attempt;
    struct tier_doc stored;
    struct buffer body;
    int64_t since_tick; /* the next edit needs content that was current at or after this */
    int64_t sent_tick;
};

static actstore_error *prepare_body(struct changing *self)
{
    struct cached_doc *doc = self->request->doc;
    struct buffer *body = &self->body;
    buffer_clear(body);
    actstore_error *error = job_check(self->co.job);
    int64_t now_ms = doc->tier->ops->now_ms(doc->tier);
    error = error ? error : self->request->edit(self->request, body);
    if (!error && doc->dated && body->length > 0) {
        body->length--;
        buffer_printf(body, ",\"sent\":%" PRId64 "}", now_ms);
    }
    return !error && body->failed ? error_no_memory() : error;
}

static void write_body(struct changing *self)
{
    struct cached_doc *doc = self->request->doc;
    self->attempt = job_child(self->co.job, CHANGE_TIMEOUT_MS);
    self->stored = (struct tier_doc){.call = co_call_in(&self->co, &self->attempt),
                                     .id = doc->id,
                                     .body = buffer_span(&self->body),
                                     .ttl_ms = self->request->ttl_ms};
    memcpy(self->stored.version, doc->version, sizeof doc->version);
    self->sent_tick = runtime_tick(doc->runtime);
    doc->tier->ops->doc_write(doc->tier, &self->stored);
}

/* Makes what was just written the cached content. */
static actstore_error *keep_written(struct changing *self)
{
    struct cached_doc *doc = self->request->doc;
    if (doc->read) {
        doc->read->overtaken = true;
    }
    /* A read that began after the write was sent may already have brought something newer. */
    if (doc->asked_tick > self->sent_tick &&
        !span_equal(buffer_span(&doc->body), buffer_span(&self->body))) {
        doc->asked_tick = 0;
        return NULL;
    }
    self->stored.modified_ms = doc->tier->ops->now_ms(doc->tier);
    return take_content(doc, &self->body, &self->stored, self->sent_tick);
}

/* Consumes the error. The jitter lets one of several rivals come first. */
static int64_t retry_delay_ms(struct runtime *runtime, actstore_error *error)
{
    int64_t delay_ms = error->retry_after_ms + jitter_ms(2, 21, runtime_random(runtime));
    actstore_error_free(error);
    return delay_ms;
}

static actstore_error *compare_and_swap(struct coroutine *co, actstore_error *error)
{
    struct changing *self = (struct changing *)co;
    struct cached_doc *doc = self->request->doc;

    CO_BEGIN(co);
    for (;;) {
        self->wait = (struct cached_doc_wait){.call = co_call(co)};
        CO_TRY(co, cached_doc_wait(doc, self->since_tick, &self->wait));
        if ((error = prepare_body(self)) || self->body.length == 0) {
            return error;
        }
        CO_AWAIT(co, write_body(self));
        if (!error_is(error, ACTSTORE_CONFLICT) && !error_is(error, ACTSTORE_TIMEOUT) &&
            !error_is(error, ACTSTORE_THROTTLED)) {
            break;
        }
        CO_TRY(co, co_sleep(co, retry_delay_ms(doc->runtime, error)));
        self->since_tick = runtime_tick(doc->runtime);
    }
    self->request->written = !error;
    return error ? error : keep_written(self);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    buffer_free(&((struct changing *)co)->body);
}

void cached_doc_change(struct cached_doc *doc, struct cached_doc_change *change)
{
    change->doc = doc;
    change->written = false;
    struct changing *self = co_new(sizeof *self, &change->call, compare_and_swap, clean_up);
    if (self) {
        self->request = change;
        co_run(&self->co);
    }
}
