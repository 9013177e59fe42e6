#include "serve/events/feed.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUND_EVERY_MS = 1000,
    SHIPMENT_BYTES = 256 << 10,
    TOKEN_SIZE = 1025,
    /* Listeners get this long to take a shipment before the others go on without them. */
    PATIENCE_MS = 2000,
    /* A long round gives up its claim this often, so that other reads get their turn. */
    LONGEST_CLAIM_MS = 5000,
    /* With this many feeds in a namespace, quick listeners wait for slow ones. */
    MOST_SPLIT_FEEDS = 32
};

/* The feeds of one namespace. */
struct channel {
    struct table_entry entry;
    struct api *api;
    struct endpoint *endpoint;
    struct event *round_timer;
    LIST_HEAD(, feed) feeds;
    size_t feed_count;
    char ns[];
};

enum feed_state {
    FEED_RESTING,
    FEED_CLAIMING,
    FEED_READING,
    FEED_SHIPPING
};

struct feed {
    struct channel *channel;
    LIST_ENTRY(feed) link;
    LIST_HEAD(, listener) listeners;
    size_t behind; /* how many of them have yet to take the last shipment */
    enum feed_state state;
    struct event *wake; /* the claim was granted, the read is done, or patience has run out */
    /* It covers what the follower has read ahead, from the start of a round to its end. */
    struct claim claim;
    int64_t claimed_tick;
    int64_t current_tick; /* 0, or when it was last known to have nothing older to deliver */
    char token[TOKEN_SIZE];
    bool is_at_token; /* it was made from that token, and has shipped nothing */

    /* The store's thread's, in FEED_READING. */
    actstore_stream *stream;
    struct shipment *shipment;
    actstore_error *error;
    bool ends_round;
    bool has_lost; /* the follower has moved past a record that is not in the shipment */
    atomic_bool is_deserted;
};

static void on_wake(evutil_socket_t fd, short events, void *user);
static void on_round_due(evutil_socket_t fd, short events, void *user);

/* ---- Channels and feeds ---- */

static void channel_free_if_unused(struct channel *channel)
{
    if (channel->feed_count == 0) {
        table_remove(&channel->api->channels, &channel->entry);
        event_free(channel->round_timer);
        endpoint_release(channel->endpoint);
        free(channel);
    }
}

static struct channel *channel_of(struct api *api, struct endpoint *endpoint, const char *ns)
{
    struct table_entry *entry = table_find(&api->channels, ns);
    if (entry) {
        return CONTAINER_OF(entry, struct channel, entry);
    }
    size_t ns_size = strlen(ns) + 1;
    struct channel *channel = calloc(1, sizeof *channel + ns_size);
    struct event *timer =
        channel ? event_new(endpoint_base(endpoint), -1, EV_PERSIST, on_round_due, channel) : NULL;
    if (!timer || !table_add(&api->channels, &channel->entry, memcpy(channel->ns, ns, ns_size))) {
        if (timer) {
            event_free(timer);
        }
        free(channel);
        return NULL;
    }
    channel->api = api;
    channel->endpoint = endpoint;
    channel->round_timer = timer;
    struct timeval period = timeval_of(ROUND_EVERY_MS);
    event_add(timer, &period);
    event_active(timer, EV_TIMEOUT, 0);
    endpoint_hold(endpoint);
    return channel;
}

/* A batch is one record, so that each event gets an id of its own. */
static actstore_error *follow(const struct channel *channel, struct starting_point point,
                              actstore_stream **out)
{
    char since[sizeof "-9223372036854775808"] = "";
    char bound[sizeof since];
    if (point.since_ms >= 0) {
        snprintf(since, sizeof since, "%" PRId64, point.since_ms);
    }
    snprintf(bound, sizeof bound, "%zu", lane_bound(LANE_MEDIUM));
    actstore_query *query = NULL;
    actstore_error *error = NULL;
    if (actstore_query_new(channel->ns, &query, &error) == ACTSTORE_OK &&
        actstore_query_set(query, "since", since, &error) == ACTSTORE_OK &&
        actstore_query_set(query, "limit", "1", &error) == ACTSTORE_OK &&
        actstore_query_set(query, "max_bytes", bound, &error) == ACTSTORE_OK) {
        actstore_follow(channel->api->store, query, point.token, out, &error);
    }
    actstore_query_free(query);
    return error;
}

