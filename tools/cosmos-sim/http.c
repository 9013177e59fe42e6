/* Reading a request's parts, and writing a response's. */
#include "gateway.h"

#include <ctype.h>
#include <errno.h>
#include <event2/util.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static const char *value_if_named(const char *line, const char *name, size_t len)
{
    if (strncasecmp(line, name, len) != 0 || line[len] != ':') {
        return NULL;
    }
    return line + len + 1 + strspn(line + len + 1, " ");
}

const char *sim_header(const sim_call *call, const char *name)
{
    const char *value = NULL;
    size_t len = strlen(name);
    for (size_t i = 0; !value && i < call->request->header_count; i++) {
        if (call->sim->header_name_lens[i] == len) {
            value = value_if_named(call->request->headers[i], name, len);
        }
    }
    return value;
}

const char *sim_response_header(const sim_response *response, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; !value && i < response->header_count; i++) {
        value = value_if_named(response->headers[i], name, strlen(name));
    }
    return value;
}

bool sim_header_is(const sim_call *call, const char *name, const char *value)
{
    const char *found = sim_header(call, name);
    return found && strcasecmp(found, value) == 0;
}

bool sim_method_is(const sim_call *call, const char *method)
{
    return strcmp(call->request->method, method) == 0;
}

bool sim_parse_integer(const char *text, long *number)
{
    char *end;
    errno = 0;
    *number = strtol(text, &end, 10);
    return end > text && *end == '\0' && errno == 0;
}

bool sim_parse_date(const char *text, int64_t *time_ms)
{
    struct tm fields = {0};
    const char *end = strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &fields);
    *time_ms = (int64_t)timegm(&fields) * 1000;
    return end && *end == '\0';
}

void sim_format_date(int64_t time_ms, char date[SIM_DATE_SIZE])
{
    time_t seconds = time_ms / 1000;
    struct tm fields;
    evutil_date_rfc1123(date, SIM_DATE_SIZE, gmtime_r(&seconds, &fields));
}

bool sim_is_percent_escape(const char *text)
{
    return text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
}

void sim_percent_decode(sim_buf *out, const char *text, size_t len)
{
    for (const char *end = text + len; text < end;) {
        const char *percent = memchr(text, '%', (size_t)(end - text));
        sim_buf_add(out, text, (size_t)((percent ? percent : end) - text));
        if (!percent) {
            break;
        }
        bool escape = sim_is_percent_escape(percent);
        long byte = escape ? strtol((char[]){percent[1], percent[2], '\0'}, NULL, 16) : '%';
        sim_buf_add(out, (char[]){(char)byte}, 1);
        text = percent + (escape ? 3 : 1);
    }
}

bool sim_path_parse(sim_path *path, const char *encoded)
{
    sim_buf_clear(&path->text);
    path->count = 0;
    for (const unsigned char *c = (const unsigned char *)encoded; *c; c++) {
        if (*c <= ' ' || *c >= 0x7F) {
            return false;
        }
    }
    for (encoded += strspn(encoded, "/"); *encoded && *encoded != '?'; path->count++) {
        if (path->count == SIM_MAX_SEGMENTS) {
            return false;
        }
        size_t len = strcspn(encoded, "/?");
        sim_buf_text(&path->text, path->count ? "/" : "");
        path->starts[path->count] = path->text.len;
        sim_percent_decode(&path->text, encoded, len);
        path->ends[path->count] = path->text.len;
        encoded += len + (encoded[len] == '/');
    }
    /* The base64 of a database's 4 bytes. */
    path->by_rid = path->count > 1 && path->ends[1] - path->starts[1] == 8 &&
                   memcmp(path->text.data + path->ends[1] - 2, "==", 2) == 0;
    return true;
}

bool sim_segment_is(const sim_path *path, size_t index, const char *text)
{
    return index < path->count && path->ends[index] - path->starts[index] == strlen(text) &&
           memcmp(path->text.data + path->starts[index], text, strlen(text)) == 0;
}

sim_value sim_request_json(sim_call *call)
{
    sim_value json = sim_json_parse(&call->sim->json, call->request->body, call->request->body_len);
    if (!json.type) {
        sim_refuse(call, 400, 0, "the body is not JSON, nests too deep, or has too large a number");
    }
    return json;
}

void sim_add_header(sim_call *call, const char *name, const char *value)
{
    sim_buf *text = &call->sim->header_text;
    sim_buf_text(text, name);
    sim_buf_text(text, ": ");
    sim_buf_add(text, value, strlen(value) + 1);
}

void sim_add_number_header(sim_call *call, const char *name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    sim_add_header(call, name, text);
}

void sim_reply(sim_call *call, int status, const char *body)
{
    call->sim->response.status = status;
    sim_buf_clear(&call->sim->body);
    sim_buf_text(&call->sim->body, body);
}

static const char *error_code(int status)
{
    switch (status) {
    case 401:
        return "Unauthorized";
    case 403:
        return "Forbidden";
    case 404:
        return "NotFound";
    case 408:
        return "RequestTimeout";
    case 409:
        return "Conflict";
    case 410:
        return "Gone";
    case 412:
        return "PreconditionFailed";
    case 413:
        return "RequestEntityTooLarge";
    case 429:
        return "TooManyRequests";
    case 449:
        return "RetryWith";
    case 503:
        return "ServiceUnavailable";
    default:
        return "BadRequest";
    }
}

void sim_reply_error(sim_call *call, int status, int substatus, const char *message)
{
    sim_buf *body = &call->sim->body;
    sim_reply(call, status, "");
    sim_buf_format(body, "{\"code\":\"%s\",\"message\":", error_code(status));
    sim_json_quote(body, message, strlen(message));
    sim_buf_text(body, "}");
    sim_buf_clear(&call->sim->header_text);
    if (substatus) {
        sim_add_number_header(call, "x-ms-substatus", substatus);
    }
}

void sim_page_begin(sim_call *call)
{
    sim_reply(call, 200, "{\"_rid\":\"");
    sim_buf_text(&call->sim->body, call->container->rid);
    sim_buf_text(&call->sim->body, "\",\"Documents\":[");
}

void sim_page_end(sim_call *call, size_t count)
{
    sim_buf_format(&call->sim->body, "],\"_count\":%zu}", count);
    sim_add_number_header(call, "x-ms-item-count", (int64_t)count);
    call->container->profile->meters.documents_returned += count;
}
