/* Queues, on real threads. */
#include "api/queue.h"
#include "cosmos-sim/sim.h"
#include "support/children.h"
#include "support/client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define PATIENCE_MS 60000
#define NOTICES (ACTSTORE_EVENT_LOG | ACTSTORE_EVENT_TOKEN | ACTSTORE_EVENT_CLOSED)

static actstore_queue *new_queue(void)
{
    actstore_queue *queue = NULL;
    assert_int_equal(actstore_queue_new(&queue, NULL), ACTSTORE_OK);
    return queue;
}

static bool is_readable(const actstore_queue *queue, int wait_ms)
{
    return poll(&(struct pollfd){.fd = actstore_queue_fd(queue), .events = POLLIN}, 1, wait_ms) > 0;
}

static actstore_event *next_event(actstore_queue *queue, int64_t wait_ms)
{
    actstore_event *event = NULL;
    assert_int_equal(actstore_queue_next(queue, wait_ms, &event, NULL), ACTSTORE_OK);
    return event;
}

static actstore_event *expect(actstore_queue *queue, int32_t kind)
{
    actstore_event *event = next_event(queue, PATIENCE_MS);
    assert_non_null(event);
    assert_int_equal(event->kind, kind);
    return event;
}

static actstore_ticket get_later(actstore_store *store, uint64_t number, actstore_queue *queue)
{
    char id[ACTIVATION_ID_SIZE];
    actstore_ticket ticket = 0;
    assert_int_equal(actstore_get_async(store, "guest", activation_id(number, id), 0,
                                        ACTSTORE_TO_QUEUE, queue, &ticket, NULL),
                     ACTSTORE_OK);
    return ticket;
}

/* Frees the config. */
static actstore_store *open_with(actstore_config *config, actstore_queue *queue)
{
    actstore_store *store = NULL;
    actstore_config_set_queue(config, queue, NOTICES);
    assert_int_equal(actstore_open(config, &store, NULL), ACTSTORE_OK);
    actstore_config_free(config);
    return store;
}

static void the_descriptor_is_readable_while_events_wait(void **state)
{
    (void)state;
    actstore_queue *queue = new_queue();
    actstore_store *store = open_store(":memory:", "");
    assert_ok(try_put(store, (struct activation){.number = 1, .start_ms = 1}));
    assert_false(is_readable(queue, 0));
    actstore_ticket found = get_later(store, 1, queue);
    assert_true(is_readable(queue, PATIENCE_MS));
    actstore_ticket missing = get_later(store, 2, queue);
    actstore_close(store);

    actstore_event *event = expect(queue, ACTSTORE_EVENT_DONE);
    assert_true(event->ticket == found && !event->error);
    actstore_result *kept = event->result;
    event->result = NULL;
    assert_true(is_readable(queue, 0));
    event = expect(queue, ACTSTORE_EVENT_DONE);
    assert_true(event->ticket == missing && !event->result);
    assert_int_equal(actstore_error_status(event->error), ACTSTORE_NOT_FOUND);
    assert_false(is_readable(queue, 0));
    assert_null(next_event(queue, 1));
    actstore_queue_free(queue);
    assert_int_equal(answer_of(kept).count, 1);
}

static void a_loop_may_watch_by_reading(void **state)
{
    (void)state;
    actstore_queue *queue = new_queue();
    actstore_store *store = open_store(":memory:", "");
    for (int round = 0; round < 3; round++) {
        char bytes[8];
        actstore_ticket ticket = get_later(store, 1, queue);
        assert_true(is_readable(queue, PATIENCE_MS));
        assert_int_equal(read(actstore_queue_fd(queue), bytes, sizeof bytes), 1);
        const actstore_event *event = next_event(queue, 0);
        assert_true(event && event->ticket == ticket && event->store == store);
        assert_null(next_event(queue, 0));
    }
    actstore_close(store);
    actstore_queue_free(queue);
}

static void a_queue_may_be_freed_before_what_reports_to_it(void **state)
{
    (void)state;
    actstore_queue *queue = new_queue();
    int fd = actstore_queue_fd(queue);
    actstore_store *store = open_with(config_of(":memory:", ""), queue);
    for (uint64_t number = 0; number < 100; number++) {
        get_later(store, number, queue);
    }
    actstore_queue_free(queue);
    actstore_close(store);
    assert_int_equal(fcntl(fd, F_GETFD), -1);
}

static void the_log_comes_first_and_the_end_last(void **state)
{
    (void)state;
    actstore_queue *queue = new_queue();
    actstore_config *config = config_of(":memory:", "");
    setenv("ACTSTORE_VIEW_MAXLAG", "1s", 1);
    assert_int_equal(actstore_config_load_env(config, NULL), ACTSTORE_OK);
    unsetenv("ACTSTORE_VIEW_MAXLAG");
    config_apply(config, "connection=:memory:");
    actstore_store *store = open_with(config, queue);
    const actstore_event *event = expect(queue, ACTSTORE_EVENT_LOG);
    assert_true(event->level == ACTSTORE_LOG_WARNING && event->store == store);
    assert_contains(event->message, "ACTSTORE_VIEW_MAXLAG");
    get_later(store, 1, queue);
    actstore_close(store);
    expect(queue, ACTSTORE_EVENT_DONE);
    expect(queue, ACTSTORE_EVENT_CLOSED);
    assert_null(next_event(queue, 0));
    actstore_queue_free(queue);
}

