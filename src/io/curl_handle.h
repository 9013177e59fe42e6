/* One libcurl easy handle, which carries one exchange after another. */
#pragma once

#include "io/sockets.h"
#include "io/transport.h"

#include <curl/curl.h>

#define REQUEST_HEADERS_MAX 32
#define REPLY_MAX_BYTES ((size_t)8 << 20)
#define REPLY_HEADERS_MAX_BYTES ((size_t)128 << 10)

struct curl_handle {
    CURL *easy;
    struct exchange *exchange;
    struct curl_handle *next_idle;
    bool bypasses_proxy;
    bool out_of_room;
    bool overflowed;
    struct buffer origin; /* the URL that `easy` has */
    /* libcurl only reads a header list, so ours is laid over one buffer. */
    struct buffer header_text;
    struct curl_slist header_list[REQUEST_HEADERS_MAX];
    char detail[CURL_ERROR_SIZE];
};

/* NULL without memory. */
struct curl_handle *curl_handle_new(const struct settings *settings, struct sockets *sockets);
actstore_error *curl_handle_prepare(struct curl_handle *handle, struct exchange *exchange);
/* Completes the exchange's outputs, given how libcurl says it ended. */
actstore_error *curl_handle_outcome(struct curl_handle *handle, CURLcode code);
void curl_handle_free(struct curl_handle *handle);
