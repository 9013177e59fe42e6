#include "mux/control/watermark.h"

#include <inttypes.h>

static const struct doc_member watermark_members[] = {
    DOC_MEMBER(watermark, "at", at_ms),
    DOC_MEMBER(watermark, "starts_from", starts_from_ms),
    DOC_MEMBER(watermark, "writes_from", writes_from_ms),
    DOC_OPTIONAL(watermark, "generation", generation),
};

actstore_error *watermark_decode(struct span json, struct watermark *watermark)
{
    *watermark = (struct watermark){0};
    if (json.data) {
        watermark->from_kafka = json_member(json, WATERMARK_KAFKA).data != NULL;
        watermark->behind = json_member(json, "behind");
        watermark->session = json_member(json, "session");
    }
    return members_decode(json, watermark_members, COUNT_OF(watermark_members), watermark);
}

int64_t watermark_of(const struct watermark *watermark, const char *ns)
{
    struct span own =
        watermark->behind.data ? json_member(watermark->behind, ns) : (struct span){0};
    if (!own.data) {
        return watermark->at_ms;
    }
    int64_t at_ms = 0;
    return json_integer(own, &at_ms) ? min_i64(max_i64(at_ms, 0), watermark->at_ms) : 0;
}

void low_watermark_encode(const struct low_watermark *watermark, struct buffer *out)
{
    buffer_printf(out, "\"at\":%" PRId64, watermark->at_ms);
    for (size_t i = 0; i < watermark->behind_count; i++) {
        buffer_append_text(out, i == 0 ? ",\"behind\":{" : ",");
        buffer_append_quoted(out, span_of(watermark->behind[i].ns));
        buffer_printf(out, ":%" PRId64 "%s", watermark->behind[i].at_ms,
                      i + 1 == watermark->behind_count ? "}" : "");
    }
}

void low_watermark_decode(struct span json, struct low_watermark *watermark)
{
    watermark->at_ms = doc_number(json, "at");
    watermark->behind_count = 0;
    struct json_cursor cursor = json_cursor_of(json_member(json, "behind"));
    struct span name;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &name);) {
        char ns[NAME_SIZE];
        int64_t at_ms = 0;
        if (json_integer(json_take(&cursor), &at_ms) && json_decode(name, ns, sizeof ns).data) {
            low_watermark_hold(watermark, ns, at_ms);
        } else {
            watermark->at_ms = 0; /* some namespace is behind by an unknown time */
        }
    }
}

void filled_from_encode(struct filled_from filled, struct buffer *out)
{
    buffer_printf(out, "\"starts_from\":%" PRId64 ",\"writes_from\":%" PRId64,
                  filled.starts_from_ms, filled.writes_from_ms);
    if (filled.generation) {
        buffer_printf(out, ",\"generation\":%" PRId64, filled.generation);
    }
}

struct filled_from filled_from_decode(struct span json)
{
    return (struct filled_from){doc_number(json, "starts_from"), doc_number(json, "writes_from"),
                                doc_number(json, "generation")};
}

static bool is_readers_member(struct span name)
{
    return span_is(name, "at") || span_is(name, "behind") || span_is(name, "starts_from") ||
           span_is(name, "writes_from") || span_is(name, "generation") || span_is(name, "session");
}

void watermark_encode(struct span old, const char *source, const struct watermark_update *update,
                      int64_t latest_ms, struct tier *view, struct buffer *out)
{
    struct low_watermark kept;
    low_watermark_decode(old, &kept);
    if (kept.at_ms > latest_ms) {
        kept = (struct low_watermark){0};
    }
    bool advances = update->vouches && update->watermark.at_ms >= kept.at_ms;
    buffer_append_text(out, "{");
    low_watermark_encode(advances ? &update->watermark : &kept, out);
    buffer_append_text(out, ",");
    filled_from_encode(advances ? update->filled : filled_from_decode(old), out);
    /* Reading `old` imported its session, so this one covers other persisters' copies too. */
    buffer_append_text(out, ",\"session\":");
    doc_append_session(view, out);

    struct json_cursor cursor = json_cursor_of(old);
    struct span name;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &name);) {
        struct span value = json_take(&cursor);
        if (!is_readers_member(name) && !span_is(name, source)) {
            buffer_append_text(out, ",");
            doc_append_member(name, value, out);
        }
    }
    buffer_append_text(out, ",");
    doc_append_member(span_of(source), buffer_span(&update->state), out);
    buffer_append_text(out, "}");
    out->failed |= update->state.failed;
}
