#include "search/tree.h"

#include "io/coroutine.h"
#include "search/family.h"

#include <stdio.h>

enum {
    FIRST_PAGE_ROWS = 250,
    /* A search for a parent goes further back than it must, in case a clock or an annotation was
     * wrong. It does so for this long, and while it has examined fewer records than this. */
    SPARE_MS = 600000,
    SPARE_RECORDS = 2000,
    /* How far from its steps a parent may reach, if it is not stored and so does not say. */
    UNKNOWN_EXTENT_MS = 3600000,
    /* Enough for clocks that work as they should. */
    CLOSE_MS = 1000
};

struct finding {
    struct coroutine co;
    struct tree_request *request;
    struct family family;
    struct member *member; /* the one being looked at */
    struct store_get get;
    struct record *record; /* NULL, or the root's, while it climbs */

    struct search search;
    struct filter filter;
    int64_t must_reach_ms;
    struct record *parent; /* what a search for the root's parent has found */
};

static struct finding *finding_of(struct search *search)
{
    return CONTAINER_OF(search, struct finding, search);
}

static int64_t margin_ms(const struct finding *self)
{
    return max_i64(mux_facts(self->request->searcher->mux).timing.margin_ms, MINUTE_MS);
}

/* ---- Fetching a member ---- */

static void fetch(struct finding *self)
{
    struct store *front = self->request->searcher->front;
    self->get = (struct store_get){.call = co_call(&self->co),
                                   .ns = self->request->ns,
                                   .id = self->member->id,
                                   .max_bytes = self->request->max_bytes};
    front->ops->get(front, &self->get);
}

/* Takes over `record`, which is the whole one of `member`, or NULL if that is not stored. */
static actstore_error *take_record(struct finding *self, struct record *record)
{
    record_release(self->record);
    self->record = record;
    self->member->known = true;
    return record ? family_describe(&self->family, self->member, record) : NULL;
}

static actstore_error *take_fetched(struct finding *self, actstore_error *error)
{
    struct record *record = error ? NULL : record_retain(self->get.row.record);
    store_get_free(&self->get);
    self->request->sources |= ACTSTORE_PRIMARY;
    error = error_unless(error, ACTSTORE_NOT_FOUND);
    return error ? error : take_record(self, record);
}

/* Waits until the climb has ended, or a record that names its own ancestor would cut that short. */
static actstore_error *read_logs(struct finding *self)
{
    return self->record ? family_read_logs(&self->family, self->member, self->record) : NULL;
}

/* ---- Searching ---- */

static bool has_enough(struct search *search)
{
    const struct finding *self = finding_of(search);
    return self->parent ||
           (search->last.start_ms < self->must_reach_ms && search->examined >= SPARE_RECORDS);
}

static actstore_error *visit_parent(struct search *search, const struct row *row)
{
    struct finding *self = finding_of(search);
    const char *id = self->member->id;
    if (!self->parent && strcmp(row->key.id, id) != 0 && record_claims_child(row->record, id)) {
        self->parent = record_retain(row->record);
    }
    return NULL;
}

static actstore_error *visit_child(struct search *search, const struct row *row)
{
    struct finding *self = finding_of(search);
    char cause[ACTIVATION_ID_SIZE];
    struct member *parent =
        record_cause(row->record, cause) ? family_find(&self->family, cause) : NULL;
    struct member *child = NULL;
    actstore_error *error =
        parent ? family_add_child(&self->family, parent, row->key.id, &child) : NULL;
    return child ? family_describe(&self->family, child, row->record) : error;
}

/* Searches by `filter` among these starts. It may give up once it has come to `must_reach_ms`. */
static void search_between(struct finding *self, int64_t since_ms, int64_t must_reach_ms,
                           int64_t upto_ms)
{
    const struct tree_request *request = self->request;
    bool has_had_round = self->search.verdict.has_had_round;
    self->must_reach_ms = must_reach_ms;
    self->search =
        (struct search){.call = co_call(&self->co),
                        .searcher = request->searcher,
                        .budget = request->budget,
                        .query = {.ns = request->ns,
                                  .filter = &self->filter,
                                  .since_ms = max_i64(since_ms, 0),
                                  .upto_ms = min_i64(upto_ms, FOREVER_MS),
                                  .limit = FIRST_PAGE_ROWS,
                                  .has_had_round = has_had_round,
                                  .max_bytes = request->max_bytes},
                        .visit = filter_term(&self->filter, TERM_GREP) ? visit_parent : visit_child,
                        .has_enough = has_enough};
    search_run(&self->search);
}

static void set_filter(struct finding *self, const char *cause, const char *text)
{
    snprintf(self->filter.terms[TERM_CAUSE], TERM_SIZE, "%s", cause);
    snprintf(self->filter.terms[TERM_GREP], TERM_SIZE, "%s", text);
}

/* If not, only the newest records are tried. */
static bool knows_time(const struct finding *self)
{
    return self->member->start_ms > 0 || member_is_stored(self->member);
}

static void end_search(struct finding *self)
{
    self->request->sources |= self->search.sources;
    self->request->unfinished |= self->search.end == SEARCH_UNFINISHED;
}

/* A trigger fires just before its action joins the queue, in which that spends its `waitTime`. A
 * member that is not stored could also be a step. */
