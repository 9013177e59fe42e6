#include "backend/cosmos/rest/credentials.h"

#include "entra/entra.h"
#include "io/worker.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>

#define TOKEN_FILE_CHECK_MS (5 * SECOND_MS)
#define TOKEN_RETRY_MS (2 * SECOND_MS)

/* One call of the host's token callback. The worker's until it is done. */
struct fetch {
    const struct settings *settings;
    bool succeeded;
    struct buffer token;
    int64_t expires_ms;
};

struct credentials {
    struct runtime *runtime;

    pthread_mutex_t lock; /* guards `key` */
    EVP_MAC_CTX *key;
    _Atomic uint64_t generation;

    struct buffer secret;  /* the token, or the text of key.file */
    struct worker *worker; /* NULL unless a fetch has begun and has not been taken in */
    struct fetch fetch;
    bool fetch_failed;

    struct job entra_job;
    struct entra_fetch entra;
    bool asking_entra;
    int64_t fetched_tick;
    actstore_error *entra_error; /* of the last fetch */

    int64_t refresh_tick;
    int64_t expires_tick;
};

static bool uses_identity(const struct settings *settings)
{
    return settings->identity != IDENTITY_NONE && !settings->token && !*settings->token_file;
}

static actstore_error *install_key(struct credentials *credentials, struct span base64)
{
    EVP_MAC_CTX *key = NULL;
    actstore_error *error = master_key_load(base64, &key);
    if (!error) {
        pthread_mutex_lock(&credentials->lock);
        EVP_MAC_CTX_free(credentials->key);
        credentials->key = key;
        credentials->generation++;
        pthread_mutex_unlock(&credentials->lock);
    }
    return error;
}

static actstore_error *accept_token(struct credentials *credentials, struct span token)
{
    if (!token_is_sound(token)) {
        return error_new(ACTSTORE_INVALID, "expected an Entra ID access token and nothing else");
    }
    credentials->generation++;
    return NULL;
}

/* Puts `text` to use if it is new and sound, and consumes it. */
static actstore_error *adopt(struct credentials *credentials, struct buffer *text)
{
    struct span secret = text_trim(buffer_span(text));
    actstore_error *error = text->failed ? error_no_memory() : NULL;
    if (!error && (!credentials->secret.data ||
                   !span_equal(buffer_span(text), buffer_span(&credentials->secret)))) {
        error = uses_entra_id(credentials->runtime->settings) ? accept_token(credentials, secret)
                                                              : install_key(credentials, secret);
    }
    if (error) {
        buffer_wipe(text);
        return error;
    }
    buffer_wipe(&credentials->secret);
    credentials->secret = *text;
    return NULL;
}

/* Errors name the setting and not its value, which may be a secret given there by mistake. */
static actstore_error *load_file(struct credentials *credentials)
{
    const struct settings *settings = credentials->runtime->settings;
    bool is_token = uses_entra_id(settings);
    struct buffer text = {0};
    actstore_error *error =
        secret_read(is_token ? settings->token_file : settings->key_file, &text);
    credentials->refresh_tick = runtime_tick(credentials->runtime) + TOKEN_FILE_CHECK_MS;
    return error_context(error ? error : adopt(credentials, &text), "%s",
                         is_token ? "token.file" : "key.file");
}

static void warn(const struct credentials *credentials, actstore_error *error)
{
    if (error) {
        runtime_log(credentials->runtime, ACTSTORE_LOG_WARNING, "cannot renew the credentials: %s",
                    error->message);
        actstore_error_free(error);
    }
}

static actstore_error *run_callback(void *state)
{
    struct fetch *fetch = state;
    const struct settings *settings = fetch->settings;
    char token[SECRET_SIZE] = "";
    if (settings->token(token, SECRET_SIZE, &fetch->expires_ms, settings->token_user) == 0 &&
        memchr(token, '\0', SECRET_SIZE)) {
        fetch->succeeded = true;
        buffer_append_text(&fetch->token, token);
    }
    OPENSSL_cleanse(token, sizeof token);
    return NULL;
}

/* Waits for the callback if it is still running. The caller then owns the token. */
static struct fetch end_fetch(struct credentials *credentials)
{
    actstore_error_free(worker_wait(credentials->worker));
    credentials->worker = NULL;
    return credentials->fetch;
}

