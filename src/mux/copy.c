/* Makes one record's copy in the view.
 *
 * A copy can wait long for a throttled range, and meanwhile the namespace may be paused or
 * rerouted, the view may start over, and the record may be deleted. So this is a state machine and
 * no sequence: `decide` looks at everything afresh, takes the one step that is needed next, and is
 * called again after it. A copy that waits in its lane is asked the same in still_wanted, and is
 * recalled to `decide` if the answer has changed.
 *
 * A copy is only ever created, never overwritten. A tombstone under its key therefore keeps it out,
 * however late it comes; see view_delete.c. */
#include "mux/copy.h"

#include "mux/load/load_control.h"

enum {
    STATE_PATIENCE_MS = 1000,
    FULL_SLEEP_MS = 250,
    LEAST_BACKLOG = 256
};

static void decide(struct mux_copy *copy);

static void finish(struct mux_copy *copy, actstore_error *error)
{
    copy->cache->copies_in_flight -= !copy->overdue;
    ns_release(copy->cache);
    call_finish(&copy->call, error);
}

static void on_step(struct call *call, actstore_error *error)
{
    struct mux_copy *copy = call->user;
    if (error) {
        finish(copy, error);
    } else {
        decide(copy);
    }
}

/* A writer that cannot learn the state copies, which is always right. */
static void on_state(struct call *call, actstore_error *error)
{
    actstore_error_free(error);
    on_step(call, job_check(((struct mux_copy *)call->user)->call.job));
}

/* Pauses and routes leave out records that start further ahead than the margin. Readers can then
 * bound, by a time alone, the starts that a pause lost or a route holds. */
static bool starts_far_ahead(struct mux_copy *copy)
{
    return copy->record->start_ms > mux_now_ms(copy->mux) + copy->mux->timing.margin_ms;
}

static bool may_skip(struct mux_copy *copy)
{
    return ns_may_skip(copy->cache) && !starts_far_ahead(copy);
}

static size_t depth_for(struct mux_copy *copy)
{
    size_t depth = ns_route_depth(copy->cache);
    return depth > 0 && (copy->keeps_own_key || starts_far_ahead(copy)) ? 0 : depth;
}

/* A delete from before a route opened left no tombstone on it, so a record last seen before then
 * must be seen again. So must one from before the view started over, which may moreover have been
 * deleted with its container. */
static bool must_reread(const struct mux_copy *copy)
{
    return copy->seen_tick < copy->mux->started_over_tick ||
           (copy->depth > 0 && copy->seen_tick < copy->cache->settled_tick);
}

static int64_t ttl_for(struct mux_copy *copy)
{
    struct mux *mux = copy->mux;
    int64_t now_ms = mux_now_ms(mux);
    return copy_ttl_ms(&mux->policy, &mux->timing, copy->record->start_ms, copy->written_ms,
                       copy->from_now ? now_ms : copy->written_ms, now_ms);
}

static bool still_wanted(struct lane_write *write, int64_t waited_ms, bool throttled)
{
    struct mux_copy *copy = write->call.user;
    struct ns_cache *cache = copy->cache;
    if (throttled && !copy->overdue &&
        waited_ms >= copy->mux->runtime->settings->reroute_after_ms) {
        load_on_overload(cache, copy->depth, false);
    }
    if (cache->state.paused) {
        cached_doc_refresh(&cache->doc, copy->mux->timing.pause_cache_ms / 2);
    }
    write->put.ttl_ms = ttl_for(copy);
    return write->put.ttl_ms > 0 && !may_skip(copy) && depth_for(copy) == copy->depth &&
           copy->generation == copy->mux->policy.generation && !must_reread(copy);
}

static void on_written(struct call *call, actstore_error *error)
{
    struct mux_copy *copy = call->user;
    /* A view that was created anew has a policy of its own, which this copy did not follow. */
    bool outdated = copy->recreations != copy->mux->view->ops->recreations(copy->mux->view);
    if (outdated ? !error || error_is(error, ACTSTORE_UNAVAILABLE)
                 : !error && copy->step.write.recalled) {
        copy->occupied |= outdated && !error && !copy->step.write.recalled;
        actstore_error_free(error);
        decide(copy);
    } else if (error_is(error, ACTSTORE_FULL) && copy->mux->view->has.partitioned &&
               job_remaining_ms(copy->call.job) > 2 * FULL_SLEEP_MS) {
        actstore_error_free(error);
        load_on_overload(copy->cache, copy->depth, true);
        copy->asked_state = false;
        copy->step.sleep = call_new(copy->call.job, on_step, copy);
        call_sleep(&copy->step.sleep, FULL_SLEEP_MS);
    } else if (error_is(error, ACTSTORE_CONFLICT)) {
        actstore_error_free(error);
        copy->occupied = true;
        finish(copy, NULL);
    } else {
        copy->mux->runtime->metrics.copies_written += !error;
        if (!error && !copy->overdue) {
            load_on_copy(copy->cache, copy->step_job.cost.charge);
        }
        finish(copy, error);
    }
}

