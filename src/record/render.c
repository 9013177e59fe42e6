/* OpenWhisk's forms of a record. Room is reserved once, so each piece is a bare copy. */
#include "record/fields.h"

/* Covers every member's name, the id, the numbers and the status. */
#define FRAME_MAX_BYTES 512
/* A byte of a stored namespace may need an escape of this length. */
#define ESCAPE_MAX_BYTES 6

static inline void put(struct buffer *out, struct span text)
{
    memcpy(out->data + out->length, text.data, text.length);
    out->length += text.length;
}

static inline void put_text(struct buffer *out, const char *text)
{
    put(out, span_of(text));
}

static inline void put_member(struct buffer *out, const char *opening, struct span value)
{
    if (value.data) {
        put_text(out, opening);
        put(out, value);
    }
}

static inline void put_integer(struct buffer *out, const char *opening, int64_t value)
{
    put_text(out, opening);
    buffer_append_int(out, value);
}

static struct span or_empty_array(struct span value)
{
    return value.data ? value : span_of("[]");
}

static void put_common_members(const struct record *record, struct buffer *out)
{
    put_text(out, "\"namespace\":");
    buffer_append_quoted(out, span_of(record->ns));
    put_member(out, ",\"name\":", record->name);
    put_member(out, ",\"activationId\":\"", (struct span){record->id, ACTIVATION_ID_SIZE - 1});
    put_text(out, "\"");
    put_member(out, ",\"version\":", record->version);
    put_member(out, ",\"publish\":", record->publish);
    put_member(out, ",\"annotations\":", or_empty_array(record->annotations));
    put_member(out, ",\"cause\":", record->cause);
    put_integer(out, ",\"start\":", record->start_ms);
}

/* `duration` is absent where it must be computed. */
static void put_end(const struct record *record, struct span duration, struct buffer *out)
{
    if (record->end_ms != 0) {
        put_integer(out, ",\"end\":", record->end_ms);
    }
    if (duration.data) {
        put_member(out, ",\"duration\":", duration);
    } else if (record->end_ms != 0) {
        put_integer(out, ",\"duration\":", record->end_ms - record->start_ms);
    }
}

static void put_up_to_response(const struct record *record, struct buffer *out)
{
    put_member(out, ",\"subject\":", record->subject);
    put_member(out, ",\"logs\":", or_empty_array(record->logs));
    put_text(out, ",\"response\":{");
}

static void put_result(const struct record *record, struct buffer *out)
{
    put_member(out, ",\"result\":", record->result);
    put_member(out, ",\"size\":", record->result_size);
}

static void put_response_members(const struct record *record, struct buffer *out)
{
    put_member(out, "\"status\":\"", span_of(status_texts[record->status_code]));
    if (record->status_code == 0) {
        put_text(out, "\",\"success\":true");
    } else {
        put_text(out, "\",\"success\":false");
    }
    put_result(record, out);
}

static void put_stored_members(const struct record *record, struct buffer *out)
{
    put_common_members(record, out);
    put_integer(out, ",\"end\":", record->end_ms);
    put_member(out, ",\"duration\":", record->duration);
    put_up_to_response(record, out);
    put_integer(out, "\"statusCode\":", record->status_code);
    put_result(record, out);
    put_text(out, "}");
    put_member(out, ",\"_packed\":", record->packed);
    put_member(out, ",\"_bytes\":", record->packed_bytes);
}

static bool reserve(const struct record *record, enum record_form form, struct buffer *out)
{
    size_t size = record->size;
    if (form == FORM_SUMMARY) {
        size -= record->logs.length + record->result.length + record->packed_bytes.length;
    }
    return buffer_reserve(out, size + strlen(record->ns) * ESCAPE_MAX_BYTES + FRAME_MAX_BYTES);
}

void record_render(const struct record *record, enum record_form form, struct buffer *out)
{
    if (!reserve(record, form, out)) {
        return;
    }
    put_text(out, "{");
    switch (form) {
    case FORM_STORED:
        put_stored_members(record, out);
        break;
    case FORM_EXTENDED:
        put_common_members(record, out);
        put_end(record, record->duration, out);
        put_up_to_response(record, out);
        put_response_members(record, out);
        put_text(out, "}");
        break;
    case FORM_SUMMARY:
        put_common_members(record, out);
        put_end(record, (struct span){0}, out);
        put_integer(out, ",\"statusCode\":", record->status_code);
        break;
    case FORM_RESULT:
        put_response_members(record, out);
        break;
    case FORM_LOGS:
        put_member(out, "\"logs\":", or_empty_array(record->logs));
        break;
    }
    buffer_append_text(out, "}");
}

void record_render_members(const struct record *record, struct buffer *out)
{
    if (reserve(record, FORM_STORED, out)) {
        put_stored_members(record, out);
        out->data[out->length] = '\0';
    }
}
