/* The order of a purge's steps. It keeps no position: what is erased is not found again, so a purge
 * that was interrupted is resumed by starting another. */
#include "purge/steps.h"

#include "io/coroutine.h"
#include "persist/sinks/archive/purges.h"
#include "persist/sinks/archive/walk.h"

#include <inttypes.h>

enum {
    /* One to erase, one or two for what was on its way, and one that finds nothing. */
    MOST_PASSES = 5,
    PROGRESS_EVERY_MS = 5000
};

struct purging {
    struct coroutine co;
    struct purge *purge;
    struct storage *storage;
    struct purges purges;
    struct storage_file probe;
    int passes;
    uint64_t found_before;
    int64_t erased_ms; /* all that was erased had been stored by then */
    struct job step_job;
    struct call step;
};

void purge_report_progress(struct purge *purge)
{
    struct runtime *runtime = purge->call.job->runtime;
    const struct purge_tally *tally = &purge->tally;
    if (runtime_tick(runtime) - purge->reported_tick < PROGRESS_EVERY_MS) {
        return;
    }
    purge->reported_tick = runtime_tick(runtime);
    runtime_log(runtime, ACTSTORE_LOG_INFO,
                "%s so far: %" PRIu64 " records, %" PRIu64 " copies, %" PRIu64
                " archived lines; %.0f RU",
                purge->dry_run ? "found" : "erased", tally->records, tally->copies, tally->archived,
                purge->call.job->cost.charge);
}

static uint64_t found_in_store(const struct purge *purge)
{
    return purge->tally.records + purge->tally.tombstones + purge->tally.copies;
}

static struct call *long_step(struct purging *self)
{
    self->step = co_call(&self->co);
    return &self->step;
}

static struct call *short_step(struct purging *self)
{
    self->step_job = job_child(self->co.job, self->co.job->runtime->settings->timeout_ms);
    self->step = co_call_in(&self->co, &self->step_job);
    return &self->step;
}

static actstore_error *prepare_storage(struct purging *self)
{
    const struct purge *purge = self->purge;
    struct storage_options options = {.runtime = self->co.job->runtime,
                                      .use = purge->dry_run ? STORAGE_READ : STORAGE_CHANGE,
                                      .threaded = purge->threaded};
    return storage_new(purge->archive, options, &self->storage);
}

/* A mistyped path must not pass for an archive that holds nothing of the namespace. */
static actstore_error *check_is_archive(const struct purging *self)
{
    bool is_archive = self->storage->had_records || *self->probe.version;
    return is_archive ? NULL : archive_missing(self->storage);
}

static actstore_error *run(struct coroutine *co, actstore_error *error)
{
    struct purging *self = (struct purging *)co;
    struct purge *purge = self->purge;
    struct tier *primary = purge->tiers[TIER_PRIMARY];

    CO_BEGIN(co);
    if (purge->archive) {
        if ((error = prepare_storage(self))) {
            return error;
        }
        CO_TRY(co, self->storage->ops->open(self->storage, short_step(self)));
        self->probe = (struct storage_file){.call = *short_step(self), .name = STORAGE_STATE_FILE};
        CO_TRY(co, self->storage->ops->read(self->storage, &self->probe));
        if ((error = check_is_archive(self))) {
            return error;
        }
    }
    purge->guard = (struct mux_purge){.ns = purge->ns, .dry_run = purge->dry_run};
    CO_TRY(co, mux_begin_purge(purge->mux, &purge->guard, short_step(self)));

    for (self->passes = 1;; self->passes++) {
        self->found_before = found_in_store(purge);
        CO_TRY(co, purge_sweep(purge, TIER_PRIMARY, long_step(self)));
        if (purge->guard.has_view) {
            CO_TRY(co, purge_sweep(purge, TIER_VIEW, long_step(self)));
        }
        if (purge->dry_run || (self->passes > 1 && found_in_store(purge) == self->found_before)) {
            break;
        }
        self->erased_ms = primary->ops->latest_ms(primary);
        CO_TRY(co, co_sleep(co, purge->guard.settling_ms));
        CO_TRY(co, mux_announce_purge(purge->mux, &purge->guard, short_step(self)));
        if (self->passes == MOST_PASSES) {
            return error_new(ACTSTORE_BUSY,
                             "namespace '%s' is still being written; stop what writes it, and "
                             "purge it again",
                             purge->ns);
        }
    }

    if (!purge->dry_run) {
        CO_TRY(co, mux_end_purge(purge->mux, &purge->guard, short_step(self)));
    }
    if (!purge->dry_run && primary->ops->compact) {
        CO_TRY(co, primary->ops->compact(primary, long_step(self)));
    }
    if (self->storage && !purge->dry_run) {
        CO_TRY(co, purges_add(&self->purges, self->storage, purge->ns, self->erased_ms,
                              short_step(self)));
    }
    if (self->storage) {
        CO_TRY(co, purge_scrub(purge, self->storage, long_step(self)));
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct purging *self = (struct purging *)co;
    if (self->storage) {
        self->storage->ops->close(self->storage);
    }
    purges_free(&self->purges);
    buffer_free(&self->probe.content);
}

void purge_start(struct purge *purge)
{
    struct purging *self = co_new(sizeof *self, &purge->call, run, clean_up);
    if (self) {
        self->purge = purge;
        purge->reported_tick = runtime_tick(purge->call.job->runtime);
        co_run(&self->co);
    }
}
