#include "mux/control/codec.h"

#include <inttypes.h>

actstore_error *members_decode(struct span json, const struct doc_member *members, size_t count,
                               void *object)
{
    for (size_t i = 0; json.data && i < count; i++) {
        int64_t *field = (void *)((char *)object + members[i].offset);
        struct span value = json_member(json, members[i].name);
        if (!value.data && members[i].optional) {
            continue;
        }
        if (!json_integer(value, field) || *field < 0 || *field > members[i].highest) {
            return error_new(ACTSTORE_CORRUPT, "its \"%s\" is missing or out of range",
                             members[i].name);
        }
    }
    return NULL;
}

void members_encode(const struct doc_member *members, size_t count, const void *object,
                    struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        const int64_t *field = (const void *)((const char *)object + members[i].offset);
        if (*field || !members[i].optional) {
            buffer_printf(out, "%c\"%s\":%" PRId64, i == 0 ? '{' : ',', members[i].name, *field);
        }
    }
}

int64_t doc_number(struct span object, const char *name)
{
    int64_t value = 0;
    bool sound = json_integer(json_member(object, name), &value) && value >= 0;
    return sound ? min_i64(value, FOREVER_MS) : 0;
}

void doc_append_member(struct span name, struct span value, struct buffer *out)
{
    buffer_append_text(out, "\"");
    buffer_append_span(out, name);
    buffer_append_text(out, "\":");
    buffer_append_span(out, value);
}

void doc_append_session(struct tier *tier, struct buffer *out)
{
    struct buffer session = {0};
    tier->ops->session_export(tier, &session);
    buffer_append_quoted(out, buffer_span(&session));
    out->failed |= session.failed;
    buffer_free(&session);
}

bool doc_import_session(struct tier *tier, struct span value)
{
    struct buffer session = {0};
    json_unquote(value, &session);
    bool imported = !session.failed &&
                    (session.length == 0 || tier->ops->session_import(tier, buffer_span(&session)));
    buffer_free(&session);
    return imported;
}
