/* The primary's change feed as a source.
 *
 * The feed is read in rounds. A round has a target, the time at which it began, and takes steps
 * until every range of the primary has been read that far. Each step says up to what time it has
 * seen everything, and gives a position to go on from. Together they are a checkpoint.
 *
 * The watermark is the time of the latest step, less what unfinished items hold back: each holds
 * its namespace at the time of the step before its own. The position that is committed must not
 * pass any unfinished item. Keeping the checkpoint of every step for that would take unbounded
 * memory, so only one is awaited. When all items before it are done it is committed, and the latest
 * step becomes the next to be awaited. A restart may thus read more again than it had to.
 *
 * At a first start, a backfill copies only the last seconds before the feed is followed, so that
 * polls can use the view at once. The rest of the view's TTL is then filled in slices, newest
 * first, beside the feed. Each slice that is done lowers `filled`, so a restart goes on with the
 * next.
 *
 * Renewing the lease, committing the position and publishing the watermark are one write, which
 * never waits for the reading. A sink that keeps the state itself gets the same write without a
 * watermark. Such a sink wants every record, so it starts at the oldest and never backfills. */
#include "persist/sources/backfill.h"
#include "persist/sources/changes/catch_up.h"
#include "persist/sources/changes/leader_lease.h"
#include "persist/sources/changes/loss.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_SLICE_MS (10 * SECOND_MS)
#define SLICES_PER_TTL 12

enum stage {
    STAGE_STANDBY,
    STAGE_PINNING, /* finding where the feed ends now, to go on from there after the backfill */
    STAGE_BACKFILLING,
    STAGE_FOLLOWING
};

struct checkpoint {
    struct buffer position; /* empty before the first */
    int64_t at_ms;          /* all that the primary stored before this comes before the position */
    int64_t offset;         /* and so do the items with a lower offset */
};

struct feed {
    struct persister *persister;
    struct kept_state *kept; /* NULL if the state is in the watermark document */
    struct leader_lease lease;
    enum stage stage;
    bool announced;
    bool closed;
    int64_t goal_ms; /* with until_idle */

    struct partition_queue queue;
    struct backfill backfill;
    struct filled_from filled;
    int64_t fill_to_ms; /* where filled.starts_from_ms is to get to; 0 once it has */
    bool extending;     /* the backfill is at a later slice, for which nothing waits */
    struct catch_up catch_up;
    struct checkpoint read;    /* how far it has read */
    struct checkpoint awaited; /* the next to be committed */
    struct checkpoint stored;

    struct activity reading;
    struct tier_walk walk;
    struct buffer next_position;
    int64_t asked_tick;
    int64_t round_began_tick;
    int64_t round_target_ms; /* 0 between rounds */
    bool round_has_stepped;
    int64_t round_ended_tick; /* 0 once that has been published */

    struct activity writing;
    union {
        struct mux_publish publish;
        struct state_change state;
    } update;
    int64_t published_tick;
    bool published_unsettled; /* items held that watermark back, which will soon be stored */

    /* With `kept`. */
    int64_t refused_by; /* the incarnation in which the position meant nothing, or 0 */
    struct loss loss;
    struct tier_setup setup;
};

static struct span state_of(struct feed *feed)
{
    if (feed->kept) {
        return buffer_span(&feed->kept->value);
    }
    return mux_published_state(feed->persister->mux, WATERMARK_CHANGES);
}

static void checkpoint_copy(struct checkpoint *to, const struct checkpoint *from)
{
    buffer_clear(&to->position);
    buffer_append_span(&to->position, buffer_span(&from->position));
    to->position.failed |= from->position.failed;
    to->at_ms = from->at_ms;
    to->offset = from->offset;
}

/* Goes on from the stored checkpoint. */
static void rewind_to_stored(struct feed *feed, enum stage stage)
{
    queue_abandon(&feed->queue);
    backfill_abandon(&feed->backfill);
    checkpoint_copy(&feed->read, &feed->stored);
    checkpoint_copy(&feed->awaited, &feed->stored);
    feed->round_target_ms = feed->round_ended_tick = feed->reading.due_tick = 0;
    feed->extending = false;
    feed->catch_up = (struct catch_up){0};
    feed->stage = stage;
}

