#include "mux/control/members.h"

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
