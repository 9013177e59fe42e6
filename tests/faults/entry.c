#include "faults/entry.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    OVERSIZED_LOG_BYTES = 2200000
};

/* Names that begin alike, since keys are made by joining them. */
const char *const space_names[SPACES] = {"guest", "guest1", "guest 1@x.org", "g"};
const char *const action_names[ACTIONS] = {"hello", "hello0", "hello/hello"};

bool entry_is_listed_before(const struct entry *a, const struct entry *b)
{
    return a->start_ms != b->start_ms ? a->start_ms > b->start_ms : a->number > b->number;
}

const char *entry_key(const struct entry *entry, char key[KEY_SIZE])
{
    char id[ACTIVATION_ID_SIZE];
    snprintf(key, KEY_SIZE, "%s|%s", space_names[entry->space], activation_id(entry->number, id));
    return key;
}

size_t entry_log_bytes(const struct entry *entry)
{
    return entry->payload == PAYLOAD_OVERSIZED ? OVERSIZED_LOG_BYTES
                                               : entry->number % 8 + entry->extra_log_bytes;
}

/* In its shortest form, as a JavaScript or Python action would return it. */
static void append_fraction(uint64_t number, struct buffer *out)
{
    double value = (double)(1 + (number >> 20) % 100000) / (number >> 63 ? 997 : 1000);
    char text[DBL_MAX_10_EXP + DBL_DIG];
    int digits = DBL_DIG;
    do {
        snprintf(text, sizeof text, "%.*g", digits++, value);
    } while (strtod(text, NULL) != value);
    buffer_append_text(out, text);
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
    if (entry->payload == PAYLOAD_FRACTION) {
        append_fraction(entry->number, out);
    } else {
        buffer_append_text(out, values[entry->payload]);
    }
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

int variant_of(struct span result)
{
    return json_member(result, "rival").data != NULL;
}

void entry_add_history(struct entry *entry, int64_t at_ms, int client, const char *deed,
                       const char *outcome)
{
    buffer_printf(&entry->history, "  %" PRId64 " ", at_ms);
    if (client != OUTSIDER) {
        buffer_printf(&entry->history, "client %d: ", client);
    }
    buffer_printf(&entry->history, "%s %s\n", deed, outcome);
}

void entry_describe(const struct entry *entry, struct buffer *out)
{
    buffer_printf(
        out, "record %016" PRIx64 " of '%s': %s, status %d, payload %d, start %" PRId64 "\n%s",
        entry->number, space_names[entry->space], action_names[entry->action], entry->status_code,
        (int)entry->payload, entry->start_ms, buffer_text(&entry->history));
    for (size_t i = 0; i < entry->version_count; i++) {
        buffer_printf(out, "  version %zu is dated %" PRId64 " and expires at %" PRId64 "\n", i + 1,
                      entry->versions[i].date_ms, entry->versions[i].expiry_date_ms);
    }
}