/* An archive then wants all that the primary holds; the view, only what is recent. */
static void start_afresh(struct feed *feed)
{
    buffer_clear(&feed->stored.position);
    feed->stored.at_ms = 0;
    rewind_to_stored(feed, feed->kept ? STAGE_FOLLOWING : STAGE_PINNING);
}

static void take_over(struct feed *feed)
{
    struct persister *persister = feed->persister;
    struct span state = state_of(feed);
    persister_warm_up(persister);
    feed->filled = filled_from_decode(state);
    feed->fill_to_ms = doc_number(state, "fill_to");
    feed->stored.at_ms = doc_number(state, "at");
    feed->loss.ttl_ms = doc_number(state, "ttl");
    feed->loss.began_ms = doc_number(state, "began");
    buffer_clear(&feed->stored.position);
    json_unquote(json_member(state, "position"), &feed->stored.position);
    runtime_log(persister->runtime, ACTSTORE_LOG_INFO, "following the change feed");
    bool refused = feed->kept && feed->refused_by == feed->kept->primary.incarnation;
    if (refused || (feed->kept && feed->kept->displaced_ms && !feed->stored.position.length)) {
        runtime_log(
            persister->runtime, ACTSTORE_LOG_WARNING,
            "the primary is not the one that this archive has followed: it was created anew "
            "or restored, or is another store's. Archiving it from its oldest record");
    }
    if (refused) {
        feed->loss.began_ms = mux_now_ms(persister->mux);
    }
    if (refused || feed->stored.position.length == 0 ||
        (!feed->kept && backfill_is_cheaper(persister->mux, feed->stored.at_ms))) {
        start_afresh(feed);
    } else {
        rewind_to_stored(feed, STAGE_FOLLOWING);
    }
}

/* ---- Reading ---- */

static bool add_rows(struct feed *feed, struct rows *rows)
{
    struct persister *persister = feed->persister;
    struct metrics *metrics = &persister->runtime->metrics;
    bool added = true;
    for (size_t i = 0; added && i < rows->count; i++) {
        struct row *row = &rows->items[i];
        metrics->records_written += row->record != NULL;
        metrics->record_bytes += row->record ? row->record->size : 0;
        added = queue_add(&feed->queue, &(struct item){.persister = persister,
                                                       .deliver = persister->plan->sink->deliver,
                                                       .row = *row,
                                                       .overdue = feed->catch_up.overdue,
                                                       .seen_tick = feed->asked_tick,
                                                       .offset = feed->read.offset,
                                                       .hold_ms = feed->read.at_ms});
        *row = (struct row){0};
    }
    return added;
}

/* Keeps the primary's TTL current. False if the kept state is for an earlier container. */
static bool is_same_primary(struct feed *feed)
{
    struct tier *primary = feed->persister->primary;
    struct tier_definition definition;
    if (!primary->ops->definition(primary, &definition)) {
        return true;
    }
    feed->kept->primary.ttl_ms = definition.ttl_ms;
    return definition.incarnation == feed->kept->primary.incarnation;
}

static void take_step(struct feed *feed)
{
    struct persister *persister = feed->persister;
    struct buffer previous = feed->read.position;
    feed->read.position = feed->next_position;
    feed->next_position = previous;
    feed->read.offset++;
    feed->round_has_stepped = true;
    feed->read.at_ms = mux_safe_watermark_ms(persister->mux, feed->walk.as_of_ms);
    persister->established = true;
    if (feed->stage == STAGE_PINNING) {
        struct mux *mux = persister->mux;
        feed->fill_to_ms = max_i64(mux_now_ms(mux) - mux_facts(mux).policy.view_ttl_ms, 1);
        backfill_begin(&feed->backfill, FIRST_SLICE_MS);
        feed->filled = feed->backfill.filled;
        feed->stage = STAGE_BACKFILLING;
        feed->round_target_ms = 0;
    } else if (feed->walk.finished) {
        feed->reading.due_tick =
            feed->round_began_tick + persister_gap_ms(persister, feed->round_target_ms);
        feed->round_target_ms = 0;
        feed->round_ended_tick =
            feed->round_ended_tick ? feed->round_ended_tick : persister_tick(persister);
    }
}

