/* The checks that write. Each puts made-up records into the scratch containers, under a namespace
 * of its own, and holds the service to the answer that follows from them. */
#include "doctor/exam.h"

#include <inttypes.h>
#include <stdio.h>

#define START_MS INT64_C(1700000000000)
#define SHORT_TTL_MS (2 * SECOND_MS)
/* The largest record whose charge is measured. The service takes 2 MB. */
#define MOST_KB 1500.0

enum {
    TIED_RECORDS = 24,
    TIED_PAGE = 5,
    CHANGED_RECORDS = 5,
    DOCUMENT_BYTES = 480 /* about what a stored record without a result takes */
};

static const char *const tier_names[TIER_COUNT] = {
    [TIER_PRIMARY] = "primary", [TIER_VIEW] = "view"};

static struct tier *tier_of(const struct check *self)
{
    return self->exam->scratch[self->tier];
}

/* Replaces the check's record. `result` is JSON, and `ns_end` follows the check's namespace. */
static actstore_error *make_record(struct check *self, const char *ns_end, size_t number,
                                   const char *result)
{
    struct buffer json = {0};
    buffer_printf(&json,
                  "{\"namespace\":\"%s-%s%s\",\"name\":\"trial\",\"subject\":\"doctor\","
                  "\"version\":\"0.0.1\",\"publish\":false,\"activationId\":\"%032zx\","
                  "\"start\":%" PRId64 ",\"end\":%" PRId64 ",\"duration\":1,\"annotations\":[],"
                  "\"logs\":[],\"response\":{\"statusCode\":0,\"result\":%s}}",
                  self->exam->scratch_ns, self->name, ns_end, number, START_MS, START_MS + 1,
                  result);
    record_release(self->record);
    self->record = NULL;
    actstore_error *error =
        json.failed ? error_no_memory() : record_import(buffer_span(&json), &self->record);
    buffer_free(&json);
    return error;
}

static void put_for(struct check *self, int64_t ttl_ms)
{
    struct tier *tier = tier_of(self);
    self->put = (struct store_put){.call = co_call(&self->co),
                                   .record = self->record,
                                   .partition = self->record->ns,
                                   .ttl_ms = ttl_ms,
                                   .stamped = true,
                                   .written_ms = tier->ops->now_ms(tier)};
    tier->store.ops->put(&tier->store, &self->put);
}

/* A write whose reply was lost meets itself when it is sent again. */
#define PUT(self, ttl_ms)                                                                          \
    do {                                                                                           \
        CO_AWAIT(&(self)->co, put_for(self, ttl_ms));                                              \
        if ((error = error_unless(error, ACTSTORE_CONFLICT))) {                                    \
            return error;                                                                          \
        }                                                                                          \
    } while (0)

static struct query newest(const struct check *self, size_t limit, enum detail detail)
{
    struct query query = query_all(self->record->ns);
    query.limit = limit;
    query.detail = detail;
    return query;
}

static actstore_error *make_usual_record(struct check *self)
{
    double kb = self->exam->measured.record_kb;
    size_t bytes = (size_t)((kb < MOST_KB ? kb : MOST_KB) * BYTES_A_KB);
    buffer_append_text(&self->text, "{\"text\":\"");
    for (size_t i = DOCUMENT_BYTES; i < bytes; i++) {
        buffer_append(&self->text, &"0123456789abcdef"[runtime_random(self->exam->runtime) % 16],
                      1);
    }
    buffer_append_text(&self->text, "\"}");
    return self->text.failed ? error_no_memory() : make_record(self, "", 1, self->text.data);
}

actstore_error *check_writes(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;

    CO_BEGIN(co);
    if ((error = make_usual_record(self))) {
        return error;
    }
    for (self->tier = 0; self->tier < TIER_COUNT; self->tier++) {
        exam->meter = (struct meter){0};
        PUT(self, HOUR_MS);
        if (exam->meter.requests == 1) {
            exam_set_charge(exam, self->tier == TIER_VIEW ? CHARGE_COPY : CHARGE_WRITE,
                            exam->meter.charge);
        }
        CO_TRY(co, check_get(self, tier_of(self), self->record));
    }
    return check_pass(self, "a record of the usual size can be read at once from both containers");
    CO_END();
}

/* Every character that a namespace may hold, and then letters up to the greatest length. */
static actstore_error *make_odd_record(struct check *self)
{
    size_t taken = strlen(self->exam->scratch_ns) + strlen("-") + strlen(self->name);
    buffer_clear(&self->text);
    buffer_append_text(&self->text, " A@b.c&d_e  f");
    while (self->turn > 0 && taken + self->text.length < NAME_SIZE - 1 && !self->text.failed) {
        buffer_append_text(&self->text, "x");
    }
    return make_record(self, buffer_text(&self->text), 1, "{}");
}

