#include "store/stream/follow.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH_ROWS = 200,
    BATCH_BYTES = 32 << 20,
    GETS_AT_ONCE = 8,
    /* From this many records, one query costs less than a read of each. */
    ROWS_WORTH_A_QUERY = 8
};

enum outcome {
    UNFETCHED,
    FETCHED,
    GONE,
    NOT_YET_VISIBLE
};

struct fetch {
    struct store_get get;
    struct fetching *fetching;
    size_t index;
};

/* One batch. Its item 0 is the last pending key, which is the oldest. */
struct fetching {
    struct follower *follower;
    struct stream_batch *batch;
    struct call discovered;
    struct store_list list;
    struct fetch fetches[GETS_AT_ONCE];
    size_t fetches_in_flight;
    actstore_error *error;

    size_t size;
    size_t asked; /* items before this one are fetched, or being so */
    size_t bytes;
    enum outcome outcomes[BATCH_ROWS];
    struct record *records[BATCH_ROWS];
};

static const struct row *key_at(const struct fetching *fetching, size_t index)
{
    const struct rows *pending = &fetching->follower->pending;
    return &pending->items[pending->count - 1 - index];
}

static void finish(struct fetching *fetching, actstore_error *error)
{
    for (size_t i = 0; i < fetching->size; i++) {
        record_release(fetching->records[i]);
    }
    fetching->batch->more = fetching->follower->in_round;
    call_finish(&fetching->batch->call, error);
    free(fetching);
}

static void move_on(struct fetching *fetching)
{
    struct follower *follower = fetching->follower;
    struct place *place = &follower->place;
    for (size_t i = 0; i < fetching->asked; i++) {
        const struct row *key = key_at(fetching, i);
        if (fetching->outcomes[i] == NOT_YET_VISIBLE) {
            /* The next round must find it again, and count it as due. */
            follower->next_primary_from_ms = place->primary_from_ms;
            follower->next_view_from_ms = place->view_from_ms;
            place->began_ms = min_i64(place->began_ms, key->written_ms);
        } else {
            place_see(place, key);
        }
        if (place->history_from_ms != FOREVER_MS) {
            place->history_from_ms = max_i64(place->history_from_ms, key->key.start_ms);
        }
    }
    follower->pending.count -= fetching->asked; /* keys own no memory */
    if (follower->pending.count == 0) {
        rows_free(&follower->pending);
        follower->in_round = false;
        place->primary_from_ms = follower->next_primary_from_ms;
        place->view_from_ms = follower->next_view_from_ms;
        place->history_from_ms = FOREVER_MS;
        place->began_ms = 0;
    }
}

static void deliver(struct fetching *fetching)
{
    struct rows rows = {0};
    actstore_error *error = fetching->error;
    error = error ? error : place_reserve(&fetching->follower->place, fetching->asked);
    for (size_t i = 0; i < fetching->asked && !error; i++) {
        if (fetching->outcomes[i] == FETCHED) {
            error = rows_add(&rows, row_of(record_retain(fetching->records[i]), 0));
        }
    }
    error = error ? error : fetching->batch->deliver(fetching->batch, &rows);
    rows_free(&rows);
    if (!error) {
        move_on(fetching);
    }
    finish(fetching, error);
}

static void keep(struct fetching *fetching, size_t index, struct record *record)
{
    fetching->outcomes[index] = FETCHED;
    fetching->records[index] = record_retain(record);
}

static void on_fetched(struct call *call, actstore_error *error);

/* Starts the next get that the batch needs, if any. */
static void fetch_next(struct fetch *fetch)
{
    struct fetching *fetching = fetch->fetching;
    while (fetching->asked < fetching->size && fetching->bytes < BATCH_BYTES && !fetching->error) {
        size_t index = fetching->asked++;
        if (fetching->outcomes[index] == FETCHED) {
            fetching->bytes += fetching->records[index]->size;
            continue;
        }
        struct store *store = fetching->batch->packing;
        fetch->index = index;
        fetch->get =
            (struct store_get){.call = call_new(fetching->batch->call.job, on_fetched, fetch),
                               .ns = fetching->follower->ns,
                               .id = key_at(fetching, index)->key.id};
        fetching->fetches_in_flight++;
        store->ops->get(store, &fetch->get);
        return;
    }
}

