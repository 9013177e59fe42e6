#include "backend/cosmos/rest/failure.h"

#include <stdlib.h>

#define ANY (-1)
#define QUOTE_MAX_BYTES 240
/* The service refuses dates from about here on. */
#define SKEW_SUSPECT_MS (4 * MINUTE_MS)

/* The first row that matches applies. */
static const struct rule {
    int status;
    int substatus;
    enum remedy remedy;
    actstore_status outcome;
    const char *meaning;
} rules[] = {
    {400, SUBSTATUS_OTHER_CONTAINER, REMEDY_NEW_CONTAINER, ACTSTORE_UNAVAILABLE,
     "the container was created anew"},
    {400, ANY, REMEDY_NONE, ACTSTORE_INVALID, "Cosmos DB refused the request"},
    {401, ANY, REMEDY_NEW_CREDENTIALS, ACTSTORE_DENIED, "Cosmos DB refused the credentials"},
    {403, SUBSTATUS_WRITE_FORBIDDEN, REMEDY_NEW_REGION, ACTSTORE_UNAVAILABLE,
     "the region takes no writes"},
    {403, SUBSTATUS_REGION_REMOVED, REMEDY_NEW_REGION, ACTSTORE_UNAVAILABLE,
     "the region has left the account"},
    {403, SUBSTATUS_PARTITION_FULL, REMEDY_NONE, ACTSTORE_FULL, "the partition is full"},
    {403, SUBSTATUS_NOT_FOR_ENTRA_ID, REMEDY_NONE, ACTSTORE_DENIED,
     "an Entra ID token cannot create or change databases and containers; "
     "`actstore init --print az` gives the commands that create them through Azure"},
    {403, SUBSTATUS_NO_ROLE, REMEDY_NONE, ACTSTORE_DENIED,
     "the identity lacks a role; assign it Cosmos DB Built-in Data Contributor"},
    {403, SUBSTATUS_NO_DATA_ROLE, REMEDY_NONE, ACTSTORE_DENIED,
     "the identity's role does not allow this; assign it Cosmos DB Built-in Data Contributor"},
    {403, ANY, REMEDY_NONE, ACTSTORE_DENIED,
     "Cosmos DB forbids the request; check the account's firewall and this machine's clock"},
    {404, SUBSTATUS_BEHIND_SESSION, REMEDY_OTHER_REPLICA, ACTSTORE_UNAVAILABLE,
     "the replica has not caught up"},
    {404, SUBSTATUS_BEING_CREATED, REMEDY_RETRY, ACTSTORE_UNAVAILABLE,
     "the container is still being created"},
    {404, 0, REMEDY_NONE, ACTSTORE_NOT_FOUND, "no such document"},
    {408, ANY, REMEDY_RETRY, ACTSTORE_TIMEOUT, "Cosmos DB ran out of time"},
    {409, ANY, REMEDY_NONE, ACTSTORE_CONFLICT, "the id is taken"},
    {410, SUBSTATUS_CONTAINER_RECREATED, REMEDY_NEW_CONTAINER, ACTSTORE_UNAVAILABLE,
     "the container was created anew"},
    {410, SUBSTATUS_RANGE_GONE, REMEDY_RANGE_GONE, ACTSTORE_UNAVAILABLE, "the range is gone"},
    {410, ANY, REMEDY_NEW_RANGES, ACTSTORE_UNAVAILABLE, "the range is splitting or moving"},
    {412, ANY, REMEDY_NONE, ACTSTORE_CONFLICT, "the document has changed"},
    {413, ANY, REMEDY_NONE, ACTSTORE_TOO_LARGE, "the document passes Cosmos DB's 2 MB"},
    {429, ANY, REMEDY_WAIT, ACTSTORE_THROTTLED,
     "out of request units; slow down, or raise the throughput"},
    {431, ANY, REMEDY_NONE, ACTSTORE_TOO_LARGE, "the request's headers are too long"},
    {449, ANY, REMEDY_RETRY, ACTSTORE_UNAVAILABLE, "another write got in the way"},
    {500, ANY, REMEDY_RETRY_BRIEFLY, ACTSTORE_UNAVAILABLE, "Cosmos DB failed"},
    {502, ANY, REMEDY_RETRY, ACTSTORE_UNAVAILABLE, "a gateway failed"},
    {503, ANY, REMEDY_RETRY, ACTSTORE_UNAVAILABLE, "Cosmos DB is unavailable"},
    {504, ANY, REMEDY_RETRY, ACTSTORE_TIMEOUT, "a gateway ran out of time"},
    {ANY, ANY, REMEDY_NONE, ACTSTORE_UNAVAILABLE,
     "an unexpected reply; check that AccountEndpoint names a Cosmos DB for NoSQL account"},
};

static const struct rule *rule_for(const struct reply *reply)
{
    const struct rule *rule = rules;
    while ((rule->status != ANY && rule->status != reply->status) ||
           (rule->substatus != ANY && rule->substatus != reply->substatus)) {
        rule++;
    }
    return rule;
}

