#include "mux/control/cached_doc.h"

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
    if (error_is(error, ACTSTORE_NOT_FOUND) || (error_is(error, ACTSTORE_SETUP) && doc->optional)) {
        actstore_error_free(error);
        error = NULL;
        buffer_clear(&read->stored.found);
        read->stored.version[0] = '\0';
    }
    if (!error && !read->overtaken) {
        error = take_content(doc, &read->stored.found, &read->stored, read->asked_tick);
        doc->recreations = error ? doc->recreations : read->recreations;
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

static void end_change(struct cached_doc_change *change, actstore_error *error)
{
    buffer_free(&change->body);
    call_finish(&change->call, error);
}

static void on_change_written(struct call *call, actstore_error *error);

static void attempt_change(struct call *call, actstore_error *error)
{
    struct cached_doc_change *change = call->user;
    struct cached_doc *doc = change->doc;
    buffer_clear(&change->body);
    error = error ? error : job_check(change->call.job);
    int64_t now_ms = doc->tier->ops->now_ms(doc->tier);
    error = error ? error : change->edit(change, &change->body);
    if (!error && doc->dated && change->body.length > 0) {
        change->body.length--;
        buffer_printf(&change->body, ",\"sent\":%" PRId64 "}", now_ms);
    }
    if (!error && change->body.failed) {
        error = error_no_memory();
    }
    if (error || change->body.length == 0) {
        end_change(change, error);
        return;
    }
    change->attempt = job_child(change->call.job, CHANGE_TIMEOUT_MS);
    change->stored =
        (struct tier_doc){.call = call_new(&change->attempt, on_change_written, change),
                          .id = doc->id,
                          .body = buffer_span(&change->body)};
    memcpy(change->stored.version, doc->version, sizeof doc->version);
    change->sent_ms = runtime_tick(doc->runtime);
    doc->tier->ops->doc_write(doc->tier, &change->stored);
}

static void read_then_change(struct cached_doc_change *change, int64_t since_tick)
{
    change->wait =
        (struct cached_doc_wait){.call = call_new(change->call.job, attempt_change, change)};
    cached_doc_wait(change->doc, since_tick, &change->wait);
}

static void on_change_rested(struct call *call, actstore_error *error)
{
    struct cached_doc_change *change = call->user;
    if (error) {
        end_change(change, error);
    } else {
        read_then_change(change, runtime_tick(change->doc->runtime));
    }
}

static void on_change_written(struct call *call, actstore_error *error)
{
    struct cached_doc_change *change = call->user;
    struct cached_doc *doc = change->doc;
    if (error_is(error, ACTSTORE_CONFLICT) || error_is(error, ACTSTORE_TIMEOUT) ||
        error_is(error, ACTSTORE_THROTTLED)) {
        int64_t rest_ms = error->retry_after_ms + 2 + (int64_t)(runtime_random(doc->runtime) % 20);
        actstore_error_free(error);
        change->wait.call = call_new(change->call.job, on_change_rested, change);
        call_sleep(&change->wait.call, rest_ms);
        return;
    }
    change->written = !error;
    /* A read that began after the write was sent may already have brought something newer. */
    bool superseded = doc->asked_tick > change->sent_ms &&
                      !span_equal(buffer_span(&doc->body), buffer_span(&change->body));
    if (!error && superseded) {
        doc->asked_tick = 0;
    } else if (!error) {
        change->stored.modified_ms = doc->tier->ops->now_ms(doc->tier);
        error = take_content(doc, &change->body, &change->stored, change->sent_ms);
    }
    if (change->written && doc->read) {
        doc->read->overtaken = true;
    }
    end_change(change, error);
}

void cached_doc_change(struct cached_doc *doc, struct cached_doc_change *change)
{
    change->doc = doc;
    change->written = false;
    change->body = (struct buffer){0};
    read_then_change(change, 0);
}
