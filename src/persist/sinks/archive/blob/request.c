#include "persist/sinks/archive/blob/request.h"

#include "base/backoff.h"
#include "entra/entra.h"
#include "io/coroutine.h"
#include "io/http_text.h"

#include <curl/curl.h>
#include <stdio.h>

/* The first that takes a blob of up to 5,000 MiB in one request. */
#define API_VERSION "2019-12-12"
#define TIMEOUT_MS (20 * SECOND_MS)
/* A body gets more time, as for a link of 1 Mbit/s. */
#define SLOWEST_BYTES_A_MS 125
#define DATA_LAKE ".dfs."
#define BLOB ".blob."

enum {
    MOST_TRIES = 4,
    LONGEST_URL = 1024
};

static const struct backoff retry_backoff = {.first_ms = 200, .longest_ms = 2 * SECOND_MS};

/* ---- The container ---- */

/* The portal gives a SAS with and without its question mark. */
static struct span sas_of(const struct settings *settings)
{
    return span_of(settings->archive_sas + (*settings->archive_sas == '?'));
}

static actstore_error *check_credentials(const struct settings *settings)
{
    struct span sas = sas_of(settings);
    if (sas.length == 0) {
        return settings->identity != IDENTITY_NONE
                   ? entra_check(settings)
                   : error_new(ACTSTORE_INVALID, "an archive in Blob storage needs the setting "
                                                 "archive.sas (ACTSTORE_ARCHIVE_SAS) or identity");
    }
    if (!token_is_sound(sas) || strpbrk(sas.data, "?#") || !strstr(sas.data, "sig=")) {
        return error_new(ACTSTORE_INVALID, "archive.sas must be a SAS token alone, as in "
                                           "sv=...&sig=..., without the URL before it");
    }
    return NULL;
}

/* A Data Lake account serves the same files through Blob storage's API, under a sibling host. */
static bool use_blob_host(struct endpoint *endpoint)
{
    const char *service = strstr(endpoint->url, DATA_LAKE);
    char url[2 * ENDPOINT_SIZE];
    if (!service) {
        return true;
    }
    snprintf(url, sizeof url, "%.*s" BLOB "%s", (int)(service - endpoint->url), endpoint->url,
             service + strlen(DATA_LAKE));
    struct span text = span_of(url);
    return endpoint_take(&text, endpoint);
}

/* An emulator has no host name for each account, and so names the account first in the path. */
static bool split_path(struct blob_container *container, struct span path)
{
    const struct endpoint *endpoint = &container->endpoint;
    size_t names = endpoint_is_direct(endpoint) || !strchr(endpoint->host, '.') ? 2 : 1;
    size_t count = 0;
    while (path.length > 0) {
        struct span part = text_cut(&path, '/');
        if (part.length == 0 || span_is(part, ".") || span_is(part, "..")) {
            return false;
        }
        if (count++ < names) {
            buffer_printf(&container->path, "%s%.*s", count > 1 ? "/" : "", (int)part.length,
                          part.data);
        } else {
            buffer_printf(&container->prefix, "%.*s/", (int)part.length, part.data);
        }
    }
    return count >= names;
}

actstore_error *blob_container_parse(const char *url, const struct settings *settings,
                                     struct blob_container *container)
{
    struct span rest = span_of(url);
    if (strpbrk(url, "?#")) {
        return error_new(ACTSTORE_INVALID,
                         "the archive's URL must have no query. A SAS is a secret, which other "
                         "users can read on a command line: put it in ACTSTORE_ARCHIVE_SAS");
    }
    bool sound = rest.length < LONGEST_URL && endpoint_take(&rest, &container->endpoint) &&
                 use_blob_host(&container->endpoint);
    int length = 0;
    char *path = curl_easy_unescape(NULL, sound ? rest.data : "", 0, &length);
    sound = sound && path && strlen(path) == (size_t)length && split_path(container, span_of(path));
    buffer_printf(&container->url, "%s/%s%s%.*s", container->endpoint.url,
                  buffer_text(&container->path), container->prefix.length ? "/" : "",
                  container->prefix.length ? (int)container->prefix.length - 1 : 0,
                  buffer_text(&container->prefix));
    bool has_memory =
        path && !container->path.failed && !container->prefix.failed && !container->url.failed;
    curl_free(path);
    if (!has_memory || !sound) {
        return has_memory ? error_new(ACTSTORE_INVALID,
                                      "the archive's URL must look like "
                                      "https://ACCOUNT.blob.core.windows.net/CONTAINER/FOLDER")
                          : error_no_memory();
    }
    actstore_error *error =
        endpoint_check_private(&container->endpoint, settings->http_hosts, "the archive's URL");
    return error ? error : check_credentials(settings);
}

void blob_container_free(struct blob_container *container)
{
    buffer_free(&container->path);
    buffer_free(&container->prefix);
    buffer_free(&container->url);
    buffer_wipe(&container->token);
}

/* ---- Sending ---- */

struct sending {
    struct coroutine co;
    struct blob_request *request;
    struct entra_fetch fetch;
    int tries;
};

