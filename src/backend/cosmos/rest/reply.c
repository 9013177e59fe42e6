#include "backend/cosmos/rest/reply.h"

#include "base/timestamp.h"
#include "io/http_text.h"

/* Not strtod, which follows the locale. 0 if it is no plain decimal. */
static double read_decimal(struct span text)
{
    int64_t whole = 0;
    if (!parse_count(text_cut(&text, '.'), &whole)) {
        return 0;
    }
    int64_t fraction = 0;
    double scale = 1;
    text.length = min_size(text.length, 9);
    for (size_t i = 0; i < text.length; i++) {
        scale *= 10;
    }
    return (double)whole + (parse_count(text, &fraction) ? (double)fraction / scale : 0);
}

static bool keep_text(struct span *slot, struct span value)
{
    *slot = text_trim(value);
    return text_is_printable(*slot);
}

static bool read_header(struct reply *reply, struct span name, struct span value)
{
    if (text_is_nocase(name, "date")) {
        return keep_text(&reply->date, value);
    }
    if (text_is_nocase(name, "etag")) {
        return keep_text(&reply->etag, value);
    }
    if (text_is_nocase(name, "x-ms-continuation")) {
        return keep_text(&reply->continuation, value);
    }
    if (text_is_nocase(name, "x-ms-session-token")) {
        return keep_text(&reply->session, value);
    }
    if (text_is_nocase(name, "x-ms-documentdb-partitionkeyrangeid")) {
        return keep_text(&reply->range_id, value);
    }
    if (text_is_nocase(name, "x-ms-content-path")) {
        return keep_text(&reply->owner_id, value);
    }
    if (text_is_nocase(name, "x-ms-substatus")) {
        return parse_count(text_trim(value), &reply->substatus);
    }
    if (text_is_nocase(name, "x-ms-request-charge")) {
        reply->charge = read_decimal(text_trim(value));
    } else if (text_is_nocase(name, "x-ms-retry-after-ms")) {
        reply->retry_after_ms = min_i64((int64_t)read_decimal(text_trim(value)), HOUR_MS);
    }
    return true;
}

actstore_error *reply_parse(int status, struct span headers, struct span body, struct reply *out)
{
    *out = (struct reply){.status = status, .body = body};
    while (headers.length > 0) {
        struct span value = text_cut(&headers, '\n');
        struct span name = text_cut(&value, ':');
        if (!read_header(out, name, value)) {
            *out = (struct reply){.status = status, .body = body};
            return reply_damaged("a header");
        }
    }
    return NULL;
}

bool reply_enter(const struct reply *reply, const char *name, struct json_cursor *cursor)
{
    *cursor = json_cursor_of(reply->body);
    if (!json_enter(cursor, '{')) {
        return false;
    }
    for (struct span member; json_next_member(cursor, &member);) {
        if (span_is(member, name)) {
            return json_enter(cursor, '[');
        }
        json_take(cursor);
    }
    return false;
}

bool reply_leave(struct json_cursor *cursor)
{
    for (struct span member; !cursor->failed && json_next_member(cursor, &member);) {
        json_take(cursor);
    }
    return !cursor->failed;
}

actstore_error *reply_damaged(const char *what)
{
    return error_new(ACTSTORE_CORRUPT, "Cosmos DB's reply is damaged: cannot read %s", what);
}