static void take_fetch(struct credentials *credentials, int64_t tick)
{
    struct fetch fetch = end_fetch(credentials);
    int64_t life_ms =
        min_i64(max_i64(fetch.expires_ms, 0), FOREVER_MS) - runtime_wall_ms(credentials->runtime);
    bool usable = fetch.succeeded && life_ms > 0;
    if (!usable && credentials->expires_tick != 0 && tick >= credentials->expires_tick) {
        /* This fetch began ahead of time and may have ended long ago, so it deserves another. */
        credentials->expires_tick = 0;
        buffer_wipe(&fetch.token);
        return;
    }
    actstore_error *error = NULL;
    if (!usable) {
        buffer_wipe(&fetch.token);
        error = error_new(ACTSTORE_DENIED, "the token callback gave no token, or an expired one");
    } else {
        error = adopt(credentials, &fetch.token);
    }
    credentials->fetch_failed = error != NULL;
    credentials->refresh_tick = tick + TOKEN_RETRY_MS;
    if (!error) {
        credentials->expires_tick = tick + life_ms;
        credentials->refresh_tick = tick + token_use_ms(life_ms);
    }
    warn(credentials, error);
}

/* Never blocks on the callback. Fails only if no thread can be started for it. */
static actstore_error *poll_callback(struct credentials *credentials, int64_t tick)
{
    credentials->fetch_failed = false;
    if (!credentials->worker) {
        credentials->fetch = (struct fetch){.settings = credentials->runtime->settings};
        return worker_start("the token callback's thread", run_callback, &credentials->fetch,
                            &credentials->worker);
    }
    if (worker_is_done(credentials->worker)) {
        take_fetch(credentials, tick);
    }
    return NULL;
}

static void on_entra_token(struct call *call, actstore_error *error)
{
    struct credentials *credentials = call->user;
    struct runtime *runtime = credentials->runtime;
    int64_t tick = runtime_tick(runtime);
    if (!error) {
        error = adopt(credentials, &credentials->entra.token);
        credentials->entra.token = (struct buffer){0};
    }
    credentials->refresh_tick =
        tick + (error ? TOKEN_RETRY_MS : token_use_ms(credentials->entra.life_ms));
    if (!error) {
        credentials->expires_tick = tick + credentials->entra.life_ms;
    } else if (!credentials->entra_error && tick < credentials->expires_tick &&
               !runtime->stopping) {
        warn(credentials, error_copy(error)); /* no request fails yet, and so would say it */
    }
    actstore_error_free(credentials->entra_error);
    credentials->entra_error = error;
    credentials->asking_entra = false;
    credentials->fetched_tick = tick;
    runtime->background--;
}

/* Requests wait out a failure that may pass, as they would one of Cosmos DB itself. */
static actstore_error *poll_entra(struct credentials *credentials, int64_t tick)
{
    if (tick >= credentials->refresh_tick && !credentials->asking_entra) {
        credentials->asking_entra = true;
        credentials->runtime->background++;
        credentials->entra_job = job_new(credentials->runtime, FOREVER_MS);
        credentials->entra.call = call_new(&credentials->entra_job, on_entra_token, credentials);
        credentials->entra.resource = ENTRA_COSMOS_DB;
        entra_fetch(&credentials->entra);
    }
    const actstore_error *last = credentials->entra_error;
    if (tick < credentials->expires_tick) {
        return NULL;
    }
    if (last && !credentials->asking_entra && !actstore_error_retriable(last)) {
        return error_copy(last);
    }
    return error_new(ACTSTORE_BUSY, "%s", last ? last->message : "no Entra ID token has come");
}

static actstore_error *refresh_token(struct credentials *credentials)
{
    int64_t tick = runtime_tick(credentials->runtime);
    bool due = tick >= credentials->refresh_tick;
    if (uses_identity(credentials->runtime->settings)) {
        return poll_entra(credentials, tick);
    }
    if (!credentials->runtime->settings->token) {
        warn(credentials, due ? load_file(credentials) : NULL);
        return NULL;
    }
    actstore_error *error = due ? poll_callback(credentials, tick) : NULL;
    if (tick < credentials->expires_tick) {
        actstore_error_free(error); /* the old token serves, and the next request tries again */
        return NULL;
    }
    if (error) {
        return error;
    }
    return credentials->fetch_failed
               ? error_new(ACTSTORE_DENIED, "the token callback gave no usable Entra ID token; it "
                                            "must return 0, the token alone, and a future expiry")
               : error_new(ACTSTORE_BUSY, "the token callback has not returned");
}

