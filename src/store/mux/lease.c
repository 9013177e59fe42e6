#include "store/mux/lease.h"

#include <inttypes.h>
#include <stdlib.h>

struct lease_read {
    struct job job;
    struct tier_note note;
    struct lease *lease;
    int64_t asked_ms;
    uint64_t recreations;
    bool overtaken; /* by this handle's own change */
};

static actstore_error *start_read(struct lease *lease);

void lease_init(struct lease *lease, struct runtime *runtime, struct tier *tier, const char *id,
                lease_adopt_fn adopt)
{
    *lease = (struct lease){.runtime = runtime, .tier = tier, .id = id, .adopt = adopt};
    TAILQ_INIT(&lease->waiters);
}

void lease_free(struct lease *lease)
{
    buffer_free(&lease->body);
}

/* Swaps `body` for the old one, on success. */
static actstore_error *take_content(struct lease *lease, struct buffer *body,
                                    const struct tier_note *note, int64_t asked_ms)
{
    struct span json = {body->length ? body->data : NULL, body->length};
    actstore_error *error = lease->adopt(lease, json, note->modified_ms);
    if (error) {
        return error_context(error, "control document %s", lease->id);
    }
    struct buffer old = lease->body;
    lease->body = *body;
    *body = old;
    memcpy(lease->version, note->version, sizeof lease->version);
    lease->asked_ms = max_i64(lease->asked_ms, asked_ms);
    lease->recreations = lease->tier->ops->recreations(lease->tier);
    return NULL;
}

/* Releases those whom the content satisfies, and on failure all the others. */
static void release_waiters(struct lease *lease, actstore_error *error)
{
    struct lease_wait *next = NULL;
    for (struct lease_wait *wait = TAILQ_FIRST(&lease->waiters); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        bool satisfied = lease_fresh(lease, wait->since_ms);
        if (satisfied || error) {
            TAILQ_REMOVE(&lease->waiters, wait, link);
            call_finish(&wait->call, satisfied ? NULL : error_copy(error));
        }
    }
    actstore_error_free(error);
}

static void on_read(struct call *call, actstore_error *error)
{
    struct lease_read *read = call->user;
    struct lease *lease = read->lease;
    /* The operation that caused the read pays for it. */
    if (!TAILQ_EMPTY(&lease->waiters)) {
        job_pay(TAILQ_FIRST(&lease->waiters)->call.job, TIER_VIEW, read->job.cost.charge, false);
    }
    if (error_is(error, ACTSTORE_NOT_FOUND) ||
        (error_is(error, ACTSTORE_SETUP) && lease->optional)) {
        actstore_error_free(error);
        error = NULL;
        buffer_clear(&read->note.found);
        read->note.version[0] = '\0';
    }
    if (!error && !read->overtaken) {
        error = take_content(lease, &read->note.found, &read->note, read->asked_ms);
        lease->recreations = error ? lease->recreations : read->recreations;
    }
    buffer_free(&read->note.found);
    free(read);
    lease->read = NULL;
    lease->runtime->background--;
    release_waiters(lease, error);
    if (!TAILQ_EMPTY(&lease->waiters)) {
        release_waiters(lease, start_read(lease));
    }
}

static actstore_error *start_read(struct lease *lease)
{
    if (lease->read) {
        return NULL;
    }
    struct runtime *runtime = lease->runtime;
    struct lease_read *read = calloc(1, sizeof *read);
    if (!read) {
        return error_no_memory();
    }
    read->job = job_new(runtime, runtime->settings->timeout_ms);
    read->note.call = call_new(&read->job, on_read, read);
    read->note.id = lease->id;
    read->lease = lease;
    read->asked_ms = lease->tried_ms = runtime_now_ms(runtime);
    read->recreations = lease->tier->ops->recreations(lease->tier);
    lease->read = read;
    runtime->background++;
    lease->tier->ops->note_read(lease->tier, &read->note);
    return NULL;
}

static void on_wait_interrupted(struct call *call, actstore_error *why)
{
    struct lease_wait *wait = CONTAINER_OF(call, struct lease_wait, call);
    TAILQ_REMOVE(&wait->lease->waiters, wait, link);
    call_finish(call,
                error_context(why, "reading the view's control document %s", wait->lease->id));
}

