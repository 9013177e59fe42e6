/* What a handle knows of a container: its definition, its ranges and its session.
 *
 * Reading the definition and the ranges before every request would cost more than the requests, so
 * they are cached. One read at a time serves everybody who needs the same thing, and an entry that
 * is getting old is read again in the background, so that a busy handle never waits.
 *
 * Somebody may delete the container and create it anew under the same name. Each such life is an
 * incarnation, told apart by its resource id. Nothing of one is valid in the next: its range ids
 * name other keys, and no replica will ever reach its session tokens, so reads would be refused for
 * good. Most replies name their incarnation. When one shows another, everything is dropped and
 * `recreations` grows, which tells work in progress to start over.
 *
 * Some replies name none: a 304, a 404 or a 409 may not. An idle handle can therefore miss a new
 * incarnation until its definition is read again, which `plan.cache_ms` bounds. */
#pragma once

#include "backend/cosmos/rest/definition.h"

void container_init(struct container *container, struct client *client, struct container_plan plan);
/* Only when nothing is in flight. */
void container_close(struct container *container);

/* Finishes `wait->call` once the container has what `needs` asks for. With NEED_LAYOUT, a missing
 * container is ACTSTORE_SETUP. */
void container_await(struct container *container, struct container_wait *wait, unsigned needs);
/* Whether the definition is within `plan.cache_ms`. Past half of that, starts reading it again. */
bool container_defined(struct container *container);
/* Whether there is a layout. If there is none, or it is old, starts reading it. */
bool container_known(struct container *container);
/* The range that holds a partition key, or NULL while that is unknown. */
const struct range *container_range_of(struct container *container, struct span key);

/* Starts reading something again, unless that was only just done. */
void container_refresh(struct container *container, enum metadata_kind kind);
/* There is a sign of a split. The ranges stay in use until they have been read again. */
void container_suspect_ranges(struct container *container);
/* The service says that this range is gone. */
void container_retire(struct container *container, const char *range_id);

/* For those who read the metadata. */

/* Takes a definition that was asked for at `asked_tick`, in place of any that is being read. */
void container_define(struct container *container, const struct definition *definition,
                      int64_t asked_tick);

/* Takes over a sealed map. */
void container_set_ranges(struct container *container, struct range_map *ranges,
                          int64_t asked_tick);
/* Those who still lack what was read get a copy of `error`, or wait on if it is NULL. */
void container_read_ended(struct container *container, enum metadata_kind kind,
                          const actstore_error *error);
void container_account_read_ended(struct container *container);
/* The read goes on after `delay_ms`. Those who cannot wait that long get a copy of `error`. */
void container_read_throttled(struct container *container, enum metadata_kind kind,
                              const actstore_error *error, int64_t delay_ms);

/* What replies show of the incarnation. */

/* It is no longer the one that we knew. */
void container_forget(struct container *container);
void container_saw_missing(struct container *container);
/* The container served a request. `resource_id` is what the reply called it, and may be empty. */
void container_saw(struct container *container, struct span resource_id);
/* A 404 left open whether the document or the container is missing. Await NEED_RECENT next. */
void container_saw_ambiguous_miss(struct container *container);

/* The session as text that names its incarnation, and back. Another incarnation's is ignored. */
void container_export_session(const struct container *container, struct buffer *out);
actstore_error *container_import_session(struct container *container, struct span text);
/* For when no replica catches up with the session. One that 0.1.0 stored names no incarnation, and
 * neither may a first reply. */
void container_drop_unverified_session(struct container *container);

static inline bool container_has_layout(const struct container *container)
{
    return container->ranges.count > 0 && container->definition.incarnation > 0;
}

/* Whether what was known when the wait ended has since been dropped. */
static inline bool container_changed(const struct container_wait *wait)
{
    return wait->recreations != wait->container->recreations;
}
