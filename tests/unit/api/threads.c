/* What the header says of threads, callbacks, cancelling and closing, on real threads. */
#include "cosmos-sim/sim.h"
#include "support/client.h"

#include <curl/curl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    THREADS = 8,
    CONNECTION_SIZE = 256,
    PUTS_EACH = 100
};

struct tally {
    actstore_store *store;
    atomic_int by_status[ACTSTORE_MISUSE + 1];
    sem_t done;
};

static void count_outcome(actstore_status status, actstore_result *result, actstore_error *error,
                          void *user)
{
    struct tally *tally = user;
    tally->by_status[!result == !error ? ACTSTORE_MISUSE : status]++;
    actstore_result_free(result);
    actstore_error_free(error);
    sem_post(&tally->done);
}

static actstore_status put_later(struct tally *tally, uint64_t number, actstore_callback callback,
                                 actstore_ticket *ticket)
{
    struct buffer json = {0};
    activation_render((struct activation){.number = number, .start_ms = 1}, &json);
    actstore_status status =
        actstore_put_async(tally->store, json.data, json.length, 0, callback, tally, ticket, NULL);
    buffer_free(&json);
    return status;
}

static void open_tally(struct tally *tally, const char *connection, const char *settings)
{
    *tally = (struct tally){.store = open_store(connection, settings)};
    sem_init(&tally->done, 0, 0);
}

static void *put_and_read_back(void *user)
{
    static atomic_uint numbers;
    struct tally *tally = user;
    for (int i = 0; i < PUTS_EACH; i++) {
        uint64_t number = ++numbers;
        actstore_error *error =
            try_put(tally->store, (struct activation){.number = number, .start_ms = 1});
        error = error ? error : try_get(tally->store, "guest", number);
        tally->by_status[actstore_error_status(error)]++;
        actstore_error_free(error);
    }
    return NULL;
}

static void blocking_callers_share_a_handle_and_wait_for_room(void **state)
{
    (void)state;
    struct tally tally;
    open_tally(&tally, ":memory:", "queue.max=2");
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, put_and_read_back, &tally), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(tally.by_status[ACTSTORE_OK], THREADS * PUTS_EACH);
    assert_int_equal(ask_count(tally.store, "guest", "skip=0").count, THREADS * PUTS_EACH);
    actstore_close(tally.store);
}

static void closing_finishes_what_is_in_flight(void **state)
{
    (void)state;
    struct tally tally;
    open_tally(&tally, ":memory:", "");
    for (uint64_t number = 0; number < 1000; number++) {
        assert_int_equal(put_later(&tally, number, count_outcome, NULL), ACTSTORE_OK);
    }
    assert_int_equal(actstore_close(tally.store), ACTSTORE_OK);
    assert_int_equal(tally.by_status[ACTSTORE_OK], 1000);
}

static void misbehave(actstore_status status, actstore_result *result, actstore_error *error,
                      void *user)
{
    struct tally *tally = user;
    tally->by_status[actstore_init(tally->store, NULL, NULL)]++;
    tally->by_status[actstore_close(tally->store)]++;
    tally->by_status[put_later(tally, 2, count_outcome, NULL)]++;
    actstore_cancel(tally->store, UINT64_MAX);
    count_outcome(status, result, error, user);
}

static void a_callback_may_submit_but_not_block_or_close(void **state)
{
    (void)state;
    struct tally tally;
    open_tally(&tally, ":memory:", "queue.max=1");
    assert_int_equal(put_later(&tally, 1, misbehave, NULL), ACTSTORE_OK);
    sem_wait(&tally.done);
    sem_wait(&tally.done);
    assert_int_equal(tally.by_status[ACTSTORE_MISUSE], 2);
    assert_int_equal(tally.by_status[ACTSTORE_OK], 3);
    actstore_close(tally.store);
}

static void resubmit(actstore_status status, actstore_result *result, actstore_error *error,
                     void *user)
{
    struct tally *tally = user;
    actstore_status again = put_later(tally, 1, resubmit, NULL);
    tally->by_status[again] += again != ACTSTORE_OK;
    count_outcome(status, result, error, user);
}

static void closing_ends_a_chain_of_callbacks(void **state)
{
    (void)state;
    struct tally tally;
    open_tally(&tally, ":memory:", "");
    assert_int_equal(put_later(&tally, 1, resubmit, NULL), ACTSTORE_OK);
    sem_wait(&tally.done);
    actstore_close(tally.store);
    assert_int_equal(tally.by_status[ACTSTORE_CLOSED], 1);
}

static void *put_until_cancelled(void *user)
{
    struct tally *tally = user;
    actstore_error *error = try_put(tally->store, (struct activation){.number = 9, .start_ms = 1});
    count_outcome(actstore_error_status(error), NULL, error, tally);
    return NULL;
}

static void name_server(sim_server *server, char connection[CONNECTION_SIZE])
{
    snprintf(connection, CONNECTION_SIZE, "AccountEndpoint=%s;AccountKey=" SIM_TEST_KEY,
             sim_server_endpoint(server, 0));
}

