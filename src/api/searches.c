/* The operations that have a budget: lists and counts that must scan, statistics and trees. */
#include "api/searches.h"

#include "api/query.h"
#include "base/timestamp.h"
#include "search/stats.h"
#include "search/tree.h"

#include <inttypes.h>

enum {
    /* Most records fail a search's filter, so it reads more of them than it is to return. */
    LEAST_FIRST_PAGE = 100,
    WHOLE_FIRST_PAGE = 500
};

struct search_operation {
    struct operation operation;
    actstore_query query;
    struct search_budget budget;
    struct search search;
    uint64_t matches;
    size_t limit;               /* of a list */
    struct sort_key last_match; /* that it has kept */
    struct stats stats;
    struct tree_request tree;
    char id[ACTIVATION_ID_SIZE];
};

static struct search_operation *self_of(struct search *search)
{
    return CONTAINER_OF(search, struct search_operation, search);
}

static void begin_budget(struct search_operation *self)
{
    operation_reads(&self->operation, self->query.ns);
    self->budget = search_budget_new(&self->operation.job);
    self->budget.progress = self->query.progress;
    self->budget.progress_user = self->query.progress_user;
}

static struct search *prepare(struct operation *operation,
                              void (*done)(struct call *, actstore_error *),
                              actstore_error *(*visit)(struct search *, const struct row *))
{
    struct search_operation *self = (struct search_operation *)operation;
    actstore_store *store = operation->store;
    begin_budget(self);
    self->search =
        (struct search){.call = operation_call(operation, done),
                        .searcher = &store->searcher,
                        .budget = &self->budget,
                        .query = query_resolve(&self->query, store->config->settings.limit_max,
                                               mux_now_ms(store->mux)),
                        .visit = visit};
    return &self->search;
}

/* For a search that must see every match, and shows no record. */
static void run_to_the_end(struct search *search)
{
    search->query.detail = DETAIL_SUMMARY;
    search->query.limit = WHOLE_FIRST_PAGE;
    search_run(search);
}

/* ---- How a search ended ---- */

static void explain_search(struct search_operation *self, bool unfinished, int64_t reached_ms)
{
    struct buffer *words = &self->operation.result->explanation;
    char time[TIMESTAMP_SIZE];
    buffer_printf(words, "%s%s examined %" PRIu64 " record%s", words->length ? "; " : "",
                  unfinished ? "unfinished, having" : "the search", self->budget.examined,
                  self->budget.examined == 1 ? "" : "s");
    if (unfinished && reached_ms) {
        buffer_printf(words, " back to %s", format_iso_time(reached_ms, time));
    }
}

static actstore_error *conclude(struct search_operation *self)
{
    const struct search *search = &self->search;
    actstore_result *result = self->operation.result;
    bool unfinished = search->end == SEARCH_UNFINISHED;
    if (unfinished && !search->last.id[0]) {
        return error_new(ACTSTORE_BUSY, "other searches left this one no time; try again shortly");
    }
    result_set_verdict(result, search->verdict);
    result->source = search->sources;
    result->verdict.more = unfinished ? ACTSTORE_MORE_UNFINISHED : ACTSTORE_MORE_NO;
    explain_search(self, unfinished, search->last.start_ms);
    if (unfinished) {
        size_t skip = search->query.skip;
        cursor_format(&search->last, skip - min_size(skip, self->matches), result->cursor);
    }
    return NULL;
}

/* ---- Lists ---- */

static actstore_error *keep_match(struct search *search, const struct row *row)
{
    struct search_operation *self = self_of(search);
    actstore_result *result = self->operation.result;
    if (self->matches++ < search->query.skip || result->count == self->limit) {
        return NULL;
    }
    result_add_record(result, row->record, self->query.form);
    self->last_match = row->key;
    size_t max_bytes = search->query.max_bytes;
    return check_max_bytes(result->json.length, max_bytes ? max_bytes : ROWS_MAX_BYTES);
}

static bool has_full_page(struct search *search)
{
    return self_of(search)->operation.result->count == self_of(search)->limit;
}

static void on_listed(struct call *call, actstore_error *error)
{
    struct search_operation *self = call->user;
    actstore_result *result = self->operation.result;
    error = error ? error : conclude(self);
    result_end_array(result);
    bool saw_more = self->matches > self->search.query.skip + self->limit;
    if (saw_more || self->search.end == SEARCH_HAD_ENOUGH) {
        result->verdict.more = saw_more ? ACTSTORE_MORE_YES : ACTSTORE_MORE_UNKNOWN;
        cursor_format(&self->last_match, 0, result->cursor);
    }
    operation_complete(&self->operation, error);
}

static void start_list(struct operation *operation)
{
    struct search *search = prepare(operation, on_listed, keep_match);
    self_of(search)->limit = search->query.limit;
    search->has_enough = has_full_page;
    search->query.limit = (size_t)max_i64((int64_t)search->query.limit + 1, LEAST_FIRST_PAGE);
    search_run(search);
}

/* ---- Counts ---- */

static actstore_error *count_match(struct search *search, const struct row *row)
{
    (void)row;
    self_of(search)->matches++;
    return NULL;
}

