#include "faults/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Cosmos DB keeps time in whole seconds, and a copy's TTL is rounded too. */
    EXPIRY_DOUBT_MS = 3000,
    OVERSIZED_LOG_BYTES = 2200000
};

/* Names that begin alike, since keys are made by joining them. */
const char *const space_names[SPACES] = {"guest", "guest1", "guest 1@x.org", "g"};
const char *const action_names[ACTIONS] = {"hello", "hello0", "hello/hello"};

bool entry_is_listed_before(const struct entry *a, const struct entry *b)
{
    return a->start_ms != b->start_ms ? a->start_ms > b->start_ms : a->number > b->number;
}

struct entry *model_add(struct model *model, struct entry draft)
{
    struct entry *entry = malloc(sizeof *entry);
    assert_non_null(entry);
    assert_true(model->count < ENTRIES_MAX);
    *entry = draft;
    entry->number = draft.number - draft.number % ENTRIES_MAX + model->count;
    entry->variant = ANY;
    entry->first_put_ms = entry->stored_ms = entry->deleted_ms = FOREVER_MS;
    model->entries[model->count++] = entry;

    struct space *space = &model->spaces[entry->space];
    size_t at = space->count++;
    for (; at > 0 && entry_is_listed_before(entry, space->entries[at - 1]); at--) {
        space->entries[at] = space->entries[at - 1];
    }
    space->entries[at] = entry;
    return entry;
}

void model_free(struct model *model)
{
    for (size_t i = 0; i < model->count; i++) {
        buffer_free(&model->entries[i]->history);
        free(model->entries[i]);
    }
}

struct entry *model_find(const struct model *model, struct span id)
{
    uint64_t number = id.data ? strtoull(id.data + 1, NULL, 16) : 0;
    struct entry *entry = model->entries[number % ENTRIES_MAX];
    return entry && entry->number == number ? entry : NULL;
}

void model_note(struct entry *entry, struct happening happening)
{
    buffer_append(&entry->history, &happening, sizeof happening);
    if (happening.deed == PUT_SENT) {
        entry->first_put_ms = min_i64(entry->first_put_ms, happening.at_ms);
        entry->last_put_ms = happening.at_ms;
    } else if (happening.deed == PUT_ACKNOWLEDGED) {
        entry->stored_ms = min_i64(entry->stored_ms, happening.at_ms);
    } else if (happening.deed == DELETE_SENT) {
        entry->deletes++;
    } else if (happening.deed == DELETE_ACKNOWLEDGED) {
        entry->deleted_by_stock = happening.client == STOCK || entry->deleted_by_stock;
        entry->deleted_ms = min_i64(entry->deleted_ms, happening.at_ms);
    } else if (happening.deed == DELETE_FAILED && happening.status == ACTSTORE_NOT_FOUND) {
        entry->deletes--;
    }
}

static const struct happening *happening_at(const struct entry *entry, size_t index)
{
    const struct happening *all = (const void *)entry->history.data;
    return index < entry->history.length / sizeof *all ? &all[index] : NULL;
}

bool model_knows(const struct model *model, const struct entry *entry, enum deed acknowledgement,
                 const struct vantage *vantage)
{
    int64_t first_ms = acknowledgement == PUT_ACKNOWLEDGED ? entry->stored_ms : entry->deleted_ms;
    if (first_ms >= vantage->asked_ms || first_ms + model->scenario->lag_ms < vantage->asked_ms) {
        return first_ms < vantage->asked_ms;
    }
    const struct happening *happening = NULL;
    for (size_t i = 0; (happening = happening_at(entry, i)); i++) {
        if (happening->deed == acknowledgement && happening->client == vantage->client &&
            happening->at_ms < vantage->asked_ms) {
            return true;
        }
    }
    return false;
}

int64_t model_lives_until_ms(const struct model *model, const struct entry *entry)
{
    /* The parts of an oversized record are written first, and so expire first. */
    bool exact = entry->written_ms && entry->payload != PAYLOAD_OVERSIZED;
    return (exact ? entry->written_ms : entry->first_put_ms) + model->scenario->primary_ttl_ms -
           EXPIRY_DOUBT_MS;
}

static bool has_expired(const struct model *model, const struct entry *entry, int64_t at_ms)
{
    int64_t written_by_ms =
        entry->written_ms ? entry->written_ms : entry->last_put_ms + model->scenario->timeout_ms;
    return at_ms > written_by_ms + model->scenario->primary_ttl_ms + EXPIRY_DOUBT_MS;
}

static bool is_deleted(const struct model *model, const struct entry *entry,
                       const struct vantage *vantage)
{
    if (!vantage->ahead_of_view &&
        entry->deleted_ms < min_i64(vantage->watermark_ms, vantage->asked_ms)) {
        return true;
    }
    bool awaits_persister = vantage->watermark_ms && entry->deleted_by_stock;
    return !awaits_persister && model_knows(model, entry, DELETE_ACKNOWLEDGED, vantage);
}

static bool is_past_watermark(const struct entry *entry, int64_t watermark_ms)
{
    return watermark_ms && (entry->written_ms ? entry->written_ms
                                              : entry->first_put_ms - SECOND_MS) >= watermark_ms;
}