static void on_step_read(struct call *call, actstore_error *error)
{
    struct feed *feed = call->user;
    bool wanted = feed->stage != STAGE_STANDBY && feed->persister->phase == PHASE_RUNNING;
    bool foreign = error_is(error, ACTSTORE_INVALID) && feed->read.position.length > 0;
    bool walked = activity_end(feed->persister, &feed->reading,
                               error_context(error, "cannot read the change feed"));
    if (wanted && feed->kept && (foreign || !is_same_primary(feed))) {
        /* As a standby it finds out which primary this is, and takes that one's lease. */
        feed->refused_by = foreign ? feed->kept->primary.incarnation : 0;
        rewind_to_stored(feed, STAGE_STANDBY);
    } else if (wanted && foreign) {
        mux_adapt(feed->persister->mux);
        start_afresh(feed);
    } else if (wanted && walked && add_rows(feed, &feed->walk.rows)) {
        if (feed->kept) {
            loss_count(&feed->loss, feed->persister, &feed->walk, feed->read.at_ms);
        }
        if (feed->walk.met_purge) {
            mux_notice_purge(feed->persister->mux);
        }
        take_step(feed);
    }
    rows_free(&feed->walk.rows);
}

static void on_walked(struct call *call, actstore_error *error)
{
    struct feed *feed = call->user;
    struct tier *primary = feed->persister->primary;
    if (!error && feed->kept &&
        loss_needs_present_ttl(feed->persister, &feed->walk, feed->read.at_ms)) {
        /* A setup reads the definition anew. */
        feed->setup = (struct tier_setup){.call = call_new(call->job, on_step_read, feed)};
        primary->ops->setup(primary, &feed->setup);
    } else {
        on_step_read(call, error);
    }
}

/* How far the reading trails, or 0 if nobody waits for it. */
static int64_t reading_lag_ms(const struct feed *feed)
{
    struct mux *mux = feed->persister->mux;
    bool fills_view = !feed->kept && feed->stage == STAGE_FOLLOWING;
    return fills_view ? mux_safe_watermark_ms(mux, mux_now_ms(mux)) - feed->read.at_ms : 0;
}

static bool may_read(struct feed *feed)
{
    struct persister *persister = feed->persister;
    struct backlog *backlog = &persister->backlog;
    return (feed->stage == STAGE_FOLLOWING ||
            (feed->stage == STAGE_PINNING && !feed->backfill.running)) &&
           activity_due(persister, &feed->reading) &&
           (feed->catch_up.overdue ? backlog_wants_overdue(backlog) : backlog_wants_more(backlog));
}

static void read_step(struct feed *feed)
{
    struct persister *persister = feed->persister;
    struct tier *primary = persister->primary;
    buffer_clear(&feed->next_position);
    buffer_append_span(&feed->next_position, buffer_span(&feed->read.position));
    if (feed->next_position.failed || feed->read.position.failed) {
        persister_fail(persister, error_no_memory());
        return;
    }
    catch_up_observe(&feed->catch_up, reading_lag_ms(feed),
                     persister->runtime->settings->max_lag_ms,
                     persister->backlog.overdue.count > 0);
    feed->asked_tick = persister_tick(persister);
    if (!feed->round_target_ms) {
        feed->round_began_tick = feed->asked_tick;
        feed->round_has_stepped = false;
        feed->round_target_ms = primary->ops->now_ms(primary);
    }
    struct job *job =
        activity_begin(&feed->reading, &persister->work, persister->runtime->settings->timeout_ms);
    feed->walk = (struct tier_walk){.call = call_new(job, on_walked, feed),
                                    .kind = feed->stage == STAGE_PINNING ? WALK_CHANGES_FROM_NOW
                                                                         : WALK_CHANGES,
                                    .target_ms = feed->round_target_ms,
                                    .begins_round = !feed->round_has_stepped,
                                    .position = &feed->next_position};
    primary->ops->walk(primary, &feed->walk);
}