bool failure_is_outage(const struct reply *reply)
{
    return reply->status == 408 || (reply->status >= 502 && reply->status <= 504);
}

enum remedy failure_remedy(const struct reply *reply)
{
    return rule_for(reply)->remedy;
}

actstore_error *failure_wrong_partition_key(const struct container_plan *plan)
{
    return error_new(ACTSTORE_SETUP,
                     "container %s has another partition key than %s, and that cannot be changed; "
                     "set %s to a new name and run `actstore init`",
                     plan->name, plan->key_path, plan->name_setting);
}

actstore_error *failure_missing_container(const struct container *container)
{
    return error_new(ACTSTORE_SETUP,
                     "there is no container %s in database %s; run `actstore init`, or check the "
                     "settings that name them",
                     container->plan.name, container->plan.database);
}

bool failure_is_missing_container(const struct request *request)
{
    const struct reply *reply = &request->reply;
    return reply->status == 404 && failure_remedy(reply) == REMEDY_NONE &&
           (reply->substatus == SUBSTATUS_NO_OWNER || !names_document(request->kind));
}

/* NULL unless the service's clock and ours are far apart. */
static actstore_error *blame_clock(const struct client *client)
{
    int64_t skew_ms = runtime_wall_ms(client->runtime) - client_now_ms(client);
    if (llabs(skew_ms) < SKEW_SUSPECT_MS) {
        return NULL;
    }
    return error_new(ACTSTORE_DENIED,
                     "Cosmos DB refused the request's date: this machine's clock is about %lld "
                     "minutes %s; set it right, for example with NTP",
                     (llabs(skew_ms) + MINUTE_MS / 2) / MINUTE_MS, skew_ms > 0 ? "fast" : "slow");
}

/* The service's own words are left out: they repeat parts of what was signed. */
static actstore_error *blame_credentials(const struct client *client)
{
    if (uses_entra_id(client->runtime->settings)) {
        return error_new(ACTSTORE_DENIED,
                         "%s refused the Entra ID token (401); it must be current, from the "
                         "account's tenant, and for the scope https://cosmos.azure.com/.default",
                         client->account.url);
    }
    return error_new(ACTSTORE_DENIED,
                     "%s refused the master key (401); copy a current read-write key from the "
                     "account's Keys page into AccountKey or key.file",
                     client->account.url);
}

static actstore_error *quote_service(const struct request *request, const struct rule *rule)
{
    const struct reply *reply = &request->reply;
    struct buffer message = {0};
    /* A conflict, a miss or throttling is routine, and the service's words add nothing. */
    if (rule->outcome != ACTSTORE_CONFLICT && rule->outcome != ACTSTORE_NOT_FOUND &&
        rule->outcome != ACTSTORE_THROTTLED) {
        json_unquote(json_member(reply->body, "message"), &message);
    }
    int length = (int)min_size(strcspn(buffer_text(&message), "\r\n"), QUOTE_MAX_BYTES);
    actstore_error *error =
        error_new(rule->outcome, "container %s: %s (%d/%lld%s%.*s)", request->container->plan.name,
                  rule->meaning, reply->status, (long long)reply->substatus, length ? ": " : "",
                  length, buffer_text(&message));
    buffer_free(&message);
    return error;
}

actstore_error *failure_describe(const struct request *request)
{
    const struct container *container = request->container;
    const struct client *client = container->client;
    const struct reply *reply = &request->reply;
    if (failure_is_missing_container(request)) {
        return failure_missing_container(container);
    }
    if (reply->status == 400 && reply->substatus == SUBSTATUS_WRONG_PARTITION_KEY) {
        return failure_wrong_partition_key(&container->plan);
    }
    if (reply->status == 401 && reply->substatus == SUBSTATUS_KEYS_DISABLED) {
        return error_new(ACTSTORE_DENIED,
                         "%s refused the master key (401/5202), as keys are disabled on this "
                         "account; sign in with Entra ID, through the setting identity",
                         client->account.url);
    }
    if (reply->status == 401) {
        return blame_credentials(client);
    }
    actstore_error *skew =
        reply->status == 403 && reply->substatus == 0 ? blame_clock(client) : NULL;
    return skew ? skew : quote_service(request, rule_for(reply));
}

actstore_error *failure_explain_timeout(const struct request *request, actstore_error *why)
{
    if (!error_is(why, ACTSTORE_TIMEOUT)) {
        return why;
    }
    actstore_error_free(why);
    const actstore_error *cause = request->attempts.last_cause;
    if (cause) {
        return error_new(ACTSTORE_TIMEOUT, "timed out; the last cause: %s", cause->message);
    }
    return error_new(ACTSTORE_TIMEOUT, "timed out waiting for %s to answer for container %s",
                     request->container->client->region.url, request->container->plan.name);
}
