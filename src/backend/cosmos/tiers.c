/* Opens the two tiers over one client, and answers what they know of their containers. */
#include "backend/cosmos/cosmos_tier.h"
#include "backend/cosmos/documents.h"
#include "backend/cosmos/rest/account.h"
#include "backend/cosmos/rest/provision.h"
#include "io/coroutine.h"

#include <stdlib.h>

/* A second that the Date header drops, and one for the reply's journey. */
#define CLOCK_ERROR_MS (2 * SECOND_MS)

/* The two containers of one database. */
struct pair {
    struct cosmos_tier tiers[TIER_COUNT];
    struct pair *next;
    char database[];
};

/* Freed with the primary. */
struct account {
    struct client client;
    struct cosmos_tier tiers[TIER_COUNT];
    struct pair *others; /* see cosmos_tiers_beside */
};

struct setting_up {
    struct coroutine co;
    struct container *container;
    struct provision provision;
    struct tier_setup *setup;
};

struct describing {
    struct coroutine co;
    struct container *container;
    struct container_wait wait;
    struct tier_describe *describe;
};

static struct container *container_of_tier(struct tier *tier)
{
    return container_of_store(&tier->store);
}

static actstore_error *set_up(struct coroutine *co, actstore_error *error)
{
    struct setting_up *self = (struct setting_up *)co;
    struct tier_setup *setup = self->setup;

    CO_BEGIN(co);
    self->provision =
        (struct provision){.call = co_call(co),
                           .create = setup->create,
                           .change_ttl = setup->change_ttl,
                           .ttl_s = setup->ttl_ms > 0 ? ttl_seconds(setup->ttl_ms) : 0};
    CO_TRY(co, container_provision(self->container, &self->provision));
    setup->existed = self->provision.existed;
    setup->ttl_ms = self->provision.ttl_s * SECOND_MS;
    CO_END();
}

static void cosmos_setup(struct tier *tier, struct tier_setup *setup)
{
    struct setting_up *self = co_new(sizeof *self, &setup->call, set_up, NULL);
    if (self) {
        self->container = container_of_tier(tier);
        self->setup = setup;
        co_run(&self->co);
    }
}

static struct tier_definition definition_of(const struct container *container)
{
    return (struct tier_definition){.incarnation = container->definition.incarnation,
                                    .ttl_ms = container->definition.ttl_s * SECOND_MS,
                                    .modified_ms = container->definition.modified_s * SECOND_MS};
}

static bool cosmos_definition(struct tier *tier, struct tier_definition *out)
{
    struct container *container = container_of_tier(tier);
    *out = definition_of(container);
    return container_defined(container) && !account_is_awaited(container->client);
}

static actstore_error *await_definition(struct coroutine *co, actstore_error *error)
{
    struct describing *self = (struct describing *)co;

    CO_BEGIN(co);
    self->wait.call = co_call(co);
    do {
        CO_AWAIT(co, container_await(self->container, &self->wait, NEED_RECENT | NEED_ACCOUNT));
    } while (!error && container_changed(&self->wait));
    self->describe->definition = definition_of(self->container);
    return error;
    CO_END();
}

static void cosmos_describe(struct tier *tier, struct tier_describe *describe)
{
    struct describing *self = co_new(sizeof *self, &describe->call, await_definition, NULL);
    if (self) {
        self->container = container_of_tier(tier);
        self->describe = describe;
        co_run(&self->co);
    }
}

static uint64_t cosmos_recreations(struct tier *tier)
{
    return container_of_tier(tier)->recreations;
}

static int64_t cosmos_now_ms(struct tier *tier)
{
    return client_now_ms(container_of_tier(tier)->client);
}

static int64_t cosmos_latest_ms(struct tier *tier)
{
    const struct client *client = container_of_tier(tier)->client;
    return client_now_ms(client) + clocks_uncertainty_ms(&client->clocks);
}

static size_t cosmos_range_count(struct tier *tier)
{
    struct container *container = container_of_tier(tier);
    return container_known(container) ? container->ranges.count : 0;
}

static uint64_t cosmos_range_of(struct tier *tier, const char *partition)
{
    const struct range *range = container_range_of(container_of_tier(tier), span_of(partition));
    return range ? hash_bytes(range->id, strlen(range->id)) | 1 : 0;
}

static void cosmos_session_export(struct tier *tier, struct buffer *out)
{
    container_export_session(container_of_tier(tier), out);
}

static bool cosmos_session_import(struct tier *tier, struct span session)
{
    actstore_error *error = container_import_session(container_of_tier(tier), session);
    bool imported = !error;
    actstore_error_free(error);
    return imported;
}

static void on_facts(struct client *client)
{
    struct account *account = CONTAINER_OF(client, struct account, client);
    if (client->facts.multi_write && !account->tiers[TIER_PRIMARY].tier.late_writes) {
        runtime_log(client->runtime, ACTSTORE_LOG_WARNING,
                    "the account takes writes in several regions. actstore uses one of them, and "
                    "what another program writes elsewhere shows there after a delay that Cosmos "
                    "DB does not bound. So with writers=any all lists go to the primary, and a "
                    "follower can miss such a record");
    }
    for (size_t i = 0; i < TIER_COUNT; i++) {
        account->tiers[i].tier.late_writes = client->facts.multi_write;
        account->tiers[i].tier.knows_regions = client->has_read_account;
        container_account_read_ended(&account->tiers[i].container);
    }
}

