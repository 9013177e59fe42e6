#include "entra/entra.h"

#include "base/json.h"
#include "base/timestamp.h"
#include "io/coroutine.h"
#include "io/http_call.h"
#include "io/http_text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define TIMEOUT_MS (10 * SECOND_MS)
#define QUOTE_MAX_BYTES 300
/* A platform's clock may differ from ours, and it may hand out a token that is nearly spent. */
#define LEAST_LIFE_MS (10 * SECOND_MS)

struct fetching {
    struct coroutine co;
    struct entra_fetch *fetch;
    struct endpoint endpoint;
    struct http_call http;
    struct buffer secret; /* what proves the identity */
    struct buffer form;
};

bool token_is_sound(struct span token)
{
    return token.length > 0 && token.length < SECRET_SIZE && text_is_printable(token) &&
           !memchr(token.data, ' ', token.length);
}

actstore_error *secret_read(const char *path, struct buffer *text)
{
    char bytes[SECRET_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = fd < 0 ? -1 : read(fd, bytes, sizeof bytes);
    actstore_error *error = NULL;
    if (length < 0) {
        error = error_new(ACTSTORE_INVALID, "cannot read the file: %s", strerror(errno));
    } else if (length == SECRET_SIZE) {
        error = error_new(ACTSTORE_INVALID, "the file must be shorter than %d bytes", SECRET_SIZE);
    } else {
        buffer_append(text, bytes, (size_t)length);
    }
    if (fd >= 0) {
        close(fd);
    }
    explicit_bzero(bytes, sizeof bytes);
    return error;
}

/* ---- The settings ---- */

/* App Service serves plain http, on an address inside the app's own sandbox. */
static actstore_error *read_endpoint(const struct settings *settings, struct endpoint *endpoint,
                                     struct span *path)
{
    bool is_platform = settings->identity == IDENTITY_APP_SERVICE;
    const char *name = is_platform ? "identity.endpoint" : "identity.authority";
    *path = span_of(is_platform ? settings->identity_endpoint : settings->identity_authority);
    if (!endpoint_take(path, endpoint) || !text_is_printable(*path) || strpbrk(path->data, " ?#")) {
        return error_new(ACTSTORE_INVALID, "%s must be a URL without a query", name);
    }
    return is_platform ? NULL : endpoint_check_private(endpoint, "", name);
}

actstore_error *entra_check(const struct settings *settings)
{
    int64_t identity = settings->identity;
    const struct {
        bool needed;
        const char *value;
        const char *name;
    } parts[] = {
        {identity != IDENTITY_APP_SERVICE, settings->identity_tenant,
         "AZURE_TENANT_ID (identity.tenant)"},
        {identity != IDENTITY_APP_SERVICE, settings->identity_client,
         "AZURE_CLIENT_ID (identity.client)"},
        {identity == IDENTITY_CLIENT_SECRET, settings->identity_secret,
         "AZURE_CLIENT_SECRET (identity.secret)"},
        {identity == IDENTITY_WORKLOAD, settings->identity_file,
         "AZURE_FEDERATED_TOKEN_FILE (identity.file), which AKS sets in a pod with the label "
         "azure.workload.identity/use"},
        {identity == IDENTITY_APP_SERVICE, settings->identity_endpoint,
         "IDENTITY_ENDPOINT (identity.endpoint), which is set once the app has a managed identity"},
        {identity == IDENTITY_APP_SERVICE, settings->identity_header,
         "IDENTITY_HEADER (identity.header)"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].needed && !*parts[i].value) {
            return error_new(ACTSTORE_INVALID, "the setting identity needs %s", parts[i].name);
        }
    }
    if (identity == IDENTITY_APP_SERVICE && !token_is_sound(span_of(settings->identity_header))) {
        return error_new(ACTSTORE_INVALID, "identity.header must be one word of printable ASCII");
    }
    struct endpoint endpoint;
    struct span path;
    return read_endpoint(settings, &endpoint, &path);
}

/* ---- The request ---- */

static void append_field(struct buffer *out, const char *lead, struct span value)
{
    buffer_append_text(out, lead);
    append_url_encoded(out, value, false);
}

static void ask_platform(struct fetching *self, const struct settings *settings, struct span path)
{
    struct http_call *http = &self->http;
    buffer_append_text(&self->secret, settings->identity_header);
    http_begin(http, "GET", &self->endpoint);
    buffer_append_span(&http->url, path);
    append_field(&http->url, "?api-version=2019-08-01&resource=", span_of(self->fetch->resource));
    if (*settings->identity_client) {
        append_field(&http->url, "&client_id=", span_of(settings->identity_client));
    }
    append_header(&http->headers, "x-identity-header", buffer_span(&self->secret));
}