actstore_error *check_ids(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;

    CO_BEGIN(co);
    for (self->turn = 0; self->turn < 2; self->turn++) {
        if ((error = make_odd_record(self))) {
            return error;
        }
        for (self->tier = 0; self->tier < TIER_COUNT; self->tier++) {
            PUT(self, HOUR_MS);
            CO_AWAIT(co, check_get(self, tier_of(self), self->record));
            /* The service blames the signature when it has rewritten an id on its way in. */
            if (error_is(error, ACTSTORE_NOT_FOUND) || error_is(error, ACTSTORE_DENIED)) {
                actstore_error_free(error);
                return check_fail(self, advice_to_report,
                                  "the %s does not find a record whose namespace %s",
                                  tier_names[self->tier],
                                  self->turn ? "has 256 characters" : "has blanks and @.&_-");
            }
            if (error) {
                return error;
            }
        }
    }
    return check_pass(self, "namespaces may have blanks, @.&_- and 256 characters");
    CO_END();
}

/* Writes a control document, over the version in `doc` unless it is to overwrite. */
static void write_doc(struct check *self, bool overwrite)
{
    self->doc.call = co_call(&self->co);
    self->doc.id = buffer_text(&self->text);
    self->doc.body = span_of("{}");
    self->doc.overwrite = overwrite;
    tier_of(self)->ops->doc_write(tier_of(self), &self->doc);
}

actstore_error *check_conflicts(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;

    CO_BEGIN(co);
    if ((error = make_record(self, "", 1, "{}"))) {
        return error;
    }
    self->tier = TIER_PRIMARY;
    PUT(self, HOUR_MS);
    CO_AWAIT(co, put_for(self, HOUR_MS));
    if (!error_is(error, ACTSTORE_CONFLICT)) {
        return error ? error : check_fail(self, advice_to_report, "an id can be created twice");
    }
    actstore_error_free(error);

    self->tier = TIER_VIEW;
    buffer_printf(&self->text, "|%s", self->record->ns);
    CO_TRY(co, write_doc(self, true));
    memcpy(self->version, self->doc.version, DOC_VERSION_SIZE);
    CO_TRY(co, write_doc(self, true));
    memcpy(self->doc.version, self->version, DOC_VERSION_SIZE);
    CO_AWAIT(co, write_doc(self, false));
    if (!error_is(error, ACTSTORE_CONFLICT)) {
        return error ? error
                     : check_fail(self, advice_to_report,
                                  "a write with a stale etag succeeds, so two persisters could "
                                  "both take the lead");
    }
    actstore_error_free(error);
    return check_pass(self, "a taken id and a stale etag are refused");
    CO_END();
}

static actstore_error *compare_result(struct check *self, const struct record *found,
                                      const char *how)
{
    bool equal = false;
    actstore_error *error = found ? json_equal(self->record->result, found->result, &equal) : NULL;
    if (error || equal) {
        return error;
    }
    struct span result = found ? found->result : span_of("nothing");
    return error_new(ACTSTORE_CORRUPT, "a %s of the %s gives %.*s for %.*s", how,
                     tier_names[self->tier], (int)result.length, result.data,
                     (int)self->record->result.length, self->record->result.data);
}

actstore_error *check_fractions(struct coroutine *co, actstore_error *error)
{
    static const char result[] =
        "{\"numbers\":[0.1,0.3333333333333333,0.30000000000000004,1e-7,"
        "1.5e300,-9007199254740991],\"text\":\"\\u0000\\u00e9\\ud83d\\ude00\"}";
    struct check *self = (struct check *)co;
    const struct rows *rows = &self->list.rows;

    CO_BEGIN(co);
    error = make_record(self, "", 1, result);
    for (self->tier = 0; self->tier < TIER_COUNT && !error; self->tier++) {
        PUT(self, HOUR_MS);
        CO_TRY(co, check_get(self, tier_of(self), self->record));
        CO_TRY(co, check_list(self, tier_of(self), newest(self, 1, DETAIL_FULL)));
        error = compare_result(self, self->get.row.record, "get");
        error = error ? error
                      : compare_result(self, rows->count ? rows->items[0].record : NULL, "list");
    }
    return error ? error : check_pass(self, "numbers and text come back with the same values");
    CO_END();
}

