/* The checks of reading the primary. They ask for a record that the feed has shown, so the right
 * answer is known. Each list is bounded in time, to keep its charge small on a large container. */
#include "doctor/exam.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LIST_LIMIT = 30,
    POLL_LIMIT = 200
};

actstore_error *check_poll(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;
    struct tier *primary = primary_of(self);

    CO_BEGIN(co);
    /* The namespace is made up, so the recording can keep whatever the service says of the query.
     */
    struct query query = query_all("actstore-doctor");
    query.since_ms = client_now_ms(exam->client);
    query.limit = POLL_LIMIT;
    query.detail = DETAIL_FULL;
    CO_TRY(co, check_list(self, primary, query));
    exam_set_charge(exam, CHARGE_QUERY,
                    exam->meter.charge / (double)max_i64(exam->meter.requests, 1));
    if (CONTAINER_OF(primary, struct cosmos_tier, tier)->composite_from_tick >
        runtime_tick(exam->runtime)) {
        return check_warn(
            self, "If the index is new, wait until it has been built.",
            "the service refuses to sort by the composite index, so lists do without");
    }
    return check_pass(self, "one that finds nothing costs %s RU on the primary",
                      decimal(exam->meter.charge, 1).text);
    CO_END();
}

/* The minute up to the record's start, in which it is the newest or ties with that. */
static struct query query_up_to(const struct record *record, enum detail detail)
{
    struct query query = query_all(record->ns);
    query.since_ms = max_i64(record->start_ms - MINUTE_MS, 0);
    query.upto_ms = record->start_ms;
    query.limit = LIST_LIMIT;
    query.detail = detail;
    return query;
}

/* Also if the page is full of records that come before it. */
static bool is_listed(const struct rows *rows, const struct row *wanted)
{
    size_t before = 0;
    while (before < rows->count && sort_key_compare(&rows->items[before].key, &wanted->key) < 0 &&
           rows->items[before].key.start_ms == wanted->key.start_ms) {
        before++;
    }
    return before == LIST_LIMIT ||
           (before < rows->count && sort_key_compare(&rows->items[before].key, &wanted->key) == 0);
}

static struct query narrowed(struct check *self, const struct record *record)
{
    struct query query = query_up_to(record, DETAIL_FULL);
    snprintf(self->filter.terms[TERM_NAME], TERM_SIZE, "%s", record->nspath);
    snprintf(self->filter.terms[TERM_STATUS], TERM_SIZE, "%d", 1 << record->status_code);
    query.filter = &self->filter;
    query.since_ms = record->start_ms;
    return query;
}

actstore_error *check_queries(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct tier *primary = primary_of(self);
    const struct row *known = &self->exam->sample.row;

    CO_BEGIN(co);
    if (!known->record) {
        return NULL;
    }
    self->exam->sends_tenant_data = true;
    CO_TRY(co, check_list(self, primary, query_up_to(known->record, DETAIL_SUMMARY)));
    if (!is_listed(&self->list.rows, known)) {
        return check_fail(self, advice_to_report, "a list leaves out its newest record");
    }
    self->count = (int64_t)self->list.rows.count;
    CO_TRY(co, check_count(self, primary, query_up_to(known->record, DETAIL_KEYS)));
    if (self->list.count < (uint64_t)self->count) {
        return check_fail(self, advice_to_report,
                          "a count gives %" PRIu64 " where a list shows %" PRId64, self->list.count,
                          self->count);
    }
    CO_TRY(co, check_list(self, primary, narrowed(self, known->record)));
    if (!is_listed(&self->list.rows, known)) {
        return check_fail(self, advice_to_report, "a list by name and status leaves out a match");
    }
    return check_pass(self, "a list, a count, and a list by name and status show a known record");
    CO_END();
}

actstore_error *check_routing(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    const struct sample *sample = &self->exam->sample;
    const struct record *known = sample->row.record;
    struct container *container = container_in(primary_of(self));

    CO_BEGIN(co);
    if (!known) {
        return NULL;
    }
    self->exam->sends_tenant_data = true;
    CO_AWAIT(co, check_get(self, primary_of(self), known));
    if (error) {
        return (error = error_unless(error, ACTSTORE_NOT_FOUND))
                   ? error
                   : check_fail(self, advice_to_report,
                                "a record is not under the id NAMESPACE|ACTIVATION_ID");
    }
    buffer_printf(&self->text, "%s|%s", known->ns, known->id);
    const struct range *range = container_range_of(container, buffer_span(&self->text));
    bool has_split = !range_map_find(&container->ranges, sample->range_id);
    if (range && !has_split && strcmp(range->id, sample->range_id) != 0) {
        return check_fail(self, advice_to_report,
                          "a record is in another range than its key's hash says");
    }
    if (session_is_empty(&container->session)) {
        return check_warn(self, "If a proxy removes x-ms-session-token, let it through.",
                          "replies have no session token, so a read may miss an earlier write");
    }
    return check_pass(self, "a record is found by its id, in the range that its hash says");
    CO_END();
}
