/* What must happen before readers trust a view that direct writers began to fill at some time.
 *
 * Readers take a record that starts after that time to have been written after it. So records that
 * were stored earlier, with a start in the future, are copied first. And a view that a persister
 * used to fill may hold copies of records that another program has deleted since. */
#include "backend/scan.h"
#include "io/coroutine.h"
#include "mux/copy.h"
#include "mux/internal.h"

struct catching_up {
    struct coroutine co;
    struct mux *mux;
    int64_t from_ms; /* the policy's writes_from_ms */
    bool has_written;
    struct job step_job;
    struct scan scan;
    union {
        struct cached_doc_wait wait;
        struct mux_copy copy;
        struct mux_view_delete view_delete;
        struct cached_doc_change change;
    } step;
};

static struct call step_call(struct catching_up *self)
{
    self->step_job = job_child(self->co.job, self->mux->runtime->settings->timeout_ms);
    return co_call_in(&self->co, &self->step_job);
}

static void apply_row(struct catching_up *self)
{
    const struct row *row = self->scan.row;
    self->has_written = true;
    if (row->record) {
        self->step.copy = (struct mux_copy){.call = step_call(self),
                                            .record = row->record,
                                            .written_ms = row->written_ms,
                                            .seen_tick = self->scan.read_tick};
        mux_copy(self->mux, &self->step.copy);
    } else {
        self->step.view_delete = (struct mux_view_delete){.call = step_call(self),
                                                          .ns = row->deleted_ns,
                                                          .id = row->key.id,
                                                          .deleted_ms = row->written_ms,
                                                          .written_ms = row->written_ms};
        mux_view_delete(self->mux, &self->step.view_delete);
    }
}

static void begin_tombstones(struct catching_up *self)
{
    struct mux *mux = self->mux;
    scan_free(&self->scan);
    self->scan =
        (struct scan){.tier = mux->primary, .kind = WALK_TOMBSTONES, .query = query_all(NULL)};
    self->scan.query.arrived_from_ms = max_i64(mux->watermark.at_ms - LONGEST_COPY_DELAY_MS, 0);
}

static actstore_error *edit_starts_from(struct cached_doc_change *change, struct buffer *body)
{
    struct catching_up *self = change->call.user;
    struct policy next = self->mux->policy;
    if (policy_awaits_catch_up(&next) && next.writes_from_ms == self->from_ms) {
        next.starts_from_ms = self->from_ms + self->mux->timing.margin_ms;
        policy_encode(&next, body);
    }
    return NULL;
}

static actstore_error *catch_up(struct coroutine *co, actstore_error *error)
{
    struct catching_up *self = (struct catching_up *)co;
    struct mux *mux = self->mux;

    CO_BEGIN(co);
    /* Until every writer knows the generation, more such records can come. mux_adapt goes on. */
    if (!policy_awaits_catch_up(&mux->policy) ||
        !generation_is_known(&mux->policy, &mux->timing, mux_now_ms(mux))) {
        return NULL;
    }
    self->from_ms = mux->policy.writes_from_ms;
    self->step.wait = (struct cached_doc_wait){.call = step_call(self)};
    CO_TRY(co, cached_doc_wait(&mux->watermark_doc, runtime_tick(mux->runtime), &self->step.wait));

    self->scan = (struct scan){.tier = mux->primary, .query = query_all(NULL)};
    self->scan.query.since_ms = self->from_ms;
    for (;;) {
        CO_TRY(co, scan_next(&self->scan, co_call(co)));
        if (self->scan.row) {
            CO_TRY(co, apply_row(self));
        } else if (self->scan.kind == WALK_RECORDS) {
            begin_tombstones(self);
        } else {
            break;
        }
    }
    if (self->has_written) {
        /* A reader may get the new policy from one replica, and then query another that trails. */
        CO_TRY(co, co_sleep(co, mux->timing.lag_ms));
    }
    self->step.change =
        (struct cached_doc_change){.call = step_call(self), .edit = edit_starts_from};
    CO_TRY(co, cached_doc_change(&mux->policy_doc, &self->step.change));
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    scan_free(&((struct catching_up *)co)->scan);
}

void mux_catch_up(struct mux *mux, struct call *call)
{
    struct catching_up *self = co_new(sizeof *self, call, catch_up, clean_up);
    if (self) {
        self->mux = mux;
        co_run(&self->co);
    }
}