/* Without memory the last token stays, which at worst repeats records. */
static void note_token(struct feed *feed)
{
    const char *token = NULL;
    if (actstore_stream_short_token(feed->stream, &token, NULL) == ACTSTORE_OK) {
        snprintf(feed->token, sizeof feed->token, "%s", token);
    }
}

static void on_granted(struct claim *claim)
{
    event_active(CONTAINER_OF(claim, struct feed, claim)->wake, 0, 0);
}

static actstore_error *feed_new(struct channel *channel, struct starting_point point,
                                struct feed **out)
{
    actstore_stream *stream = NULL;
    actstore_error *error = follow(channel, point, &stream);
    struct feed *feed = error ? NULL : calloc(1, sizeof *feed);
    struct event *wake = feed ? evtimer_new(endpoint_base(channel->endpoint), on_wake, feed) : NULL;
    if (!wake) {
        actstore_stream_free(stream);
        free(feed);
        return error ? error : error_no_memory();
    }
    feed->channel = channel;
    feed->stream = stream;
    feed->wake = wake;
    feed->claim.on_granted = on_granted;
    note_token(feed);
    LIST_INSERT_HEAD(&channel->feeds, feed, link);
    channel->feed_count++;
    *out = feed;
    return NULL;
}

/* Only when it has no listener, and is not reading. */
static void feed_free(struct feed *feed)
{
    struct channel *channel = feed->channel;
    LIST_REMOVE(feed, link);
    channel->feed_count--;
    claim_end(&feed->claim);
    shipment_release(feed->shipment);
    event_free(feed->wake);
    actstore_stream_free(feed->stream);
    actstore_error_free(feed->error);
    free(feed);
    channel_free_if_unused(channel);
}

static void attach(struct listener *listener, struct feed *feed)
{
    listener->feed = feed;
    feed->behind += listener->is_behind;
    LIST_INSERT_HEAD(&feed->listeners, listener, link);
}

static void detach(struct listener *listener)
{
    listener->feed->behind -= listener->is_behind;
    LIST_REMOVE(listener, link);
}

/* ---- Reading ---- */

static void on_batch(actstore_status status, actstore_result *batch, actstore_error *error,
                     void *user);

static void read_batch(struct feed *feed)
{
    actstore_error *error = NULL;
    if (actstore_stream_next_async(feed->stream, on_batch, feed, NULL, &error) != ACTSTORE_OK) {
        feed->error = error;
        event_active(feed->wake, 0, 0);
    }
}

/* On the store's I/O thread, which goes on by itself until the shipment is full. */
static void on_batch(actstore_status status, actstore_result *batch, actstore_error *error,
                     void *user)
{
    (void)status;
    struct feed *feed = user;
    struct span record = {0};
    const char *token = NULL;
    feed->error = error;
    feed->ends_round = batch && actstore_result_more(batch) == ACTSTORE_MORE_NO;
    if (batch && (record.data = actstore_result_item(batch, 0, &record.length))) {
        feed->has_lost = actstore_stream_short_token(feed->stream, &token, NULL) != ACTSTORE_OK ||
                         !shipment_add(feed->shipment, record, token);
    }
    actstore_result_free(batch);
    if (error || feed->ends_round || feed->has_lost || feed->is_deserted ||
        shipment_bytes(feed->shipment) >= SHIPMENT_BYTES) {
        event_active(feed->wake, 0, 0);
    } else {
        read_batch(feed);
    }
}

static void rest(struct feed *feed)
{
    claim_end(&feed->claim);
    feed->state = FEED_RESTING;
}

static void read_shipment(struct feed *feed)
{
    feed->shipment = shipment_new();
    if (!feed->shipment) {
        rest(feed);
        return;
    }
    feed->state = FEED_READING;
    feed->ends_round = false;
    read_batch(feed);
}

static bool is_current(const struct feed *feed)
{
    return feed->current_tick && clock_tick() - feed->current_tick <= 3 * (int64_t)ROUND_EVERY_MS;
}

