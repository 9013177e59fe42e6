/* actstore_queue: what would be a callback on one of our threads becomes an event that the host
 * takes on its own. */
#pragma once

#include "base/error.h"

/* An event, made before it is needed so that posting it cannot fail. It keeps its queue alive. */
struct envelope;

/* `message` is copied, and may be NULL. Fails without memory, or if the queue is inherited. */
actstore_error *envelope_new(actstore_queue *queue, const char *message, struct envelope **out);
/* Any thread. Takes over the envelope, and the event's result and error. */
void envelope_post(struct envelope *envelope, actstore_event event);
/* For one that was not posted. Accepts NULL. */
void envelope_free(struct envelope *envelope);
