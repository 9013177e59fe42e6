#include "api/handle.h"

#include "api/operation.h"
#include "base/fork.h"
#include "base/thread.h"
#include "io/transport.h"
#include "packing/packing.h"

#include <stdlib.h>
#include <sys/random.h>

enum {
    /* How long after its start closing still waits for a pause or resume that is being stored. */
    CLOSING_GRACE_MS = 2000,
    CLOSING_TURN_MS = 20
};

const char *actstore_version(void)
{
    return ACTSTORE_VERSION;
}

bool handle_is_closing(actstore_store *store)
{
    pthread_mutex_lock(&store->lock);
    bool closing = store->closing;
    pthread_mutex_unlock(&store->lock);
    return closing;
}

void handle_begin_close(actstore_store *store)
{
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    pthread_cond_broadcast(&store->room);
    while (store->blocked_callers > 0) {
        pthread_cond_wait(&store->room, &store->lock);
    }
    pthread_mutex_unlock(&store->lock);
    operations_stop(store);
}

bool handle_has_wound_down(actstore_store *store)
{
    pthread_mutex_lock(&store->lock);
    bool closing = store->closing;
    bool drained = closing && store->in_flight == 0;
    bool hurried = store->hurried;
    pthread_mutex_unlock(&store->lock);
    struct runtime *runtime = &store->runtime;
    if (closing && !store->grace_until_tick) {
        store->grace_until_tick = runtime_tick(runtime) + CLOSING_GRACE_MS;
    }
    if (!drained) {
        return false;
    }
    bool patient = !hurried && store->mux && mux_facts(store->mux).is_storing &&
                   runtime_tick(runtime) < store->grace_until_tick;
    if (!patient && !runtime->stopping) {
        job_stop_all(runtime);
    }
    return runtime->background == 0;
}

static void run_until_closed(actstore_store *store)
{
    struct loop *loop = store->runtime.loop;
    for (;;) {
        operations_dispatch(store);
        if (handle_has_wound_down(store)) {
            return;
        }
        loop_turn(loop, store->grace_until_tick ? loop_tick(loop) + CLOSING_TURN_MS : FOREVER_MS);
    }
}

static void close_transport(struct runtime *runtime)
{
    if (runtime->transport) {
        runtime->transport->close(runtime->transport);
        runtime->transport = NULL;
    }
}

static void *run_io_thread(void *user)
{
    actstore_store *store = user;
    operations_forbid_blocking();
    forks_hold(true);
    run_until_closed(store);
    /* Here, where signals are blocked: ending TLS on a dead connection can raise SIGPIPE. */
    close_transport(&store->runtime);
    forks_hold(false);
    return NULL;
}

static void close_store(struct store *store)
{
    if (store) {
        store->ops->close(store);
    }
}

