/* List and count.
 *
 * The view keeps a namespace under one partition key, so one query answers. The primary is keyed by
 * id, so every range may hold part of the answer, and the gateway will not sort across ranges. We
 * ask the ranges at once, give their pages to the merge (merge.h), and ask again those that the
 * merge still wants more from.
 *
 * A range's continuation is of no use after a split, and no page is of use once the container has
 * been created anew. Both are rare and a list is short, so the list then simply starts over.
 *
 * A page can be 4 MiB, so the pages in flight can be far larger than the answer. A list with a
 * generous `max_bytes` expects large records, and asks only a few ranges at a time. One with a
 * tight `max_bytes` asks them all, and fails as soon as their pages pass it. */
#include "backend/cosmos/cosmos_tier.h"
#include "backend/cosmos/merge.h"
#include "backend/cosmos/rest/fanout.h"
#include "backend/cosmos/sql.h"
#include "io/coroutine.h"

/* How long lists do without a composite index that the service refused to use. */
#define COMPOSITE_COOLDOWN_MS (5 * MINUTE_MS)

/* The most that the service puts in a page. */
#define PAGE_MAX_BYTES ((size_t)4 << 20)
/* A list gets one page in flight for so much of its `max_bytes`. */
#define BYTES_FOR_A_PAGE (8 * PAGE_MAX_BYTES)

struct listing {
    struct coroutine co;
    struct store_list *list;
    struct cosmos_tier *tier;
    struct container *container;
    struct container_wait wait;
    uint64_t recreations; /* the container's, when the list began */
    struct fanout fanout;
    struct merge merge;
    size_t room; /* for the pages of this round, under a tight `max_bytes` */
    struct buffer sql;
    bool by_composite; /* the statement sorts in a way that needs the composite index */
    bool start_over;
};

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

static void await_metadata(struct listing *self, unsigned needs)
{
    self->wait.call = co_call(&self->co);
    container_await(self->container, &self->wait, needs);
}

/* Gives the merge its sources, and writes the statement. */
static actstore_error *begin(struct listing *self)
{
    struct container *container = self->container;
    const struct store_list *list = self->list;
    struct merge *merge = &self->merge;
    actstore_error *error = NULL;
    buffer_clear(&self->sql);
    if (is_view(container)) {
        container_defined(container); /* starts reading one that is missing or old */
        error = merge_reset(merge, 1);
        sql_view(&self->sql, &list->query, merge->counting, list->partition);
    } else {
        error = merge_reset(merge, container->ranges.count);
        for (size_t i = 0; i < merge->source_count; i++) {
            memcpy(merge->sources[i].range_id, container->ranges.items[i].id, RANGE_ID_SIZE);
        }
        self->by_composite = container->definition.has_composite && !merge->counting &&
                             merge->limit > 0 &&
                             runtime_tick(self->co.job->runtime) >= self->tier->composite_from_tick;
        sql_primary(&self->sql, &list->query, merge->counting, self->by_composite, merge->top);
    }
    self->recreations = container->recreations;
    self->start_over = false;
    return !error && self->sql.failed ? error_no_memory() : error;
}

static void ask(struct listing *self, size_t index)
{
    const struct source *source = &self->merge.sources[index];
    struct request *request = fanout_add(&self->fanout, self->container, QUERY_DOCUMENTS, index);
    if (!request) {
        return;
    }
    if (is_view(self->container)) {
        buffer_append_text(&request->key, self->list->partition);
    }
    if (self->merge.max_bytes && self->merge.max_bytes < BYTES_FOR_A_PAGE) {
        request->room = &self->room;
    }
    memcpy(request->range_id, source->range_id, RANGE_ID_SIZE);
    request_page(request, (int64_t)source->wanted, buffer_span(&source->continuation));
    buffer_append_span(&request->body, buffer_span(&self->sql));
    request_send(request);
}

static actstore_error *on_page(struct fanout *fanout, size_t index, const struct reply *reply)
{
    return merge_add_page(&CONTAINER_OF(fanout, struct listing, fanout)->merge, index, reply);
}