/* A feed that keeps up reads little. One that is behind may read ahead as much as it is allowed. */
static void claim_memory(struct feed *feed)
{
    const struct channel *channel = feed->channel;
    feed->state = FEED_CLAIMING;
    if (!claim_begin(&feed->claim, &channel->api->budget,
                     is_current(feed) ? LANE_SMALL : LANE_MEDIUM, channel->ns)) {
        rest(feed);
    } else if (feed->claim.granted) {
        event_active(feed->wake, 0, 0);
    }
}

static void on_round_due(evutil_socket_t fd, short events, void *user)
{
    (void)fd;
    (void)events;
    struct channel *channel = user;
    for (struct feed *feed = LIST_FIRST(&channel->feeds); feed; feed = LIST_NEXT(feed, link)) {
        if (feed->state == FEED_RESTING) {
            claim_memory(feed);
        }
    }
}

/* ---- Giving up memory ---- */

/* The shipment lives until its slowest listener has taken it, so that is who pays from here on. */
static void pass_claim_to_shipment(struct feed *feed)
{
    if (feed->claim.granted && feed->shipment) {
        claim_resize(&feed->claim, shipment_bytes(feed->shipment));
        feed->shipment->claim = feed->claim;
        feed->claim = (struct claim){.on_granted = on_granted};
    }
}

/* A whole token holds the follower's place exactly, but not what it has read ahead. */
static struct starting_point place_of(struct feed *feed)
{
    struct starting_point point = {.since_ms = -1};
    actstore_stream_token(feed->stream, &point.token, NULL);
    return point;
}

static void drop_read_ahead(struct feed *feed)
{
    struct starting_point point = feed->claim.granted ? place_of(feed) : (struct starting_point){0};
    actstore_stream *stream = NULL;
    actstore_error_free(point.token ? follow(feed->channel, point, &stream) : NULL);
    if (stream) {
        actstore_stream_free(feed->stream);
        feed->stream = stream;
        feed->current_tick = 0;
        pass_claim_to_shipment(feed);
    }
}

/* ---- Shipping ---- */

static void await_listeners(struct feed *feed)
{
    struct timeval patience = timeval_of(feed->behind ? PATIENCE_MS : 0);
    feed->state = FEED_SHIPPING;
    evtimer_add(feed->wake, &patience);
}

/* A failure that may pass loses nothing, and the next round tries again. */
static bool report_failure(struct feed *feed)
{
    struct api *api = feed->channel->api;
    actstore_status status = actstore_error_status(feed->error);
    bool is_final = !actstore_error_retriable(feed->error);
    char subject[sizeof "following namespace '' failed" + 256];
    snprintf(subject, sizeof subject, "following namespace '%s' failed", feed->channel->ns);
    struct log_limit *limit = &api->store_logs[status % STATUS_COUNT];
    limit->log = api->log;
    log_limited(limit, subject, actstore_error_message(feed->error));
    return is_final;
}

static void ship(struct feed *feed)
{
    bool has_failed = feed->has_lost || (feed->error && report_failure(feed));
    feed->is_at_token = false;
    if (!feed->has_lost) {
        note_token(feed);
    }
    for (struct listener *listener = LIST_FIRST(&feed->listeners); listener;
         listener = LIST_NEXT(listener, link)) {
        if (listener->take(listener, feed->shipment) && !listener->is_behind) {
            listener->is_behind = true;
            feed->behind++;
        }
        if (has_failed) {
            listener->fail(listener);
        }
    }
    feed->is_deserted |= has_failed;
    if (feed->ends_round) {
        feed->current_tick = clock_tick();
        pass_claim_to_shipment(feed);
    } else if (feed->error) {
        drop_read_ahead(feed);
    } else {
        claim_resize(&feed->claim, lane_bound(LANE_MEDIUM));
    }
    await_listeners(feed);
}

static void split_off_slow_listeners(struct feed *feed)
{
    struct starting_point point = place_of(feed);
    struct feed *slow = NULL;
    actstore_error_free(point.token ? feed_new(feed->channel, point, &slow) : NULL);
    if (!slow) {
        return;
    }
    for (struct listener *listener = LIST_FIRST(&feed->listeners), *next; listener;
         listener = next) {
        next = LIST_NEXT(listener, link);
        if (listener->is_behind) {
            detach(listener);
            attach(listener, slow);
        }
    }
    await_listeners(slow);
}