static void cancelling_ends_work_that_would_hang(void **state)
{
    (void)state;
    sim *simulator = sim_new(1);
    sim_server *server = sim_server_start(simulator, NULL);
    char connection[CONNECTION_SIZE];
    name_server(server, connection);
    struct tally tally;
    open_tally(&tally, connection, "writers=actstore timeout=1h queue.max=3");
    assert_ok(try_init(tally.store));
    sim_server_lock(server);
    sim_controls_of(simulator, "activations")->outage = SIM_OUTAGE_HANG;
    sim_server_unlock(server);

    actstore_ticket ticket = 0;
    for (uint64_t number = 0; number < 3; number++) {
        assert_int_equal(put_later(&tally, number, count_outcome, &ticket), ACTSTORE_OK);
    }
    assert_int_equal(put_later(&tally, 3, count_outcome, NULL), ACTSTORE_BUSY);
    actstore_cancel(tally.store, ticket);
    sem_wait(&tally.done);
    assert_int_equal(tally.by_status[ACTSTORE_CANCELLED], 1);

    /* One of the two blocks in the operation, and the other waiting for room. */
    pthread_t threads[2];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, put_until_cancelled, &tally), 0);
    }
    while (tally.by_status[ACTSTORE_CANCELLED] < 5) {
        actstore_cancel(tally.store, 0);
        sched_yield();
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    actstore_close(tally.store);
    assert_int_equal(tally.by_status[ACTSTORE_OK], 0);
    sim_server_stop(server);
    sim_free(simulator);
}

static void a_blocking_call_gives_up_on_a_queue_that_stays_full(void **state)
{
    (void)state;
    struct tally tally;
    open_tally(&tally, ":memory:", "queue.max=1 timeout=500ms");
    assert_int_equal(actstore_persist_async(tally.store, "changes", "view", 0, count_outcome,
                                            &tally, NULL, NULL),
                     ACTSTORE_OK);
    assert_fails(try_get(tally.store, "guest", 1), ACTSTORE_BUSY, "queue.max");
    actstore_close(tally.store);
}

static void a_stream_may_be_freed_at_any_time(void **state)
{
    (void)state;
    struct tally tally;
    open_tally(&tally, ":memory:", "");
    actstore_stream *early = NULL;
    actstore_stream *late = NULL;
    assert_int_equal(actstore_export(tally.store, NULL, &early, NULL), ACTSTORE_OK);
    assert_int_equal(actstore_export(tally.store, NULL, &late, NULL), ACTSTORE_OK);
    assert_int_equal(actstore_stream_next_async(early, count_outcome, &tally, NULL, NULL),
                     ACTSTORE_OK);
    actstore_stream_free(early);
    actstore_close(tally.store);
    actstore_stream_free(late);
    assert_int_equal(tally.by_status[ACTSTORE_OK], 1);
}

static bool hung_up_with_sigpipe_blocked;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
CURLMcode __real_curl_multi_cleanup(CURLM *multi);
CURLMcode __wrap_curl_multi_cleanup(CURLM *multi);

CURLMcode __wrap_curl_multi_cleanup(CURLM *multi)
{
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    hung_up_with_sigpipe_blocked = sigismember(&blocked, SIGPIPE);
    return __real_curl_multi_cleanup(multi);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void connections_end_where_sigpipe_is_blocked(void **state)
{
    (void)state;
    sim *simulator = sim_new(1);
    sim_server *server = sim_server_start(simulator, NULL);
    char connection[CONNECTION_SIZE];
    name_server(server, connection);
    hung_up_with_sigpipe_blocked = false;
    actstore_close(open_store(connection, ""));
    assert_true(hung_up_with_sigpipe_blocked);
    sim_server_stop(server);
    sim_free(simulator);
}

static int misbehave_for_a_token(char *token, size_t capacity, int64_t *expires_ms, void *user)
{
    struct tally *tally = user;
    tally->by_status[actstore_init(tally->store, NULL, NULL)]++;
    tally->by_status[actstore_close(tally->store)]++;
    snprintf(token, capacity, "expired");
    *expires_ms = 0;
    return 0;
}

static void the_token_callback_may_not_wait_for_its_store(void **state)
{
    (void)state;
    sim *simulator = sim_new(1);
    sim_server *server = sim_server_start(simulator, NULL);
    char connection[CONNECTION_SIZE];
    name_server(server, connection);
    struct tally tally = {0};
    actstore_config *config = config_of(connection, "");
    actstore_config_set_token(config, misbehave_for_a_token, &tally);
    assert_int_equal(actstore_open(config, &tally.store, NULL), ACTSTORE_OK);
    actstore_config_free(config);
    assert_fails(try_get(tally.store, "guest", 1), ACTSTORE_DENIED, "token callback");
    assert_int_equal(actstore_close(tally.store), ACTSTORE_OK);
    assert_true(tally.by_status[ACTSTORE_MISUSE] >= 2);
    assert_int_equal(tally.by_status[ACTSTORE_OK], 0);
    sim_server_stop(server);
    sim_free(simulator);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocking_callers_share_a_handle_and_wait_for_room),
        cmocka_unit_test(closing_finishes_what_is_in_flight),
        cmocka_unit_test(a_callback_may_submit_but_not_block_or_close),
        cmocka_unit_test(closing_ends_a_chain_of_callbacks),
        cmocka_unit_test(cancelling_ends_work_that_would_hang),
        cmocka_unit_test(a_blocking_call_gives_up_on_a_queue_that_stays_full),
        cmocka_unit_test(a_stream_may_be_freed_at_any_time),
        cmocka_unit_test(connections_end_where_sigpipe_is_blocked),
        cmocka_unit_test(the_token_callback_may_not_wait_for_its_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