static void on_fetched(struct call *call, actstore_error *error)
{
    struct fetch *fetch = call->user;
    struct fetching *fetching = fetch->fetching;
    struct mux *mux = fetching->batch->mux;
    if (!error) {
        keep(fetching, fetch->index, fetch->get.row.record);
        fetching->bytes += fetch->get.row.record->size;
    } else if (error_is(error, ACTSTORE_NOT_FOUND)) {
        int64_t age_ms = mux_now_ms(mux) - key_at(fetching, fetch->index)->written_ms;
        bool may_trail =
            mux->view->remote && !fetch->get.deleted && age_ms < PUT_WINDOW_MS + mux->timing.lag_ms;
        fetching->outcomes[fetch->index] = may_trail ? NOT_YET_VISIBLE : GONE;
    } else if (!fetching->error) {
        fetching->error = error;
        error = NULL;
    }
    actstore_error_free(error);
    store_get_free(&fetch->get);
    fetch_next(fetch);
    if (--fetching->fetches_in_flight == 0) {
        deliver(fetching);
    }
}

static void fetch_the_rest(struct fetching *fetching)
{
    for (size_t i = 0; i < GETS_AT_ONCE; i++) {
        fetching->fetches[i].fetching = fetching;
        fetch_next(&fetching->fetches[i]);
    }
    if (fetching->fetches_in_flight == 0) {
        deliver(fetching);
    }
}

/* The query only saves reads, so its failure is left for them to meet. */
static void on_listed(struct call *call, actstore_error *error)
{
    struct fetching *fetching = call->user;
    const struct rows *rows = &fetching->list.rows;
    size_t row = error ? 0 : rows->count;
    for (size_t i = 0; i < fetching->size; i++) {
        while (row > 0 &&
               sort_key_compare(&rows->items[row - 1].key, &key_at(fetching, i)->key) > 0) {
            row--;
        }
        if (row > 0 &&
            sort_key_compare(&rows->items[row - 1].key, &key_at(fetching, i)->key) == 0) {
            keep(fetching, i, rows->items[row - 1].record);
        }
    }
    actstore_error_free(error);
    rows_free(&fetching->list.rows);
    fetch_the_rest(fetching);
}

static void on_discovered(struct call *call, actstore_error *error)
{
    struct fetching *fetching = call->user;
    struct follower *follower = fetching->follower;
    struct stream_batch *batch = fetching->batch;
    if (error) {
        finish(fetching, error);
        return;
    }
    fetching->size = min_size(follower->pending.count, BATCH_ROWS);
    size_t ranges =
        follower->verdict.reason == REASON_VIEW_COMPLETE ? 1 : batch->mux->primary_ranges;
    if (fetching->size < ROWS_WORTH_A_QUERY || fetching->size < 3 * ranges) {
        fetch_the_rest(fetching);
        return;
    }
    struct query query = follower->filter;
    query.upto_ms = key_at(fetching, fetching->size - 1)->key.start_ms;
    /* The oldest may be a long run, from before the view's reach. */
    query.since_ms = key_at(fetching, 1)->key.start_ms;
    query.limit = fetching->size;
    query.detail = DETAIL_FULL;
    fetching->list =
        (struct store_list){.call = call_new(batch->call.job, on_listed, fetching), .query = query};
    batch->packing->ops->list(batch->packing, &fetching->list);
}

static void follower_next(struct stream *stream, struct stream_batch *batch)
{
    struct fetching *fetching = calloc(1, sizeof *fetching);
    if (!fetching) {
        call_finish(&batch->call, error_no_memory());
        return;
    }
    fetching->follower = CONTAINER_OF(stream, struct follower, stream);
    fetching->batch = batch;
    fetching->discovered = call_new(batch->call.job, on_discovered, fetching);
    if (fetching->follower->in_round) {
        call_finish(&fetching->discovered, NULL);
    } else {
        follower_discover(fetching->follower, batch->mux, &fetching->discovered);
    }
}

static void follower_free(struct stream *stream)
{
    struct follower *follower = CONTAINER_OF(stream, struct follower, stream);
    rows_free(&follower->pending);
    place_free(&follower->place);
    free(follower);
}

actstore_error *follower_new(const struct query *query, int64_t now_ms, const char *token,
                             struct follower **out)
{
    struct follower *follower = calloc(1, sizeof *follower);
    if (!follower) {
        return error_no_memory();
    }
    follower->stream = (struct stream){.next = follower_next, .free = follower_free};
    snprintf(follower->ns, sizeof follower->ns, "%s", query->ns);
    snprintf(follower->nspath, sizeof follower->nspath, "%s",
             query->nspath ? query->nspath : query->ns);
    follower->filter = query_all(follower->ns);
    follower->filter.nspath = query->nspath ? follower->nspath : NULL;
    follower->filter.status_codes = query->status_codes;
    follower->place = (struct place){
        .filter = hash_bytes(follower->nspath, strlen(follower->nspath)) ^ query->status_codes,
        .history_from_ms = query->since_ms,
        .began_ms = now_ms};
    actstore_error *error = token ? place_decode(&follower->place, token) : NULL;
    if (error) {
        follower_free(&follower->stream);
        return error;
    }
    *out = follower;
    return NULL;
}