static void on_counted(struct call *call, actstore_error *error)
{
    struct search_operation *self = call->user;
    actstore_result *result = self->operation.result;
    error = error ? error : conclude(self);
    result->count = self->matches - min_size(self->matches, self->search.query.skip);
    buffer_printf(&result->json, "{\"activations\":%" PRIu64, result->count);
    if (result->cursor[0]) {
        buffer_printf(&result->json, ",\"unfinished\":true,\"cursor\":\"%s\"", result->cursor);
    }
    buffer_append_text(&result->json, "}");
    operation_complete(&self->operation, error);
}

static void start_count(struct operation *operation)
{
    run_to_the_end(prepare(operation, on_counted, count_match));
}

/* ---- Statistics ---- */

static actstore_error *add_match(struct search *search, const struct row *row)
{
    return stats_add(&self_of(search)->stats, row->record);
}

static void forget_matches(struct search *search)
{
    stats_clear(&self_of(search)->stats);
}

static void add_group(void *result, struct span json)
{
    result_add_json(result, json);
}

static void on_summed(struct call *call, actstore_error *error)
{
    struct search_operation *self = call->user;
    error = error ? error : conclude(self);
    error = error ? error : stats_render(&self->stats, add_group, self->operation.result);
    result_end_array(self->operation.result);
    stats_clear(&self->stats);
    operation_complete(&self->operation, error);
}

static void start_stats(struct operation *operation)
{
    struct search *search = prepare(operation, on_summed, add_match);
    self_of(search)->stats =
        (struct stats){.by_namespace = !search->query.ns, .max_bytes = search->query.max_bytes};
    search->query.skip = 0;
    search->start_over = forget_matches;
    run_to_the_end(search);
}

/* ---- Trees ---- */

static void on_tree(struct call *call, actstore_error *error)
{
    struct search_operation *self = call->user;
    actstore_result *result = self->operation.result;
    result->count = self->tree.members;
    result->source = self->tree.sources;
    result->verdict.more = self->tree.unfinished ? ACTSTORE_MORE_UNFINISHED : ACTSTORE_MORE_NO;
    explain_search(self, self->tree.unfinished, 0);
    operation_complete(&self->operation, error);
}

static void start_tree(struct operation *operation)
{
    struct search_operation *self = (struct search_operation *)operation;
    begin_budget(self);
    self->tree = (struct tree_request){.call = operation_call(operation, on_tree),
                                       .searcher = &operation->store->searcher,
                                       .budget = &self->budget,
                                       .ns = self->query.ns,
                                       .id = self->id,
                                       .max_bytes = (size_t)self->query.max_bytes,
                                       .json = &operation->result->json};
    tree_find(&self->tree);
}

/* ---- Submitting ---- */

/* Takes over `refusal`. `id` is NULL but for a tree. */
static actstore_status submit(actstore_store *store, const struct operation_kind *kind,
                              const actstore_query *query, const char *id, actstore_error *refusal,
                              struct reply_to reply_to)
{
    struct search_operation *self =
        query && !refusal ? operation_new(store, kind, sizeof *self) : NULL;
    if (self) {
        self->query = *query;
    }
    if (self && id) {
        memcpy(self->id, id, sizeof self->id);
    }
    return operation_submit((struct operation *)self, refusal, reply_to);
}

actstore_status searches_submit(actstore_store *store, bool counting, const actstore_query *query,
                                struct reply_to reply_to)
{
    static const struct operation_kind list = {.start = start_list};
    static const struct operation_kind count = {.start = start_count};
    return submit(store, counting ? &count : &list, query, NULL, NULL, reply_to);
}

actstore_status actstore_stats_async(actstore_store *store, const actstore_query *query,
                                     actstore_callback callback, void *user,
                                     actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind of_one = {.start = start_stats};
    static const struct operation_kind of_all = {.start = start_stats, .untimed = true};
    return submit(store, query && query_is_of_all(query) ? &of_all : &of_one, query, NULL,
                  query ? query_check_order(query) : error_null_argument(),
                  (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_tree_async(actstore_store *store, const actstore_query *query,
                                    const char *id, actstore_callback callback, void *user,
                                    actstore_ticket *ticket, actstore_error **error)
{
    static const struct operation_kind kind = {.start = start_tree};
    actstore_error *refusal = query && id ? query_check_namespace(query) : error_null_argument();
    refusal = refusal || !id ? refusal : check_activation_id(span_of(id));
    return submit(store, &kind, query, id, refusal,
                  (struct reply_to){callback, user, ticket, error});
}

actstore_status actstore_stats(actstore_store *store, const actstore_query *query,
                               actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_stats_async(store, query, REPLY_TO_WAITER(waiter)), out,
                       error);
}

actstore_status actstore_tree(actstore_store *store, const actstore_query *query, const char *id,
                              actstore_result **out, actstore_error **error)
{
    struct waiter waiter = {0};
    return waiter_wait(&waiter, actstore_tree_async(store, query, id, REPLY_TO_WAITER(waiter)), out,
                       error);
}
