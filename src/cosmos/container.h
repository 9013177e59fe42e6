/* A container's layout, which is its definition and its ranges: one read at a time serves
 * everybody who needs it. */
#pragma once

#include "cosmos/client.h"

void container_init(struct container *container, struct client *client, struct container_plan plan);
/* Only when nothing is in flight. */
void container_close(struct container *container);

/* Finishes `wait->call` once the layout is known, and not known to be out of date. */
void container_await(struct container *container, struct layout_wait *wait);
/* Whether there is a layout. If there is none, or it is old, starts reading it. */
bool container_known(struct container *container);
/* The range that holds a partition key, or NULL while that is unknown. */
const struct range *container_range_of(struct container *container, struct span key);

/* Starts reading the layout again, unless that was only just done. */
void container_refresh(struct container *container);
/* The service says that this range is gone. */
void container_retire(struct container *container, const char *range_id);
/* The container was created anew, so its ranges and tokens mean nothing. */
void container_forget(struct container *container);

/* ACTSTORE_SETUP if the container has another partition key than its plan. */
actstore_error *definition_read(struct span json, const struct container_plan *plan,
                                struct definition *out);
