/* One pass over a tier: read a page of the namespace's keys, remove them, and read the next.
 *
 * A purge shares the container's throughput with the tenants who stay. So it goes at the rate of a
 * persister's backfill (mux/load/throttle.h): faster each second until the service first refuses a
 * request, and from then on well below what was admitted. persist.max_ru bounds it too.
 *
 * A page lists one range after another, and each range has a budget of its own. The page is
 * therefore shuffled, so that the removals spend from all ranges at once. */
#include "purge/steps.h"

#include "io/coroutine.h"
#include "io/join.h"
#include "mux/load/throttle.h"
#include "packing/packing.h"
#include "persist/ru_limiter.h"

#include <stdlib.h>

enum {
    /* How many removals may be in flight: requests, or the writes of one commit. */
    NETWORK_WINDOW = 64,
    LOCAL_WINDOW = 1024,
    FIRST_PER_S = 250
};

struct sweeping {
    struct coroutine co;
    struct purge *purge;
    enum tier_id id;
    struct query query;
    struct buffer position;
    struct job page_job;
    struct tier_walk walk;

    /* Those of the page that have yet to be sent. One that is refused comes back here. */
    struct buffer waiting;
    struct throttle throttle;
    struct ru_limiter limiter;
    double charge_before; /* of the purge, when this pass began */
    int64_t removed_tick; /* when a removal last succeeded, or the page came */
    struct timer timer;
    struct call page_call;
    struct join join;
    bool is_sending; /* and so counts as a step of the join */
};

struct removal {
    struct job job;
    struct sweeping *sweep;
    struct tier_entry entry;
    double deposit;
    struct call parts;
    struct tier_remove remove;
};

static struct tier *tier_of(const struct sweeping *self)
{
    return self->purge->tiers[self->id];
}

static int64_t tick_of(const struct sweeping *self)
{
    return runtime_tick(self->co.job->runtime);
}

static void count_entry(struct sweeping *self, const struct tier_entry *entry)
{
    struct purge_tally *tally = &self->purge->tally;
    if (self->id == TIER_VIEW) {
        tally->copies++;
    } else {
        ++*(entry->is_record ? &tally->records : &tally->tombstones);
        tally->parts += packing_part_count(entry->detail);
    }
}

/* ---- Removing a page ---- */

static void send_more(struct timer *timer);

static void wake(struct sweeping *self, int64_t delay_ms)
{
    timer_start(self->co.job->runtime->loop, &self->timer, delay_ms, send_more);
}

static void on_removed(struct call *call, actstore_error *error)
{
    struct removal *removal = call->user;
    struct sweeping *self = removal->sweep;
    ru_limiter_settle(&self->limiter, removal->deposit, removal->job.cost.charge);
    if (error_is(error, ACTSTORE_THROTTLED) &&
        tick_of(self) - self->removed_tick < self->co.job->runtime->settings->timeout_ms) {
        throttle_refused(&self->throttle, error->retry_after_ms, tick_of(self));
        actstore_error_free(error);
        error = NULL;
        buffer_append(&self->waiting, &removal->entry, sizeof removal->entry); /* it has room */
    } else {
        throttle_answered(&self->throttle, tick_of(self));
        if (!error) {
            self->removed_tick = tick_of(self);
            count_entry(self, &removal->entry);
            self->purge->tally.copies += self->id == TIER_PRIMARY && removal->remove.had_copy;
        }
    }
    free(removal);
    if (self->is_sending) {
        wake(self, 0);
    }
    join_done(&self->join, error);
}

static void remove_key(struct removal *removal)
{
    const struct sweeping *self = removal->sweep;
    removal->remove =
        (struct tier_remove){.call = call_new(&removal->job, on_removed, removal),
                             .ns = self->purge->ns,
                             .partition = self->id == TIER_VIEW ? removal->entry.partition
                                                                : self->purge->guard.partition,
                             .id = removal->entry.id};
    tier_of(self)->ops->remove(tier_of(self), &removal->remove);
}

static void on_parts_removed(struct call *call, actstore_error *error)
{
    if (error) {
        on_removed(call, error);
    } else {
        remove_key(call->user);
    }
}

