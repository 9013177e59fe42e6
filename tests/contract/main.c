/* Runs the contract on every built-in store or, given "endpoint", on the Cosmos DB account that
 * ACTSTORE_TEST_CONNECTION names, in a database that it creates and then deletes. */
#include "contract/subject.h"

#include "backend/cosmos/rest/connection.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    CTEST_SKIPPED = 77
};

static int64_t stopped_now_ms(struct subject *subject)
{
    return subject->clock_ms;
}

static void move_clock(struct subject *subject, int64_t by_ms)
{
    subject->clock_ms += by_ms;
    assert_int_equal(actstore_set_clock(subject->store, subject->clock_ms, NULL), ACTSTORE_OK);
}

static actstore_store *open_real(struct subject *subject, const char *settings)
{
    char all[512];
    snprintf(all, sizeof all, "%s %s", subject->base_settings, settings);
    return open_store(subject->connection, all);
}

static void close_real(struct subject *subject, actstore_store *store)
{
    (void)subject;
    assert_int_equal(actstore_close(store), ACTSTORE_OK);
}

static int run_on_sqlite(const char *name, const char *path, bool view_answers)
{
    struct subject subject = {name,
                              NULL,
                              view_answers,
                              move_clock,
                              stopped_now_ms,
                              open_real,
                              close_real,
                              .connection = path,
                              .clock_ms = SIM_EPOCH_MS};
    snprintf(subject.base_settings, sizeof subject.base_settings, "clock.now=%" PRId64,
             subject.clock_ms);
    subject.store = open_real(&subject, view_answers ? "" : "writers=any");
    int failed = run_contract(&subject);
    close_real(&subject, subject.store);
    return failed;
}

static int run_on_sqlite_file(void)
{
    char folder[] = "/tmp/actstore-contract-XXXXXX";
    char path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/store.db", folder);
    int failed = run_on_sqlite("SQLite file", path, true);
    return failed + (unlink(path) != 0) + (rmdir(folder) != 0);
}

static int64_t simulated_now_ms(struct subject *subject)
{
    return world_now_ms(subject->world);
}

static void run_simulation(struct subject *subject, int64_t by_ms)
{
    world_run(subject->world, by_ms);
}

static actstore_store *open_simulated(struct subject *subject, const char *settings)
{
    char all[512];
    snprintf(all, sizeof all, "%s %s", subject->base_settings, settings);
    return world_open(subject->world, all);
}

static void close_simulated(struct subject *subject, actstore_store *store)
{
    world_close(subject->world, store);
}

static int run_on_simulator(const char *name, bool view_answers, sim_faults primary_faults)
{
    struct subject subject = {name,
                              NULL,
                              view_answers,
                              run_simulation,
                              simulated_now_ms,
                              open_simulated,
                              close_simulated,
                              .world = world_new(1, 5)};
    sim_controls_of(subject.world->sim, PRIMARY)->faults = primary_faults;
    subject.store = world_init(subject.world, view_answers ? DIRECT : "writers=any");
    int failed = run_contract(&subject);
    world_free(subject.world);
    return failed;
}

static int run_on_local_view(void)
{
    struct subject subject = {"Simulator with a local view",
                              NULL,
                              true,
                              run_simulation,
                              simulated_now_ms,
                              open_simulated,
                              close_simulated,
                              .world = world_new(1, 5),
                              .base_settings = "view.connection=:memory:"};
    subject.store = world_init(subject.world, subject.base_settings);
    int failed = run_contract(&subject);
    world_free(subject.world);
    return failed;
}

static int64_t real_now_ms(struct subject *subject)
{
    return runtime_wall_ms(&subject->store->runtime);
}

static size_t discard(char *bytes, size_t size, size_t count, void *user)
{
    (void)bytes;
    (void)user;
    return size * count;
}

/* The library has no call that deletes a database, and should not. */
static bool delete_database(const char *connection_string, const char *database)
{
    struct connection connection;
    assert_ok(connection_parse(span_of(connection_string), "", &connection));
    char key[256];
    char url[2 * ENDPOINT_SIZE];
    char date[64];
    char authorization[SIM_AUTHORIZATION_SIZE];
    time_t now = time(NULL);
    snprintf(key, sizeof key, "%.*s", (int)connection.key.length, connection.key.data);
    snprintf(url, sizeof url, "%s/dbs/%s", connection.endpoint.url, database);
    strftime(date, sizeof date, "x-ms-date: %a, %d %b %Y %H:%M:%S GMT", gmtime(&now));
    sim_sign(key, "DELETE", url + strlen(connection.endpoint.url), strchr(date, ' ') + 1,
             authorization);
    struct curl_slist *headers = curl_slist_append(NULL, "x-ms-version: 2020-07-15");
    headers = curl_slist_append(curl_slist_append(headers, date), authorization);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "127.0.0.1,localhost");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "DELETE");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 60L);
    CURLcode outcome = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    printf("%s database %s\n", outcome == CURLE_OK ? "Deleted" : "Could not delete", database);
    return outcome == CURLE_OK;
}

static void set_up_endpoint(void **state)
{
    struct subject *subject = *state;
    subject->store = open_real(subject, DIRECT);
    assert_ok(try_init(subject->store));
    subject->view_answers = true;
    print_charges(subject->store);
}

static int run_on_endpoint(const char *connection)
{
    struct subject subject = {.name = "Cosmos DB at ACTSTORE_TEST_CONNECTION",
                              .now_ms = real_now_ms,
                              .open = open_real,
                              .close = close_real,
                              .connection = connection};
    char database[64];
    snprintf(database, sizeof database, "actstore-test-%lld-%d", (long long)time(NULL), getpid());
    snprintf(subject.base_settings, sizeof subject.base_settings, "database=%s", database);
    const struct CMUnitTest first[] = {cmocka_unit_test_prestate(set_up_endpoint, &subject)};
    int failed = cmocka_run_group_tests(first, NULL, NULL);
    failed += subject.view_answers ? run_contract(&subject) : 0;
    close_real(&subject, subject.store);
    return failed + !delete_database(connection, database);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "endpoint") == 0) {
        const char *connection = getenv("ACTSTORE_TEST_CONNECTION");
        return connection && *connection ? run_on_endpoint(connection) != 0 : CTEST_SKIPPED;
    }
    sim_faults none = {0};
    sim_faults many = {.throttle_rate = 0.1,
                       .drop_reply_rate = 0.1,
                       .empty_page_rate = 0.2,
                       .short_page_rate = 0.3,
                       .partial_count_rate = 0.5,
                       .split_rate = 0.02};
    return run_on_sqlite("SQLite in memory", ":memory:", true) +
               run_on_sqlite("SQLite, primary alone", ":memory:", false) + run_on_sqlite_file() +
               run_on_simulator("Simulator", true, none) + run_on_local_view() +
               run_on_simulator("Simulator, primary alone and faulty", false, many) !=
           0;
}
