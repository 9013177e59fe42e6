#include "store/mux/assess.h"
#include "store/mux/health.h"
#include "store/mux/steer.h"
#include "store/stream/follow.h"

#include <stdlib.h>

enum {
    HISTORY_PAGE_ROWS = 10000,
    /* SQLite dates a write when its transaction begins, and shows it when that commits. */
    LONGEST_COMMIT_MS = 10000,
    /* After rounds on the primary, how far back the view is read for copies that came late. */
    LATE_COPY_MS = 600000
};

struct discovery {
    struct follower *follower;
    struct mux *mux;
    struct call *call;
    struct job view_job;
    struct mux_assess assess;
    struct store_list list;
    struct sort_key last;
    struct tier_note clock_note;
};

/* Whatever was written this long before a query is in its answer. */
static int64_t overlap_ms(const struct mux *mux)
{
    return mux->view->remote ? mux->timing.lag_ms + mux->timing.clock_error_ms + SECOND_MS
                             : LONGEST_COMMIT_MS;
}

static void finish(struct discovery *discovery, actstore_error *error)
{
    struct follower *follower = discovery->follower;
    rows_free(&discovery->list.rows);
    if (error) {
        rows_free(&follower->pending);
    }
    rows_sort(&follower->pending);
    follower->in_round = !error;
    tenant_release(discovery->assess.tenant);
    call_finish(discovery->call, error);
    free(discovery);
}

/* Keeps the keys that are due. Those from before the follower began are marked as seen. */
static actstore_error *take_keys(struct discovery *discovery)
{
    struct follower *follower = discovery->follower;
    struct place *place = &follower->place;
    struct rows *rows = &discovery->list.rows;
    actstore_error *error = NULL;
    for (size_t i = 0; i < rows->count && !error; i++) {
        struct row row = {.key = rows->items[i].key, .written_ms = rows->items[i].written_ms};
        bool older_than_memory = row.written_ms < place->forgotten_before_ms;
        if (!older_than_memory && place_has_seen(place, &row)) {
            continue;
        }
        if (row.key.start_ms >= place->history_from_ms ||
            (!older_than_memory && row.written_ms >= place->began_ms)) {
            error = rows_add(&follower->pending, row);
        } else if (!(error = place_reserve(place, 1))) {
            place_see(place, &row);
        }
    }
    return error;
}

static void list_history(struct discovery *discovery);

static void on_history(struct call *call, actstore_error *error)
{
    struct discovery *discovery = call->user;
    const struct rows *rows = &discovery->list.rows;
    error = error ? error : take_keys(discovery);
    if (error || discovery->list.verdict.more == ACTSTORE_MORE_NO) {
        finish(discovery, error);
        return;
    }
    discovery->last = rows->items[rows->count - 1].key;
    list_history(discovery);
}

static void prepare_list(struct discovery *discovery, struct job *job,
                         void (*done)(struct call *, actstore_error *))
{
    rows_free(&discovery->list.rows);
    discovery->list = (struct store_list){.call = call_new(job, done, discovery),
                                          .query = discovery->follower->filter};
}

static void list_history(struct discovery *discovery)
{
    prepare_list(discovery, discovery->call->job, on_history);
    discovery->list.query.since_ms = discovery->follower->place.history_from_ms;
    discovery->list.query.after = discovery->last.id[0] ? &discovery->last : NULL;
    discovery->list.query.limit = HISTORY_PAGE_ROWS;
    mux_list(&discovery->mux->store, &discovery->list);
}

static void on_arrivals(struct discovery *discovery, actstore_error *error)
{
    enum reason distrust = discovery->assess.coverage.distrust;
    error = error ? error : take_keys(discovery);
    if (!error && (distrust == REASON_DIRECT || distrust == REASON_PAUSED)) {
        steer_read(discovery->assess.tenant, true);
    }
    discovery->mux->runtime->metrics.answers[discovery->follower->verdict.reason] += !error;
    if (!error && discovery->follower->place.history_from_ms != FOREVER_MS) {
        list_history(discovery);
    } else {
        finish(discovery, error);
    }
}

static void on_primary_answered(struct call *call, actstore_error *error)
{
    struct discovery *discovery = call->user;
    struct mux *mux = discovery->mux;
    mux->primary_ranges = mux->primary->ops->range_count(mux->primary);
    on_arrivals(discovery, error);
}

static void ask_primary(struct discovery *discovery, enum reason reason)
{
    struct follower *follower = discovery->follower;
    const struct place *place = &follower->place;
    struct store *primary = &discovery->mux->primary->store;
    follower->verdict =
        (struct verdict){.reason = reason, .watermark_ms = discovery->assess.coverage.watermark_ms};
    follower->next_primary_from_ms = max_i64(
        place->primary_from_ms, discovery->assess.coverage.now_ms - overlap_ms(discovery->mux));
    follower->next_view_from_ms =
        max_i64(place->view_from_ms, follower->next_primary_from_ms - LATE_COPY_MS);
    prepare_list(discovery, discovery->call->job, on_primary_answered);
    discovery->list.query.arrived_from_ms = place->primary_from_ms;
    primary->ops->list(primary, &discovery->list);
}