static void compose_url(struct blob_request *request, struct span sas)
{
    const struct blob_container *container = request->container;
    struct buffer *url = &request->http.url;
    append_url_encoded(url, buffer_span(&container->path), true);
    if (request->name) {
        buffer_append_text(url, "/");
        append_url_encoded(url, buffer_span(&container->prefix), true);
        append_url_encoded(url, span_of(request->name), true);
    }
    struct span query = buffer_span(&request->query);
    query.length -= query.length > 0 && sas.length == 0;
    buffer_append_text(url, query.length + sas.length > 0 ? "?" : "");
    buffer_append_span(url, query);
    buffer_append_span(url, sas);
    url->failed |= request->query.failed;
}

static void send_once(struct sending *self)
{
    struct blob_request *request = self->request;
    struct http_call *http = &request->http;
    const struct runtime *runtime = self->co.job->runtime;
    struct span sas = sas_of(runtime->settings);
    char date[HTTP_DATE_SIZE];
    http_begin(http, request->method, &request->container->endpoint);
    compose_url(request, sas);
    format_http_date(runtime->wall_ms(runtime) / SECOND_MS, date);
    buffer_printf(&http->headers, "x-ms-version: " API_VERSION "\r\nx-ms-date: %s\r\n%s", date,
                  buffer_text(&request->headers));
    http->headers.failed |= request->headers.failed;
    if (sas.length == 0) {
        buffer_printf(&http->headers, "authorization: Bearer %s\r\n",
                      buffer_text(&request->container->token));
    }
    if (strcmp(request->method, "PUT") == 0 && request->body.length == 0) {
        append_header(&http->headers, "content-length", span_of("0"));
    }
    http->exchange.body = request->body;
    http->exchange.timeout_ms = TIMEOUT_MS + (int64_t)(request->body.length / SLOWEST_BYTES_A_MS);
    http_send(http, co_call(&self->co));
}

static void keep_token(struct sending *self)
{
    struct blob_container *container = self->request->container;
    buffer_wipe(&container->token);
    container->token = self->fetch.token;
    container->token_until_tick =
        runtime_tick(self->co.job->runtime) + token_use_ms(self->fetch.life_ms);
    self->fetch.token = (struct buffer){0};
}

/* Turns a reply that a later try may improve on into a retriable error. */
static actstore_error *judge_reply(struct sending *self, bool uses_token)
{
    struct blob_request *request = self->request;
    int status = request->http.exchange.status;
    if (uses_token && status == 401 && self->tries == 0) {
        request->container->token_until_tick = 0;
        return error_new(ACTSTORE_UNAVAILABLE, "the token was refused");
    }
    return http_status_may_pass(status) ? blob_refusal(request, "reach") : NULL;
}

static actstore_error *send_with_retries(struct coroutine *co, actstore_error *error)
{
    struct sending *self = (struct sending *)co;
    struct blob_container *container = self->request->container;
    struct runtime *runtime = co->job->runtime;
    bool uses_token = sas_of(runtime->settings).length == 0;

    CO_BEGIN(co);
    for (;; self->tries++) {
        if (uses_token && runtime_tick(runtime) >= container->token_until_tick) {
            self->fetch.call = co_call(co);
            self->fetch.resource = ENTRA_STORAGE;
            CO_AWAIT(co, entra_fetch(&self->fetch));
            if (!error) {
                keep_token(self);
            }
        }
        if (!error) {
            CO_AWAIT(co, send_once(self));
            error = error ? error_context(error, "%s", container->url.data)
                          : judge_reply(self, uses_token);
        }
        if (!actstore_error_retriable(error) || self->tries + 1 == MOST_TRIES ||
            job_remaining_ms(co->job) <= retry_backoff.longest_ms) {
            return error;
        }
        actstore_error_free(error);
        CO_TRY(co, co_sleep(co, backoff_jittered_ms(retry_backoff, self->tries,
                                                    runtime_random(runtime))));
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    buffer_wipe(&((struct sending *)co)->fetch.token);
}

void blob_send(struct blob_request *request)
{
    struct sending *self = co_new(sizeof *self, &request->call, send_with_retries, clean_up);
    if (self) {
        self->request = request;
        co_run(&self->co);
    }
}

/* ---- The reply ---- */

static struct span error_code(const struct blob_request *request)
{
    return header_value(buffer_span(&request->http.exchange.reply_headers), "x-ms-error-code");
}

bool blob_failed_with(const struct blob_request *request, const char *code)
{
    return span_is(error_code(request), code);
}

/* The body is left out: it can repeat what a SAS has signed. */
actstore_error *blob_refusal(const struct blob_request *request, const char *doing)
{
    const struct blob_container *container = request->container;
    int status = request->http.exchange.status;
    bool denied = status == 401 || status == 403;
    struct span code = error_code(request);
    const char *advice =
        !denied ? ""
        : container->token.length > 0
            ? "; check the identity's role (Storage Blob Data Contributor) and the firewall"
            : "; check the expiry and permissions of archive.sas, and the firewall";
    return error_new(denied                         ? ACTSTORE_DENIED
                     : http_status_may_pass(status) ? ACTSTORE_UNAVAILABLE
                                                    : ACTSTORE_SETUP,
                     "cannot %s %s%s%s: Blob storage answered %d %.*s%s", doing,
                     container->url.data, request->name ? "/" : "",
                     request->name ? request->name : "", status, (int)min_size(code.length, 80),
                     code.data ? code.data : "", advice);
}

void blob_request_free(struct blob_request *request)
{
    buffer_free(&request->query);
    buffer_free(&request->headers);
    http_free(&request->http);
}
