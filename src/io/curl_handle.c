#include "io/curl_handle.h"

#include <stdlib.h>

/* libcurl gives each transfer a buffer to read into and, with TLS, one to send from. Large ones add
 * up over many connections, but through a small one a page of records takes many turns of the loop.
 */
#define SMALL_BUFFER_BYTES (16L << 10)
#define LARGE_BUFFER_BYTES (64L << 10)

/* libcurl takes any count but the one it gave as a refusal. */
static size_t keep(struct curl_handle *handle, struct buffer *into, size_t limit, struct span bytes)
{
    if (bytes.length > limit - into->length) {
        handle->overflowed = true;
        return 0;
    }
    buffer_append_span(into, bytes);
    return into->failed ? 0 : bytes.length;
}

static size_t on_header(char *line, size_t size, size_t count, void *user)
{
    struct curl_handle *handle = user;
    return keep(handle, &handle->exchange->reply_headers, REPLY_HEADERS_MAX_BYTES,
                (struct span){line, size * count});
}

/* Refuses a body by its announced length if it can, before any of it is kept. */
static bool take_room(struct curl_handle *handle, size_t bytes, curl_off_t announced)
{
    size_t *room = handle->exchange->room;
    long status = 0;
    if (!room || curl_easy_getinfo(handle->easy, CURLINFO_RESPONSE_CODE, &status) ||
        status != 200) {
        return true;
    }
    handle->out_of_room = bytes > *room || announced > (curl_off_t)*room;
    *room -= handle->out_of_room ? 0 : bytes;
    return !handle->out_of_room;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *user)
{
    struct curl_handle *handle = user;
    struct buffer *reply = &handle->exchange->reply;
    curl_off_t announced = 0;
    if (reply->length == 0) {
        curl_easy_getinfo(handle->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    }
    if (!take_room(handle, size * count, announced)) {
        return 0;
    }
    if (announced > 0) {
        buffer_reserve(reply, min_size((size_t)announced, REPLY_MAX_BYTES));
    }
    return keep(handle, reply, REPLY_MAX_BYTES, (struct span){bytes, size * count});
}

/* libcurl's own sockets would stay open in every program that the host starts. */
static curl_socket_t on_open(void *user, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)user;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static int on_close(void *sockets, curl_socket_t socket)
{
    return sockets_close(sockets, socket);
}

/* Verifying TLS and not following redirects are libcurl's defaults. */
static bool set_constant_options(struct curl_handle *handle, const char *ca_file,
                                 struct sockets *sockets)
{
    CURL *easy = handle->easy;
    if (*ca_file && (curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file) ||
                     curl_easy_setopt(easy, CURLOPT_CAPATH, NULL))) {
        return false;
    }
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Otherwise giving up on a transfer blocks this thread until its name lookup returns. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    return !(curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
             curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
             curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
             curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) ||
             curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, SMALL_BUFFER_BYTES) ||
             curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) ||
             curl_easy_setopt(easy, CURLOPT_USERAGENT, "actstore/" ACTSTORE_VERSION) ||
             curl_easy_setopt(easy, CURLOPT_HTTPHEADER, handle->header_list) ||
             curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, handle->detail) ||
             curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header) ||
             curl_easy_setopt(easy, CURLOPT_HEADERDATA, handle) ||
             curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body) ||
             curl_easy_setopt(easy, CURLOPT_WRITEDATA, handle) ||
             curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open) ||
             curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, on_close) ||
             curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, sockets) ||
             curl_easy_setopt(easy, CURLOPT_PRIVATE, handle));
}

struct curl_handle *curl_handle_new(const struct settings *settings, struct sockets *sockets)
{
    struct curl_handle *handle = calloc(1, sizeof *handle);
    if (!handle) {
        return NULL;
    }
    handle->easy = curl_easy_init();
    if (!handle->easy || !set_constant_options(handle, settings->ca_file, sockets)) {
        curl_handle_free(handle);
        return NULL;
    }
    return handle;
}

static actstore_error *list_headers(struct curl_handle *handle, struct span headers)
{
    struct buffer *text = &handle->header_text;
    buffer_clear(text);
    buffer_append_span(text, headers);
    buffer_append_text(text, "Expect:"); /* stops libcurl from waiting for 100 Continue */
    if (text->failed) {
        return error_no_memory();
    }
    char *line = text->data;
    for (size_t i = 0; i < REQUEST_HEADERS_MAX; i++) {
        char *end = strchr(line, '\r');
        handle->header_list[i] =
            (struct curl_slist){line, end ? &handle->header_list[i + 1] : NULL};
        if (!end) {
            return NULL;
        }
        *end = '\0';
        line = end + 2;
    }
    return error_new(ACTSTORE_TOO_LARGE, "the request has too many headers");
}