static void free_handle(actstore_store *store, bool was_open)
{
    struct runtime *runtime = &store->runtime;
    notices_begin_close(store);
    searcher_free(&store->searcher);
    close_store(store->front);
    close_store(store->mux ? mux_store(store->mux) : NULL);
    close_store(store->local_view ? &store->local_view->store : NULL);
    close_store(store->tiers[TIER_VIEW] ? &store->tiers[TIER_VIEW]->store : NULL);
    close_store(store->tiers[TIER_PRIMARY] ? &store->tiers[TIER_PRIMARY]->store : NULL);
    timer_stop(runtime->loop, &store->inbox_timer);
    if (store->threaded) {
        close_transport(runtime);
        loop_free(runtime->loop);
    }
    notices_close(store, was_open);
    actstore_config_free(store->config);
    pthread_cond_destroy(&store->notices.answered);
    pthread_cond_destroy(&store->room);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

struct first_init {
    struct mux_init init;
    actstore_error *error;
    bool done;
};

static void on_first_init(struct call *call, actstore_error *error)
{
    struct first_init *first = call->user;
    first->error = error;
    first->done = true;
}

/* A SQLite store needs no init. Runs on the opening thread, before there is another. */
static actstore_error *init_if_new(actstore_store *store)
{
    struct job job = job_new(&store->runtime, store->config->settings.timeout_ms);
    struct first_init first = {.init.only_if_new = true};
    first.init.call = call_new(&job, on_first_init, &first);
    mux_init(store->mux, &first.init);
    while (!first.done) {
        loop_turn(store->runtime.loop, FOREVER_MS);
    }
    return first.error;
}

/* Closing waits for this thread, and so does every request. */
static int fetch_token(char *token, size_t capacity, int64_t *expires_ms, void *user)
{
    const actstore_store *store = user;
    operations_forbid_blocking();
    return store->token(token, capacity, expires_ms, store->token_user);
}

static void wrap_token_callback(actstore_store *store)
{
    store->token = store->config->settings.token;
    store->token_user = store->config->settings.token_user;
    if (store->token) {
        actstore_config_set_token(store->config, fetch_token, store);
    }
}

static actstore_error *open_tiers(actstore_store *store)
{
    struct runtime *runtime = &store->runtime;
    if (!config_names_cosmos(store->config)) {
        return sqlite_tiers_open(runtime, store->tiers);
    }
    if (runtime->settings->clock_now_ms != SETTING_UNSET) {
        return error_new(ACTSTORE_INVALID, "clock.now is for SQLite; Cosmos DB keeps its own time");
    }
    wrap_token_callback(store);
    actstore_error *error =
        runtime->transport
            ? NULL
            : curl_transport_open(runtime->loop, runtime->settings, &runtime->transport);
    error = error ? error : cosmos_tiers_open(runtime, store->tiers);
    if (!error && *runtime->settings->view_connection) {
        error = sqlite_local_view_open(runtime, store->tiers[TIER_PRIMARY], &store->local_view);
    }
    return error;
}

static actstore_error *open_layers(actstore_store *store, const struct simulated_world *world)
{
    struct runtime *runtime = &store->runtime;
    struct simulated_world real = {0};
    actstore_error *error = world ? NULL : loop_new(&real.loop);
    if (error) {
        return error;
    }
    if (!world) {
        /* Without entropy the clock still tells processes apart. */
        real.seed = (uint64_t)loop_tick(real.loop) ^ (uintptr_t)store;
        (void)!getrandom(&real.seed, sizeof real.seed, GRND_NONBLOCK);
        world = &real;
    }
    runtime_init(runtime, world->loop, &store->config->settings, world->seed);
    runtime->transport = world->transport;
    runtime->wall_ms = world->wall_ms ? world->wall_ms : runtime->wall_ms;
    error = open_tiers(store);
    error = error ? error : mux_open(runtime, store->tiers, store->local_view, &store->mux);
    error = error ? error
                  : packing_open(mux_store(store->mux), store->tiers[TIER_PRIMARY], &store->front);
    searcher_init(&store->searcher, store->front, store->tiers[TIER_PRIMARY], store->mux);
    return error || store->tiers[TIER_VIEW]->has.provisioned ? error : init_if_new(store);
}

static actstore_error *open_handle(const actstore_config *config,
                                   const struct simulated_world *world, actstore_store **out)
{
    actstore_store *store = calloc(1, sizeof *store);
    if (!store) {
        return error_no_memory();
    }
    store->threaded = !world;
    store->generation = fork_generation();
    pthread_mutex_init(&store->lock, NULL);
    thread_cond_init(&store->room);
    pthread_cond_init(&store->notices.answered, NULL);
    TAILQ_INIT(&store->inbox);
    TAILQ_INIT(&store->started);
    actstore_error *error = fork_check_child();
    error = error ? error : notices_open(store, config);
    bool held = forks_hold(true);
    error = error ? error : open_layers(store, world);
    error = error || world ? error
                           : thread_start(&store->thread, "the I/O thread", run_io_thread, store);
    if (error && store->runtime.loop) {
        store->closing = true;
        run_until_closed(store);
    }
    forks_hold(held);
    if (error) {
        free_handle(store, false);
    } else {
        *out = store;
    }
    return error;
}

actstore_error *handle_open_simulated(const actstore_config *config,
                                      const struct simulated_world *world, actstore_store **out)
{
    *out = NULL;
    return open_handle(config, world, out);
}

actstore_status actstore_open(const actstore_config *config, actstore_store **out,
                              actstore_error **error)
{
    if (out) {
        *out = NULL;
    }
    return error_deliver(config && out ? open_handle(config, NULL, out) : error_null_argument(),
                         error);
}

/* An inherited handle is left as it is. Its memory may have been copied in the middle of a change,
 * and its descriptors are shared with the parent, or have been closed by the host. */
actstore_status actstore_close(actstore_store *store)
{
    if (!store || store->generation != fork_generation()) {
        return ACTSTORE_OK;
    }
    if (operations_blocking_forbidden()) {
        return ACTSTORE_MISUSE;
    }
    handle_begin_close(store);
    if (store->threaded) {
        pthread_join(store->thread, NULL);
    } else {
        run_until_closed(store);
    }
    free_handle(store, true);
    return ACTSTORE_OK;
}

actstore_status actstore_set_key(actstore_store *store, const char *key, actstore_error **error)
{
    if (!store || !key) {
        return error_deliver(error_null_argument(), error);
    }
    struct tier *primary = store->tiers[TIER_PRIMARY];
    actstore_error *failure = fork_check_owner(store->generation);
    if (!failure) {
        bool held = forks_hold(true);
        failure = primary->ops->set_key ? primary->ops->set_key(primary, key)
                                        : error_new(ACTSTORE_INVALID, "a SQLite store has no key");
        forks_hold(held);
    }
    return error_deliver(failure, error);
}

actstore_status actstore_set_clock(actstore_store *store, int64_t now_ms, actstore_error **error)
{
    actstore_error *failure = store ? fork_check_owner(store->generation) : error_null_argument();
    if (!store || failure) {
        return error_deliver(failure, error);
    }
    if (store->tiers[TIER_PRIMARY]->has.own_clock) {
        failure = error_new(ACTSTORE_INVALID, "Cosmos DB keeps its own time");
    } else if (now_ms < 0 || now_ms > FOREVER_MS / 2) {
        failure =
            error_new(ACTSTORE_INVALID, "the time must be epoch milliseconds, from 0 to 2^52");
    } else {
        store->runtime.stopped_clock_ms = now_ms;
    }
    return error_deliver(failure, error);
}
