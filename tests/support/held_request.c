#include "support/held_request.h"

enum {
    HEADERS_MAX = 32
};

static void add_part(struct buffer *parts, const char *text, size_t length)
{
    buffer_append(parts, text, length);
    buffer_append(parts, "", 1);
}

static const char *take_part(const char **rest)
{
    const char *part = *rest;
    *rest += strlen(part) + 1;
    return part;
}

void held_request_keep(struct held_request *held, const sim_request *request)
{
    assert_true(request->header_count <= HEADERS_MAX);
    held->header_count = request->header_count;
    held->body_length = request->body_len;
    add_part(&held->parts, request->method, strlen(request->method));
    add_part(&held->parts, request->path, strlen(request->path));
    add_part(&held->parts, request->endpoint, strlen(request->endpoint));
    for (size_t i = 0; i < request->header_count; i++) {
        add_part(&held->parts, request->headers[i], strlen(request->headers[i]));
    }
    add_part(&held->parts, request->body, request->body_len);
}

static bool intercept(void *user, const sim_request *request)
{
    struct held_request *held = user;
    if (!memmem(request->body, request->body_len, held->wanted, strlen(held->wanted))) {
        return false;
    }
    held_request_keep(held, request);
    held->transport->dead = true;
    held->transport->intercept = NULL;
    return true;
}

void held_request_await(struct held_request *held, actstore_store *store, const char *wanted)
{
    *held = (struct held_request){.wanted = wanted, .transport = world_handle_of(store)->transport};
    held->transport->intercept = intercept;
    held->transport->intercept_user = held;
}

int held_request_land(struct held_request *held, struct world *world)
{
    const char *headers[HEADERS_MAX];
    const char *rest = held->parts.data;
    assert_non_null(rest);
    sim_request request = {
        .headers = headers, .header_count = held->header_count, .body_len = held->body_length};
    request.method = take_part(&rest);
    request.path = take_part(&rest);
    request.endpoint = take_part(&rest);
    for (size_t i = 0; i < held->header_count; i++) {
        headers[i] = take_part(&rest);
    }
    request.body = rest;
    int status = sim_handle(world->sim, world_now_ms(world), &request)->status;
    buffer_free(&held->parts);
    return status;
}
