#include "backend/cosmos/rest/fanout.h"

static void end_step(struct fanout *fanout, actstore_error *error)
{
    if (error && !fanout->join.error) {
        job_cancel(&fanout->job);
    }
    join_done(&fanout->join, error);
}

static void on_done(struct call *call, actstore_error *error)
{
    struct fanout *fanout = call->user;
    struct request *request = request_of(call);
    if (request->range_gone) {
        fanout->range_gone = true;
        actstore_error_free(error);
        error = NULL;
    } else if (!error && !fanout->join.error) {
        error = fanout->on_page(fanout, request->index, &request->reply);
    }
    request_free(request);
    end_step(fanout, error);
}

void fanout_begin(struct fanout *fanout, struct call call, fanout_page *on_page)
{
    fanout->call = call;
    fanout->on_page = on_page;
    fanout->job = job_child(fanout->call.job, job_remaining_ms(fanout->call.job));
    fanout->range_gone = false;
    join_begin(&fanout->join, &fanout->call);
}

struct request *fanout_add(struct fanout *fanout, struct container *container,
                           enum request_kind kind, size_t index)
{
    struct request *request = request_new(container, kind, call_new(&fanout->job, on_done, fanout));
    join_add(&fanout->join);
    if (request) {
        request->index = index;
    } else {
        end_step(fanout, error_no_memory());
    }
    return request;
}

void fanout_end(struct fanout *fanout)
{
    join_end(&fanout->join);
}
