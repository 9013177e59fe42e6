#include "backend/cosmos/rest/container.h"

#include "backend/cosmos/rest/account.h"
#include "backend/cosmos/rest/breaker.h"
#include "backend/cosmos/rest/failure.h"

#include <stdio.h>

#define LAYOUT_FRESH_MS (5 * MINUTE_MS)
#define COOLDOWN_MS SECOND_MS
/* The least time between two fresh starts, should replies keep contradicting what was read. */
#define FORGET_SPACING_MS 100
/* Leads an exported session. It has the form of a range's token, which 0.1.0 reads and ignores. */
#define SESSION_LABEL "incarnation:0#"

static int64_t current_tick(const struct container *container)
{
    return runtime_tick(container->client->runtime);
}

/* ---- The definition and the ranges ---- */

/* Whether a wait with these needs must still wait for this kind. */
static bool lacks(const struct container *container, enum metadata_kind kind, unsigned needs)
{
    const struct metadata *metadata = &container->metadata[kind];
    if (kind == METADATA_RANGES) {
        return (needs & NEED_LAYOUT) && !metadata->known;
    }
    int64_t age_ms = current_tick(container) - metadata->asked_tick;
    return !metadata->known || ((needs & NEED_RECENT) && age_ms > container->plan.cache_ms) ||
           ((needs & NEED_LAYOUT) && container->definition.incarnation == 0);
}

/* Starts the read unless one is under way. False without memory. */
static bool load(struct container *container, enum metadata_kind kind)
{
    return container->metadata[kind].request ||
           container->client->loader.read_container(container, kind);
}

void container_refresh(struct container *container, enum metadata_kind kind)
{
    if (!container->client->runtime->stopping &&
        current_tick(container) >= container->metadata[kind].cooldown_tick) {
        load(container, kind);
    }
}

static void refresh_if_older(struct container *container, enum metadata_kind kind, int64_t age_ms)
{
    const struct metadata *metadata = &container->metadata[kind];
    if (!metadata->known || current_tick(container) - metadata->asked_tick > age_ms) {
        container_refresh(container, kind);
    }
}

bool container_defined(struct container *container)
{
    refresh_if_older(container, METADATA_DEFINITION, container->plan.cache_ms / 2);
    return !lacks(container, METADATA_DEFINITION, NEED_RECENT);
}

bool container_known(struct container *container)
{
    refresh_if_older(container, METADATA_DEFINITION, LAYOUT_FRESH_MS);
    refresh_if_older(container, METADATA_RANGES, LAYOUT_FRESH_MS);
    return container_has_layout(container);
}

const struct range *container_range_of(struct container *container, struct span key)
{
    char epk[EPK_SIZE];
    if (!container_known(container) || !epk_of(key, container->definition.hash_version, epk)) {
        return NULL;
    }
    return range_map_holding(&container->ranges, epk);
}

void container_suspect_ranges(struct container *container)
{
    container->metadata[METADATA_RANGES].asked_tick = -FOREVER_MS;
    container_refresh(container, METADATA_RANGES);
}

void container_retire(struct container *container, const char *range_id)
{
    if (range_map_find(&container->ranges, range_id)) {
        container->metadata[METADATA_RANGES].known = false;
        snprintf(container->retired_id, sizeof container->retired_id, "%s", range_id);
    }
    container_suspect_ranges(container);
}

void container_set_ranges(struct container *container, struct range_map *ranges, int64_t asked_tick)
{
    range_map_free(&container->ranges);
    container->ranges = *ranges;
    *ranges = (struct range_map){0};
    container->retired_id[0] = '\0';
    container->metadata[METADATA_RANGES].known = true;
    container->metadata[METADATA_RANGES].asked_tick = asked_tick;
}

/* ---- Waiting ---- */

static void release(struct container_wait *wait, actstore_error *error)
{
    TAILQ_REMOVE(&wait->container->waiting, wait, link);
    wait->recreations = wait->container->recreations;
    call_finish(&wait->call, error);
}

/* Ends the wait, or starts reading what it lacks. */
static void release_or_load(struct container_wait *wait)
{
    bool lacking = (wait->needs & NEED_ACCOUNT) && account_is_awaited(wait->container->client);
    for (enum metadata_kind kind = 0; kind < METADATA_KINDS; kind++) {
        if (lacks(wait->container, kind, wait->needs)) {
            lacking = true;
            if (!load(wait->container, kind)) {
                release(wait, error_no_memory());
                return;
            }
        }
    }
    if (!lacking) {
        release(wait, NULL);
    }
}

static void on_interrupted(struct call *call, actstore_error *why)
{
    struct container_wait *wait = CONTAINER_OF(call, struct container_wait, call);
    const struct metadata *metadata = wait->container->metadata;
    const struct request *read = metadata[METADATA_DEFINITION].request
                                     ? metadata[METADATA_DEFINITION].request
                                     : metadata[METADATA_RANGES].request;
    release(wait, read ? failure_explain_timeout(read, why) : why);
}

void container_await(struct container *container, struct container_wait *wait, unsigned needs)
{
    /* For the reads that these start in the background. */
    if (needs & NEED_RECENT) {
        container_defined(container);
    }
    if (needs & NEED_LAYOUT) {
        container_known(container);
    }
    wait->container = container;
    wait->needs = needs;
    TAILQ_INSERT_TAIL(&container->waiting, wait, link);
    call_wait(&wait->call, on_interrupted);
    actstore_error *refusal = breaker_refuse(container, wait->call.job);
    if (refusal) {
        release(wait, refusal);
    } else {
        release_or_load(wait);
    }
}

