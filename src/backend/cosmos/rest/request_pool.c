/* Requests are recycled with their buffers, so a steady load allocates almost nothing. */
#include "backend/cosmos/rest/request.h"

#include <stdlib.h>

#define SPARES_MAX 128
#define SPARE_BUFFER_MAX_BYTES 8192
/* This many spares may keep the room for a page of documents, as malloc would hand it back to the
 * kernel, and every query would fault it in again. */
#define ROOMY_SPARES_MAX 8
#define ROOMY_BUFFER_MAX_BYTES ((size_t)512 << 10)

static void each_buffer(struct request *request, void (*visit)(struct buffer *buffer))
{
    struct buffer *buffers[] = {&request->id,
                                &request->key,
                                &request->headers,
                                &request->body,
                                &request->link,
                                &request->url,
                                &request->wire_headers,
                                &request->exchange.reply_headers,
                                &request->exchange.reply};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        visit(buffers[i]);
    }
}

static void recycle(struct buffer *buffer)
{
    if (buffer->capacity > SPARE_BUFFER_MAX_BYTES) {
        buffer_free(buffer);
    } else {
        buffer_clear(buffer);
    }
}

static void recycle_roomy(struct buffer *buffer)
{
    if (buffer->length > SPARE_BUFFER_MAX_BYTES && buffer->capacity <= ROOMY_BUFFER_MAX_BYTES) {
        buffer_clear(buffer);
    } else {
        recycle(buffer);
    }
}

struct request *request_new(struct container *container, enum request_kind kind, struct call call)
{
    struct client *client = container->client;
    struct request *request = client->spare;
    if (request) {
        client->spare = request->next_spare;
        client->spare_count--;
    } else {
        request = calloc(1, sizeof *request);
    }
    if (request) {
        request->call = call;
        request->container = container;
        request->kind = kind;
        request->urgent = false;
        request->room = NULL;
        request->exchange.likely_reply_bytes = 0;
        request->range_id[0] = '\0';
    }
    return request;
}

static void destroy(struct request *request)
{
    each_buffer(request, buffer_free);
    free(request);
}

void request_free(struct request *request)
{
    if (!request) {
        return;
    }
    struct client *client = request->container->client;
    if (client->spare_count == SPARES_MAX) {
        destroy(request);
        return;
    }
    each_buffer(request, client->spare_count < ROOMY_SPARES_MAX ? recycle_roomy : recycle);
    request->next_spare = client->spare;
    client->spare = request;
    client->spare_count++;
}

void request_free_spares(struct client *client)
{
    while (client->spare) {
        struct request *request = client->spare;
        client->spare = request->next_spare;
        destroy(request);
    }
    client->spare_count = 0;
}
