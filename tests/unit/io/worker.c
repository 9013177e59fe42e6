/* Blocking functions on threads of their own. */
#include "io/worker.h"

#include "support/bare_loop.h"
#include "support/check.h"

#include <pthread.h>
#include <semaphore.h>

/* Static, since a thread that is left behind may outlive its test. */
static sem_t may_return;
static sem_t discarded;
static pthread_t ran_on;

static actstore_error *block(void *state)
{
    ran_on = pthread_self();
    sem_wait(state);
    return error_new(ACTSTORE_DENIED, "the function's own error");
}

static void *discard(void *state)
{
    (void)state;
    sem_post(&discarded);
    return NULL;
}

static struct blocking_call blocking_call_in(struct bare_loop *bare)
{
    return (struct blocking_call){
        .call = bare_loop_call(bare), .run = block, .discard = discard, .state = &may_return};
}

static void the_call_ends_with_what_the_function_returns(void **state)
{
    (void)state;
    for (int threaded = 0; threaded < 2; threaded++) {
        struct bare_loop bare;
        bare_loop_open(&bare, threaded ? loop_new : loop_new_virtual);
        struct blocking_call blocking = blocking_call_in(&bare);
        sem_post(&may_return);
        run_blocking(&blocking, threaded);
        assert_fails(bare_loop_await(&bare), ACTSTORE_DENIED, "own error");
        assert_ptr_equal(blocking.state, &may_return);
        assert_int_equal(!pthread_equal(ran_on, pthread_self()), threaded);
        bare_loop_close(&bare);
    }
}

static void a_cancelled_call_leaves_its_thread_to_clean_up(void **state)
{
    (void)state;
    struct bare_loop bare;
    bare_loop_open(&bare, loop_new);
    struct blocking_call blocking = blocking_call_in(&bare);
    run_blocking(&blocking, true);
    job_cancel(&bare.job);
    assert_fails(bare_loop_await(&bare), ACTSTORE_CANCELLED, "");
    assert_null(blocking.state);
    bare_loop_close(&bare);
    assert_int_equal(sem_trywait(&discarded), -1);
    sem_post(&may_return);
    sem_wait(&discarded);
}

static void an_ended_job_starts_nothing(void **state)
{
    (void)state;
    struct bare_loop bare;
    bare_loop_open(&bare, loop_new);
    struct blocking_call blocking = blocking_call_in(&bare);
    job_cancel(&bare.job);
    run_blocking(&blocking, true);
    assert_fails(bare_loop_await(&bare), ACTSTORE_CANCELLED, "");
    assert_ptr_equal(blocking.state, &may_return);
    bare_loop_close(&bare);
}

static void a_worker_can_be_polled_without_a_loop(void **state)
{
    (void)state;
    struct worker *worker = NULL;
    assert_ok(worker_start("a test's thread", block, &may_return, &worker));
    assert_false(worker_is_done(worker));
    sem_post(&may_return);
    while (!worker_is_done(worker)) {
        sched_yield();
    }
    assert_fails(worker_wait(worker), ACTSTORE_DENIED, "own error");
}

int main(void)
{
    sem_init(&may_return, 0, 0);
    sem_init(&discarded, 0, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_call_ends_with_what_the_function_returns),
        cmocka_unit_test(a_cancelled_call_leaves_its_thread_to_clean_up),
        cmocka_unit_test(an_ended_job_starts_nothing),
        cmocka_unit_test(a_worker_can_be_polled_without_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
