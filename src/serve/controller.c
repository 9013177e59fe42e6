/* Only OpenWhisk's controller knows whose key is whose, and asking it for every poll would send it
 * the load that this server is there to take. So each answer is cached, under a digest of the
 * credentials: an acceptance for --remember seconds, and a refusal or a failure for two. Requests
 * that bring the same credentials while a question is open wait for that one answer.
 *
 * The price is that a revoked key works until its entry expires. Everything here runs on the
 * endpoint's thread. */
#include "serve/controller.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/list.h"
#include "serve/address.h"
#include "serve/log_limit.h"
#include "serve/parameters.h"
#include "serve/reply.h"
#include "serve/tls.h"

#include <curl/curl.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_ASKS = 1024,
    MAX_REMEMBERED = 16384, /* in each expiry queue */
    /* `wsk activation poll` repeats a failed request without a pause. */
    REMEMBER_REFUSAL_MS = 2000
};

/* What the controller said of some credentials, or will. */
struct caller {
    unsigned char digest[DIGEST_BYTES]; /* first, as the key of the tree */
    struct controller *controller;
    struct question *waiting; /* NULL once it has said */
    enum identity identity;
    int64_t until_tick;
    TAILQ_ENTRY(caller) link;
    char ns[NAME_MAX_BYTES + 1];
};

/* Callers of one lifetime, and so in order of expiry. */
struct expiry_queue {
    TAILQ_HEAD(, caller) callers;
    size_t count;
    int64_t lifetime_ms;
};

struct controller {
    char *url;
    struct fetcher *fetcher;
    void *tree; /* of callers */
    size_t asks;
    /* Apart, so that a flood of bad credentials cannot push out the good. */
    struct expiry_queue accepted;
    struct expiry_queue refused;
    struct log_limit log;
};

/* Its time tells only of digests, from which no key can be had. */
static int compare_digests(const void *left, const void *right)
{
    return memcmp(left, right, DIGEST_BYTES);
}

static void forget(struct controller *controller, struct caller *caller)
{
    tdelete(caller, &controller->tree, compare_digests);
    free(caller);
}

static void prune(struct controller *controller, struct expiry_queue *queue, int64_t now_tick)
{
    struct caller *oldest = NULL;
    while ((oldest = TAILQ_FIRST(&queue->callers)) &&
           (oldest->until_tick <= now_tick || queue->count > MAX_REMEMBERED)) {
        TAILQ_REMOVE(&queue->callers, oldest, link);
        queue->count--;
        forget(controller, oldest);
    }
}

static void remember(struct controller *controller, struct caller *caller)
{
    struct expiry_queue *queue =
        caller->identity == IDENTITY_KNOWN ? &controller->accepted : &controller->refused;
    caller->until_tick = clock_tick() + queue->lifetime_ms;
    TAILQ_INSERT_TAIL(&queue->callers, caller, link);
    queue->count++;
}

static void answer(const struct caller *caller, struct question *question)
{
    question->answer(question, caller->identity,
                     caller->identity == IDENTITY_KNOWN ? caller->ns : NULL);
}

/* The body must be ["NAME"]. No name needs an escape, and is_entity_name refuses a backslash. */
static bool read_namespace(const char *body, struct caller *caller)
{
    struct json_cursor names = json_cursor_of(span_of(body));
    if (!json_enter(&names, '[') || !json_next_element(&names)) {
        return false;
    }
    struct span name = json_inside(json_take(&names));
    bool alone = !json_next_element(&names) && !names.failed && json_peek(&names) == '\0';
    if (!alone || !name.data || name.length >= sizeof caller->ns) {
        return false;
    }
    snprintf(caller->ns, sizeof caller->ns, "%.*s", (int)name.length, name.data);
    return is_entity_name(caller->ns);
}

static enum identity identity_of_reply(struct caller *caller, long status, const char *text)
{
    if (status == HTTP_OK && read_namespace(text, caller)) {
        return IDENTITY_KNOWN;
    }
    if (status == HTTP_UNAUTHORIZED) {
        return IDENTITY_INVALID;
    }
    char cause[sizeof "it answered with status -9223372036854775808"];
    snprintf(cause, sizeof cause, "it answered with status %ld", status);
    log_limited(&caller->controller->log, "the controller failed",
                status == 0         ? text
                : status == HTTP_OK ? "its answer is not a list of one namespace"
                                    : cause);
    return IDENTITY_UNDECIDED;
}

static void on_fetched(long status, const char *text, void *user)
{
    struct caller *caller = user;
    caller->controller->asks--;
    caller->identity = identity_of_reply(caller, status, text);
    remember(caller->controller, caller);
    for (struct question *question; (question = caller->waiting);) {
        caller->waiting = question->next;
        answer(caller, question);
    }
}