static void write_copy(struct mux_copy *copy, int64_t ttl_ms)
{
    ns_partition(copy->cache, copy->depth, copy->record->id, copy->partition);
    copy->generation = copy->mux->policy.generation;
    copy->recreations = copy->mux->view->ops->recreations(copy->mux->view);
    copy->step_job = job_child(copy->call.job, FOREVER_MS);
    copy->step.write = (struct lane_write){.call = call_new(&copy->step_job, on_written, copy),
                                           .put = {.record = copy->record,
                                                   .partition = copy->partition,
                                                   .ttl_ms = ttl_ms,
                                                   .needs_original = true,
                                                   .stamped = true,
                                                   .written_ms = copy->written_ms},
                                           .still_wanted = still_wanted,
                                           .background = copy->overdue};
    lanes_write(&copy->mux->lanes[TIER_VIEW], copy->partition, &copy->step.write);
}

static void on_reread(struct call *call, actstore_error *error)
{
    struct mux_copy *copy = call->user;
    const struct row *found = &copy->step.get.row;
    bool gone = error_is(error, ACTSTORE_NOT_FOUND) ||
                (!error && found->written_ms > copy->written_ms + copy->mux->timing.clock_error_ms);
    store_get_free(&copy->step.get);
    if (gone) {
        actstore_error_free(error);
        copy->skipped = true;
        finish(copy, NULL);
    } else if (error && copy->seen_tick < copy->mux->started_over_tick) {
        finish(copy, error);
    } else {
        /* Whatever went wrong, the namespace's own key is safe: every delete covers it. */
        copy->keeps_own_key = error != NULL;
        copy->seen_tick = error ? copy->seen_tick : copy->reread_tick;
        actstore_error_free(error);
        decide(copy);
    }
}

static void reread(struct mux_copy *copy)
{
    struct store *primary = &copy->mux->primary->store;
    copy->reread_tick = runtime_tick(copy->mux->runtime);
    copy->step.get = (struct store_get){.call = call_new(copy->call.job, on_reread, copy),
                                        .ns = copy->record->ns,
                                        .id = copy->record->id};
    primary->ops->get(primary, &copy->step.get);
}

/* Whether reading the namespace's state could save this copy. Otherwise keeps a route current. */
static bool worth_asking_state(struct mux_copy *copy)
{
    struct mux *mux = copy->mux;
    struct ns_cache *cache = copy->cache;
    int64_t cache_ms = mux->timing.pause_cache_ms;
    if (copy->asked_state || !mux->view->has.metered ||
        cached_doc_fresh(&cache->doc, runtime_tick(mux->runtime) - cache_ms)) {
        return false;
    }
    if (ns_route_depth(cache) > 0) {
        cached_doc_refresh(&cache->doc, cache_ms);
    }
    return cache->state.paused || (mux->policy.fill == FILL_AUTO && !cache->doc.asked_tick);
}

static void decide(struct mux_copy *copy)
{
    struct mux *mux = copy->mux;
    /* The record was in the primary by began_tick, so a policy that is as recent as a writer's may
     * be is one by which readers expect its copy. */
    if (!mux_has_policy(mux, copy->began_tick)) {
        copy->step.load_policy = (struct mux_load_policy){
            .call = call_new(copy->call.job, on_step, copy), .began_tick = copy->began_tick};
        mux_load_policy(mux, &copy->step.load_policy);
        return;
    }
    int64_t ttl_ms = ttl_for(copy);
    copy->depth = depth_for(copy);
    if (ttl_ms <= 0 || may_skip(copy)) {
        mux->runtime->metrics.copies_skipped++;
        copy->skipped = true;
        finish(copy, NULL);
    } else if (worth_asking_state(copy)) {
        copy->asked_state = true;
        copy->step_job = job_child(copy->call.job, STATE_PATIENCE_MS);
        copy->step.wait =
            (struct cached_doc_wait){.call = call_new(&copy->step_job, on_state, copy)};
        cached_doc_wait(&copy->cache->doc,
                        runtime_tick(mux->runtime) - mux->timing.pause_cache_ms / 2,
                        &copy->step.wait);
    } else if (must_reread(copy)) {
        reread(copy);
    } else {
        write_copy(copy, ttl_ms);
    }
}

/* Leaves half of the handle's queue to the other namespaces. */
static bool is_backed_up(struct mux_copy *copy)
{
    struct mux *mux = copy->mux;
    struct ns_cache *cache = copy->cache;
    const struct settings *settings = mux->runtime->settings;
    if (!settings->lanes || may_skip(copy) ||
        (int64_t)cache->copies_in_flight <= max_i64(settings->queue_max / 2, LEAST_BACKLOG)) {
        return false;
    }
    copy->depth = depth_for(copy);
    ns_partition(cache, copy->depth, copy->record->id, copy->partition);
    return lanes_throttled(&mux->lanes[TIER_VIEW], copy->partition);
}

void mux_copy(struct mux *mux, struct mux_copy *copy)
{
    copy->mux = mux;
    copy->began_tick = runtime_tick(mux->runtime);
    copy->occupied = copy->skipped = copy->asked_state = copy->keeps_own_key = false;
    copy->cache = ns_hold(mux, copy->record->ns);
    if (!copy->cache) {
        call_finish(&copy->call, error_no_memory());
        return;
    }
    if (copy->overdue) {
        decide(copy);
        return;
    }
    copy->cache->copies_in_flight++;
    if (is_backed_up(copy)) {
        load_on_overload(copy->cache, copy->depth, false);
        finish(copy, error_new(ACTSTORE_BUSY,
                               "namespace '%s' writes faster than its partition of the view "
                               "admits; repeat the put shortly",
                               copy->record->ns));
        return;
    }
    load_on_record(copy->cache);
    decide(copy);
}
