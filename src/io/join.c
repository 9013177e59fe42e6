#include "io/join.h"

void join_begin(struct join *join, struct call *caller)
{
    /* Adding the steps counts as a step, so that one which fails at once cannot end the join. */
    *join = (struct join){.caller = caller, .pending = 1};
}

void join_add(struct join *join)
{
    join->pending++;
}

bool join_done(struct join *join, actstore_error *error)
{
    if (join->error) {
        actstore_error_free(error);
    } else {
        join->error = error;
    }
    if (--join->pending > 0) {
        return false;
    }
    call_finish(join->caller, join->error);
    join->error = NULL;
    return true;
}

static void on_step_done(struct call *call, actstore_error *error)
{
    join_done(call->user, error);
}

struct call join_call(struct join *join)
{
    join_add(join);
    return call_new(join->caller->job, on_step_done, join);
}

bool join_end(struct join *join)
{
    return join_done(join, NULL);
}
