/* Applies one change of the primary to the view, for a persister. */
#include "io/coroutine.h"
#include "mux/copy.h"
#include "mux/repair.h"

struct applying {
    struct coroutine co;
    struct mux *mux;
    struct mux_apply *request;
    struct job job; /* takes its turns as the namespace */
    union {
        struct mux_view_delete view_delete;
        struct mux_copy copy;
        struct mux_repair repair;
    } step;
};

static actstore_error *apply(struct coroutine *co, actstore_error *error)
{
    struct applying *self = (struct applying *)co;
    struct mux_apply *request = self->request;
    const struct row *row = request->row;

    CO_BEGIN(co);
    if (!row->record || request->deleted) {
        /* A tombstone's date is that of the delete. A record was deleted no earlier than its own.
         */
        self->step.view_delete = (struct mux_view_delete){.call = co_call(co),
                                                          .ns = self->job.owner,
                                                          .id = row->key.id,
                                                          .deleted_ms = row->written_ms,
                                                          .written_ms = row->written_ms};
        CO_AWAIT(co, mux_view_delete(self->mux, &self->step.view_delete));
        return error;
    }

    self->step.copy = (struct mux_copy){.call = co_call(co),
                                        .record = row->record,
                                        .written_ms = row->written_ms,
                                        .seen_tick = request->seen_tick,
                                        .overdue = request->overdue};
    CO_TRY(co, mux_copy(self->mux, &self->step.copy));
    if (!self->step.copy.occupied || !view_may_outlast_primary(&self->mux->policy)) {
        request->skipped = self->step.copy.skipped;
        return NULL;
    }

    /* A key that is taken usually has this very copy. But it may have what is left of an earlier
     * record, which has expired in the primary. */
    self->step.repair = (struct mux_repair){
        .call = co_call(co), .ns = row->record->ns, .id = row->record->id, .repair = true};
    CO_TRY(co, mux_repair(self->mux, &self->step.repair));
    CO_END();
}

void mux_apply(struct mux *mux, struct mux_apply *request)
{
    struct applying *self = co_new(sizeof *self, &request->call, apply, NULL);
    if (self) {
        self->mux = mux;
        const struct row *row = request->row;
        self->request = request;
        self->job = job_child(request->call.job, FOREVER_MS);
        self->job.owner = row->record ? row->record->ns : row->deleted_ns;
        self->co.job = &self->job;
        co_run(&self->co);
    }
}