static bool set_method(CURL *easy, const struct exchange *exchange)
{
    bool has_body = exchange->body.length > 0;
    bool implied = strcmp(exchange->method, has_body ? "POST" : "GET") == 0;
    if (curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, implied ? NULL : exchange->method)) {
        return false;
    }
    if (!has_body) {
        return !curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    }
    return !curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)exchange->body.length) &&
           !curl_easy_setopt(easy, CURLOPT_POSTFIELDS, exchange->body.data);
}

/* libcurl parses and prints its URL several times in each transfer, so it gets the origin alone,
 * and the path as a target that it sends untouched. */
static bool set_url(struct curl_handle *handle, const char *url)
{
    const char *path = strchr(strstr(url, "://") + strlen("://"), '/');
    struct span origin = {url, (size_t)(path - url)};
    if (!span_equal(origin, buffer_span(&handle->origin))) {
        buffer_clear(&handle->origin);
        buffer_append_span(&handle->origin, origin);
        if (handle->origin.failed ||
            curl_easy_setopt(handle->easy, CURLOPT_URL, handle->origin.data)) {
            buffer_clear(&handle->origin);
            return false;
        }
    }
    return !curl_easy_setopt(handle->easy, CURLOPT_REQUEST_TARGET, path);
}

actstore_error *curl_handle_prepare(struct curl_handle *handle, struct exchange *exchange)
{
    handle->exchange = exchange;
    handle->overflowed = handle->out_of_room = false;
    if (handle->bypasses_proxy != exchange->direct) {
        if (curl_easy_setopt(handle->easy, CURLOPT_PROXY, exchange->direct ? "" : NULL)) {
            return error_no_memory();
        }
        handle->bypasses_proxy = exchange->direct;
    }
    curl_easy_setopt(handle->easy, CURLOPT_BUFFERSIZE,
                     exchange->likely_reply_bytes > 2 * SMALL_BUFFER_BYTES ? LARGE_BUFFER_BYTES
                                                                           : SMALL_BUFFER_BYTES);
    if (!set_url(handle, exchange->url) || !set_method(handle->easy, exchange)) {
        return error_no_memory();
    }
    return list_headers(handle, exchange->headers);
}

actstore_error *curl_handle_outcome(struct curl_handle *handle, CURLcode code)
{
    /* libcurl quotes a proxy URL that it cannot use, password and all. */
    bool quotable = *handle->detail && !strchr(handle->detail, '@');
    const char *detail = quotable ? handle->detail : curl_easy_strerror(code);
    long status = 0;
    switch (code) {
    case CURLE_OK:
        curl_easy_getinfo(handle->easy, CURLINFO_RESPONSE_CODE, &status);
        handle->exchange->status = (int)status;
        return NULL;
    case CURLE_WRITE_ERROR:
    case CURLE_OUT_OF_MEMORY:
        if (handle->out_of_room) {
            return error_new(ACTSTORE_TOO_LARGE,
                             "the reply passes the read's max_bytes; ask for less");
        }
        return handle->overflowed ? error_new(ACTSTORE_TOO_LARGE,
                                              "the reply passes %zu MiB, or its headers %zu KiB",
                                              REPLY_MAX_BYTES >> 20, REPLY_HEADERS_MAX_BYTES >> 10)
                                  : error_no_memory();
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_new(ACTSTORE_DENIED,
                         "the server's certificate is not trusted (%s); check the address, or "
                         "set tls.ca_file to the certificate of its issuer",
                         detail);
    case CURLE_SSL_CACERT_BADFILE:
        return error_new(ACTSTORE_DENIED,
                         "cannot load the trusted certificates (%s); check tls.ca_file", detail);
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
        handle->exchange->unreachable = true;
        return error_new(ACTSTORE_UNAVAILABLE,
                         "cannot connect (%s); check the address, the network and any proxy",
                         detail);
    default:
        return error_new(ACTSTORE_UNAVAILABLE, "the connection failed (%s)", detail);
    }
}

void curl_handle_free(struct curl_handle *handle)
{
    curl_easy_cleanup(handle->easy);
    buffer_free(&handle->origin);
    buffer_free(&handle->header_text);
    free(handle);
}
