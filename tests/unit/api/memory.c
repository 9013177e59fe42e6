/* Fails the library's Nth allocation, once and for good, raising N until none fails. The linker
 * sends the library's allocations here. */
#include "cosmos-sim/sim.h"
#include "support/client.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
char *__real_strdup(const char *text);
char *__real_strndup(const char *text, size_t length);
void __real_free(void *memory);
const sim_response *__real_sim_handle(sim *s, int64_t now_ms, const sim_request *request);

static atomic_int allocations_left = INT_MAX;
static atomic_bool for_good;
static atomic_long live;
static _Thread_local bool is_server;

static bool may_allocate(void)
{
    int left = is_server ? 1 : --allocations_left;
    return for_good ? left >= 0 : left != -1;
}

static void *counted(void *memory)
{
    live += memory && !is_server;
    return memory;
}

void *__wrap_malloc(size_t size)
{
    return may_allocate() ? counted(__real_malloc(size)) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return may_allocate() ? counted(__real_calloc(count, size)) : NULL;
}

void *__wrap_realloc(void *old, size_t size)
{
    return !old ? __wrap_malloc(size) : may_allocate() ? __real_realloc(old, size) : NULL;
}

char *__wrap_strdup(const char *text)
{
    return may_allocate() ? counted(__real_strdup(text)) : NULL;
}

char *__wrap_strndup(const char *text, size_t length)
{
    return may_allocate() ? counted(__real_strndup(text, length)) : NULL;
}

void __wrap_free(void *memory)
{
    live -= memory && !is_server;
    __real_free(memory);
}

const sim_response *__wrap_sim_handle(sim *s, int64_t now_ms, const sim_request *request)
{
    is_server = true;
    return __real_sim_handle(s, now_ms, request);
}

/* One use of the library from beginning to end. Each step runs only if all before it succeeded,
 * and must then give the right answer. */
struct use {
    actstore_error *error;
    actstore_config *config;
    actstore_store *store;
    actstore_query *query;
    actstore_stream *stream;
    actstore_result *result;
};

#define STEP(use, call) ((void)(!(use)->error && (call)))

static void expect_count(struct use *use, uint64_t count)
{
    assert_true(use->error || actstore_result_count(use->result) == count);
    actstore_result_free(use->result);
    use->result = NULL;
}

static void read_back(struct use *use, const char *ns, const char *id)
{
    actstore_result **result = &use->result;
    actstore_error **error = &use->error;
    const char *token = NULL;
    STEP(use, actstore_get(use->store, ns, id, ACTSTORE_GET_RECORD, result, error));
    expect_count(use, 1);
    STEP(use, actstore_query_new(ns, &use->query, error));
    STEP(use, actstore_query_set(use->query, "docs", "true", error));
    STEP(use, actstore_list(use->store, use->query, result, error));
    expect_count(use, 2);
    STEP(use, actstore_count(use->store, use->query, result, error));
    expect_count(use, 2);
    STEP(use, actstore_query_set(use->query, "since", "3h", error));
    STEP(use, actstore_query_set(use->query, "cause", id, error));
    STEP(use, actstore_list(use->store, use->query, result, error));
    expect_count(use, 1);
    STEP(use, actstore_stats(use->store, use->query, result, error));
    expect_count(use, 1);
    STEP(use, actstore_tree(use->store, use->query, id, result, error));
    expect_count(use, 2);
    STEP(use, actstore_query_set(use->query, "cause", "", error));
    STEP(use, actstore_follow(use->store, use->query, NULL, &use->stream, error));
    STEP(use, actstore_stream_next(use->stream, result, error));
    expect_count(use, 2);
    STEP(use, actstore_stream_token(use->stream, &token, error));
    actstore_stream_free(use->stream);
    use->stream = NULL;
    STEP(use, actstore_export(use->store, ns, &use->stream, error));
    STEP(use, actstore_stream_next(use->stream, result, error));
    expect_count(use, 2);
}

