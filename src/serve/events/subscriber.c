#include "serve/events/subscriber.h"

#include "serve/events/feed.h"

#include <stdio.h>
#include <stdlib.h>

#define EVENT_STREAM "text/event-stream"

enum {
    /* A heartbeat keeps proxies from closing an idle stream, and finds clients that are gone. */
    HEARTBEATS_IN_IDLE = 5,
    TOKEN_MAX_BYTES = 1024,
    /* Each costs the endpoint's thread a look at every record. */
    MOST_FILTERS = 100
};

/* One filter, shared by a namespace's subscribers that have it, so that each record is tried once.
 */
struct sieve {
    struct table_entry entry;
    actstore_query *query;
    size_t users;
    uint64_t sifted;      /* the serial number of the shipment that `wanted` is for */
    struct buffer wanted; /* a bool for each record */
    char key[];           /* the namespace, a newline, and the filter */
};

/* A stream can outlast its key, so that is checked again and again. */
struct recheck {
    struct question question; /* first, so that an answer leads back here */
    struct endpoint *endpoint;
    struct subscriber *subscriber; /* NULL once it has left */
};

struct subscriber {
    struct endpoint_stream stream;
    struct listener listener;
    struct api *api;
    struct endpoint *endpoint;
    struct sieve *sieve; /* NULL for every record */
    struct evbuffer *piece;
    struct event *heartbeat;
    struct recheck *recheck; /* NULL unless one is under way */
    char ns[NAME_MAX_BYTES + 1];
};

/* ---- Filters ---- */

static size_t sieves_of(const struct api *api, const char *ns)
{
    size_t count = 0;
    for (const struct table_entry *entry = api->sieves.newest; entry; entry = entry->older) {
        count += span_is((struct span){entry->key, strcspn(entry->key, "\n")}, ns);
    }
    return count;
}

static actstore_error *sieve_new(struct subscriber *self, const struct parameters *given,
                                 const struct buffer *key)
{
    if (sieves_of(self->api, self->ns) >= MOST_FILTERS) {
        return error_new(ACTSTORE_BUSY, "A namespace may follow at most %d different filters.",
                         MOST_FILTERS);
    }
    struct sieve *sieve = calloc(1, sizeof *sieve + key->length + 1);
    if (!sieve) {
        return error_no_memory();
    }
    actstore_error *error = NULL;
    actstore_query_new(self->ns, &sieve->query, &error);
    error = error ? error : parameters_apply(given, sieve->query);
    if (!error &&
        !table_add(&self->api->sieves, &sieve->entry, memcpy(sieve->key, key->data, key->length))) {
        error = error_no_memory();
    }
    if (error) {
        actstore_query_free(sieve->query);
        free(sieve);
        return error;
    }
    self->sieve = sieve;
    return NULL;
}

static actstore_error *choose_sieve(struct subscriber *self, const struct parameters *given)
{
    struct buffer key = {0};
    bool filters = given->name[0];
    buffer_printf(&key, "%s\n%s", self->ns, given->name);
    for (enum extra extra = 0; extra < EXTRA_CURSOR; extra++) {
        filters |= given->extras[extra][0] != '\0';
        buffer_printf(&key, "\n%zu:%s", strlen(given->extras[extra]), given->extras[extra]);
    }
    actstore_error *error = key.failed ? error_no_memory() : NULL;
    struct table_entry *entry = error ? NULL : table_find(&self->api->sieves, key.data);
    if (entry) {
        self->sieve = CONTAINER_OF(entry, struct sieve, entry);
    } else if (filters && !error) {
        error = sieve_new(self, given, &key);
    }
    if (self->sieve) {
        self->sieve->users++;
    }
    buffer_free(&key);
    return error;
}

static void sieve_release(struct api *api, struct sieve *sieve)
{
    if (sieve && --sieve->users == 0) {
        table_remove(&api->sieves, &sieve->entry);
        actstore_query_free(sieve->query);
        buffer_free(&sieve->wanted);
        free(sieve);
    }
}

/* False without memory. */
static bool sift(struct sieve *sieve, const struct shipment *shipment)
{
    if (sieve->sifted != shipment->serial) {
        sieve->sifted = shipment->serial;
        buffer_clear(&sieve->wanted);
        for (size_t i = 0; i < shipment_count(shipment); i++) {
            struct span record = shipment_record(shipment, i);
            int matches = actstore_query_matches(sieve->query, record.data, record.length);
            sieve->wanted.failed |= matches < 0;
            buffer_append(&sieve->wanted, &(bool){matches > 0}, sizeof(bool));
        }
    }
    return !sieve->wanted.failed;
}

/* ---- Sending ---- */

/* The client connects again, with the id of the last event that it got. */
static void on_feed_failed(struct listener *listener)
{
    endpoint_stream_end(&CONTAINER_OF(listener, struct subscriber, listener)->stream);
}

static bool on_shipment(struct listener *listener, struct shipment *shipment)
{
    struct subscriber *self = CONTAINER_OF(listener, struct subscriber, listener);
    struct sieve *sieve = self->sieve;
    if ((sieve && !sift(sieve, shipment)) ||
        !shipment_lend(shipment, sieve ? (const bool *)sieve->wanted.data : NULL, self->piece)) {
        on_feed_failed(listener);
    }
    bool has_events = evbuffer_get_length(self->piece) > 0;
    if (has_events) {
        endpoint_stream_send(&self->stream, self->piece);
    }
    return has_events;
}

