#include "backend/cosmos/rest/round.h"

static void settle(struct round *round, actstore_error *error)
{
    if (error && !round->error) {
        round->error = error;
        job_cancel(&round->job);
    } else {
        actstore_error_free(error);
    }
    if (--round->pending == 0) {
        call_finish(&round->call, round->error);
    }
}

static void on_done(struct call *call, actstore_error *error)
{
    struct round *round = call->user;
    struct request *request = request_of(call);
    if (request->range_gone) {
        round->range_gone = true;
        actstore_error_free(error);
        error = NULL;
    } else if (!error && !round->error) {
        error = round->on_page(round, request->index, &request->reply);
    }
    request_free(request);
    settle(round, error);
}

void round_begin(struct round *round)
{
    round->job = job_child(round->call.job, job_remaining_ms(round->call.job));
    round->range_gone = false;
    round->error = NULL;
    round->pending = 1; /* for round_end */
}

struct request *round_add(struct round *round, struct container *container, enum request_kind kind,
                          size_t index)
{
    struct request *request = request_new(container, kind, call_new(&round->job, on_done, round));
    round->pending++;
    if (request) {
        request->index = index;
    } else {
        settle(round, error_no_memory());
    }
    return request;
}

void round_end(struct round *round)
{
    settle(round, NULL);
}