static actstore_error *use_a_store(const char *connection, const char *ns,
                                   const struct buffer records[2])
{
    struct use use = {0};
    actstore_error **error = &use.error;
    char id[ACTIVATION_ID_SIZE];
    activation_id(1, id);
    STEP(&use, actstore_config_new(&use.config, error));
    STEP(&use, actstore_config_set(use.config, "connection", connection, error));
    STEP(&use, actstore_config_set(use.config, "writers", "actstore", error));
    STEP(&use, actstore_config_set(use.config, "persist.interval", "10ms", error));
    STEP(&use, actstore_open(use.config, &use.store, error));
    STEP(&use, actstore_init(use.store, NULL, error));
    for (size_t i = 0; i < 3; i++) {
        STEP(&use,
             actstore_put(use.store, records[i % 2].data, records[i % 2].length, 0, NULL, error));
    }
    read_back(&use, ns, id);
    STEP(&use, actstore_delete(use.store, ns, id, NULL, error));
    if (strcmp(connection, ":memory:") == 0) { /* on Cosmos DB it waits for seconds to pass */
        STEP(&use, actstore_persist(use.store, "changes", "view", ACTSTORE_PERSIST_UNTIL_IDLE, NULL,
                                    error));
        STEP(&use, actstore_inspect(use.store, NULL, NULL, error));
        STEP(&use, actstore_purge(use.store, ns, NULL, ACTSTORE_PURGE_ERASE, NULL, error));
    }
    STEP(&use, actstore_probe(use.store, ACTSTORE_PROBE_VIEW, error));
    STEP(&use, actstore_metrics(use.store, ACTSTORE_METRICS_JSON, NULL, error));
    assert_int_equal(actstore_close(use.store), ACTSTORE_OK);
    actstore_stream_free(use.stream);
    actstore_query_free(use.query);
    actstore_config_free(use.config);
    return use.error;
}

/* Returns whether an allocation failed, and counts the errors. */
static bool try_with(const char *connection, int allocations, int *errors)
{
    static int runs;
    char ns[32];
    snprintf(ns, sizeof ns, "run%d", ++runs);
    int64_t now_ms = time(NULL) * SECOND_MS;
    long live_before = live;
    struct buffer records[2] = {0};
    activation_render(
        (struct activation){
            .ns = ns,
            .number = 1,
            .start_ms = now_ms,
            .duration_ms = -1,
            .logs = "[\"{\\\"activationId\\\":\\\"00000000000000000000000000000002\\\"}\"]"},
        &records[0]);
    activation_render((struct activation){.ns = ns,
                                          .number = 2,
                                          .cause = 1,
                                          .start_ms = now_ms - 2 * HOUR_MS,
                                          .result = "[9007199254740993]"},
                      &records[1]);
    allocations_left = allocations;
    actstore_error *error = use_a_store(connection, ns, records);
    bool failed = allocations_left < 0;
    allocations_left = INT_MAX;
    /* The view, a mark or a cache may fail without failing the operation. */
    *errors += error != NULL;
    assert_fails(error, error && failed ? ACTSTORE_NO_MEMORY : ACTSTORE_OK, "");
    buffer_free(&records[0]);
    buffer_free(&records[1]);
    assert_int_equal(live, live_before);
    return failed;
}

static void sweep(const char *connection)
{
    for (int mode = 0; mode < 2; mode++) {
        for_good = mode;
        int errors = 0;
        int allocations = 0;
        while (try_with(connection, allocations, &errors)) {
            allocations++;
        }
        print_message("%d allocations, %d errors\n", allocations, errors);
        assert_true(errors > allocations / 2);
    }
}

static void on_sqlite(void **state)
{
    (void)state;
    sweep(":memory:");
}

static void on_cosmos_db(void **state)
{
    (void)state;
    sim *simulator = sim_new(1);
    sim_account_of(simulator)->ranges = 2;
    sim_server *server = sim_server_start(simulator, NULL);
    char connection[256];
    snprintf(connection, sizeof connection, "AccountEndpoint=%s;AccountKey=" SIM_TEST_KEY,
             sim_server_endpoint(server, 0));
    actstore_store *first = open_store(connection, "writers=actstore");
    assert_ok(try_init(first));
    actstore_close(first);
    sweep(connection);
    sim_server_stop(server);
    sim_free(simulator);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(on_sqlite), cmocka_unit_test(on_cosmos_db)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
