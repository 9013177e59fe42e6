#include "faults/cosmos_store.h"

#include "faults/network.h"

#define HOME_REGION "http://127.0.0.1:8081/"
#define OTHER_REGION "http://127.0.0.1:8082/"

static void on_write(void *user, const char *container, const char *text)
{
    struct run *run = user;
    struct span document = span_of(text);
    struct span key = json_inside(json_member(document, "id"));
    if (strcmp(container, PRIMARY) != 0) {
        if (span_is(key, "|policy")) {
            run->operator_state.policy_changed_ms = run_now_ms(run);
        }
        return;
    }
    if (span_starts_with(key, "|")) {
        return; /* a part of an oversized record */
    }
    struct version draft = {.by_stock = !json_member(document, "_by").data};
    if (json_member(document, "_deleted").data) {
        draft.content = CONTENT_TOMBSTONE;
    } else if (!span_is(json_member(document, "entityType"), "\"activation\"")) {
        draft.content = CONTENT_FOREIGN;
    } else if (json_member(document, "_packed").data) {
        draft.variant = ANY;
    } else {
        draft.variant = variant_of(json_member(json_member(document, "response"), "result"));
    }
    assert_true(json_integer(json_member(document, "_ts"), &draft.date_ms));
    draft.date_ms *= SECOND_MS;
    struct span id = {key.data ? strchr(key.data, '|') : NULL, ACTIVATION_ID_SIZE};
    run_observe_write(run, model_find(&run->model, id), draft);
}

static void on_define(void *user, const char *container, int64_t ttl_s)
{
    struct run *run = user;
    if (strcmp(container, PRIMARY) == 0) {
        run_observe_ttl(run, ttl_s * SECOND_MS);
    }
}

void cosmos_store_create(struct run *run)
{
    const struct scenario *scenario = &run->scenario;
    sim *simulator = run->world->sim;
    sim_account *account = sim_account_of(simulator);
    account->lag_ms = scenario->lag_ms;
    account->consistency = scenario->eventual ? SIM_EVENTUAL : SIM_SESSION;
    sim_add_region(simulator, HOME_REGION);
    if (scenario->replication_ms) {
        sim_add_region(simulator, OTHER_REGION);
        account->multi_write = true;
        account->replication_ms = scenario->replication_ms;
        run->world->openwhisk_region = OTHER_REGION;
    }
    sim_observe(simulator, (sim_observer){on_write, on_define, run});
}

void cosmos_store_connect(struct client *client)
{
    struct run *run = client->run;
    client->transport = sim_transport_new(run->world->sim, client->loop, roll(&run->dice));
    client->transport->latency_ms = client->transport->jitter_ms = run->weather.latency_ms;
    client->transport->intercept = network_intercept;
    client->transport->intercept_user = client;
    client->skew_ms = roll_between(&run->dice, -run->scenario.margin_ms, run->scenario.margin_ms);
}