void container_read_ended(struct container *container, enum metadata_kind kind,
                          const actstore_error *error)
{
    container->metadata[kind].request = NULL;
    container->metadata[kind].cooldown_tick = current_tick(container) + COOLDOWN_MS;
    struct container_wait *next = NULL;
    for (struct container_wait *wait = TAILQ_FIRST(&container->waiting); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (error && lacks(container, kind, wait->needs)) {
            release(wait, error_copy(error));
        } else {
            release_or_load(wait);
        }
    }
}

void container_account_read_ended(struct container *container)
{
    struct container_wait *next = NULL;
    for (struct container_wait *wait = TAILQ_FIRST(&container->waiting); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (wait->needs & NEED_ACCOUNT) {
            release_or_load(wait);
        }
    }
}

void container_read_throttled(struct container *container, enum metadata_kind kind,
                              const actstore_error *error, int64_t delay_ms)
{
    struct container_wait *next = NULL;
    for (struct container_wait *wait = TAILQ_FIRST(&container->waiting); wait; wait = next) {
        next = TAILQ_NEXT(wait, link);
        if (lacks(container, kind, wait->needs) &&
            (wait->call.job->no_throttle_retry || delay_ms >= job_remaining_ms(wait->call.job))) {
            release(wait, error_copy(error));
        }
    }
}

/* ---- The incarnation ---- */

void container_forget(struct container *container)
{
    container->incarnation = INCARNATION_UNKNOWN;
    container->recreations++;
    session_clear(&container->session);
    container->session_unverified = false;
    container->definition = (struct definition){0};
    range_map_free(&container->ranges);
    container->retired_id[0] = '\0';
    for (enum metadata_kind kind = 0; kind < METADATA_KINDS; kind++) {
        container->metadata[kind].known = false;
        container->metadata[kind].cooldown_tick = 0;
        container->metadata[kind].superseded = true;
    }
    container->reads_from_tick = container->forgotten_tick + FORGET_SPACING_MS;
    container->forgotten_tick = current_tick(container);
}

static void set_incarnation(struct container *container, int64_t incarnation)
{
    if (container->incarnation != incarnation && container->incarnation != INCARNATION_UNKNOWN) {
        container_forget(container);
    }
    container->incarnation = incarnation;
}

void container_define(struct container *container, const struct definition *definition,
                      int64_t asked_tick)
{
    struct metadata *metadata = &container->metadata[METADATA_DEFINITION];
    if (metadata->known && asked_tick < metadata->asked_tick) {
        return;
    }
    /* If the container is still the same, whichever reply made us ask was a false alarm. */
    if (definition->incarnation > 0 && definition->incarnation == container->last_defined) {
        bool misnamed =
            container->incarnation > 0 && container->incarnation != definition->incarnation;
        if (misnamed && container->reply_ids == REPLY_IDS_UNTESTED) {
            container->reply_ids = REPLY_IDS_UNRELIABLE;
        }
        container->misses_omit_range |= container->checking_miss;
    }
    container->checking_miss = false;
    container->last_defined = definition->incarnation;
    set_incarnation(container, definition->incarnation);
    container->definition = *definition;
    metadata->known = true;
    metadata->asked_tick = asked_tick;
    metadata->superseded = true;
}

void container_saw_missing(struct container *container)
{
    set_incarnation(container, 0);
}

void container_saw(struct container *container, struct span resource_id)
{
    if (resource_id.length == 0 || container->reply_ids == REPLY_IDS_UNRELIABLE) {
        if (container->incarnation == 0) {
            container_forget(container);
        }
    } else if (span_is(resource_id, container->definition.resource_id)) {
        container->reply_ids = REPLY_IDS_RELIABLE;
    } else {
        set_incarnation(container, incarnation_of(resource_id));
    }
}

void container_saw_ambiguous_miss(struct container *container)
{
    if (container->definition.incarnation > 0 && !container->misses_omit_range &&
        !container->checking_miss) {
        container->checking_miss = true;
        container->metadata[METADATA_DEFINITION].known = false;
        container->metadata[METADATA_DEFINITION].superseded = true;
    }
}

/* ---- The session ---- */

void container_export_session(const struct container *container, struct buffer *out)
{
    if (container->incarnation > 0 && !session_is_empty(&container->session)) {
        buffer_printf(out, SESSION_LABEL "%lld,", (long long)container->incarnation);
    }
    session_export(&container->session, out);
}

actstore_error *container_import_session(struct container *container, struct span text)
{
    if (span_starts_with(text, SESSION_LABEL)) {
        struct span number = text_cut(&text, ',');
        int64_t incarnation = 0;
        text_cut(&number, '#');
        if (!json_integer(number, &incarnation) || incarnation <= 0) {
            return reply_damaged("a session token");
        }
        if (container->incarnation == INCARNATION_UNKNOWN) {
            container->incarnation = incarnation;
        } else if (container->incarnation != incarnation) {
            return NULL;
        }
    } else {
        container->session_unverified |= text.length > 0;
    }
    return session_merge(&container->session, text);
}

void container_drop_unverified_session(struct container *container)
{
    if (container->session_unverified) {
        runtime_log(container->client->runtime, ACTSTORE_LOG_WARNING,
                    "dropping a session that no replica of container %s has reached; it is "
                    "probably from before the container was created anew",
                    container->plan.name);
        session_clear(&container->session);
        container->session_unverified = false;
    }
}

void container_init(struct container *container, struct client *client, struct container_plan plan)
{
    *container = (struct container){.client = client,
                                    .plan = plan,
                                    .incarnation = INCARNATION_UNKNOWN,
                                    .forgotten_tick = -FOREVER_MS};
    TAILQ_INIT(&container->waiting);
    TAILQ_INIT(&container->breaker.waiting);
}

void container_close(struct container *container)
{
    session_clear(&container->session);
    range_map_free(&container->ranges);
}