/* With the lock held. */
static actstore_error *sign_once(const struct credentials *credentials,
                                 const struct signed_parts *parts, struct signature_memo *memo,
                                 struct buffer *out)
{
    if (memo->generation == credentials->generation && strcmp(memo->date, parts->date) == 0) {
        buffer_append_text(out, memo->value);
        return NULL;
    }
    size_t start = out->length;
    actstore_error *error = master_key_sign(credentials->key, parts, out);
    bool kept = !error && !out->failed &&
                text_copy(span_of(out->data + start), memo->value, sizeof memo->value) &&
                text_copy(span_of(parts->date), memo->date, sizeof memo->date);
    memo->generation = kept ? credentials->generation : 0;
    return error;
}

actstore_error *credentials_authorize(struct credentials *credentials,
                                      const struct signed_parts *parts, struct signature_memo *memo,
                                      struct buffer *out, uint64_t *generation)
{
    if (uses_entra_id(credentials->runtime->settings)) {
        actstore_error *error = refresh_token(credentials);
        *generation = credentials->generation;
        buffer_append_text(out, "type%3Daad%26ver%3D1.0%26sig%3D");
        append_url_encoded(out, text_trim(buffer_span(&credentials->secret)), false);
        return error;
    }
    pthread_mutex_lock(&credentials->lock);
    *generation = credentials->generation;
    actstore_error *error = memo ? sign_once(credentials, parts, memo, out)
                                 : master_key_sign(credentials->key, parts, out);
    pthread_mutex_unlock(&credentials->lock);
    return error;
}

bool credentials_renew(struct credentials *credentials, uint64_t generation)
{
    const struct settings *settings = credentials->runtime->settings;
    if (generation != credentials->generation) {
        return true;
    }
    if (uses_identity(settings)) {
        /* Entra ID limits requests, and a token that is refused for good would cause many. */
        credentials->expires_tick = 0;
        credentials->refresh_tick =
            min_i64(credentials->refresh_tick, credentials->fetched_tick + TOKEN_RETRY_MS);
        return true;
    }
    if (settings->token) {
        credentials->expires_tick = 0;
        credentials->refresh_tick = 0;
        return true;
    }
    if (*settings->token_file || *settings->key_file) {
        warn(credentials, load_file(credentials));
    }
    return generation != credentials->generation;
}

actstore_error *credentials_set_key(struct credentials *credentials, const char *key)
{
    if (uses_entra_id(credentials->runtime->settings)) {
        return error_new(ACTSTORE_INVALID, "this store signs in with Entra ID, and uses no key");
    }
    return install_key(credentials, span_of(key));
}

static actstore_error *load_first(struct credentials *credentials, struct span account_key)
{
    const struct settings *settings = credentials->runtime->settings;
    if (settings->token) {
        return NULL; /* the first request starts a fetch */
    }
    if (uses_identity(settings)) {
        return entra_check(settings);
    }
    if (*settings->token_file || *settings->key_file) {
        return load_file(credentials);
    }
    if (account_key.length == 0) {
        return error_new(ACTSTORE_INVALID,
                         "the connection string has no AccountKey; add it (in "
                         "quotes, in a shell), or set identity, key.file or token.file");
    }
    return error_context(install_key(credentials, account_key), "AccountKey");
}

actstore_error *credentials_open(struct runtime *runtime, struct span account_key,
                                 struct credentials **out)
{
    *out = malloc(sizeof **out);
    if (!*out) {
        return error_no_memory();
    }
    **out = (struct credentials){.runtime = runtime, .lock = PTHREAD_MUTEX_INITIALIZER};
    actstore_error *error = load_first(*out, account_key);
    if (error) {
        credentials_close(*out);
        *out = NULL;
    }
    return error;
}

void credentials_close(struct credentials *credentials)
{
    if (!credentials) {
        return;
    }
    if (credentials->worker) {
        struct fetch fetch = end_fetch(credentials);
        buffer_wipe(&fetch.token);
    }
    EVP_MAC_CTX_free(credentials->key);
    actstore_error_free(credentials->entra_error);
    buffer_wipe(&credentials->entra.token);
    buffer_wipe(&credentials->secret);
    pthread_mutex_destroy(&credentials->lock);
    free(credentials);
}