/* How many pages may be in flight. 0 for any number. */
static size_t window_of(const struct merge *merge)
{
    bool small_pages = merge->counting || merge->detail == DETAIL_KEYS;
    return small_pages ? 0 : merge->max_bytes / BYTES_FOR_A_PAGE;
}

/* A source that is left out is still wanted in the next round. */
static void ask_sources(struct listing *self)
{
    size_t window = window_of(&self->merge);
    size_t left = window ? window : self->merge.source_count;
    self->room =
        self->merge.max_bytes - min_size(rows_footprint(&self->merge.rows), self->merge.max_bytes);
    fanout_begin(&self->fanout, co_call(&self->co), on_page);
    for (size_t i = 0; i < self->merge.source_count && left > 0; i++) {
        if (self->merge.sources[i].wanted > 0) {
            ask(self, i);
            left--;
        }
    }
    fanout_end(&self->fanout);
}

/* Takes the outcome of ask_sources. Returns the error that ends the list, or sets `start_over`. */
static actstore_error *check_pages(struct listing *self, actstore_error *error)
{
    if (error_is(error, ACTSTORE_INVALID) && self->by_composite) {
        /* A definition shows an index before it is built, and ours may show one that is gone. */
        actstore_error_free(error);
        self->tier->composite_from_tick =
            runtime_tick(self->co.job->runtime) + COMPOSITE_COOLDOWN_MS;
        self->start_over = true;
        return NULL;
    }
    if (error_is(error, ACTSTORE_INVALID) && is_view(self->container)) {
        return error_context(error, "if the view's indexes were changed, run `actstore init`");
    }
    self->start_over = self->fanout.range_gone || self->recreations != self->container->recreations;
    return error;
}

static actstore_error *take_answer(struct listing *self)
{
    actstore_error *error = is_view(self->container) ? check_view(self->container) : NULL;
    if (error) {
        return error;
    }
    self->list->count = self->merge.count;
    return rows_move(&self->list->rows, &self->merge.rows);
}

static actstore_error *list_or_count(struct coroutine *co, actstore_error *error)
{
    struct listing *self = (struct listing *)co;
    struct container *container = self->container;

    CO_BEGIN(co);
    do {
        if (!is_view(container)) {
            do {
                CO_TRY(co, await_metadata(self, NEED_LAYOUT));
            } while (container_changed(&self->wait));
        }
        error = begin(self);
        while (!error && !self->start_over && merge_plan(&self->merge)) {
            CO_AWAIT(co, ask_sources(self));
            error = check_pages(self, error);
        }
        if (error) {
            return error;
        }
        /* The view's definition is usually at hand, or was asked for beside the query. */
        if (!self->start_over && is_view(container) && !container_defined(container)) {
            CO_TRY(co, await_metadata(self, NEED_RECENT));
            self->start_over = self->recreations != container->recreations;
        }
        self->start_over = self->start_over || merge_raise_top(&self->merge);
    } while (self->start_over);
    return take_answer(self);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct listing *self = (struct listing *)co;
    merge_free(&self->merge);
    buffer_free(&self->sql);
}

static void run(struct store *store, struct store_list *list, bool counting)
{
    struct listing *self = co_new(sizeof *self, &list->call, list_or_count, clean_up);
    if (self) {
        self->list = list;
        self->tier = CONTAINER_OF(store, struct cosmos_tier, tier.store);
        self->container = &self->tier->container;
        self->merge =
            (struct merge){.limit = min_size(list->query.limit, ROWS_MAX_COUNT + 1),
                           .top = min_size(list->query.limit, ROWS_MAX_COUNT) + MERGE_ROOM_FOR_TIES,
                           .detail = list->query.detail,
                           .max_bytes = list->query.max_bytes,
                           .counting = counting,
                           .untied = is_view(self->container)};
        co_run(&self->co);
    }
}

void cosmos_list(struct store *store, struct store_list *list)
{
    run(store, list, false);
}

void cosmos_count(struct store *store, struct store_list *list)
{
    run(store, list, true);
}
