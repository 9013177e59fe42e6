/* A store for your own tests: in memory, on a clock that the test moves. A record leaves the view
 * after an hour and the primary after a week, and the test waits for neither.
 *
 *     cc harness.c $(pkg-config --cflags --libs actstore) && ./a.out */
#include <actstore/actstore.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define START_MS INT64_C(1700000000000)
#define HOUR_MS INT64_C(3600000)

static const char failure[] =
    "{\"namespace\":\"orchard\",\"name\":\"water\",\"subject\":\"sprinkler\",\"start\":"
    "1700000000000,"
    "\"activationId\":\"00000000000000000000000000000001\",\"end\":1700000000250,\"logs\":[],"
    "\"version\":\"0.0.1\",\"publish\":false,\"annotations\":[],"
    "\"response\":{\"statusCode\":1,\"result\":{\"error\":\"the well is dry\"}}}";

static actstore_error *error;

static void require(actstore_status status)
{
    if (status != ACTSTORE_OK) {
        fprintf(stderr, "%s\n", actstore_error_message(error));
        exit(EXIT_FAILURE);
    }
}

/* Lists the newest record after so many hours, and says whether all was as expected. */
static int lists(actstore_store *store, int hours, uint64_t count, int32_t source)
{
    actstore_query *query = NULL;
    actstore_result *page = NULL;
    require(actstore_set_clock(store, START_MS + hours * HOUR_MS, &error));
    require(actstore_query_new("orchard", &query, &error));
    require(actstore_query_set(query, "limit", "1", &error));
    require(actstore_list(store, query, &page, &error));
    printf("After %3d h: %" PRIu64 " listed (%s)\n", hours, actstore_result_count(page),
           actstore_result_reason(page));
    int as_expected =
        actstore_result_count(page) == count && actstore_result_source(page) == source;
    actstore_result_free(page);
    actstore_query_free(query);
    return as_expected;
}

int main(void)
{
    actstore_config *config = NULL;
    actstore_store *store = NULL;
    require(actstore_config_new(&config, &error));
    require(actstore_config_set(config, "connection", ":memory:", &error));
    require(actstore_config_set(config, "clock.now", "2023-11-14T22:13:20Z", &error));
    require(actstore_open(config, &store, &error));
    actstore_config_free(config);

    require(actstore_put(store, failure, strlen(failure), 0, NULL, &error));
    int passed = lists(store, 0, 1, ACTSTORE_VIEW) &&
                 lists(store, 2, 1, ACTSTORE_VIEW | ACTSTORE_PRIMARY) &&
                 lists(store, 8 * 24, 0, ACTSTORE_VIEW | ACTSTORE_PRIMARY);
    actstore_close(store);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
