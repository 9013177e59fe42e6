#include "backend/cosmos/rest/account.h"

#define FRESH_MS (5 * MINUTE_MS)
#define RETRY_MS (10 * SECOND_MS)
/* Short enough that a request to a region that cannot be reached is still there to come back. */
#define COOLDOWN_MS 200

/* ---- What the account allows ---- */

static size_t count_write_regions(const struct reply *reply)
{
    struct json_cursor cursor;
    size_t count = 0;
    bool entered = reply_enter(reply, "writableLocations", &cursor);
    while (entered && json_next_element(&cursor)) {
        count += json_take(&cursor).data != NULL;
    }
    return count;
}

static void take_facts(struct client *client, const struct reply *reply)
{
    struct span level = json_inside(
        json_member(json_member(reply->body, "userConsistencyPolicy"), "defaultConsistencyLevel"));
    bool eventual = text_is_nocase(level, "Eventual");
    struct account_facts facts = {.honours_tokens =
                                      !eventual && !text_is_nocase(level, "ConsistentPrefix"),
                                  .multi_write = count_write_regions(reply) > 1};
    if (!facts.honours_tokens && (client->facts.honours_tokens || !client->has_read_account)) {
        runtime_log(client->runtime, ACTSTORE_LOG_INFO,
                    "the account has %s consistency, so the service does not let a handle ask for "
                    "its own writes; a read that a lagging replica answers is repeated, and paid "
                    "for again",
                    eventual ? "Eventual" : "ConsistentPrefix");
    }
    client->facts = facts;
}

/* ---- Where requests go ---- */

static void move(struct client *client, const struct endpoint *region, const char *why)
{
    if (strcmp(region->url, client->region.url) != 0) {
        client->region = *region;
        client->moved_tick = runtime_tick(client->runtime);
        runtime_log(client->runtime, ACTSTORE_LOG_INFO, "%s %s", why, region->url);
    }
}

/* Even an account with one region names a regional host, which a private endpoint or a mapped port
 * may not reach. So AccountEndpoint is left only if it refuses writes, or fails after the write
 * region has changed. The read that has just succeeded shows that it is there to come back to. */
static actstore_error *choose_region(struct client *client, struct span url)
{
    uint64_t hash = hash_bytes(url.data, url.length);
    if (!client->has_read_account) {
        client->first_write_region = hash;
    }
    bool away = strcmp(client->region.url, client->account.url) != 0;
    bool must_follow =
        client->region_fault == REGION_READ_ONLY ||
        (client->region_fault == REGION_UNREACHABLE && !away && hash != client->first_write_region);
    if (!must_follow && !away) {
        return NULL;
    }
    struct endpoint named = {0};
    actstore_error *error = endpoint_parse(url, client->runtime->settings->http_hosts, &named);
    if (!error && client->account.secure && !named.secure) {
        error = error_new(ACTSTORE_DENIED, "it does not use https");
    }
    if (must_follow && !error) {
        move(client, &named, "following the write region to");
    } else if (error || client->region_fault == REGION_UNREACHABLE ||
               strcmp(named.url, client->region.url) != 0) {
        move(client, &client->account, "returning to");
    }
    return error;
}

static actstore_error *take_account(struct client *client, const struct reply *reply)
{
    struct json_cursor cursor;
    struct buffer url = {0};
    bool found = reply_enter(reply, "writableLocations", &cursor) && json_next_element(&cursor) &&
                 json_unquote(json_member(json_take(&cursor), "databaseAccountEndpoint"), &url);
    actstore_error *error = url.failed ? error_no_memory()
                            : found    ? NULL
                                       : reply_damaged("the write region");
    if (!error) {
        take_facts(client, reply);
        error = choose_region(client, buffer_span(&url));
        client->has_read_account = true;
    }
    buffer_free(&url);
    return error;
}

/* ---- When to read ---- */

void account_read_ended(struct client *client, const struct reply *reply, actstore_error *error)
{
    error = error ? error : take_account(client, reply);
    /* Whatever else stops this read stops the requests beside it too, and they say why. */
    if (error && client->region_fault != REGION_HEALTHY && !client->runtime->stopping) {
        runtime_log(client->runtime, ACTSTORE_LOG_WARNING,
                    "cannot follow the account's write region: %s", error->message);
    }
    int64_t tick = runtime_tick(client->runtime);
    client->account_due_tick = tick + (error ? RETRY_MS : FRESH_MS);
    client->account_cooldown_tick = tick + (error ? SECOND_MS : COOLDOWN_MS);
    client->region_fault = REGION_HEALTHY;
    client->reading_account = false;
    if (client->on_facts) {
        client->on_facts(client);
    }
    actstore_error_free(error);
}

static void load(struct container *payer)
{
    if (!payer->client->reading_account) {
        payer->client->loader.read_account(payer);
    }
}

void account_keep_current(struct container *container)
{
    if (runtime_tick(container->client->runtime) >= container->client->account_due_tick) {
        load(container);
    }
}

void account_report(struct container *container, enum region_fault region_fault, int64_t sent_tick)
{
    struct client *client = container->client;
    if (sent_tick > client->moved_tick &&
        runtime_tick(client->runtime) >= client->account_cooldown_tick) {
        client->region_fault =
            region_fault > client->region_fault ? region_fault : client->region_fault;
        load(container);
    }
}
