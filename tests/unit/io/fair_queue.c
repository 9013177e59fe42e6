#include "io/fair_queue.h"
#include "support/check.h"

struct asker {
    struct job job;
    struct turn turn;
    char owner[2];
    actstore_status status;
};

static struct runtime runtime;
static struct fair_queue queue;
static struct asker askers[16];
static size_t asker_count;
static char served[COUNT_OF(askers) + 1];

static int set_up(void **state)
{
    (void)state;
    static const struct settings settings = {0};
    struct loop *loop = NULL;
    assert_ok(loop_new_virtual(&loop));
    runtime_init(&runtime, loop, &settings, 1);
    asker_count = 0;
    memset(served, 0, sizeof served);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    assert_int_equal(queue.lines.count, 0);
    fair_queue_free(&queue);
    loop_free(runtime.loop);
    return 0;
}

static void on_turn(struct call *call, actstore_error *error)
{
    struct asker *asker = call->user;
    asker->status = error ? error->status : ACTSTORE_OK;
    if (!error) {
        served[strlen(served)] = asker->owner[0];
    }
    actstore_error_free(error);
}

/* One asker for each letter, which is its owner. '!' is urgent. */
static void ask(const char *owners)
{
    for (; *owners; owners++) {
        struct asker *asker = &askers[asker_count++];
        *asker = (struct asker){.job = job_new(&runtime, 10 * SECOND_MS), .owner = {*owners}};
        asker->job.owner = asker->owner;
        asker->job.patience_ms = 10;
        turn_wait(&asker->turn, &queue, *owners == '!', call_new(&asker->job, on_turn, asker));
    }
}

static void run(int64_t for_ms)
{
    int64_t until_tick = runtime_tick(&runtime) + for_ms;
    while (runtime_tick(&runtime) < until_tick) {
        loop_turn(runtime.loop, until_tick);
    }
}

/* Ends one turn each 100 ms, which is longer than anyone's patience. */
static void serve_all(void)
{
    for (size_t ended = 0; ended < asker_count; ended++) {
        run(100);
        size_t first = 0;
        while (first < asker_count - 1 && !askers[first].turn.held) {
            first++;
        }
        turn_end(&askers[first].turn);
    }
}

static void owners_are_served_in_rotation_after_the_urgent(void **state)
{
    (void)state;
    fair_queue_init(&queue, 1, 0);
    ask("aaaabbc!!");
    serve_all();
    assert_string_equal(served, "a!!abcaba");
}

static void an_owner_gets_no_more_than_its_share(void **state)
{
    (void)state;
    fair_queue_init(&queue, 4, 2);
    ask("aaaab");
    run(100);
    assert_string_equal(served, "aab");
    struct turn extra = {0};
    assert_false(turn_try(&extra, &queue, &askers[0].job));
    assert_true(turn_try(&extra, &queue, &askers[4].job));
    turn_end(&extra);
    serve_all();
    assert_string_equal(served, "aabaa");
}

static void a_wait_ends_with_its_job_and_takes_no_turn(void **state)
{
    (void)state;
    fair_queue_init(&queue, 1, 0);
    ask("abc");
    job_cancel(&askers[1].job);
    run(11 * SECOND_MS);
    assert_int_equal(askers[1].status, ACTSTORE_CANCELLED);
    assert_int_equal(askers[2].status, ACTSTORE_TIMEOUT);
    ask("d");
    serve_all();
    assert_string_equal(served, "ad");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(owners_are_served_in_rotation_after_the_urgent),
        TEST(an_owner_gets_no_more_than_its_share),
        TEST(a_wait_ends_with_its_job_and_takes_no_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
