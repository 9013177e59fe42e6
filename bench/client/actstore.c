/* actstore through its public asynchronous API. Each callback submits the next operation. The
 * store is the one that the environment names. */
#include "meter.h"

#include <actstore/actstore.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct slot {
    int64_t began_ns;
    uint32_t number; /* of the record that a get asked for */
    char *record;
    char *id; /* within `record` */
    actstore_query *query;
};

static struct orders orders;
static actstore_store *store;
static sem_t slot_finished;

static void succeed(actstore_status status, actstore_error *const *error)
{
    if (status != ACTSTORE_OK) {
        die(actstore_error_message(*error));
    }
}

static void check_list(const actstore_result *result)
{
    bool from_view = actstore_result_source(result) == ACTSTORE_VIEW;
    require(from_view == (orders.work == WORK_VIEW), actstore_result_explanation(result));
    require(actstore_result_count(result) == LIST_LIMIT, "a list is short");
    for (uint32_t i = 0; meter_is_warming_up() && i < LIST_LIMIT; i++) {
        size_t length = 0;
        const char *item = actstore_result_item(result, i, &length);
        require(mentions_record(item, length, orders.stored - 1 - i), "a list has a wrong record");
    }
}

static void check(const struct slot *slot, const actstore_result *result)
{
    if (orders.work >= WORK_VIEW) {
        check_list(result);
        return;
    }
    require(actstore_result_count(result) == 1, "no record was stored or fetched");
    if (orders.work == WORK_GET && meter_is_warming_up()) {
        size_t length = 0;
        const char *json = actstore_result_json(result, &length);
        require(mentions_record(json, length, slot->number), "get gave a wrong record");
    }
}

static void submit(struct slot *slot);

static void on_done(actstore_status status, actstore_result *result, actstore_error *error,
                    void *user)
{
    struct slot *slot = user;
    succeed(status, &error);
    check(slot, result);
    actstore_result_free(result);
    if (meter_count(slot->began_ns)) {
        submit(slot);
    } else {
        sem_post(&slot_finished);
    }
}

static void submit(struct slot *slot)
{
    actstore_error *error = NULL;
    actstore_status status = ACTSTORE_OK;
    slot->began_ns = meter_now_ns();
    if (orders.work == WORK_WRITE) {
        fresh_id(slot->id);
        status = actstore_put_async(store, slot->record, strlen(slot->record), 0, on_done, slot,
                                    NULL, &error);
    } else if (orders.work == WORK_GET) {
        char id[ID_LENGTH + 1] = "";
        slot->number = (slot->number + (uint32_t)orders.in_flight) % orders.stored;
        stored_id(slot->number, id);
        status = actstore_get_async(store, NAMESPACE, id, ACTSTORE_GET_RECORD, on_done, slot, NULL,
                                    &error);
    } else {
        status = actstore_list_async(store, slot->query, on_done, slot, NULL, &error);
    }
    succeed(status, &error);
}

/* Identical lists in flight would share one query. So each has an `upto` of its own, later than
 * every record. */
static actstore_query *new_query(uint32_t number)
{
    actstore_query *query = NULL;
    actstore_error *error = NULL;
    char upto[32];
    snprintf(upto, sizeof upto, "%lld", (time(NULL) + 3600LL + number) * 1000);
    succeed(actstore_query_new(NAMESPACE, &query, &error), &error);
    succeed(actstore_query_set(query, "limit", "200", &error), &error);
    succeed(actstore_query_set(query, "docs", "true", &error), &error);
    succeed(actstore_query_set(query, "upto", upto, &error), &error);
    return query;
}

/* Runs on the I/O thread, so that no other thread touches the meter. */
static void submit_all(actstore_status status, actstore_result *result, actstore_error *error,
                       void *user)
{
    struct slot *slots = user;
    succeed(status, &error);
    actstore_result_free(result);
    for (uint32_t i = 0; i < orders.in_flight; i++) {
        slots[i] =
            (struct slot){.number = i, .record = strdup(orders.record), .query = new_query(i)};
        require(slots[i].record, "out of memory");
        slots[i].id = find_id(slots[i].record);
        submit(&slots[i]);
    }
}

int main(int argc, char **argv)
{
    static struct slot slots[IN_FLIGHT_MAX];
    actstore_config *config = NULL;
    actstore_error *error = NULL;
    orders = meter_start(argc, argv);
    sem_init(&slot_finished, 0, 0);
    succeed(actstore_config_new(&config, &error), &error);
    succeed(actstore_config_load_env(config, &error), &error);
    succeed(actstore_open(config, &store, &error), &error);
    succeed(actstore_metrics_async(store, ACTSTORE_METRICS_JSON, submit_all, slots, NULL, &error),
            &error);
    for (size_t i = 0; i < orders.in_flight; i++) {
        sem_wait(&slot_finished);
    }
    actstore_close(store);
    for (size_t i = 0; i < orders.in_flight; i++) {
        actstore_query_free(slots[i].query);
        free(slots[i].record);
    }
    actstore_config_free(config);
    meter_report();
    return EXIT_SUCCESS;
}