/* Only the record says which parts are its own, so it goes last. */
static void send_one(struct sweeping *self, struct removal *removal)
{
    struct tier_entry *entries = (void *)self->waiting.data;
    size_t last = self->waiting.length / sizeof *entries - 1;
    size_t drawn = runtime_random(self->co.job->runtime) % (last + 1);
    *removal = (struct removal){
        .job = job_child(self->co.job, self->co.job->runtime->settings->timeout_ms),
        .sweep = self,
        .entry = entries[drawn],
        .deposit = ru_limiter_deposit(&self->limiter)};
    entries[drawn] = entries[last];
    self->waiting.length -= sizeof *entries;

    removal->job.no_throttle_retry = true;
    throttle_sent(&self->throttle, tick_of(self));
    if (tier_of(self)->has.metered) {
        throttle_background_sent(&self->throttle, tick_of(self));
    }
    join_add(&self->join);
    if (self->id == TIER_PRIMARY && packing_part_count(removal->entry.detail) > 0) {
        /* They are so dear that starting over at each refusal might never get to the last. */
        removal->job.no_throttle_retry = false;
        removal->parts = call_new(&removal->job, on_parts_removed, removal);
        packing_delete_parts(self->purge->packing, removal->entry.detail, &removal->parts);
    } else {
        remove_key(removal);
    }
}

/* FOREVER_MS if only the end of a removal can change it. */
static int64_t wait_ms(struct sweeping *self)
{
    if (self->waiting.length == 0) {
        return FOREVER_MS;
    }
    struct ru_spent spent = {.work = self->co.job->cost.charge - self->charge_before};
    return max_i64(throttle_background_wait_ms(&self->throttle, tick_of(self)),
                   ru_limiter_opens_tick(&self->limiter, spent, tick_of(self)) - tick_of(self));
}

static void send_more(struct timer *timer)
{
    struct sweeping *self = CONTAINER_OF(timer, struct sweeping, timer);
    purge_report_progress(self->purge);
    actstore_error *error = job_check(self->co.job);
    int64_t delay_ms = 0;
    while (!error && !self->join.error && (delay_ms = wait_ms(self)) <= 0) {
        struct removal *removal = malloc(sizeof *removal);
        if (removal) {
            send_one(self, removal);
        } else {
            error = error_no_memory();
        }
    }
    if (error || self->join.error || (self->waiting.length == 0 && !self->throttle.in_flight)) {
        self->is_sending = false;
        join_done(&self->join, error);
    } else if (delay_ms < FOREVER_MS) {
        wake(self, min_i64(delay_ms, SECOND_MS / 4)); /* soon enough to heed a cancellation */
    }
}

static void remove_page(struct sweeping *self)
{
    self->page_call = co_call(&self->co);
    self->removed_tick = tick_of(self);
    self->is_sending = true;
    join_begin(&self->join, &self->page_call);
    join_add(&self->join);
    join_end(&self->join);
    wake(self, 0);
}

/* ---- Pages ---- */

static void read_page(struct sweeping *self)
{
    buffer_free(&self->walk.entries);
    self->page_job = job_child(self->co.job, self->co.job->runtime->settings->timeout_ms);
    self->walk = (struct tier_walk){.call = co_call_in(&self->co, &self->page_job),
                                    .kind = WALK_ENTRIES,
                                    .query = &self->query,
                                    .position = &self->position};
    tier_of(self)->ops->walk(tier_of(self), &self->walk);
}

static actstore_error *sweep(struct coroutine *co, actstore_error *error)
{
    struct sweeping *self = (struct sweeping *)co;

    CO_BEGIN(co);
    while (!self->walk.finished) {
        CO_TRY(co, read_page(self));
        struct tier_entry entry;
        for (struct span rest = buffer_span(&self->walk.entries); entries_next(&rest, &entry);) {
            if (self->purge->dry_run) {
                count_entry(self, &entry);
            } else {
                buffer_append(&self->waiting, &entry, sizeof entry);
            }
        }
        if (self->waiting.failed) {
            return error_no_memory();
        }
        CO_TRY(co, remove_page(self));
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct sweeping *self = (struct sweeping *)co;
    buffer_free(&self->walk.entries);
    buffer_free(&self->waiting);
    buffer_free(&self->position);
}

void purge_sweep(struct purge *purge, enum tier_id tier, struct call *call)
{
    struct sweeping *self = co_new(sizeof *self, call, sweep, clean_up);
    if (!self) {
        return;
    }
    const struct runtime *runtime = call->job->runtime;
    bool metered = purge->tiers[tier]->has.metered;
    size_t window = metered ? NETWORK_WINDOW : LOCAL_WINDOW;
    self->purge = purge;
    self->id = tier;
    self->query = query_all(purge->ns);
    self->throttle = (struct throttle){.widest_window = window,
                                       .window = window,
                                       .background_per_s = FIRST_PER_S,
                                       .next_background_tick = (double)runtime_tick(runtime)};
    self->limiter = ru_limiter_new(metered ? (double)runtime->settings->persist_max_ru : 0,
                                   runtime_tick(runtime));
    self->charge_before = call->job->cost.charge;
    co_run(&self->co);
}
