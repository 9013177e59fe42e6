/* The check of the primary's change feed, which also takes the sample of records.
 *
 * The feed's charge for a record is the least certain figure of any estimate, so the sample comes
 * from the feed and not from a query. A range's etag is its count of writes, on which the walk
 * relies too. Going back by some tens therefore gives the newest records, however idle or busy the
 * container is. */
#include "backend/cosmos/documents.h"
#include "doctor/exam.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SAMPLED_RANGES = 4,
    MOST_RANGES = 32,      /* that are tried, since some may be empty */
    SAMPLED_CHANGES = 100, /* in all */
    MOST_PAGES = 8,        /* of one range, since pages may be empty */
    /* A charge for less than this is mostly that of the page. */
    LEAST_KB = 4
};

/* The sums of a check. */
enum {
    SUM_RANGES, /* that had changes */
    SUM_KB,
    SUM_CHARGE /* beyond that of as many empty pages */
};

/* Less what the service adds, for which it does not charge. */
static double kb_of(struct span document)
{
    static const char *const added[] = {"_rid", "_self", "_etag", "_attachments", "_ts", "_lsn"};
    size_t bytes = document.length;
    for (size_t i = 0; i < COUNT_OF(added); i++) {
        struct span value = json_member(document, added[i]);
        bytes -= value.data ? strlen(added[i]) + strlen(",\"\":") + value.length : 0;
    }
    return (double)bytes / BYTES_A_KB;
}

static actstore_error *add_to_sample(struct check *self, struct span document)
{
    struct sample *sample = &self->exam->sample;
    struct json_cursor cursor = json_cursor_of(document);
    struct document_fields fields = {0};
    struct row row;
    actstore_error *error = document_read(&cursor, &row, &fields);
    double kb = kb_of(document);
    self->sums[SUM_KB] += kb;
    if (row.record) {
        sample->records++;
        sample->kb += kb;
        row_free(&sample->row);
        sample->row = row;
        memcpy(sample->range_id, self->request->range_id, RANGE_ID_SIZE);
    } else if (error || !(fields.deleted || json_member(document, "_note").data)) {
        sample->strangers++;
    }
    return error_unless(error, ACTSTORE_CORRUPT);
}

static actstore_error *take_page(struct check *self)
{
    const struct reply *reply = &self->request->reply;
    struct json_cursor cursor;
    int64_t latest_ms = 0;
    self->sums[SUM_CHARGE] += reply->charge - self->exam->measured.charges[CHARGE_FEED_PAGE];
    bool entered = reply_enter(reply, "Documents", &cursor);
    while (entered && json_next_element(&cursor)) {
        struct span document = json_take(&cursor);
        int64_t written_ms = document_time_ms(json_member(document, "_ts"));
        /* Another region's writes arrive late, which the check of the regions has reported. */
        if (written_ms == 0 || (written_ms < latest_ms && !self->exam->client->facts.multi_write)) {
            return error_new(ACTSTORE_CORRUPT, "changes do not come in the order of their _ts");
        }
        latest_ms = written_ms;
        self->count++;
        actstore_error *error = add_to_sample(self, document);
        if (error) {
            return error;
        }
    }
    return entered ? NULL : reply_damaged("a page of changes");
}

static int64_t changes_of_a_range(const struct container *container)
{
    return SAMPLED_CHANGES / min_i64(max_i64((int64_t)container->ranges.count, 1), SAMPLED_RANGES);
}

static bool wants_another_range(const struct check *self, const struct container *container)
{
    return self->turn < min_size(container->ranges.count, MOST_RANGES) &&
           self->sums[SUM_RANGES] < SAMPLED_RANGES;
}

/* `etag` may lie in the request's last reply, and is empty for the feed's beginning. */
static void read_page(struct request *request, struct span etag)
{
    request_page(request, changes_of_a_range(request->container), span_of(""));
    if (etag.length > 0) {
        append_header(&request->headers, "if-none-match", etag);
    }
    request_send(request);
}

static void read_latest_page(struct request *request, int64_t writes)
{
    char etag[32] = "";
    int64_t from = writes - changes_of_a_range(request->container);
    if (from > 0) {
        snprintf(etag, sizeof etag, "\"%" PRId64 "\"", from);
    }
    read_page(request, span_of(etag));
}

static actstore_error *judge_feed(struct check *self, bool counts_writes)
{
    struct exam *exam = self->exam;
    exam->has |= HAS_SAMPLE;
    if (self->sums[SUM_KB] >= LEAST_KB) {
        exam_set_charge(exam, CHARGE_FEED_KB, self->sums[SUM_CHARGE] / self->sums[SUM_KB]);
    }
    if (!counts_writes) {
        return check_warn(self, advice_to_report,
                          "its etags are no counts of writes, so a persister cannot tell how many "
                          "records it has lost");
    }
    return check_pass(self, "every range can be followed from now, and resumed");
}

actstore_error *check_feed(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;
    struct tier *primary = primary_of(self);
    const struct container *container = container_in(primary);
    int64_t writes = 0;

    CO_BEGIN(co);
    row_free(&exam->sample.row);
    exam->sample = (struct sample){0};
    CO_TRY(co, check_read_feed(self, primary, true));
    exam_set_charge(exam, CHARGE_FEED_PAGE,
                    exam->meter.charge / (double)max_i64(exam->meter.requests, 1));
    CO_TRY(co, check_read_feed(self, primary, true));

    for (self->turn = 0; wants_another_range(self, container); self->turn++) {
        if (!check_request(self, primary, READ_CHANGES)) {
            return error_no_memory();
        }
        memcpy(self->request->range_id, container->ranges.items[self->turn].id, RANGE_ID_SIZE);
        CO_TRY(co, read_page(self->request, span_of("*")));
        self->inexact |= !json_integer(text_unwrap(self->request->reply.etag), &writes);
        self->count = 0;
        CO_TRY(co, read_latest_page(self->request, writes));
        for (self->inner = 1; self->request->reply.status != 304; self->inner++) {
            if ((error = take_page(self))) {
                return error;
            }
            if (self->count > 0 || self->inner == MOST_PAGES) {
                break;
            }
            CO_TRY(co, read_page(self->request, self->request->reply.etag));
        }
        self->sums[SUM_RANGES] += self->count > 0;
    }
    return judge_feed(self, !self->inexact);
    CO_END();
}

actstore_error *check_records(struct coroutine *co, actstore_error *error)
{
    static const char advice[] = "Check that primary.container names OpenWhisk's activations. "
                                 "actstore passes over what it cannot read.";
    struct check *self = (struct check *)co;
    const struct sample *sample = &self->exam->sample;
    struct measurements *measured = &self->exam->measured;
    (void)error;
    if (measured->record_kb == 0 && sample->records > 0) {
        measured->record_kb = sample->kb / (double)sample->records;
    }
    if (sample->strangers > 0) {
        return (sample->records > 0 ? check_warn : check_fail)(
            self, advice, "%" PRId64 " of %" PRId64 " recent documents are no sound activations",
            sample->strangers, sample->strangers + sample->records);
    }
    if (sample->records == 0) {
        return check_warn(self, "Run doctor again once the container has records, or use --write.",
                          "the feed shows none, so no list can be checked");
    }
    return check_pass(self, "the %" PRId64 " that were sampled are sound; the mean size is %s KB",
                      sample->records, decimal(measured->record_kb, 1).text);
}