void lease_wait(struct lease *lease, int64_t since_ms, struct lease_wait *wait)
{
    bool fresh = lease_fresh(lease, since_ms);
    actstore_error *error = fresh ? NULL : start_read(lease);
    if (fresh || error) {
        call_finish(&wait->call, error);
        return;
    }
    wait->lease = lease;
    wait->since_ms = since_ms;
    TAILQ_INSERT_TAIL(&lease->waiters, wait, link);
    call_wait(&wait->call, on_wait_interrupted);
}

void lease_renew(struct lease *lease, int64_t age_ms)
{
    if (runtime_now_ms(lease->runtime) - max_i64(lease->tried_ms, lease->asked_ms) >= age_ms) {
        actstore_error_free(start_read(lease));
    }
}

struct delay lease_delay(struct span json, int64_t modified_ms)
{
    struct delay delay = {0};
    if (json.data && json_integer(json_member(json, "sent"), &delay.sent_ms) && delay.sent_ms > 0) {
        delay.by_ms = max_i64(modified_ms - LEASE_WRITE_MS, delay.sent_ms) - delay.sent_ms;
    }
    return delay;
}

static void end_change(struct lease_change *change, actstore_error *error)
{
    buffer_free(&change->body);
    call_finish(&change->call, error);
}

static void on_change_written(struct call *call, actstore_error *error);

static void attempt_change(struct call *call, actstore_error *error)
{
    struct lease_change *change = call->user;
    struct lease *lease = change->lease;
    buffer_clear(&change->body);
    error = error ? error : job_check(change->call.job);
    int64_t now_ms = lease->tier->ops->now_ms(lease->tier);
    error = error ? error : change->edit(change, &change->body);
    if (!error && lease->dated && change->body.length > 0) {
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
    change->attempt = job_child(change->call.job, LEASE_WRITE_MS);
    change->note = (struct tier_note){.call = call_new(&change->attempt, on_change_written, change),
                                      .id = lease->id,
                                      .body = buffer_span(&change->body)};
    memcpy(change->note.version, lease->version, sizeof lease->version);
    change->sent_ms = runtime_now_ms(lease->runtime);
    lease->tier->ops->note_write(lease->tier, &change->note);
}

static void read_then_change(struct lease_change *change, int64_t since_ms)
{
    change->wait = (struct lease_wait){.call = call_new(change->call.job, attempt_change, change)};
    lease_wait(change->lease, since_ms, &change->wait);
}

static void on_change_rested(struct call *call, actstore_error *error)
{
    struct lease_change *change = call->user;
    if (error) {
        end_change(change, error);
    } else {
        read_then_change(change, runtime_now_ms(change->lease->runtime));
    }
}

static void on_change_written(struct call *call, actstore_error *error)
{
    struct lease_change *change = call->user;
    struct lease *lease = change->lease;
    if (error_is(error, ACTSTORE_CONFLICT) || error_is(error, ACTSTORE_TIMEOUT) ||
        error_is(error, ACTSTORE_THROTTLED)) {
        int64_t rest_ms =
            error->retry_after_ms + 2 + (int64_t)(runtime_random(lease->runtime) % 20);
        actstore_error_free(error);
        change->wait.call = call_new(change->call.job, on_change_rested, change);
        call_sleep(&change->wait.call, rest_ms);
        return;
    }
    change->written = !error;
    /* A read that began after the write was sent may already have brought something newer. */
    bool superseded = lease->asked_ms > change->sent_ms &&
                      !span_equal(buffer_span(&lease->body), buffer_span(&change->body));
    if (!error && superseded) {
        lease->asked_ms = 0;
    } else if (!error) {
        change->note.modified_ms = lease->tier->ops->now_ms(lease->tier);
        error = take_content(lease, &change->body, &change->note, change->sent_ms);
    }
    if (change->written && lease->read) {
        lease->read->overtaken = true;
    }
    end_change(change, error);
}

void lease_change(struct lease *lease, struct lease_change *change)
{
    change->lease = lease;
    change->written = false;
    change->body = (struct buffer){0};
    read_then_change(change, 0);
}
