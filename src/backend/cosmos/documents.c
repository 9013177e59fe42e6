#include "backend/cosmos/documents.h"

#include "backend/cosmos/cosmos_tier.h"

/* No namespace, suffix or action name holds a slash, and a name filter holds at most one. So no
 * key's prefix is also a prefix of another partition's or action's keys. */
#define SEPARATOR "//"
#define START_DIGITS 16

#define POLICY(paths)                                                                              \
    "\"indexingMode\":\"consistent\",\"automatic\":true,\"excludedPaths\":[{\"path\":\"/*\"}],"    \
    "\"includedPaths\":[" paths "]"
#define PATH(name) "{\"path\":\"/" name "/?\"}"

/* clang-format off */
const char primary_indexing_policy[] =
    "{" POLICY(PATH("namespace") "," PATH("_c/nspath") "," PATH("start") "," PATH("_deleted")) ","
    "\"compositeIndexes\":[[{\"path\":\"/namespace\",\"order\":\"ascending\"},"
                           "{\"path\":\"/start\",\"order\":\"descending\"}]]}";

const char view_indexing_policy[] =
    "{" POLICY(PATH("_pk") "," PATH("_k") "," PATH("_n") "," PATH("_f") "," PATH("_s")) "}";
/* clang-format on */

struct request *document_request(struct container *container, enum request_kind kind,
                                 struct call *call, void (*done)(struct call *, actstore_error *))
{
    struct request *request = request_new(container, kind, call_new(call->job, done, call));
    if (!request) {
        call_finish(call, error_no_memory());
    }
    return request;
}

void document_finish(struct request *request, actstore_error *error)
{
    struct call *call = request->call.user;
    request_free(request);
    call_finish(call, error);
}

void document_begin(struct request *request)
{
    buffer_append_text(&request->body, "{\"id\":");
    buffer_append_quoted(&request->body, buffer_span(&request->id));
    if (is_view(request->container)) {
        buffer_append_text(&request->body, ",\"_pk\":");
        buffer_append_quoted(&request->body, buffer_span(&request->key));
    }
}

static void append_number(struct buffer *out, const char *lead, int64_t value)
{
    buffer_append_text(out, lead);
    buffer_append_int(out, value);
}

void document_append_primary(struct buffer *out, const struct record *record,
                             const struct runtime *runtime)
{
    buffer_append_text(out, ",");
    record_render_members(record, out);
    append_number(out, ",\"entityType\":\"activation\",\"updated\":",
                  record->updated_ms ? record->updated_ms : runtime_wall_ms(runtime));
    buffer_append_text(out, ",\"_c\":{\"nspath\":");
    buffer_append_quoted(out, span_of(record->nspath));
    buffer_append_text(out,
                       record->is_sequence ? ",\"deleteLogs\":false}" : ",\"deleteLogs\":true}");
    if (*runtime->settings->cluster_id) {
        buffer_append_text(out, ",\"_clusterId\":");
        buffer_append_quoted(out, span_of(runtime->settings->cluster_id));
    }
    /* Tells our records from those of other writers. OpenWhisk discards such a member. */
    buffer_append_text(out, ",\"_by\":\"actstore\"}");
}

/* Goes on inside the JSON string that ends `out`. */
static void extend_string(struct buffer *out, const char *text)
{
    size_t joint = out->length - 1;
    buffer_append_quoted(out, span_of(text));
    if (!out->failed) {
        out->length -= 2;
        memmove(out->data + joint, out->data + joint + 2, out->length - joint + 1);
    }
}

void document_append_sort_key(struct buffer *out, const char *partition, const char *nspath,
                              int64_t start_ms, const char *id)
{
    char digits[START_DIGITS + 1] = "";
    int64_t rest = min_i64(max_i64(start_ms, 0), FOREVER_MS + 1);
    for (int i = START_DIGITS - 1; i >= 0; i--, rest /= 10) {
        digits[i] = (char)('0' + rest % 10);
    }
    buffer_append_quoted(out, span_of(partition));
    extend_string(out, SEPARATOR);
    if (nspath) {
        const char *slash = strchr(nspath, '/');
        extend_string(out, slash ? slash + 1 : nspath);
        extend_string(out, SEPARATOR);
    }
    extend_string(out, digits);
    extend_string(out, id);
}

void document_append_copy(struct buffer *out, const struct store_put *put)
{
    const struct record *record = put->record;
    buffer_append_text(out, ",");
    record_render_members(record, out);
    buffer_append_text(out, ",\"_k\":");
    document_append_sort_key(out, put->partition, NULL, record->start_ms, record->id);
    buffer_append_text(out, ",\"_n\":");
    document_append_sort_key(out, put->partition, record->nspath, record->start_ms, record->id);
    /* Queries take a missing "_f" for success, and always show a copy without "_s". */
    if (record->status_code != 0) {
        append_number(out, ",\"_f\":", record->status_code);
    }
    if (put->stamped) {
        append_number(out, ",\"_s\":", put->written_ms);
    }
    append_number(out, ",\"_w\":", put->written_ms);
    append_number(out, ",\"ttl\":", ttl_seconds(put->ttl_ms));
    buffer_append_text(out, "}");
}

int64_t document_time_ms(struct span ts)
{
    int64_t seconds = 0;
    bool sound = json_integer(ts, &seconds) && seconds > 0 && seconds < FOREVER_MS / SECOND_MS;
    return sound ? seconds * SECOND_MS : 0;
}

/* The service prints most fractions with more digits than they were given with. Only the
 * annotations and the result can hold one. */
static actstore_error *shorten_numbers(struct record **record)
{
    struct buffer annotations = {0};
    struct buffer result = {0};
    bool in_annotations = json_shorten_numbers((*record)->annotations, &annotations);
    bool in_result = json_shorten_numbers((*record)->result, &result);
    if (!in_annotations && !in_result) {
        return NULL;
    }
    struct record *loaded = *record;
    struct record draft = *loaded;
    draft.annotations = in_annotations ? buffer_span(&annotations) : draft.annotations;
    draft.result = in_result ? buffer_span(&result) : draft.result;
    *record = NULL;
    actstore_error *error =
        annotations.failed || result.failed ? error_no_memory() : record_copy(&draft, record);
    record_release(loaded);
    buffer_free(&annotations);
    buffer_free(&result);
    return error;
}

actstore_error *document_read(struct json_cursor *cursor, struct row *row,
                              struct document_fields *fields)
{
    struct record *record = NULL;
    *row = (struct row){0};
    actstore_error *error = record_load(cursor, &record, fields);
    if (record) {
        error = shorten_numbers(&record);
    }
    if (record) {
        *row = row_of(record, 0);
    }
    if (!json_integer(fields->stamp, &row->written_ms)) {
        row->written_ms = document_time_ms(fields->ts);
    }
    return error;
}
