/* The terms of a query stay in range, and a cursor that is accepted names the same place again. */
#include "fuzz_pairs.h"

#include "api/query.h"

static void set(void *query, const char *key, const char *value)
{
    actstore_error *error = NULL;
    actstore_status status = actstore_query_set(query, key, value, &error);
    if (status != ACTSTORE_OK) {
        check_refusal(status, error);
    }
}

static void check_cursor(actstore_query *query)
{
    struct sort_key before = query->after;
    char cursor[CURSOR_SIZE];
    int64_t skip = query->skip_after;
    cursor_format(&before, (size_t)skip, cursor);
    require(actstore_query_set(query, "cursor", cursor, NULL) == ACTSTORE_OK);
    require(query->after.start_ms == before.start_ms && strcmp(query->after.id, before.id) == 0);
    require(query->skip_after == skip);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    actstore_query *query = NULL;
    require(actstore_query_new("guest", &query, NULL) == ACTSTORE_OK);
    for_each_pair(data, size, set, query);
    if (succeeded(query_check_limit(query, 200))) {
        struct query resolved = query_resolve(query, 200, 1700000000000);
        require(resolved.limit >= 1 && resolved.limit <= 200 && resolved.skip <= QUERY_MAX_SKIP);
        require(resolved.since_ms >= 0 && resolved.upto_ms >= 0);
    }
    if (query->after.id[0]) {
        check_cursor(query);
    }
    actstore_query_free(query);
    return 0;
}