/* ---- Filling the view back in time ---- */

/* The span of starts that is yet to be copied. It also shrinks as records get too old for the view.
 */
static int64_t unfilled_ms(const struct feed *feed)
{
    struct mux *mux = feed->persister->mux;
    if (feed->stage < STAGE_BACKFILLING || !feed->fill_to_ms) {
        return 0;
    }
    int64_t to_ms = max_i64(feed->fill_to_ms, mux_now_ms(mux) - mux_facts(mux).policy.view_ttl_ms);
    return max_i64(feed->filled.starts_from_ms - to_ms, 0);
}

/* A catch-up comes first, as no poll can use the view until it has ended. */
static void advance_slices(struct feed *feed)
{
    struct backfill *backfill = &feed->backfill;
    if (feed->catch_up.overdue || (feed->extending && !backfill_advance(backfill)) ||
        backfill->running || !TAILQ_EMPTY(&backfill->queue.items)) {
        return;
    }
    if (feed->extending) {
        feed->filled = backfill->filled;
    }
    int64_t left_ms = unfilled_ms(feed);
    feed->extending = left_ms > 0;
    if (!feed->extending) {
        feed->fill_to_ms = 0;
        return;
    }
    int64_t slice_ms = max_i64(mux_facts(feed->persister->mux).policy.view_ttl_ms / SLICES_PER_TTL,
                               FIRST_SLICE_MS);
    backfill_extend(backfill, feed->filled,
                    feed->filled.starts_from_ms - min_i64(left_ms, slice_ms));
}

/* ---- Publishing ---- */

static void advance_stored(struct feed *feed)
{
    if (feed->stage != STAGE_FOLLOWING ||
        (!feed->extending && !TAILQ_EMPTY(&feed->backfill.queue.items))) {
        return;
    }
    int64_t done_below = queue_done_below(&feed->queue, feed->read.offset);
    if (done_below >= feed->awaited.offset) {
        checkpoint_copy(&feed->stored,
                        done_below >= feed->read.offset ? &feed->read : &feed->awaited);
        checkpoint_copy(&feed->awaited, &feed->read);
    }
}

/* What an archive needs in order to tell a loss. One that followed an earlier primary answers for
 * the new one from its first record on. */
static void append_loss_state(struct feed *feed, struct span state, struct buffer *body)
{
    bool standby = feed->stage == STAGE_STANDBY;
    int64_t began_ms = standby ? doc_number(state, "began") : feed->loss.began_ms;
    if (state.length == 0) {
        int64_t displaced_ms = feed->kept->displaced_ms;
        began_ms = displaced_ms ? displaced_ms : mux_now_ms(feed->persister->mux);
    }
    buffer_printf(body, ",\"began\":%" PRId64 ",\"ttl\":%" PRId64, began_ms,
                  standby ? doc_number(state, "ttl") : feed->loss.ttl_ms);
}

/* A standby that takes the lease leaves the position as it finds it. */
static void append_position(struct feed *feed, struct span state, struct buffer *body)
{
    bool standby = feed->stage == STAGE_STANDBY;
    struct span found = json_member(state, "position");
    filled_from_encode(standby ? filled_from_decode(state) : feed->filled, body);
    int64_t fill_to_ms = standby ? doc_number(state, "fill_to") : feed->fill_to_ms;
    if (feed->kept) {
        append_loss_state(feed, state, body);
    } else if (fill_to_ms) {
        buffer_printf(body, ",\"fill_to\":%" PRId64, fill_to_ms);
    }
    buffer_printf(body, ",\"at\":%" PRId64 ",\"position\":",
                  standby ? doc_number(state, "at") : feed->stored.at_ms);
    if (standby) {
        buffer_append_span(body, found.length ? found : span_of("\"\""));
    } else {
        buffer_append_quoted(body, buffer_span(&feed->stored.position));
        body->failed |= feed->stored.position.failed;
    }
}

