/* The functions that JavaScript calls. ../addon.d.ts gives their arguments. */
#pragma once

#include "call.h"

/* A store and the queue that it reports to. Only its JavaScript thread uses it. */
struct handle {
    actstore_store *store; /* NULL unless it is open */
    actstore_queue *queue; /* NULL once it has been released */
};

/* A copy of the handle in the first argument, or an empty one if the call has failed. */
struct handle argument_handle(struct call *call);

/* Each of these ends with an empty element. */
extern const napi_property_descriptor handle_functions[];
extern const napi_property_descriptor operation_functions[];

/* nextEvent(handle) */
napi_value next_event(napi_env env, napi_callback_info info);
