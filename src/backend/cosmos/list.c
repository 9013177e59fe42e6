/* List and count: rounds of queries to one partition of the view, or to every range of the
 * primary, until the merge has its answer. */
#include "backend/cosmos/cosmos_tier.h"
#include "backend/cosmos/merge.h"
#include "backend/cosmos/rest/fanout.h"
#include "backend/cosmos/sql.h"

#include <stdlib.h>

/* How long lists do without a composite index that the service refused to use. */
#define COMPOSITE_COOLDOWN_MS (5 * MINUTE_MS)

struct listing {
    struct store_list *list;
    struct cosmos_tier *tier;
    struct container *container;
    struct container_wait wait;
    uint64_t recreations; /* the container's, when the list began */
    struct fanout fanout;
    struct merge merge;
    struct buffer sql;
    bool by_composite; /* the statement sorts in a way that needs the composite index */
};

static void start(struct listing *listing);

static void finish(struct listing *listing, actstore_error *error)
{
    struct store_list *list = listing->list;
    if (!error) {
        list->count = listing->merge.count;
        error = rows_move(&list->rows, &listing->merge.rows);
    }
    merge_free(&listing->merge);
    buffer_free(&listing->sql);
    free(listing);
    call_finish(&list->call, error);
}

/* Somebody may have changed the view in the portal. Without TTL it keeps the copies of records that
 * have expired, and a lazy index leaves out the newest. Other missing indexes are errors. */
static actstore_error *check_view(const struct container *view)
{
    const struct definition *definition = &view->definition;
    if (definition->incarnation == 0 || (definition->expires && definition->indexes_at_once)) {
        return NULL;
    }
    return error_new(ACTSTORE_SETUP, "container %s %s; run `actstore init`", view->plan.name,
                     definition->expires ? "does not index every write at once"
                                         : "has TTL turned off");
}

static void on_view_defined(struct call *call, actstore_error *error)
{
    struct listing *listing = call->user;
    if (!error && listing->recreations != listing->container->recreations) {
        start(listing);
    } else {
        finish(listing, error ? error : check_view(listing->container));
    }
}

/* The merge has its answer. The view's definition is usually at hand, or was asked for beside the
 * query. */
static void conclude(struct listing *listing)
{
    struct container *container = listing->container;
    if (!is_view(container)) {
        finish(listing, NULL);
    } else if (container_defined(container)) {
        finish(listing, check_view(container));
    } else {
        listing->wait.call = call_new(listing->list->call.job, on_view_defined, listing);
        container_await(container, &listing->wait, NEED_RECENT);
    }
}

static void ask(struct listing *listing, size_t index)
{
    const struct source *source = &listing->merge.sources[index];
    struct request *request =
        fanout_add(&listing->fanout, listing->container, QUERY_DOCUMENTS, index);
    if (!request) {
        return;
    }
    if (is_view(listing->container)) {
        buffer_append_text(&request->key, listing->list->partition);
    }
    memcpy(request->range_id, source->range_id, RANGE_ID_SIZE);
    request_page(request, (int64_t)source->wanted, buffer_span(&source->continuation));
    buffer_append_span(&request->body, buffer_span(&listing->sql));
    request_send(request);
}

static void advance(struct listing *listing, actstore_error *error)
{
    if (!error && listing->sql.failed) {
        error = error_no_memory();
    }
    if (error) {
        finish(listing, error);
        return;
    }
    if (!merge_plan(&listing->merge)) {
        conclude(listing);
        return;
    }
    fanout_begin(&listing->fanout);
    for (size_t i = 0; i < listing->merge.source_count; i++) {
        if (listing->merge.sources[i].wanted > 0) {
            ask(listing, i);
        }
    }
    fanout_end(&listing->fanout);
}

static actstore_error *on_page(struct fanout *fanout, size_t index, const struct reply *reply)
{
    struct listing *listing = fanout->call.user;
    return merge_add_page(&listing->merge, index, reply);
}

static void on_fanout(struct call *call, actstore_error *error)
{
    struct listing *listing = call->user;
    if (error_is(error, ACTSTORE_INVALID) && listing->by_composite) {
        /* A definition shows an index before it is built, and ours may show one that is gone. */
        actstore_error_free(error);
        listing->tier->composite_from_tick =
            runtime_tick(call->job->runtime) + COMPOSITE_COOLDOWN_MS;
        start(listing);
    } else if (error_is(error, ACTSTORE_INVALID) && is_view(listing->container)) {
        finish(listing,
               error_context(error, "if the view's indexes were changed, run `actstore init`"));
    } else if (!error && (listing->fanout.range_gone ||
                          listing->recreations != listing->container->recreations)) {
        start(listing);
    } else {
        advance(listing, error);
    }
}

static void on_layout(struct call *call, actstore_error *error)
{
    struct listing *listing = call->user;
    const struct container *container = listing->container;
    struct merge *merge = &listing->merge;
    if (!error && container_changed(&listing->wait)) {
        start(listing);
        return;
    }
    listing->recreations = container->recreations;
    if (!error) {
        error = merge_reset(merge, container->ranges.count);
    }
    for (size_t i = 0; !error && i < merge->source_count; i++) {
        memcpy(merge->sources[i].range_id, container->ranges.items[i].id, RANGE_ID_SIZE);
    }
    listing->by_composite = container->definition.has_composite && !merge->counting &&
                            merge->limit > 0 &&
                            runtime_tick(call->job->runtime) >= listing->tier->composite_from_tick;
    sql_primary(&listing->sql, &listing->list->query, merge->counting, listing->by_composite);
    advance(listing, error);
}

static void start(struct listing *listing)
{
    struct store_list *list = listing->list;
    buffer_clear(&listing->sql);
    if (is_view(listing->container)) {
        container_defined(listing->container); /* starts reading one that is missing or old */
        listing->recreations = listing->container->recreations;
        sql_view(&listing->sql, &list->query, listing->merge.counting, list->partition);
        advance(listing, merge_reset(&listing->merge, 1));
    } else {
        listing->wait.call = call_new(list->call.job, on_layout, listing);
        container_await(listing->container, &listing->wait, NEED_LAYOUT);
    }
}

static void run(struct store *store, struct store_list *list, bool counting)
{
    struct container *container = container_of_store(store);
    struct listing *listing = malloc(sizeof *listing);
    if (!listing) {
        call_finish(&list->call, error_no_memory());
        return;
    }
    *listing = (struct listing){
        .list = list,
        .tier = CONTAINER_OF(store, struct cosmos_tier, tier.store),
        .container = container,
        .fanout = {.call = call_new(list->call.job, on_fanout, listing), .on_page = on_page},
        .merge = {.limit = min_size(list->query.limit, ROWS_MAX_COUNT + 1),
                  .detail = list->query.detail,
                  .counting = counting,
                  .untied = is_view(container)}};
    start(listing);
}

void cosmos_list(struct store *store, struct store_list *list)
{
    run(store, list, false);
}

void cosmos_count(struct store *store, struct store_list *list)
{
    run(store, list, true);
}