/* Appends nothing, and is false, unless this persister has the lease or may take it. */
static bool append_state(struct feed *feed, struct span state, struct buffer *body)
{
    struct mux *mux = feed->persister->mux;
    if (!leader_lease_is_ours(&feed->lease, state) &&
        !(feed->stage == STAGE_STANDBY && leader_lease_is_free(&feed->lease, mux, state))) {
        return false;
    }
    advance_stored(feed);
    buffer_append_text(body, "{");
    leader_lease_encode(&feed->lease, mux, state, !feed->closed, body);
    buffer_append_text(body, ",");
    append_position(feed, state, body);
    buffer_append_text(body, "}");
    return true;
}

static void edit_kept_state(void *user, struct span state, struct buffer *next)
{
    struct feed *feed = user;
    loss_log(&feed->loss, feed->persister->runtime);
    append_state(feed, state, next);
}

static actstore_error *edit_watermark(void *user, struct span state,
                                      struct watermark_update *update)
{
    struct feed *feed = user;
    if (append_state(feed, state, &update->state)) {
        update->vouches = feed->stage == STAGE_FOLLOWING;
        update->filled = feed->filled;
        update->watermark.at_ms = feed->read.at_ms;
        if (!feed->extending) {
            queue_hold_watermark(&feed->backfill.queue, &update->watermark);
        }
        queue_hold_watermark(&feed->queue, &update->watermark);
    }
    return NULL;
}

static void follow_lease(struct feed *feed)
{
    struct runtime *runtime = feed->persister->runtime;
    bool ours = leader_lease_is_ours(&feed->lease, state_of(feed));
    if (ours && feed->stage == STAGE_STANDBY) {
        take_over(feed);
    } else if (!ours && feed->stage != STAGE_STANDBY) {
        runtime_log(runtime, ACTSTORE_LOG_WARNING,
                    "another persister has taken over the change feed; standing by");
        rewind_to_stored(feed, STAGE_STANDBY);
    } else if (!ours && !feed->announced) {
        runtime_log(runtime, ACTSTORE_LOG_INFO,
                    "another persister follows the change feed; standing by");
    }
    feed->announced = true;
    feed->refused_by = 0;
}

static void on_published(struct call *call, actstore_error *error)
{
    struct feed *feed = call->user;
    struct persister *persister = feed->persister;
    if (!activity_end(persister, &feed->writing,
                      error_context(error, "cannot store the persister's position")) ||
        feed->closed) {
        return;
    }
    if (feed->kept && feed->stage == STAGE_STANDBY && !feed->update.state.identify) {
        return; /* the primary was found to have changed while this was being written */
    }
    follow_lease(feed);

    if (persister->plan->until_idle) {
        /* Only now is the store's clock known. A standby waits for the leader to get there. */
        feed->goal_ms = feed->goal_ms ? feed->goal_ms : mux_goal_watermark_ms(persister->mux);
        int64_t at_ms = feed->stage == STAGE_STANDBY ? FOREVER_MS : feed->stored.at_ms;
        if (min_i64(at_ms, doc_number(state_of(feed), "at")) >= feed->goal_ms &&
            !doc_number(state_of(feed), "fill_to")) {
            persister_stop(persister);
        }
    }
}

static void publish(struct feed *feed)
{
    struct persister *persister = feed->persister;
    bool standby = feed->stage == STAGE_STANDBY;
    /* A slow disk is waited for: giving up on it would leave a thread behind each time. */
    struct job *job =
        activity_begin(&feed->writing, &persister->job, feed->kept ? FOREVER_MS : DOC_TIMEOUT_MS);
    struct call call = call_new(job, on_published, feed);
    feed->published_tick = persister_tick(persister);
    feed->published_unsettled = feed->round_ended_tick && !backlog_settled(&persister->backlog);
    feed->round_ended_tick = 0;
    if (feed->kept) {
        feed->update.state =
            (struct state_change){.call = call, .edit = edit_kept_state, .identify = standby};
        persister->plan->sink->change_state(persister->sink, &feed->update.state);
        return;
    }
    feed->update.publish = (struct mux_publish){
        .call = call, .source = WATERMARK_CHANGES, .edit = edit_watermark, .read_first = standby};
    mux_publish(persister->mux, &feed->update.publish);
}