static void cosmos_close(struct store *store)
{
    struct container *container = container_of_store(store);
    container_close(container);
    if (!is_view(container)) {
        struct account *account = CONTAINER_OF(container->client, struct account, client);
        while (account->others) {
            struct pair *pair = account->others;
            account->others = pair->next;
            container_close(&pair->tiers[TIER_VIEW].container);
            container_close(&pair->tiers[TIER_PRIMARY].container);
            free(pair);
        }
        client_close(&account->client);
        free(account);
    }
}

static actstore_error *cosmos_set_key(struct tier *tier, const char *key)
{
    return credentials_set_key(container_of_tier(tier)->client->credentials, key);
}

static const struct capabilities capabilities = {.networked = true,
                                                 .metered = true,
                                                 .replicated = true,
                                                 .partitioned = true,
                                                 .limited_documents = true,
                                                 .own_clock = true,
                                                 .provisioned = true,
                                                 .other_writers = true};

static const struct store_ops store_ops = {.put = cosmos_put,
                                           .get = cosmos_get,
                                           .del = cosmos_delete,
                                           .list = cosmos_list,
                                           .count = cosmos_count,
                                           .close = cosmos_close};

static const struct tier_ops tier_ops = {.doc_read = cosmos_doc_read,
                                         .doc_write = cosmos_doc_write,
                                         .doc_delete = cosmos_doc_delete,
                                         .walk = cosmos_walk,
                                         .setup = cosmos_setup,
                                         .remove = cosmos_remove,
                                         .definition = cosmos_definition,
                                         .describe = cosmos_describe,
                                         .recreations = cosmos_recreations,
                                         .now_ms = cosmos_now_ms,
                                         .latest_ms = cosmos_latest_ms,
                                         .range_count = cosmos_range_count,
                                         .range_of = cosmos_range_of,
                                         .session_export = cosmos_session_export,
                                         .session_import = cosmos_session_import,
                                         .set_key = cosmos_set_key};

static struct tier *init_tier(struct cosmos_tier *tier, struct client *client,
                              struct container_plan plan)
{
    tier->tier = (struct tier){.store.ops = &store_ops,
                               .ops = &tier_ops,
                               .has = capabilities,
                               .clock_error_ms = CLOCK_ERROR_MS};
    container_init(&tier->container, client, plan);
    return &tier->tier;
}

static struct container_plan plan_of(const struct settings *settings, enum tier_id tier)
{
    const struct container_plan plans[TIER_COUNT] = {
        [TIER_PRIMARY] = {.database = settings->database,
                          .name = settings->primary_container,
                          .name_setting = "primary.container",
                          .tier = TIER_PRIMARY,
                          .key_path = "/id",
                          .indexing_policy = primary_indexing_policy,
                          .composite = {"/namespace", "/start"},
                          .throughput = settings->primary_throughput,
                          .cache_ms = DEFINITION_CACHE_MS},
        [TIER_VIEW] = {.database = settings->database,
                       .name = settings->view_container,
                       .name_setting = "view.container",
                       .tier = TIER_VIEW,
                       .key_path = "/_pk",
                       .indexing_policy = view_indexing_policy,
                       .owned = true,
                       .throughput = settings->view_throughput,
                       .cache_ms = DEFINITION_CACHE_MS}};
    return plans[tier];
}

void cosmos_define(const struct settings *settings, enum tier_id tier, int64_t ttl_ms,
                   struct buffer *out)
{
    struct container_plan plan = plan_of(settings, tier);
    provision_append_definition(out, &plan, ttl_ms > 0 ? ttl_seconds(ttl_ms) : 0);
}

actstore_error *cosmos_tiers_open(struct runtime *runtime, struct tier *tiers[TIER_COUNT])
{
    struct account *account = calloc(1, sizeof *account);
    if (!account) {
        return error_no_memory();
    }
    actstore_error *error = client_open(&account->client, runtime);
    if (error) {
        free(account);
        return error;
    }
    account->client.on_facts = on_facts;
    for (size_t i = 0; i < TIER_COUNT; i++) {
        tiers[i] = init_tier(&account->tiers[i], &account->client,
                             plan_of(runtime->settings, (enum tier_id)i));
    }
    return NULL;
}

actstore_error *cosmos_tiers_beside(struct tier *primary, const char *database,
                                    struct tier *tiers[TIER_COUNT])
{
    struct account *account =
        CONTAINER_OF(container_of_tier(primary)->client, struct account, client);
    size_t size = strlen(database) + 1;
    struct pair *pair = calloc(1, sizeof *pair + size);
    if (!pair) {
        return error_no_memory();
    }
    memcpy(pair->database, database, size);
    pair->next = account->others;
    account->others = pair;
    for (size_t i = 0; i < TIER_COUNT; i++) {
        struct container_plan plan = account->tiers[i].container.plan;
        plan.database = pair->database;
        plan.throughput = 0;
        tiers[i] = init_tier(&pair->tiers[i], &account->client, plan);
    }
    return NULL;
}
