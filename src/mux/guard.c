/* Keeps one `init` from doing harm that its user did not mean. */
#include "backend/scan.h"
#include "base/timestamp.h"
#include "io/coroutine.h"
#include "mux/internal.h"

#include <inttypes.h>

/* A program that has written within this time is taken to be writing still. */
#define RECENT_MS (10 * MINUTE_MS)

#define HOW_TO_CONFIRM "repeat it with --yes (init.confirm=true)"

struct guarding {
    struct coroutine co;
    struct mux *mux;
    const struct policy *wanted;
    int64_t primary_ttl_ms;
    struct job step_job;
    struct store_list count;
    struct scan scan;
};

static struct call step_call(struct guarding *self)
{
    self->step_job = job_child(self->co.job, self->mux->runtime->settings->timeout_ms);
    return co_call_in(&self->co, &self->step_job);
}

static bool shortens_ttl(const struct guarding *self)
{
    int64_t ttl_ms = self->wanted->primary_ttl_ms;
    return ttl_ms && (self->primary_ttl_ms == 0 || ttl_ms < self->primary_ttl_ms);
}

static void count_expiring(struct guarding *self)
{
    struct store *primary = &self->mux->primary->store;
    self->count = (struct store_list){.call = step_call(self), .query = query_all(NULL)};
    self->count.query.written_before_ms =
        max_i64(mux_now_ms(self->mux) - self->wanted->primary_ttl_ms + 1, 1);
    primary->ops->count(primary, &self->count);
}

static actstore_error *refuse_expiry(const struct guarding *self)
{
    char ttl[TIMESTAMP_SIZE];
    char time[TIMESTAMP_SIZE];
    uint64_t count = self->count.count;
    return error_new(ACTSTORE_INVALID,
                     "primary.ttl=%s would expire %" PRIu64 " record%s at once: all that were "
                     "written before %s. Nothing was changed; if that is meant, " HOW_TO_CONFIRM,
                     format_duration(self->wanted->primary_ttl_ms, ttl), count,
                     count == 1 ? "" : "s",
                     format_iso_time(self->count.query.written_before_ms, time));
}

bool mux_would_declare_sole_writer(const struct mux *mux, const struct policy *wanted)
{
    return mux->primary->has.other_writers && wanted->writers == WRITERS_ACTSTORE &&
           (!mux->policy.format || mux->policy.writers == WRITERS_ANY);
}

static actstore_error *refuse_declaration(const struct row *row)
{
    char time[TIMESTAMP_SIZE];
    return error_new(ACTSTORE_INVALID,
                     "writers=actstore would leave records out of lists: another program, or "
                     "actstore 0.1.0, wrote %s/%s at %s. Nothing was changed; if that writer has "
                     "stopped for good, " HOW_TO_CONFIRM,
                     row->record->ns, row->record->id, format_iso_time(row->written_ms, time));
}

static actstore_error *guard(struct coroutine *co, actstore_error *error)
{
    struct guarding *self = (struct guarding *)co;
    struct mux *mux = self->mux;

    CO_BEGIN(co);
    if (shortens_ttl(self)) {
        CO_TRY(co, count_expiring(self));
        if (self->count.count > 0) {
            return refuse_expiry(self);
        }
    }
    if (!mux_would_declare_sole_writer(mux, self->wanted)) {
        return NULL;
    }
    self->scan = (struct scan){.tier = mux->primary, .query = query_all(NULL)};
    self->scan.query.arrived_from_ms = mux_now_ms(mux) - RECENT_MS;
    self->scan.query.by_others = true;
    CO_TRY(co, scan_next(&self->scan, co_call(co)));
    return self->scan.row ? refuse_declaration(self->scan.row) : NULL;
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    scan_free(&((struct guarding *)co)->scan);
}

void mux_guard(struct mux *mux, const struct policy *wanted, int64_t primary_ttl_ms,
               struct call *call)
{
    struct guarding *self = co_new(sizeof *self, call, guard, clean_up);
    if (self) {
        self->mux = mux;
        self->wanted = wanted;
        self->primary_ttl_ms = primary_ttl_ms;
        co_run(&self->co);
    }
}
