/* The changes that persisters make to control documents: the watermark, the policy's writers, and
 * documents of their own. All three are one sequence with a different edit. */
#include "io/coroutine.h"
#include "mux/coverage/policy_change.h"
#include "mux/internal.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ID_SIZE = 64,
    IDLE_POLL_MS = 10
};

struct changing {
    struct coroutine co;
    struct mux *mux;
    void *request;
    struct cached_doc *doc;
    bool read_first;
    bool *written; /* or NULL */
    struct mux_load_policy load_policy;
    struct cached_doc_wait wait;
    struct cached_doc_change change;
};

static actstore_error *change_doc(struct coroutine *co, actstore_error *error)
{
    struct changing *self = (struct changing *)co;

    CO_BEGIN(co);
    self->load_policy = (struct mux_load_policy){.call = co_call(co),
                                                 .began_tick = runtime_tick(self->mux->runtime)};
    CO_TRY(co, mux_load_policy(self->mux, &self->load_policy));
    if (self->read_first) {
        self->wait = (struct cached_doc_wait){.call = co_call(co)};
        CO_TRY(co, cached_doc_wait(self->doc, self->load_policy.began_tick, &self->wait));
    }
    self->change.call = co_call(co);
    CO_TRY(co, cached_doc_change(self->doc, &self->change));
    if (self->written) {
        *self->written = self->change.written;
    }
    CO_END();
}

/* `draft` has the inputs. False without memory, and then `clean_up` does not run. */
static bool start(struct call *call, const struct changing *draft,
                  void (*clean_up)(struct coroutine *co))
{
    struct changing *self = co_new(sizeof *self, call, change_doc, clean_up);
    if (!self) {
        return false;
    }
    struct coroutine co = self->co;
    *self = *draft;
    self->co = co;
    co_run(&self->co);
    return true;
}

/* ---- The watermark ---- */

int64_t mux_safe_watermark_ms(struct mux *mux, int64_t read_ms)
{
    if (mux->primary->has.replicated) {
        return replicated_watermark_ms(read_ms, mux->timing.lag_ms);
    }
    /* A stopped clock never gets past the present. Readers take a watermark from the future as
     * none, so they ask the primary until the clock is moved. */
    return read_ms + (read_ms == mux->runtime->stopped_clock_ms);
}

int64_t mux_goal_watermark_ms(struct mux *mux)
{
    return mux_now_ms(mux) + max_i64(mux->primary->clock_error_ms, 1);
}

struct span mux_published_state(const struct mux *mux, const char *source)
{
    return json_member(buffer_span(&mux->watermark_doc.body), source);
}

static actstore_error *edit_watermark(struct cached_doc_change *change, struct buffer *body)
{
    struct changing *self = CONTAINER_OF(change, struct changing, change);
    struct mux *mux = self->mux;
    const struct mux_publish *request = self->request;
    struct watermark_update update = {0};
    actstore_error *error =
        request->edit(request->call.user, mux_published_state(mux, request->source), &update);
    if (!error && (update.state.length > 0 || update.state.failed)) {
        watermark_encode(buffer_span(&self->doc->body), request->source, &update,
                         mux_goal_watermark_ms(mux), mux->view, body);
    }
    buffer_free(&update.state);
    return error;
}

void mux_publish(struct mux *mux, struct mux_publish *request)
{
    start(&request->call,
          &(struct changing){.mux = mux,
                             .request = request,
                             .doc = &mux->watermark_doc,
                             .read_first = request->read_first,
                             .written = &request->written,
                             .change.edit = edit_watermark},
          NULL);
}

/* ---- The policy ---- */

static actstore_error *edit_writers(struct cached_doc_change *change, struct buffer *body)
{
    struct mux *mux = CONTAINER_OF(change, struct changing, change)->mux;
    struct policy next = mux->policy;
    if (policy_is_usable(&next) && next.writers != WRITERS_ANY) {
        policy_allow_any_writer(&next, &mux->timing, mux_now_ms(mux));
        next.unshared = 1;
        policy_encode(&next, body);
    }
    return NULL;
}

void mux_allow_any_writer(struct mux *mux, struct mux_allow_any_writer *request)
{
    start(&request->call,
          &(struct changing){.mux = mux,
                             .doc = &mux->policy_doc,
                             .read_first = true,
                             .written = &request->changed,
                             .change.edit = edit_writers},
          NULL);
}

/* ---- A persister's own documents ---- */

/* It is cached for one change only, and longer if that change ends with a read in flight. */
struct own_doc {
    struct cached_doc doc;
    struct timer timer;
    char id[ID_SIZE];
};

static actstore_error *decode_anything(struct cached_doc *doc, struct span json,
                                       int64_t modified_ms)
{
    (void)doc;
    (void)json;
    (void)modified_ms;
    return NULL;
}

static void free_when_idle(struct timer *timer)
{
    struct own_doc *own = CONTAINER_OF(timer, struct own_doc, timer);
    struct runtime *runtime = own->doc.runtime;
    if (!cached_doc_idle(&own->doc)) {
        timer_start(runtime->loop, timer, IDLE_POLL_MS, free_when_idle);
        return;
    }
    runtime->background--;
    cached_doc_free(&own->doc);
    free(own);
}

static actstore_error *edit_own(struct cached_doc_change *change, struct buffer *body)
{
    struct changing *self = CONTAINER_OF(change, struct changing, change);
    const struct mux_edit_doc *request = self->request;
    request->edit(request->call.user, buffer_span(&self->doc->body), body);
    return NULL;
}

static void hand_over_body(struct coroutine *co)
{
    struct changing *self = (struct changing *)co;
    const struct mux_edit_doc *request = self->request;
    if (self->doc->asked_tick || self->doc->body.length > 0) {
        buffer_free(request->body);
        *request->body = self->doc->body;
        self->doc->body = (struct buffer){0};
    }
    self->mux->runtime->background++;
    free_when_idle(&CONTAINER_OF(self->doc, struct own_doc, doc)->timer);
}

void mux_edit_doc(struct mux *mux, struct mux_edit_doc *request)
{
    struct own_doc *own = calloc(1, sizeof *own);
    if (!own) {
        call_finish(&request->call, error_no_memory());
        return;
    }
    snprintf(own->id, sizeof own->id, "%s", request->id);
    cached_doc_init(&own->doc, mux->runtime, mux_read_view(mux), own->id, decode_anything);
    struct changing draft = {
        .mux = mux, .request = request, .doc = &own->doc, .change.edit = edit_own};
    if (!start(&request->call, &draft, hand_over_body)) {
        free(own);
    }
}