/* Kubernetes replaces the file of a workload's token as that expires, so it is read each time. */
static actstore_error *ask_authority(struct fetching *self, const struct settings *settings,
                                     struct span path)
{
    struct http_call *http = &self->http;
    struct buffer *form = &self->form;
    bool is_workload = settings->identity == IDENTITY_WORKLOAD;
    actstore_error *error =
        is_workload ? secret_read(settings->identity_file, &self->secret) : NULL;
    if (error) {
        /* Not ACTSTORE_INVALID, which would blame the record that is being stored. */
        actstore_error *denial =
            error_new(ACTSTORE_DENIED, "AZURE_FEDERATED_TOKEN_FILE: %s", error->message);
        actstore_error_free(error);
        return denial;
    }
    buffer_append_text(&self->secret, is_workload ? "" : settings->identity_secret);
    append_field(form,
                 "grant_type=client_credentials&client_id=", span_of(settings->identity_client));
    append_field(form, "&scope=", span_of(self->fetch->resource));
    append_field(form, "", span_of("/.default"));
    if (is_workload) {
        append_field(form, "&client_assertion_type=",
                     span_of("urn:ietf:params:oauth:client-assertion-type:jwt-bearer"));
    }
    append_field(form, is_workload ? "&client_assertion=" : "&client_secret=",
                 text_trim(buffer_span(&self->secret)));

    http_begin(http, "POST", &self->endpoint);
    buffer_append_span(&http->url, path);
    append_field(&http->url, path.length > 0 && !span_ends_with(path, "/") ? "/" : "",
                 span_of(settings->identity_tenant));
    buffer_append_text(&http->url, "/oauth2/v2.0/token");
    append_header(&http->headers, "content-type", span_of("application/x-www-form-urlencoded"));
    http->exchange.body = buffer_span(form);
    return NULL;
}

static actstore_error *compose(struct fetching *self)
{
    const struct settings *settings = self->co.job->runtime->settings;
    struct span path;
    actstore_error *error = read_endpoint(settings, &self->endpoint, &path);
    if (!error && settings->identity == IDENTITY_APP_SERVICE) {
        ask_platform(self, settings, path);
    } else if (!error) {
        error = ask_authority(self, settings, path);
    }
    self->http.exchange.timeout_ms = TIMEOUT_MS;
    return !error && (self->secret.failed || self->form.failed) ? error_no_memory() : error;
}

/* ---- The reply ---- */

/* The server's words hold the AADSTS code that people search for. They are left out if they repeat
 * the secret, as it is or as it was sent. */
static actstore_error *describe_refusal(const struct fetching *self)
{
    const struct exchange *exchange = &self->http.exchange;
    struct span body = buffer_span(&exchange->reply);
    struct span secret = text_trim(buffer_span(&self->secret));
    struct buffer words = {0};
    if (!json_unquote(json_member(body, "error_description"), &words)) {
        json_unquote(json_member(body, "message"), &words);
    }
    const char *text = buffer_text(&words);
    const char *sent = self->form.length > 0 ? strrchr(self->form.data, '=') + 1 : NULL;
    bool leaks =
        memmem(text, words.length, secret.data, secret.length) || (sent && strstr(text, sent));
    int length = leaks ? 0 : (int)min_size(strcspn(text, "\r\n"), QUOTE_MAX_BYTES);
    actstore_error *error =
        error_new(http_status_may_pass(exchange->status) ? ACTSTORE_UNAVAILABLE : ACTSTORE_DENIED,
                  "it answered %d%s%.*s", exchange->status, length ? ": " : "", length, text);
    buffer_wipe(&words);
    return error;
}

/* Either may be a number or a string of digits. */
static int64_t seconds_in(struct span body, const char *name)
{
    int64_t seconds = 0;
    bool sound = parse_count(text_unwrap(json_member(body, name)), &seconds);
    return sound ? min_i64(seconds, FOREVER_MS / SECOND_MS) : 0;
}

static actstore_error *take_token(struct fetching *self)
{
    struct entra_fetch *fetch = self->fetch;
    struct span body = buffer_span(&self->http.exchange.reply);
    int64_t life_ms = seconds_in(body, "expires_in") * SECOND_MS;
    int64_t expires_ms = seconds_in(body, "expires_on") * SECOND_MS;
    buffer_wipe(&fetch->token);
    json_unquote(json_member(body, "access_token"), &fetch->token);
    if (fetch->token.failed) {
        return error_no_memory();
    }
    if (!token_is_sound(buffer_span(&fetch->token)) || (life_ms == 0 && expires_ms == 0)) {
        return error_new(ACTSTORE_DENIED, "its reply holds no access token with an expiry");
    }
    life_ms = life_ms ? life_ms : expires_ms - runtime_wall_ms(self->co.job->runtime);
    fetch->life_ms = min_i64(max_i64(life_ms, LEAST_LIFE_MS), DAY_MS);
    return NULL;
}

static actstore_error *fetch_token(struct coroutine *co, actstore_error *error)
{
    struct fetching *self = (struct fetching *)co;

    CO_BEGIN(co);
    if (!(error = compose(self))) {
        CO_AWAIT(co, http_send(&self->http, co_call(co)));
    }
    if (!error) {
        error = self->http.exchange.status == 200 ? take_token(self) : describe_refusal(self);
    }
    return error_context(error, "cannot get an Entra ID token from %s", self->endpoint.url);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct fetching *self = (struct fetching *)co;
    http_free(&self->http);
    buffer_wipe(&self->secret);
    buffer_wipe(&self->form);
}

void entra_fetch(struct entra_fetch *fetch)
{
    struct fetching *self = co_new(sizeof *self, &fetch->call, fetch_token, clean_up);
    if (self) {
        self->fetch = fetch;
        co_run(&self->co);
    }
}