static bool begin_ask(struct controller *controller, const char *token,
                      const struct credentials *credentials, struct question *question)
{
    struct caller *caller = controller->asks < MAX_ASKS ? malloc(sizeof *caller) : NULL;
    if (!caller) {
        return false;
    }
    *caller = (struct caller){.controller = controller, .waiting = question};
    memcpy(caller->digest, credentials->digest, DIGEST_BYTES);
    char header[2 * CREDENTIALS_MAX_BYTES];
    snprintf(header, sizeof header, "Authorization: Basic %s", token);
    if (!tsearch(caller, &controller->tree, compare_digests) ||
        !fetcher_get(controller->fetcher, header, on_fetched, caller)) {
        forget(controller, caller);
        return false;
    }
    controller->asks++;
    return true;
}

void controller_ask(struct controller *controller, const char *token,
                    const struct credentials *credentials, struct question *question)
{
    int64_t now_tick = clock_tick();
    prune(controller, &controller->accepted, now_tick);
    prune(controller, &controller->refused, now_tick);
    struct caller **found = tfind(credentials->digest, &controller->tree, compare_digests);
    question->next = found ? (*found)->waiting : NULL;
    if (question->next) {
        (*found)->waiting = question;
    } else if (found) {
        answer(*found, question);
    } else if (!begin_ask(controller, token, credentials, question)) {
        log_limited(&controller->log, "cannot ask the controller", "too many questions are open");
        question->answer(question, IDENTITY_UNDECIDED, NULL);
    }
}

static actstore_error *check_plain_http(const struct controller_options *options,
                                        const char *scheme, const char *host)
{
    if (strcmp(scheme, "http") != 0 || !(options->allows_plain_http || host_is_loopback(host))) {
        return error_new(ACTSTORE_INVALID,
                         "--controller must be https, or http on loopback: callers' keys are sent "
                         "to it; give --controller-plain-http if something else protects them");
    }
    if (options->connection.certificate_path || options->connection.address) {
        return error_new(ACTSTORE_INVALID,
                         "--controller-cert and --controller-address need an https controller");
    }
    return NULL;
}

/* Judged by libcurl's parser, since libcurl will use it. The URL is never quoted: it might hold
 * a password. */
static actstore_error *check_url(const struct controller_options *options)
{
    const char *url = options->url;
    CURLU *parsed = curl_url();
    char *scheme = NULL;
    char *host = NULL;
    actstore_error *error = NULL;
    if (!parsed || strpbrk(url, "@?#") || curl_url_set(parsed, CURLUPART_URL, url, 0) ||
        curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) ||
        curl_url_get(parsed, CURLUPART_HOST, &host, 0)) {
        error = error_new(ACTSTORE_INVALID,
                          "--controller takes a URL such as https://HOST:PORT, with no user or "
                          "query");
    } else if (strcmp(scheme, "https") != 0) {
        error = check_plain_http(options, scheme, host);
    }
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(parsed);
    return error;
}

/* libcurl reads the files only as it connects, which is too late to refuse to start. */
static actstore_error *check_files(const struct fetcher_options *connection)
{
    if (connection->ca_path && access(connection->ca_path, R_OK) != 0) {
        return error_new(ACTSTORE_SETUP, "cannot read %s: %s", connection->ca_path,
                         strerror(errno));
    }
    if (!connection->certificate_path) {
        return NULL;
    }
    SSL_CTX *trial = NULL;
    actstore_error *error = tls_load(connection->certificate_path, connection->key_path, &trial);
    SSL_CTX_free(trial);
    return error;
}

static struct controller *controller_new(struct event_base *base,
                                         const struct controller_options *options)
{
    struct controller *controller = malloc(sizeof *controller);
    if (!controller) {
        return NULL;
    }
    *controller = (struct controller){.accepted.lifetime_ms = options->remember_s * 1000,
                                      .refused.lifetime_ms = REMEMBER_REFUSAL_MS,
                                      .log = {.log = options->log}};
    TAILQ_INIT(&controller->accepted.callers);
    TAILQ_INIT(&controller->refused.callers);
    int length = (int)strlen(options->url);
    length -= options->url[length - 1] == '/';
    if (asprintf(&controller->url, "%.*s/api/v1/namespaces", length, options->url) < 0) {
        free(controller);
        return NULL;
    }
    controller->fetcher = fetcher_new(base, controller->url, &options->connection);
    if (!controller->fetcher) {
        controller_free(controller);
        return NULL;
    }
    return controller;
}

actstore_error *controller_open(struct event_base *base, const struct controller_options *options,
                                struct controller **out)
{
    actstore_error *error = check_url(options);
    error = error ? error : check_files(&options->connection);
    if (error) {
        return error;
    }
    *out = controller_new(base, options);
    return *out ? NULL : error_no_memory();
}

void controller_free(struct controller *controller)
{
    if (controller) {
        fetcher_free(controller->fetcher);
        tdestroy(controller->tree, free);
        free(controller->url);
        free(controller);
    }
}