static void only_the_log_is_dropped_when_nobody_reads(void **state)
{
    (void)state;
    actstore_queue *queue = new_queue();
    for (int i = 0; i <= 2000; i++) {
        struct envelope *envelope = NULL;
        assert_ok(envelope_new(queue, "words", &envelope));
        envelope_post(envelope, (actstore_event){.kind = i < 2000 ? ACTSTORE_EVENT_LOG
                                                                  : ACTSTORE_EVENT_CLOSED});
    }
    for (int i = 0; i < 1024; i++) {
        expect(queue, ACTSTORE_EVENT_LOG);
    }
    expect(queue, ACTSTORE_EVENT_CLOSED);
    actstore_queue_free(queue);
}

static actstore_status answer_with(actstore_store *store, actstore_queue *queue, const char *token)
{
    get_later(store, 1, queue);
    for (;;) {
        const actstore_event *event = next_event(queue, PATIENCE_MS);
        assert_non_null(event);
        if (event->kind == ACTSTORE_EVENT_DONE) {
            return actstore_error_status(event->error);
        }
        if (event->kind == ACTSTORE_EVENT_TOKEN) {
            actstore_give_token(event->store, token, FOREVER_MS);
        }
    }
}

static void tokens_are_asked_for_and_closing_does_not_wait_for_one(void **state)
{
    (void)state;
    sim *account = sim_new(1);
    sim_set_token(account, "good", FOREVER_MS);
    sim_server *server = sim_server_start(account, &(sim_server_options){0});
    assert_non_null(server);
    char connection[CONNECTION_SIZE];
    snprintf(connection, sizeof connection, "AccountEndpoint=%s;", sim_server_endpoint(server, 0));

    const char *tokens[] = {"good", "bad", NULL};
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        actstore_queue *queue = new_queue();
        actstore_store *store = open_with(config_of(connection, ""), queue);
        /* Only a caller that is let in learns that the account needs init. */
        assert_int_equal(answer_with(store, queue, tokens[i]),
                         i ? ACTSTORE_DENIED : ACTSTORE_SETUP);
        actstore_close(store);
        actstore_queue_free(queue);
    }

    actstore_queue *queue = new_queue();
    actstore_store *store = open_with(config_of(connection, ""), queue);
    get_later(store, 1, queue);
    expect(queue, ACTSTORE_EVENT_TOKEN);
    actstore_cancel(store, 0);
    actstore_close(store);
    assert_int_equal(actstore_error_status(expect(queue, ACTSTORE_EVENT_DONE)->error),
                     ACTSTORE_CANCELLED);
    actstore_queue_free(queue);
    sim_server_stop(server);
    sim_free(account);
}

static void a_child_cannot_take_its_parents_events(void **state)
{
    (void)state;
    actstore_queue *queue = new_queue();
    actstore_store *store = open_store(":memory:", "");
    actstore_ticket ticket = get_later(store, 1, queue);
    actstore_close(store);
    pid_t child = child_fork();
    if (child == 0) {
        actstore_event *event = NULL;
        assert_int_equal(actstore_queue_fd(queue), -1);
        assert_int_equal(actstore_queue_next(queue, 0, &event, NULL), ACTSTORE_MISUSE);
        store = open_store(":memory:", "");
        assert_int_equal(actstore_init_async(store, ACTSTORE_TO_QUEUE, queue, NULL, NULL),
                         ACTSTORE_MISUSE);
        actstore_queue_free(queue);
        actstore_close(store);
        _exit(0);
    }
    child_await(child);
    assert_true(is_readable(queue, 0));
    assert_int_equal(expect(queue, ACTSTORE_EVENT_DONE)->ticket, ticket);
    actstore_queue_free(queue);
}

static void do_nothing(int number)
{
    (void)number;
}

static void a_signal_ends_the_wait(void **state)
{
    (void)state;
    actstore_queue *queue = new_queue();
    struct sigaction before;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
              &before);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    assert_null(next_event(queue, -1));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigaction(SIGALRM, &before, NULL);
    actstore_queue_free(queue);
}

static void a_missing_queue_is_refused(void **state)
{
    (void)state;
    actstore_event *event = NULL;
    actstore_store *store = open_store(":memory:", "");
    assert_int_equal(actstore_init_async(store, ACTSTORE_TO_QUEUE, NULL, NULL, NULL),
                     ACTSTORE_MISUSE);
    assert_int_equal(actstore_queue_next(NULL, 0, &event, NULL), ACTSTORE_MISUSE);
    assert_int_equal(actstore_queue_fd(NULL), -1);
    actstore_queue_free(NULL);
    actstore_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_descriptor_is_readable_while_events_wait),
        cmocka_unit_test(a_loop_may_watch_by_reading),
        cmocka_unit_test(a_queue_may_be_freed_before_what_reports_to_it),
        cmocka_unit_test(the_log_comes_first_and_the_end_last),
        cmocka_unit_test(only_the_log_is_dropped_when_nobody_reads),
        cmocka_unit_test(tokens_are_asked_for_and_closing_does_not_wait_for_one),
        cmocka_unit_test(a_child_cannot_take_its_parents_events),
        cmocka_unit_test(a_signal_ends_the_wait),
        cmocka_unit_test(a_missing_queue_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
