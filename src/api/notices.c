#include "api/notices.h"

#include "api/handle.h"
#include "base/fork.h"

#include <string.h>

struct token_request {
    char *token;
    size_t capacity;
    int64_t expires_ms;
    bool given;
};

static bool post(actstore_store *store, int32_t kind, int32_t level, const char *message)
{
    struct envelope *envelope = NULL;
    actstore_error_free(envelope_new(store->notices.queue, message, &envelope));
    if (!envelope) {
        return false;
    }
    envelope_post(envelope, (actstore_event){.kind = kind, .level = level, .store = store});
    return true;
}

static void post_log(int32_t level, const char *message, void *user)
{
    post(user, ACTSTORE_EVENT_LOG, level, message);
}

/* On the thread of the token callback, which may block. */
static int ask_for_token(char *token, size_t capacity, int64_t *expires_ms, void *user)
{
    actstore_store *store = user;
    struct notices *notices = &store->notices;
    struct token_request request = {.capacity = capacity};
    request.token = token;
    pthread_mutex_lock(&store->lock);
    if (!notices->closing && post(store, ACTSTORE_EVENT_TOKEN, 0, NULL)) {
        notices->request = &request;
        while (notices->request && !notices->closing) {
            pthread_cond_wait(&notices->answered, &store->lock);
        }
        notices->request = NULL;
    }
    pthread_mutex_unlock(&store->lock);
    *expires_ms = request.expires_ms;
    return request.given ? 0 : 1;
}

void actstore_give_token(actstore_store *store, const char *token, int64_t expires_ms)
{
    if (!store || store->generation != fork_generation()) {
        return;
    }
    pthread_mutex_lock(&store->lock);
    struct token_request *request = store->notices.request;
    if (request && token && strlen(token) < request->capacity) {
        memcpy(request->token, token, strlen(token) + 1);
        request->expires_ms = expires_ms;
        request->given = true;
    }
    store->notices.request = NULL;
    pthread_cond_signal(&store->notices.answered);
    pthread_mutex_unlock(&store->lock);
}

void actstore_config_set_queue(actstore_config *config, actstore_queue *queue, uint32_t kinds)
{
    config->queue = queue;
    config->queued_kinds = queue ? kinds : 0;
}

actstore_error *notices_open(actstore_store *store, const actstore_config *config)
{
    struct notices *notices = &store->notices;
    notices->queue = config->queue;
    actstore_error *error =
        notices->queue ? envelope_new(notices->queue, NULL, &notices->closed) : NULL;
    actstore_config routed = *config; /* borrows its strings; config_copy already logs */
    if (config->queued_kinds & ACTSTORE_EVENT_LOG) {
        actstore_config_set_log(&routed, post_log, store);
    }
    if (config->queued_kinds & ACTSTORE_EVENT_TOKEN) {
        actstore_config_set_token(&routed, ask_for_token, store);
    }
    return error ? error : config_copy(&routed, &store->config);
}

void notices_begin_close(actstore_store *store)
{
    pthread_mutex_lock(&store->lock);
    store->notices.closing = true;
    pthread_cond_signal(&store->notices.answered);
    pthread_mutex_unlock(&store->lock);
}

void notices_close(actstore_store *store, bool was_open)
{
    struct envelope *closed = store->notices.closed;
    if (closed && was_open && (store->config->queued_kinds & ACTSTORE_EVENT_CLOSED)) {
        envelope_post(closed, (actstore_event){.kind = ACTSTORE_EVENT_CLOSED, .store = store});
    } else {
        envelope_free(closed);
    }
}
