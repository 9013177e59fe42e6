#include "support/bare_loop.h"

#include "support/check.h"

void bare_loop_open(struct bare_loop *bare, actstore_error *(*open)(struct loop **out))
{
    struct loop *loop = NULL;
    assert_ok(open(&loop));
    *bare = (struct bare_loop){0};
    runtime_init(&bare->runtime, loop, &bare->settings, 1);
    bare->job = job_new(&bare->runtime, MINUTE_MS);
}

static void on_done(struct call *call, actstore_error *error)
{
    struct bare_loop *bare = call->user;
    bare->finished++;
    bare->error = error;
}

struct call bare_loop_call(struct bare_loop *bare)
{
    return call_new(&bare->job, on_done, bare);
}

actstore_error *bare_loop_await(struct bare_loop *bare)
{
    assert_int_equal(bare->finished, 0); /* never inside the function that started the call */
    while (!bare->finished && job_remaining_ms(&bare->job) > 0) {
        loop_turn(bare->runtime.loop, bare->job.deadline_tick);
    }
    assert_int_equal(bare->finished, 1);
    return bare->error;
}

void bare_loop_close(struct bare_loop *bare)
{
    loop_free(bare->runtime.loop);
}
