#include "backend/cosmos/rest/token_thread.h"

#include "base/thread.h"

#include <openssl/crypto.h>
#include <stdlib.h>

enum phase {
    IDLE,
    FETCHING,
    ENDED,
    STOPPING
};

struct token_thread {
    const struct settings *settings;
    pthread_t id;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum phase phase; /* under `lock` */

    /* The thread's while FETCHING, and the I/O thread's once ENDED. */
    bool failed;
    int64_t expires_ms;
    char token[TOKEN_SIZE];
};

static void fetch(struct token_thread *thread)
{
    const struct settings *settings = thread->settings;
    thread->expires_ms = 0;
    thread->failed = settings->token(thread->token, TOKEN_SIZE, &thread->expires_ms,
                                     settings->token_user) != 0 ||
                     !memchr(thread->token, '\0', TOKEN_SIZE);
}

static void *run(void *user)
{
    struct token_thread *thread = user;
    pthread_mutex_lock(&thread->lock);
    while (thread->phase != STOPPING) {
        if (thread->phase != FETCHING) {
            pthread_cond_wait(&thread->changed, &thread->lock);
            continue;
        }
        pthread_mutex_unlock(&thread->lock);
        fetch(thread);
        pthread_mutex_lock(&thread->lock);
        if (thread->phase == FETCHING) {
            thread->phase = ENDED;
        }
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

actstore_error *token_thread_start(const struct settings *settings, struct token_thread **out)
{
    struct token_thread *thread = malloc(sizeof *thread);
    if (!thread) {
        return error_no_memory();
    }
    *thread = (struct token_thread){.settings = settings,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER};
    actstore_error *error = thread_start(&thread->id, "the token callback's thread", run, thread);
    if (error) {
        free(thread);
        return error;
    }
    *out = thread;
    return NULL;
}

enum token_fetch token_thread_poll(struct token_thread *thread, struct buffer *token,
                                   int64_t *expires_ms)
{
    pthread_mutex_lock(&thread->lock);
    enum phase found = thread->phase;
    thread->phase = found == ENDED ? IDLE : FETCHING;
    if (found == IDLE) {
        pthread_cond_signal(&thread->changed);
    }
    pthread_mutex_unlock(&thread->lock);
    if (found != ENDED) {
        return TOKEN_PENDING;
    }
    if (!thread->failed) {
        buffer_append_text(token, thread->token);
        *expires_ms = thread->expires_ms;
    }
    OPENSSL_cleanse(thread->token, TOKEN_SIZE);
    return thread->failed ? TOKEN_FAILED : TOKEN_FETCHED;
}

void token_thread_stop(struct token_thread *thread)
{
    if (!thread) {
        return;
    }
    pthread_mutex_lock(&thread->lock);
    thread->phase = STOPPING;
    pthread_cond_signal(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    pthread_join(thread->id, NULL);
    pthread_cond_destroy(&thread->changed);
    pthread_mutex_destroy(&thread->lock);
    OPENSSL_cleanse(thread->token, TOKEN_SIZE);
    free(thread);
}
