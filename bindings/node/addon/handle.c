/* Opening and closing a store, and the calls on it that do not wait. */
#include "addon.h"

#include <fcntl.h>
#include <stdlib.h>

struct handle argument_handle(struct call *call)
{
    struct handle *handle = argument_owned(call, 0);
    return handle ? *handle : (struct handle){0};
}

/* A worker that is terminated runs no more JavaScript, so nothing else could close its stores. Node
 * first waits for the tasks below. */
static void free_handle(napi_env env, void *data, void *hint)
{
    (void)env;
    (void)hint;
    struct handle *handle = data;
    actstore_cancel(handle->store, 0);
    actstore_close(handle->store);
    actstore_queue_free(handle->queue);
    free(handle);
}

static napi_value new_handle(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct handle *handle = calloc(1, sizeof *handle);
    TRY(&call, !handle || actstore_queue_new(&handle->queue, &call.error));
    return call_end(&call, make_owner(&call, handle, free_handle));
}

/* A socket closes its descriptor, so it gets a copy. */
static napi_value copy_pipe(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    int copy = fcntl(actstore_queue_fd(argument_handle(&call).queue), F_DUPFD_CLOEXEC, 3);
    TRY(&call, copy < 0);
    return call_end(&call, make_number(&call, copy));
}

static napi_value release_queue(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct handle *handle = argument_owned(&call, 0);
    if (handle) {
        actstore_queue_free(handle->queue);
        handle->queue = NULL;
    }
    return call_end(&call, NULL);
}

/* Opening and closing may wait for a disk, so they run on a thread of Node's pool. The task owns
 * the store meanwhile, and JavaScript keeps the handle alive. */
struct task {
    struct handle *handle;
    actstore_config *config; /* NULL to close */
    actstore_store *store;
    actstore_error *error;
    napi_async_work work;
    napi_deferred promise;
};

static void run_task(napi_env env, void *data)
{
    (void)env;
    struct task *task = data;
    if (task->config) {
        actstore_open(task->config, &task->store, &task->error);
    } else {
        actstore_cancel(task->store, 0);
        actstore_close(task->store);
        task->store = NULL;
    }
}

static void end_task(napi_env env, napi_status status, void *data)
{
    (void)status;
    struct task *task = data;
    struct call call = {.env = env};
    task->handle->store = task->store;
    if (task->error) {
        napi_reject_deferred(env, task->promise, make_error(&call, task->error));
    } else if (task->promise) {
        const char *location = actstore_location(task->store);
        napi_resolve_deferred(env, task->promise, make_text(&call, location, NAPI_AUTO_LENGTH));
    }
    napi_delete_async_work(env, task->work);
    actstore_error_free(task->error);
    actstore_config_free(task->config);
    free(task);
}

/* Takes over `config`, and gives the task's promise. */
static napi_value start_task(struct call *call, actstore_config *config)
{
    struct handle *handle = argument_owned(call, 0);
    struct task *task = handle ? malloc(sizeof *task) : NULL;
    if (!task) {
        call->failed = true;
        actstore_config_free(config);
        return NULL;
    }
    *task = (struct task){.handle = handle, .config = config, .store = handle->store};
    handle->store = NULL;

    napi_env env = call->env;
    napi_value name = make_text(call, "actstore", NAPI_AUTO_LENGTH);
    napi_value promise = NULL;
    TRY(call, napi_create_async_work(env, NULL, name, run_task, end_task, task, &task->work));
    TRY(call, napi_create_promise(env, &task->promise, &promise));
    TRY(call, napi_queue_async_work(env, task->work));
    if (call->failed) {
        end_task(env, napi_cancelled, task);
    }
    return promise;
}

static actstore_status set_setting(void *config, const char *key, const char *value,
                                   actstore_error **error)
{
    return actstore_config_set(config, key, value, error);
}

static napi_value open_store(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    actstore_config *config = NULL;
    TRY(&call, actstore_config_new(&config, &call.error));
    argument_pairs(&call, 1, set_setting, config);
    uint32_t kinds = (uint32_t)argument_number(&call, 2);
    if (config) {
        actstore_config_set_queue(config, argument_handle(&call).queue, kinds);
    }
    return call_end(&call, start_task(&call, config));
}

static napi_value close_store(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    return call_end(&call, start_task(&call, NULL));
}

static napi_value cancel(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    actstore_ticket ticket = (actstore_ticket)argument_number(&call, 1);
    actstore_cancel(argument_handle(&call).store, ticket);
    return call_end(&call, NULL);
}

static napi_value give_token(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    const char *token = argument_text(&call, 1);
    int64_t expires_ms = argument_number(&call, 2);
    actstore_give_token(argument_handle(&call).store, token, expires_ms);
    return call_end(&call, NULL);
}

static napi_value set_key(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    actstore_store *store = argument_handle(&call).store;
    const char *key = argument_text(&call, 1);
    TRY(&call, actstore_set_key(store, key, &call.error));
    return call_end(&call, NULL);
}

static napi_value set_clock(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    actstore_store *store = argument_handle(&call).store;
    int64_t now_ms = argument_number(&call, 1);
    TRY(&call, actstore_set_clock(store, now_ms, &call.error));
    return call_end(&call, NULL);
}

const napi_property_descriptor handle_functions[] = {
    {"useErrorClass", .method = use_error_class},
    {"newHandle", .method = new_handle},
    {"copyPipe", .method = copy_pipe},
    {"nextEvent", .method = next_event},
    {"releaseQueue", .method = release_queue},
    {"open", .method = open_store},
    {"close", .method = close_store},
    {"cancel", .method = cancel},
    {"giveToken", .method = give_token},
    {"setKey", .method = set_key},
    {"setClock", .method = set_clock},
    {0},
};
