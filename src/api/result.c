#include "api/result.h"

#include "base/timestamp.h"

#include <stdlib.h>

/* Each is followed by a time, if it names one. */
static const char *const explanations[REASON_COUNT] = {
    [REASON_DIRECT] = "this operation has no choice of container",
    [REASON_VIEW_FILLED] = "the view filled the limit with records that start from ",
    [REASON_VIEW_COMPLETE] = "the view holds every match, being complete from ",
    [REASON_REMAINDER] = "the view fell short, so the primary added what starts before ",
    [REASON_FALLBACK_ALWAYS] = "the view was below the limit, and fallback=always",
    [REASON_BEFORE_VIEW] = "the range asked for lies before what the view is known to hold",
    [REASON_NOT_INITIALISED] = "the store has no view; run `actstore init`",
    [REASON_NO_WATERMARK] = ("no watermark vouches for the view yet, since nothing has filled it; "
                             "run `actstore persist`"),
    [REASON_STALE_WATERMARK] = "the view's watermark is older than view.max_lag, at ",
    [REASON_PAUSED] = "copying this namespace to the view is paused",
    [REASON_REROUTED] = "the namespace is spread over several keys, which a count cannot add up",
    [REASON_PRIMARY_CHANGED] =
        ("the primary was created anew or altered, so the view is starting over"),
    [REASON_VIEW_FAILED] = "the view failed, was throttled or was slow",
    [REASON_MULTI_REGION] = ("other programs may write the primary in other regions, whose records "
                             "can arrive after any watermark"),
    [REASON_DOUBTFUL_COPY] = ("a record was deleted while the view's partition was full, so a copy "
                              "from before then may be of a deleted record"),
    [REASON_FRESH] =
        ("only a poll may be late; the view is ready for polls, up to its watermark, "),
    [REASON_SWEEP] = "every few minutes a follower makes sure that the view has missed nothing",
    [REASON_VIEW_BEHIND] = "this handle has given a newer answer than the view's watermark, at ",
    [REASON_NO_NEWS] =
        ("this handle's last answer from the primary is newer than the view, and held no match"),
};

/* The texts may still move, so link_summaries points to them at the end. */
static void add_summary(actstore_result *result, const struct record *record)
{
    const actstore_summary summary = {.start_ms = record->start_ms,
                                      .end_ms = record->end_ms,
                                      .duration_ms = record_duration_ms(record),
                                      .status_code = record->status_code};
    buffer_append(&result->summaries, &summary, sizeof summary);
    const char *action = record_action(record);
    const char *slash = strchr(action, '/');
    const char *name = slash ? slash + 1 : action;
    buffer_append(&result->names, record->id, sizeof record->id);
    buffer_append(&result->names, name, strlen(name) + 1);
    buffer_append(&result->names, action, slash ? (size_t)(slash - action) : 0);
    buffer_append(&result->names, "", 1);
}

static void link_summaries(actstore_result *result)
{
    actstore_summary *summary = (void *)result->summaries.data;
    const char *text = result->names.data;
    for (size_t left = result->names.failed ? 0 : result->summaries.length / sizeof *summary;
         left > 0; left--, summary++) {
        summary->id = text;
        summary->name = text += ACTIVATION_ID_SIZE;
        summary->package_name = text += strlen(text) + 1;
        text += strlen(text) + 1;
    }
}

static void begin_element(actstore_result *result)
{
    struct buffer *json = &result->json;
    buffer_append(json, result->count++ > 0 ? "," : "[", 1);
    buffer_append(&result->offsets, &json->length, sizeof json->length);
}

void result_add_record(actstore_result *result, const struct record *record, enum record_form form)
{
    begin_element(result);
    record_render(record, form, &result->json);
    add_summary(result, record);
}

void result_add_json(actstore_result *result, struct span json)
{
    begin_element(result);
    buffer_append_span(&result->json, json);
}

void result_end_array(actstore_result *result)
{
    struct buffer *json = &result->json;
    buffer_append_text(json, result->count ? "]" : "[]");
    buffer_append(&result->offsets, &json->length, result->count ? sizeof json->length : 0);
    link_summaries(result);
}