static void search_for_parent(struct finding *self)
{
    const struct member *member = self->member;
    int64_t wait_ms = UNKNOWN_EXTENT_MS;
    if (self->record && !json_integer(record_annotation(self->record, "waitTime"), &wait_ms)) {
        wait_ms = 0;
    }
    int64_t from_ms = member->start_ms - min_i64(max_i64(wait_ms, 0), DAY_MS) - margin_ms(self);
    set_filter(self, self->record ? CAUSE_OF_TRIGGERS : "", member->id);
    if (knows_time(self)) {
        search_between(self, from_ms - SPARE_MS, from_ms, member->start_ms + CLOSE_MS);
    } else {
        search_between(self, 0, FOREVER_MS, FOREVER_MS);
    }
}

/* The parent's clock may be ahead. This comes second, as it is seldom needed. */
static void search_for_later_parent(struct finding *self)
{
    int64_t start_ms = self->member->start_ms;
    search_between(self, start_ms + CLOSE_MS + 1, 0, start_ms + margin_ms(self));
}

/* A member that is not stored began after its parent did, and a step ended before its sequence. */
static void search_for_children(struct finding *self)
{
    const struct member *member = self->member;
    const struct member *parent = member->parent;
    int64_t since_ms = member->start_ms - UNKNOWN_EXTENT_MS;
    int64_t upto_ms = member->start_ms + UNKNOWN_EXTENT_MS;
    if (member_is_stored(member)) {
        since_ms = member->start_ms - margin_ms(self);
        upto_ms = max_i64(member->start_ms, member->end_ms) + margin_ms(self);
    } else if (parent && member_is_stored(parent)) {
        since_ms = parent->start_ms - margin_ms(self);
        upto_ms = parent->is_sequence ? parent->end_ms + margin_ms(self) : upto_ms;
    }
    set_filter(self, member->id, "");
    if (knows_time(self)) {
        search_between(self, since_ms, 0, upto_ms);
    } else {
        search_between(self, 0, FOREVER_MS, FOREVER_MS);
    }
}

/* A store level can leave out dozens of steps, and any of them may have been a sequence. One search
 * of their parent's time serves them all. */
static void search_below_steps(struct finding *self, struct member *sequence)
{
    sequence->has_searched_steps = true;
    set_filter(self, "", "");
    search_between(self, sequence->start_ms - CLOSE_MS, 0, sequence->end_ms + CLOSE_MS);
}

/* ---- The sequence ---- */

static bool may_be_parent(const struct member *member)
{
    return member->leads_to_start || member->is_sequence || member->end_ms == 0;
}

static bool is_missing_step(const struct member *member)
{
    return !member_is_stored(member) && member->parent && member->parent->is_sequence &&
           !member->leads_to_start;
}

/* Makes the record that a search found the root. `member` is then NULL if there was none. */
static actstore_error *adopt_parent(struct finding *self)
{
    struct record *parent = self->parent;
    self->parent = NULL;
    self->member = NULL;
    actstore_error *error =
        parent ? family_add_root(&self->family, parent->id, &self->member) : NULL;
    if (!self->member) {
        record_release(parent);
        return error;
    }
    return take_record(self, parent);
}

static actstore_error *render(struct finding *self)
{
    struct tree_request *request = self->request;
    const struct member *root = self->family.root;
    if (!root || (!member_is_stored(root) && !root->first_child && !request->unfinished)) {
        return error_new(ACTSTORE_NOT_FOUND, "there is no activation %s in namespace '%s'",
                         request->id, request->ns);
    }
    request->unfinished |= self->family.is_cut;
    request->members = family_render(&self->family, request->unfinished, request->json);
    return NULL;
}

static actstore_error *find(struct coroutine *co, actstore_error *error)
{
    struct finding *self = (struct finding *)co;
    struct tree_request *request = self->request;
    char cause[ACTIVATION_ID_SIZE];

    CO_BEGIN(co);
    error = family_add_root(&self->family, request->id, &self->member);
    while (!error && self->member) {
        if (!self->member->known) {
            CO_AWAIT(co, fetch(self));
            if ((error = take_fetched(self, error))) {
                return error;
            }
        }
        if (self->record && record_cause(self->record, cause)) {
            error = family_add_root(&self->family, cause, &self->member);
        } else if (self->record && self->record->end_ms == 0) {
            break; /* nothing is above a trigger */
        } else {
            CO_TRY(co, search_for_parent(self));
            end_search(self);
            if (!self->parent && knows_time(self)) {
                CO_TRY(co, search_for_later_parent(self));
                end_search(self);
            }
            error = adopt_parent(self);
        }
    }

    for (self->member = self->family.root; self->member && !error;
         self->member = self->member->next_found) {
        if (search_budget_is_spent(request->budget, co->job->runtime)) {
            request->unfinished = true;
            break;
        }
        if (!self->member->known ||
            (member_is_stored(self->member) && may_be_parent(self->member))) {
            CO_AWAIT(co, fetch(self));
            error = take_fetched(self, error);
            error = error ? error : read_logs(self);
        }
        if (error || !may_be_parent(self->member)) {
            continue;
        }
        if (!is_missing_step(self->member)) {
            CO_TRY(co, search_for_children(self));
        } else if (!self->member->parent->has_searched_steps) {
            CO_TRY(co, search_below_steps(self, self->member->parent));
        }
        end_search(self);
    }
    return error ? error : render(self);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct finding *self = (struct finding *)co;
    family_free(&self->family);
    record_release(self->record);
    record_release(self->parent);
}

void tree_find(struct tree_request *request)
{
    struct finding *self = co_new(sizeof *self, &request->call, find, clean_up);
    if (self) {
        self->request = request;
        self->family.max_bytes = request->max_bytes;
        co_run(&self->co);
    }
}