/* Counts down `count`, the number that must come next. False at the first that is another. */
static bool take_tied_page(struct check *self)
{
    const struct rows *rows = &self->list.rows;
    for (size_t i = 0; i < rows->count; i++) {
        char id[ACTIVATION_ID_SIZE];
        snprintf(id, sizeof id, "%032" PRIx64, (uint64_t)self->count--);
        self->cursor = rows->items[i].key;
        if (strcmp(self->cursor.id, id) != 0) {
            return false;
        }
    }
    return rows->count == TIED_PAGE || self->count == 0;
}

static struct query next_tied_page(struct check *self)
{
    struct query query = newest(self, TIED_PAGE, DETAIL_SUMMARY);
    query.after = self->count < TIED_RECORDS ? &self->cursor : NULL;
    return query;
}

actstore_error *check_ties(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;

    CO_BEGIN(co);
    for (self->tier = 0; self->tier < TIER_COUNT; self->tier++) {
        for (self->turn = 0; self->turn < TIED_RECORDS; self->turn++) {
            /* Out of order, so that the order of creation is of no help. */
            if ((error = make_record(self, "", 1 + self->turn * 7 % TIED_RECORDS, "{}"))) {
                return error;
            }
            PUT(self, HOUR_MS);
        }
        for (self->count = TIED_RECORDS; self->count > 0;) {
            CO_TRY(co, check_list(self, tier_of(self), next_tied_page(self)));
            if (!take_tied_page(self)) {
                return check_fail(self, advice_to_report,
                                  "pages of the %s lose or misplace records with the same start",
                                  tier_names[self->tier]);
            }
        }
        CO_TRY(co, check_count(self, tier_of(self), query_all(self->record->ns)));
        if (self->list.count != TIED_RECORDS) {
            return check_fail(self, advice_to_report, "the %s counts %" PRIu64 " of %d records",
                              tier_names[self->tier], self->list.count, TIED_RECORDS);
        }
    }
    return check_pass(self, "pages and counts of %d records with the same start are exact",
                      TIED_RECORDS);
    CO_END();
}

actstore_error *check_changes(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    const struct rows *rows = &self->walk.rows;

    CO_BEGIN(co);
    self->tier = TIER_PRIMARY;
    CO_TRY(co, check_read_feed(self, tier_of(self), true));
    for (self->turn = 0; self->turn < CHANGED_RECORDS; self->turn++) {
        if ((error = make_record(self, "", self->turn, "{}"))) {
            return error;
        }
        PUT(self, HOUR_MS);
    }
    self->turn = 0;
    do {
        CO_TRY(co, check_read_feed(self, tier_of(self), self->turn++ == 0));
        for (size_t i = 0; i < rows->count; i++) {
            const struct record *record = rows->items[i].record;
            self->count += record && strcmp(record->ns, self->record->ns) == 0;
        }
    } while (!self->walk.finished);
    if (self->count != CHANGED_RECORDS) {
        return check_fail(self, advice_to_report,
                          "the feed shows %" PRId64 " changes after %d acknowledged writes",
                          self->count, CHANGED_RECORDS);
    }
    return check_pass(self, "the feed shows each acknowledged write, once");
    CO_END();
}

actstore_error *check_ttl(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;

    CO_BEGIN(co);
    self->tier = TIER_VIEW;
    for (self->turn = 0; self->turn < 2; self->turn++) {
        if ((error = make_record(self, "", self->turn, "{}"))) {
            return error;
        }
        PUT(self, self->turn ? SHORT_TTL_MS : HOUR_MS);
    }
    CO_TRY(co, co_sleep(co, SHORT_TTL_MS + SECOND_MS));
    CO_TRY(co, check_list(self, tier_of(self), newest(self, 2, DETAIL_KEYS)));
    CO_AWAIT(co, check_get(self, tier_of(self), self->record));
    bool is_found = !error;
    if ((error = error_unless(error, ACTSTORE_NOT_FOUND))) {
        return error;
    }
    if (is_found || self->list.rows.count != 1) {
        return check_fail(self, advice_to_report, "%s",
                          self->list.rows.count ? "a copy still shows a second after it expired"
                                                : "a copy is gone before it expired");
    }
    CO_AWAIT(co, put_for(self, HOUR_MS));
    if (error_is(error, ACTSTORE_CONFLICT)) {
        actstore_error_free(error);
        return check_warn(self, "If a second run says so too, report it, with --record FILE.",
                          "the id of an expired copy is still taken");
    }
    return error ? error : check_pass(self, "a copy is gone once it expires, and its id is free");
    CO_END();
}