void result_set_record(actstore_result *result, const struct record *record, enum record_form form)
{
    buffer_reserve(&result->json, record->size + RENDERING_BYTES);
    record_render(record, form, &result->json);
    add_summary(result, record);
    link_summaries(result);
}

static void reserve(actstore_result *result, const struct rows *rows, enum record_form form)
{
    buffer_reserve(&result->json,
                   (form == FORM_SUMMARY ? 0 : rows->bytes) + rows->count * RENDERING_BYTES + 2);
}

void result_set_rows(actstore_result *result, const struct rows *rows, enum record_form form)
{
    reserve(result, rows, form);
    for (size_t i = 0; i < rows->count; i++) {
        result_add_record(result, rows->items[i].record, form);
    }
    result_end_array(result);
}

void result_take_rows(actstore_result *result, struct rows *rows, enum record_form form)
{
    reserve(result, rows, form);
    for (size_t i = 0; i < rows->count; i++) {
        result_add_record(result, rows->items[i].record, form);
        record_release(rows->items[i].record);
        rows->items[i].record = NULL;
    }
    rows->bytes = 0;
    result_end_array(result);
}

void result_set_verdict(actstore_result *result, struct verdict verdict)
{
    result->verdict = verdict;
    const char *words = explanations[verdict.reason];
    bool from_view = reason_source(verdict.reason) & ACTSTORE_VIEW;
    char time[TIMESTAMP_SIZE];
    buffer_append_text(&result->explanation, words);
    if (words[strlen(words) - 1] == ' ') {
        int64_t time_ms = from_view ? verdict.complete_from_ms : verdict.watermark_ms;
        buffer_append_text(&result->explanation, format_iso_time(max_i64(time_ms, 0), time));
    }
    if (verdict.as_of_ms) {
        buffer_printf(&result->explanation, "; exact as of %s",
                      format_iso_time(verdict.as_of_ms, time));
    }
}

actstore_error *result_check(const actstore_result *result)
{
    bool failed = result->json.failed || result->offsets.failed || result->explanation.failed ||
                  result->summaries.failed || result->names.failed;
    return failed ? error_no_memory() : NULL;
}

const char *actstore_result_json(const actstore_result *result, size_t *length)
{
    struct span json =
        result->fixed_json ? span_of(result->fixed_json) : buffer_span(&result->json);
    if (length) {
        *length = json.length;
    }
    return json.data;
}

uint64_t actstore_result_count(const actstore_result *result)
{
    return result->count;
}

const char *actstore_result_item(const actstore_result *result, size_t index, size_t *length)
{
    const size_t *offsets = (const void *)result->offsets.data;
    bool exists = offsets && index < result->count;
    if (length) {
        *length = exists ? offsets[index + 1] - offsets[index] - 1 : 0;
    }
    return exists ? result->json.data + offsets[index] : NULL;
}

const actstore_summary *actstore_result_summary(const actstore_result *result, size_t index)
{
    const actstore_summary *summaries = (const void *)result->summaries.data;
    return index < result->summaries.length / sizeof *summaries ? &summaries[index] : NULL;
}

int32_t actstore_result_more(const actstore_result *result)
{
    return result->verdict.more;
}

const char *actstore_result_cursor(const actstore_result *result)
{
    return result->cursor[0] ? result->cursor : NULL;
}

int32_t actstore_result_source(const actstore_result *result)
{
    return result->source ? result->source : reason_source(result->verdict.reason);
}

const char *actstore_result_reason(const actstore_result *result)
{
    return reason_name(result->verdict.reason);
}

const char *actstore_result_explanation(const actstore_result *result)
{
    return result->explanation.length ? result->explanation.data : explanations[REASON_DIRECT];
}

double actstore_result_charge(const actstore_result *result)
{
    return result->cost.charge;
}

uint64_t actstore_result_queries(const actstore_result *result, int32_t tier)
{
    return (tier & ACTSTORE_VIEW ? result->cost.queries[TIER_VIEW] : 0) +
           (tier & ACTSTORE_PRIMARY ? result->cost.queries[TIER_PRIMARY] : 0);
}

void actstore_result_free(actstore_result *result)
{
    if (result) {
        buffer_free(&result->json);
        buffer_free(&result->offsets);
        buffer_free(&result->summaries);
        buffer_free(&result->names);
        buffer_free(&result->explanation);
        free(result);
    }
}