static void on_view_answered(struct call *call, actstore_error *error)
{
    struct discovery *discovery = call->user;
    if (error) {
        health_report(discovery->mux, discovery->assess.tenant, error);
        ask_primary(discovery, REASON_VIEW_FAILED);
    } else {
        on_arrivals(discovery, NULL);
    }
}

static void ask_view(struct discovery *discovery)
{
    struct follower *follower = discovery->follower;
    const struct place *place = &follower->place;
    const struct coverage *coverage = &discovery->assess.coverage;
    int64_t copied_before_ms = coverage->watermark_ms ? coverage->watermark_ms : coverage->now_ms;
    follower->verdict = (struct verdict){.reason = REASON_VIEW_COMPLETE,
                                         .complete_from_ms = coverage->starts_from_ms};
    follower->next_primary_from_ms = max_i64(
        place->primary_from_ms, copied_before_ms - overlap_ms(discovery->mux) - PUT_WINDOW_MS);
    follower->next_view_from_ms =
        max_i64(place->view_from_ms, coverage->now_ms - overlap_ms(discovery->mux));
    prepare_list(discovery, &discovery->view_job, on_view_answered);
    discovery->list.query.arrived_from_ms = place->view_from_ms;
    mux_gather(discovery->assess.tenant, coverage, &discovery->list);
}

/* The first round moves the follower's beginning onto the store's clock. Any round goes back with
 * a clock that was set back. */
static void align_place(struct discovery *discovery)
{
    struct mux *mux = discovery->mux;
    struct place *place = &discovery->follower->place;
    int64_t now_ms = discovery->assess.coverage.now_ms;
    if (place->primary_from_ms == 0) {
        int64_t skew_ms = !mux->view->remote       ? 0
                          : place->began_elsewhere ? -mux->timing.margin_ms
                                                   : now_ms - runtime_wall_ms(mux->runtime);
        place->began_ms = max_i64(place->began_ms + skew_ms - mux->timing.clock_error_ms, 0);
        place->forgotten_before_ms = max_i64(place->began_ms - overlap_ms(mux) - PUT_WINDOW_MS, 1);
        place->primary_from_ms = max_i64(place->forgotten_before_ms - PLACE_DATING_SLACK_MS, 1);
        place->view_from_ms = place->primary_from_ms;
    }
    if (now_ms < max_i64(place->view_from_ms, place->primary_from_ms)) {
        place->primary_from_ms = max_i64(now_ms - overlap_ms(mux) - PUT_WINDOW_MS, 1);
        place->view_from_ms = place->primary_from_ms;
        place->forgotten_before_ms = min_i64(place->forgotten_before_ms, place->primary_from_ms);
    }
}

static void begin_round(struct discovery *discovery)
{
    const struct coverage *coverage = &discovery->assess.coverage;
    align_place(discovery);
    if (coverage->distrust != REASON_DIRECT) {
        ask_primary(discovery, coverage->distrust);
    } else if (discovery->follower->place.primary_from_ms + discovery->mux->timing.lag_ms <
               coverage->writes_from_ms) {
        ask_primary(discovery, REASON_BEFORE_VIEW);
    } else {
        ask_view(discovery);
    }
}

static void on_clock_heard(struct call *call, actstore_error *error)
{
    struct discovery *discovery = call->user;
    buffer_free(&discovery->clock_note.found);
    if (error && !error_is(error, ACTSTORE_NOT_FOUND)) {
        finish(discovery, error);
        return;
    }
    actstore_error_free(error);
    discovery->assess.coverage.now_ms = mux_now_ms(discovery->mux);
    begin_round(discovery);
}

static void on_assessed(struct call *call, actstore_error *error)
{
    struct discovery *discovery = call->user;
    struct mux *mux = discovery->mux;
    if (error) {
        finish(discovery, error);
    } else if (mux_knows_time(mux)) {
        begin_round(discovery);
    } else {
        /* Any reply tells the time, even that there is no such note. */
        discovery->clock_note = (struct tier_note){
            .call = call_new(discovery->call->job, on_clock_heard, discovery), .id = "|clock"};
        mux->primary->ops->note_read(mux->primary, &discovery->clock_note);
    }
}

void follower_discover(struct follower *follower, struct mux *mux, struct call *call)
{
    struct discovery *discovery = calloc(1, sizeof *discovery);
    struct tenant *tenant = discovery ? tenant_hold(mux, follower->ns) : NULL;
    if (!tenant) {
        free(discovery);
        call_finish(call, error_no_memory());
        return;
    }
    discovery->follower = follower;
    discovery->mux = mux;
    discovery->call = call;
    discovery->view_job = health_view_job(call->job);
    discovery->assess.call = call_new(&discovery->view_job, on_assessed, discovery);
    discovery->assess.tenant = tenant;
    mux_assess(&discovery->assess);
}
