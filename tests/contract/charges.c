#include "contract/subject.h"

#include <stdio.h>

enum {
    RECORDS = 30,
    LOG_BYTES = 580 /* makes the primary's document 1 KB */
};

static const char *const names[] = {
    "put of 1 KB, both containers", "get",
    "poll that finds nothing",      "30 whole records, from the view",
    "count, from the view",         "fan-out that finds nothing",
    "delete, both containers"};

static double take_charge(actstore_status status, actstore_result **result)
{
    assert_int_equal(status, ACTSTORE_OK);
    double charge = actstore_result_charge(*result);
    actstore_result_free(*result);
    return charge;
}

/* The second time, so that no control document is read for it. */
static double charge_of_query(actstore_store *store, const char *terms, bool counting)
{
    actstore_query *query = query_of("charges", terms);
    actstore_result *result = NULL;
    double charge = 0;
    for (int i = 0; i < 2; i++) {
        charge = take_charge(
            (counting ? actstore_count : actstore_list)(store, query, &result, NULL), &result);
    }
    actstore_query_free(query);
    return charge;
}

static void measure(actstore_store *store, double charges[COUNT_OF(names)])
{
    actstore_result *result = NULL;
    int64_t start_ms = runtime_wall_ms(&store->runtime) - 10 * MINUTE_MS;
    for (uint64_t number = 0; number < RECORDS; number++) {
        struct buffer json = {0};
        activation_render(
            (struct activation){
                .ns = "charges", .number = number, .start_ms = start_ms, .log_bytes = LOG_BYTES},
            &json);
        charges[0] =
            take_charge(actstore_put(store, json.data, json.length, 0, &result, NULL), &result);
        buffer_free(&json);
    }
    char id[ACTIVATION_ID_SIZE];
    activation_id(0, id);
    charges[1] = take_charge(actstore_get(store, "charges", id, ACTSTORE_GET_RECORD, &result, NULL),
                             &result);
    charges[2] = charge_of_query(store, "since=1m docs=true limit=0", false);
    charges[3] = charge_of_query(store, "since=30m docs=true", false);
    charges[4] = charge_of_query(store, "since=30m", true);
    charges[5] = charge_of_query(store, "upto=1d", false);
    charges[6] = take_charge(actstore_delete(store, "charges", id, &result, NULL), &result);
}

void print_charges(actstore_store *store)
{
    double real[COUNT_OF(names)];
    double modelled[COUNT_OF(names)];
    measure(store, real);
    int ranges = (int)ask_list(store, "nobody", "upto=1d").primary_queries;
    struct world *world = world_new(1, ranges);
    measure(world_init(world, DIRECT), modelled);
    world_free(world);

    printf("\nRequest units, with %d range%s\n%-34s %9s %9s\n", ranges, ranges == 1 ? "" : "s", "",
           "charged", "modelled");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        printf("%-34s %9.2f %9.2f\n", names[i], real[i], modelled[i]);
    }
}