static bool has_quick_listener(const struct feed *feed)
{
    const struct listener *listener = LIST_FIRST(&feed->listeners);
    while (listener && listener->is_behind) {
        listener = LIST_NEXT(listener, link);
    }
    return listener;
}

static bool absorb(struct feed *feed, struct feed *other)
{
    if (!actstore_stream_can_replace(feed->stream, other->stream)) {
        return false;
    }
    for (struct listener *listener; (listener = LIST_FIRST(&other->listeners));) {
        detach(listener);
        attach(listener, feed);
    }
    feed_free(other);
    return true;
}

/* May free the feed. */
static void merge(struct feed *feed)
{
    for (struct feed *other = LIST_FIRST(&feed->channel->feeds), *next; other; other = next) {
        next = LIST_NEXT(other, link);
        if (other != feed && other->state == FEED_RESTING && !other->is_deserted &&
            !absorb(feed, other) && absorb(other, feed)) {
            return;
        }
    }
}

static void end_shipping(struct feed *feed)
{
    if (feed->behind > 0 || clock_tick() - feed->claimed_tick > LONGEST_CLAIM_MS) {
        drop_read_ahead(feed);
    }
    if (feed->behind > 0 && has_quick_listener(feed) &&
        feed->channel->feed_count < MOST_SPLIT_FEEDS) {
        split_off_slow_listeners(feed);
    }
    shipment_release(feed->shipment);
    feed->shipment = NULL;
    if (feed->behind > 0) {
        await_listeners(feed);
    } else if (feed->ends_round || feed->error || feed->is_deserted) {
        actstore_error_free(feed->error);
        feed->error = NULL;
        rest(feed);
        if (!feed->is_deserted) {
            merge(feed);
        }
    } else if (feed->claim.granted) {
        read_shipment(feed);
    } else {
        claim_memory(feed);
    }
}

static void on_wake(evutil_socket_t fd, short events, void *user)
{
    (void)fd;
    (void)events;
    struct feed *feed = user;
    if (LIST_EMPTY(&feed->listeners)) {
        feed_free(feed);
    } else if (feed->state == FEED_CLAIMING && !feed->is_deserted) {
        feed->claimed_tick = clock_tick();
        read_shipment(feed);
    } else if (feed->state == FEED_READING) {
        ship(feed);
    } else if (feed->state == FEED_SHIPPING) {
        end_shipping(feed);
    }
}

/* ---- Listeners ---- */

/* A new listener may be given a few records that arrived just before it. A feed that has read may
 * be further on than its short token shows, so a listener with that token cannot join it. */
static struct feed *find_feed(struct channel *channel, struct starting_point point)
{
    for (struct feed *feed = LIST_FIRST(&channel->feeds); feed; feed = LIST_NEXT(feed, link)) {
        bool fits = point.token ? feed->is_at_token && strcmp(feed->token, point.token) == 0
                                : point.since_ms < 0 && is_current(feed);
        if (fits && !feed->is_deserted) {
            return feed;
        }
    }
    return NULL;
}

actstore_error *listener_join(struct listener *listener, struct api *api, struct endpoint *endpoint,
                              const char *ns, struct starting_point point)
{
    struct channel *channel = channel_of(api, endpoint, ns);
    if (!channel) {
        return error_no_memory();
    }
    struct feed *feed = find_feed(channel, point);
    if (!feed) {
        actstore_error *error = feed_new(channel, point, &feed);
        if (!feed) {
            channel_free_if_unused(channel);
            return error;
        }
        feed->is_at_token = point.token && strcmp(point.token, feed->token) == 0;
        feed->current_tick = point.token || point.since_ms >= 0 ? 0 : clock_tick();
    }
    attach(listener, feed);
    return NULL;
}

void listener_has_drained(struct listener *listener)
{
    struct feed *feed = listener->feed;
    if (listener->is_behind) {
        listener->is_behind = false;
        if (--feed->behind == 0) {
            await_listeners(feed);
        }
    }
}

void listener_leave(struct listener *listener)
{
    struct feed *feed = listener->feed;
    listener_has_drained(listener);
    detach(listener);
    if (LIST_EMPTY(&feed->listeners)) {
        feed->is_deserted = true;
        if (feed->state != FEED_READING) {
            feed_free(feed);
        }
    }
}

const char *listener_token(const struct listener *listener)
{
    return listener->feed->token;
}