enum showing model_showing(const struct model *model, const struct entry *entry,
                           const struct vantage *vantage)
{
    if (has_expired(model, entry, vantage->asked_ms) || is_deleted(model, entry, vantage)) {
        return MUST_NOT_SHOW;
    }
    if (is_past_watermark(entry, vantage->watermark_ms)) {
        return entry->unstamped ? MAY_SHOW : MUST_NOT_SHOW;
    }
    bool stored = vantage->watermark_ms && !vantage->ahead_of_view
                      ? entry->stored_ms < vantage->asked_ms
                      : model_knows(model, entry, PUT_ACKNOWLEDGED, vantage);
    if (vantage->ahead_of_view &&
        entry->stored_ms >= vantage->watermark_ms - model->scenario->lag_ms) {
        stored = false;
    }
    bool lives = entry->deletes == 0 && vantage->answered_ms < model_lives_until_ms(model, entry);
    return stored && lives ? MUST_SHOW : MAY_SHOW;
}

bool entry_is_half_done(const struct entry *entry, int64_t at_ms)
{
    return (entry->deletes > 0 ? entry->deleted_ms : entry->stored_ms) >= at_ms;
}

size_t entry_log_bytes(const struct entry *entry)
{
    return entry->payload == PAYLOAD_OVERSIZED ? OVERSIZED_LOG_BYTES : entry->number % 8;
}

void entry_render_result(const struct entry *entry, int variant, struct buffer *out)
{
    static const char *const values[] = {
        [PAYLOAD_PLAIN] = "true",
        [PAYLOAD_SCRIPTS] = "\"a\\u0000\\\"é水😀\"",
        [PAYLOAD_FRAGILE] = "[9007199254740993,-9223372036854775807,0.10000000000000000001]",
        [PAYLOAD_OVERSIZED] = "null"};
    buffer_append_text(out, "{\"index\":");
    buffer_append_int(out, (int64_t)(entry->number % ENTRIES_MAX));
    buffer_append_text(out, variant ? ",\"rival\":" : ",\"value\":");
    buffer_append_text(out, values[entry->payload]);
    buffer_append_text(out, "}");
}

void entry_render(const struct entry *entry, int variant, struct buffer *out)
{
    char path[NSPATH_SIZE];
    struct buffer result = {0};
    snprintf(path, sizeof path, "%s/%s", space_names[entry->space], action_names[entry->action]);
    entry_render_result(entry, variant, &result);
    activation_render((struct activation){.ns = space_names[entry->space],
                                          .path = path,
                                          .number = entry->number,
                                          .start_ms = entry->start_ms,
                                          .status_code = entry->status_code,
                                          .result = result.data,
                                          .log_bytes = entry_log_bytes(entry)},
                      out);
    buffer_free(&result);
}

void entry_describe(const struct entry *entry, struct buffer *out)
{
    static const char *const deeds[] = {"put sent",    "put acknowledged",    "put failed",
                                        "delete sent", "delete acknowledged", "delete failed"};
    buffer_printf(out,
                  "record %016" PRIx64 " of '%s': %s, status %d, payload %d, start %" PRId64
                  ", written %" PRId64 "\n",
                  entry->number, space_names[entry->space], action_names[entry->action],
                  entry->status_code, (int)entry->payload, entry->start_ms, entry->written_ms);
    const struct happening *happening = NULL;
    for (size_t i = 0; (happening = happening_at(entry, i)); i++) {
        buffer_printf(out, "  %" PRId64 " client %d: %s %s\n", happening->at_ms, happening->client,
                      deeds[happening->deed],
                      happening->status ? actstore_status_name(happening->status) : "");
    }
}

struct question question_of(int space)
{
    return (struct question){
        .space = space, .action = ANY, .status_code = ANY, .upto_ms = FOREVER_MS, .limit = 200};
}

bool question_selects(const struct question *question, const struct entry *entry)
{
    return entry->space == question->space && entry->start_ms >= question->since_ms &&
           entry->start_ms <= question->upto_ms &&
           (question->action == ANY || entry->action == question->action) &&
           (question->status_code == ANY || entry->status_code == question->status_code) &&
           (!question->failures || entry->status_code != 0) &&
           (!question->after || entry_is_listed_before(question->after, entry));
}

void question_render(const struct question *question, struct buffer *out)
{
    buffer_printf(out, "limit=%zu skip=%zu docs=%s", question->limit, question->skip,
                  question->docs ? "true" : "false");
    if (question->action != ANY) {
        buffer_printf(out, " name=%s", action_names[question->action]);
    }
    if (question->status_code != ANY) {
        buffer_printf(out, " status=%d", question->status_code);
    }
    if (question->failures) {
        buffer_append_text(out, " status=failure");
    }
    if (question->since_ms > 0) {
        buffer_printf(out, " since=%" PRId64, question->since_ms);
    }
    if (question->upto_ms < FOREVER_MS) {
        buffer_printf(out, " upto=%" PRId64, question->upto_ms);
    }
}
