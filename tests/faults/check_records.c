#include "faults/checker.h"

int check_response(struct run *run, const struct op *op, const struct entry *entry,
                   struct span response)
{
    struct span actual = json_member(response, "result");
    int variant = variant_of(actual);
    struct buffer expected = {0};
    entry_render_result(entry, variant, &expected);
    if (!span_equal(actual, buffer_span(&expected))) {
        run_fail(run, op, entry, "expected the result %s, got %.*s", expected.data,
                 (int)min_size(actual.length, 200), actual.data);
    }
    buffer_free(&expected);
    run_count(run, TALLY_FRACTIONS, entry->payload == PAYLOAD_FRACTION);
    return variant;
}

void check_logs(struct run *run, const struct op *op, const struct entry *entry, struct span logs)
{
    size_t length = entry_log_bytes(entry);
    if (!logs.data || logs.length != length + strlen("[\"\"]") ||
        strspn(logs.data + 2, "x") != length) {
        run_fail(run, op, entry, "the logs changed");
    }
    run_count(run, TALLY_OVERSIZED, entry->payload == PAYLOAD_OVERSIZED);
}

static bool is_number(struct span value, int64_t expected)
{
    int64_t actual = 0;
    return json_integer(value, &actual) && actual == expected;
}

struct found_record check_record(struct run *run, const struct op *op, struct span json, bool whole)
{
    enum {
        ID,
        NAMESPACE,
        START,
        STATUS_CODE,
        RESPONSE,
        LOGS,
        FIELDS
    };
    static const char *const names[FIELDS] = {"activationId", "namespace", "start",
                                              "statusCode",   "response",  "logs"};
    struct span fields[FIELDS] = {0};
    struct json_cursor cursor = json_cursor_of(json);
    json_enter(&cursor, '{');
    for (struct span name; json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        for (size_t i = 0; i < FIELDS; i++) {
            fields[i] = span_is(name, names[i]) ? value : fields[i];
        }
    }
    struct found_record found = {model_find(&run->model, fields[ID]), ANY};
    const struct entry *entry = found.entry;
    if (!entry || !is_number(fields[START], entry->start_ms) ||
        !span_is(json_inside(fields[NAMESPACE]), space_names[entry->space]) ||
        (!whole && !is_number(fields[STATUS_CODE], entry->status_code))) {
        run_fail(run, op, entry, "nobody put %.*s", (int)min_size(json.length, 400), json.data);
    }
    if (whole) {
        found.variant = check_response(run, op, entry, fields[RESPONSE]);
        check_logs(run, op, entry, fields[LOGS]);
    }
    run_count(run, TALLY_ROWS, 1);
    return found;
}

struct version *check_visible(const struct op *op, struct found_record found,
                              const struct vantage *vantage)
{
    struct version *version = model_visible(&op->run->model, found.entry, found.variant, vantage);
    if (!version) {
        bool other_may = model_visible(&op->run->model, found.entry, ANY, vantage);
        run_fail(op->run, op, found.entry, "it shows a record that %s",
                 other_may ? "lost to its rival"
                           : "is deleted, expired, dropped with its container or not stored");
    }
    if (version->variant == ANY && found.entry->version_count == 1) {
        version->variant = found.variant;
    }
    return version;
}