static bool is_reading(const struct feed *feed)
{
    return feed->reading.busy || feed->backfill.running;
}

static bool publish_is_due(struct feed *feed)
{
    struct persister *persister = feed->persister;
    if (!activity_due(persister, &feed->writing)) {
        return false;
    }
    if (feed->stage == STAGE_STANDBY) {
        return persister->phase == PHASE_RUNNING && !is_reading(feed) &&
               (!feed->announced ||
                persister_is_due(persister, feed->published_tick + LEASE_WATCH_MS));
    }
    bool awaited = !feed->kept || persister->plan->until_idle; /* readers wait for a watermark */
    return feed->writing.failures > 0 ||
           persister_is_due(persister, feed->published_tick + LEASE_RENEW_MS) ||
           (awaited && feed->published_unsettled && backlog_settled(&persister->backlog)) ||
           (awaited && feed->round_ended_tick &&
            (backlog_settled(&persister->backlog) ||
             persister_is_due(persister, feed->round_ended_tick + SETTLING_PATIENCE_MS)));
}

/* ---- The source ---- */

static bool advance_closing(struct feed *feed)
{
    if (!feed->closed && !feed->writing.busy && feed->stage != STAGE_STANDBY) {
        feed->closed = true;
        publish(feed);
    }
    return !feed->writing.busy && !is_reading(feed);
}

static bool advance(void *self)
{
    struct feed *feed = self;
    struct persister *persister = feed->persister;
    if (persister->phase == PHASE_CLOSING) {
        return advance_closing(feed);
    }
    bool fills_view = !feed->kept && feed->stage >= STAGE_BACKFILLING;
    if (fills_view && feed->filled.generation != mux_facts(persister->mux).policy.generation &&
        !feed->reading.busy) {
        start_afresh(feed);
    }
    if (feed->stage == STAGE_BACKFILLING && backfill_advance(&feed->backfill)) {
        feed->stage = STAGE_FOLLOWING;
    }
    if (may_read(feed)) {
        read_step(feed);
    }
    if (feed->stage == STAGE_FOLLOWING && feed->fill_to_ms && persister->phase == PHASE_RUNNING) {
        advance_slices(feed);
    }
    if (publish_is_due(feed)) {
        publish(feed);
    }
    bool leads = feed->stage != STAGE_STANDBY;
    persister_report_lag(persister, leads ? feed->stored.at_ms : doc_number(state_of(feed), "at"));
    persister_report_active(persister, leads && feed->writing.failures == 0);
    persister_report_unfilled(persister, unfilled_ms(feed));
    persister->finishing = feed->goal_ms && feed->read.at_ms >= feed->goal_ms;
    return false;
}

static void free_feed(void *self)
{
    struct feed *feed = self;
    queue_abandon(&feed->queue);
    backfill_abandon(&feed->backfill);
    buffer_free(&feed->read.position);
    buffer_free(&feed->awaited.position);
    buffer_free(&feed->stored.position);
    buffer_free(&feed->next_position);
    free(feed);
}

static actstore_error *open_feed(struct persister *persister, void **self)
{
    struct feed *feed = *self = calloc(1, sizeof *feed);
    if (!feed) {
        return error_no_memory();
    }
    feed->persister = persister;
    feed->kept = persister->plan->sink->change_state ? &persister->kept : NULL;
    leader_lease_init(&feed->lease, persister->runtime, persister->request->threaded);
    queue_init(&feed->queue, 0);
    backfill_init(&feed->backfill, persister);
    return NULL;
}

const struct source_type changes_source = {.name = "changes",
                                           .reads_primary = true,
                                           .open = open_feed,
                                           .advance = advance,
                                           .free = free_feed};