/* An id without data is no event, but it moves the place that the client resumes from. */
static void send_place(struct subscriber *self)
{
    if (evbuffer_add_printf(self->piece, "id: %s\n\n", listener_token(&self->listener)) > 0) {
        endpoint_stream_send(&self->stream, self->piece);
    }
}

static void on_drained(struct endpoint_stream *stream)
{
    listener_has_drained(&CONTAINER_OF(stream, struct subscriber, stream)->listener);
}

/* ---- Staying and leaving ---- */

/* While nobody can tell whose key it is, the last answer stands. */
static void on_rechecked(struct question *question, enum identity identity, const char *ns)
{
    struct recheck *recheck = (struct recheck *)question;
    struct subscriber *self = recheck->subscriber;
    if (self) {
        self->recheck = NULL;
        if (identity != IDENTITY_UNDECIDED && (!ns || strcmp(ns, self->ns) != 0)) {
            endpoint_stream_end(&self->stream);
        }
    }
    endpoint_release(recheck->endpoint);
    free(recheck);
}

static void on_heartbeat(evutil_socket_t fd, short events, void *user)
{
    (void)fd;
    (void)events;
    struct subscriber *self = user;
    send_place(self);
    if (!self->recheck && (self->recheck = malloc(sizeof *self->recheck))) {
        *self->recheck = (struct recheck){{.answer = on_rechecked}, self->endpoint, self};
        endpoint_hold(self->endpoint);
        api_identify(self->api, self->stream.request, &self->recheck->question);
    }
}

static void subscriber_free(struct subscriber *self)
{
    if (self->listener.feed) {
        listener_leave(&self->listener);
    }
    if (self->recheck) {
        self->recheck->subscriber = NULL;
    }
    if (self->heartbeat) {
        event_free(self->heartbeat);
    }
    if (self->piece) {
        evbuffer_free(self->piece);
    }
    sieve_release(self->api, self->sieve);
    free(self);
}

static void on_closed(struct endpoint_stream *stream)
{
    subscriber_free(CONTAINER_OF(stream, struct subscriber, stream));
}

/* ---- Subscribing ---- */

static actstore_error *join(struct subscriber *self, const struct parameters *given)
{
    const char *token =
        evhttp_find_header(evhttp_request_get_input_headers(self->stream.request), "Last-Event-ID");
    if (given->upto_ms >= 0) {
        return error_new(ACTSTORE_INVALID, "A stream of events has no end, so it takes no 'upto'.");
    }
    if (token && strlen(token) > TOKEN_MAX_BYTES) {
        return error_new(ACTSTORE_INVALID, "Last-Event-ID: it is longer than any event's id");
    }
    struct starting_point point = {token && token[0] ? token : NULL,
                                   given->has_since ? max_i64(given->since_ms, 0) : -1};
    actstore_error *error = choose_sieve(self, given);
    return error ? error
                 : error_context(
                       listener_join(&self->listener, self->api, self->endpoint, self->ns, point),
                       "Last-Event-ID");
}

static void refuse(const struct reply *reply, actstore_error *error)
{
    if (error_is(error, ACTSTORE_INVALID) || error_is(error, ACTSTORE_BUSY)) {
        reply_error(reply,
                    error_is(error, ACTSTORE_BUSY) ? HTTP_TOO_MANY_REQUESTS : HTTP_BADREQUEST,
                    actstore_error_message(error));
    } else {
        reply_error(reply, HTTP_SERVUNAVAIL, TEXT_UNAVAILABLE);
    }
    actstore_error_free(error);
}

void subscribe(struct api *api, const struct reply *reply, const char *ns,
               const struct parameters *parameters)
{
    struct subscriber *self = malloc(sizeof *self);
    if (!self) {
        refuse(reply, NULL);
        return;
    }
    *self = (struct subscriber){
        .stream = {.on_drained = on_drained, .on_closed = on_closed, .request = reply->request},
        .listener = {.take = on_shipment, .fail = on_feed_failed},
        .api = api,
        .endpoint = reply->endpoint,
        .piece = evbuffer_new(),
        .heartbeat = event_new(endpoint_base(reply->endpoint), -1, EV_PERSIST, on_heartbeat, self)};
    snprintf(self->ns, sizeof self->ns, "%s", ns);
    actstore_error *error =
        self->piece && self->heartbeat ? join(self, parameters) : error_no_memory();
    if (error) {
        subscriber_free(self);
        refuse(reply, error);
        return;
    }
    reply_header(reply, "Cache-Control", "no-store");
    reply_header(reply, "X-Accel-Buffering", "no"); /* nginx would hold events back */
    if (evhttp_request_get_command(reply->request) == EVHTTP_REQ_HEAD ||
        !endpoint_stream_begin(reply->endpoint, &self->stream, EVENT_STREAM)) {
        subscriber_free(self);
        endpoint_reply(reply->endpoint, reply->request, HTTP_OK, EVENT_STREAM);
        return;
    }
    struct timeval period =
        timeval_of(min_i64(api->idle_s * SECOND_MS / HEARTBEATS_IN_IDLE, 15 * SECOND_MS));
    event_add(self->heartbeat, &period);
    send_place(self);
}
