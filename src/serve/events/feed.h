/* Lets the clients that follow one namespace share their reads of the store.
 *
 * A *feed* is one of the library's followers, without a filter, and the *listeners* that get what
 * it reads. Most namespaces have one feed. A client that resumes from an event's id, or asks for
 * stored records first, is at another place, and so gets a feed of its own. All feeds of a
 * namespace begin their rounds together, and two that have come to the same place are merged.
 *
 * A feed reads no further until its listeners have taken the last shipment, so nothing piles up and
 * nothing is lost. Listeners that hold up the others are moved to a copy of the feed, which goes at
 * their pace, and is merged again if they catch up.
 *
 * Everything runs on the endpoint's thread, except where it says otherwise. */
#pragma once

#include "serve/api.h"
#include "serve/events/shipment.h"

struct listener {
    /* Is lent each shipment, which may be empty. Returns true if it has sent something, and then
     * calls listener_has_drained when that has gone. */
    bool (*take)(struct listener *listener, struct shipment *shipment);
    /* Its feed can go on no further. It must leave, but not inside this call. */
    void (*fail)(struct listener *listener);

    /* Private to feed.c. */
    struct feed *feed;
    bool is_behind;
    LIST_ENTRY(listener) link;
};

/* Where a listener begins. With neither, it gets what arrives from now on. */
struct starting_point {
    const char *token; /* NULL, or the id of an event */
    int64_t since_ms;  /* -1, or first the stored records that start from this time */
};

/* ACTSTORE_INVALID for a token that is not one of this namespace. */
actstore_error *listener_join(struct listener *listener, struct api *api, struct endpoint *endpoint,
                              const char *ns, struct starting_point point);
void listener_leave(struct listener *listener);
void listener_has_drained(struct listener *listener);
/* The id that resumes after all that the listener has been given. Lent until the loop turns. */
const char *listener_token(const struct listener *listener);
