#include "serve/fetcher.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CONNECTIONS = 16,
    TIMEOUT_MS = 5000,
    BODY_SIZE = 4096
};

struct fetcher {
    struct event_base *base;
    struct event *timer;
    CURLM *multi;
    const char *url;
    struct fetcher_options options;
    struct curl_slist *connect_to; /* options.address, as libcurl takes it */
};

struct transfer {
    CURL *easy;
    struct curl_slist *headers;
    fetcher_callback done;
    void *user;
    size_t length;
    char body[BODY_SIZE]; /* cut if it is longer */
    char failure[CURL_ERROR_SIZE];
};

static void transfer_free(struct transfer *transfer)
{
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    free(transfer);
}

static void finish(struct fetcher *fetcher, CURL *easy, CURLcode code)
{
    char *private = NULL;
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &private);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(fetcher->multi, easy);
    struct transfer *transfer = (void *)private;
    if (code == CURLE_OK) {
        transfer->done(status, transfer->body, transfer->user);
    } else {
        transfer->done(0, transfer->failure[0] ? transfer->failure : curl_easy_strerror(code),
                       transfer->user);
    }
    transfer_free(transfer);
}

/* The timer's descriptor is -1, which is also CURL_SOCKET_TIMEOUT. */
static void on_event(evutil_socket_t fd, short events, void *user)
{
    struct fetcher *fetcher = user;
    int count = 0;
    int ready =
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0);
    curl_multi_socket_action(fetcher->multi, fd, ready, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(fetcher->multi, &count));) {
        finish(fetcher, message->easy_handle, message->data.result);
    }
}

/* A socket that cannot be watched, for want of memory, lets its transfer time out. */
static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *user, void *old_event)
{
    (void)easy;
    struct fetcher *fetcher = user;
    struct event *event = NULL;
    if (old_event) {
        event_free(old_event);
    }
    if (wanted != CURL_POLL_REMOVE) {
        int events =
            (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
        event = event_new(fetcher->base, fd, (short)(events | EV_PERSIST), on_event, fetcher);
    }
    if (event) {
        event_add(event, NULL);
    }
    curl_multi_assign(fetcher->multi, fd, event);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *user)
{
    (void)multi;
    const struct fetcher *fetcher = user;
    struct timeval delay = {.tv_sec = delay_ms / 1000, .tv_usec = delay_ms % 1000 * 1000};
    return delay_ms < 0 ? evtimer_del(fetcher->timer) : evtimer_add(fetcher->timer, &delay);
}

static size_t on_data(char *data, size_t size, size_t count, void *user)
{
    struct transfer *transfer = user;
    size_t room = BODY_SIZE - 1 - transfer->length;
    size_t kept = size * count < room ? size * count : room;
    memcpy(transfer->body + transfer->length, data, kept);
    transfer->length += kept;
    return size * count;
}

static bool configure(const struct fetcher *fetcher, struct transfer *transfer)
{
    CURL *easy = transfer->easy;
    const struct fetcher_options *options = &fetcher->options;
    if (options->ca_path && (curl_easy_setopt(easy, CURLOPT_CAINFO, options->ca_path) ||
                             curl_easy_setopt(easy, CURLOPT_CAPATH, NULL))) {
        return false;
    }
    /* Given no passphrase, OpenSSL would wait for one on the terminal if the key had one. */
    if (options->certificate_path &&
        (curl_easy_setopt(easy, CURLOPT_SSLCERT, options->certificate_path) ||
         curl_easy_setopt(easy, CURLOPT_SSLKEY, options->key_path) ||
         curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""))) {
        return false;
    }
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Otherwise giving up on a transfer blocks this thread until its name lookup returns. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    return !(curl_easy_setopt(easy, CURLOPT_URL, fetcher->url) ||
             curl_easy_setopt(easy, CURLOPT_CONNECT_TO, fetcher->connect_to) ||
             curl_easy_setopt(easy, CURLOPT_PROXY, "") ||
             curl_easy_setopt(easy, CURLOPT_USERAGENT, "actstore") ||
             curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers) ||
             curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS) ||
             curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
             curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data) ||
             curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer) ||
             curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->failure) ||
             curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer));
}

bool fetcher_get(struct fetcher *fetcher, const char *header, fetcher_callback done, void *user)
{
    struct transfer *transfer = malloc(sizeof *transfer);
    if (!transfer) {
        return false;
    }
    *transfer = (struct transfer){.easy = curl_easy_init(),
                                  .headers = curl_slist_append(NULL, header),
                                  .done = done,
                                  .user = user};
    if (!transfer->easy || !transfer->headers || !configure(fetcher, transfer) ||
        curl_multi_add_handle(fetcher->multi, transfer->easy) != CURLM_OK) {
        transfer_free(transfer);
        return false;
    }
    return true;
}

/* libcurl's rule is FROM_HOST:FROM_PORT:HOST:PORT, where an empty part matches anything. */
static struct curl_slist *connect_to(const char *address)
{
    char *rule = NULL;
    if (asprintf(&rule, "::%s", address) < 0) {
        return NULL;
    }
    struct curl_slist *rules = curl_slist_append(NULL, rule);
    free(rule);
    return rules;
}

struct fetcher *fetcher_new(struct event_base *base, const char *url,
                            const struct fetcher_options *options)
{
    struct fetcher *fetcher = malloc(sizeof *fetcher);
    if (!fetcher) {
        return NULL;
    }
    *fetcher =
        (struct fetcher){.base = base,
                         .timer = evtimer_new(base, on_event, fetcher),
                         .multi = curl_multi_init(),
                         .url = url,
                         .options = *options,
                         .connect_to = options->address ? connect_to(options->address) : NULL};
    if (!fetcher->timer || !fetcher->multi || (options->address && !fetcher->connect_to)) {
        fetcher_free(fetcher);
        return NULL;
    }
    curl_multi_setopt(fetcher->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(fetcher->multi, CURLMOPT_SOCKETDATA, fetcher);
    curl_multi_setopt(fetcher->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(fetcher->multi, CURLMOPT_TIMERDATA, fetcher);
    curl_multi_setopt(fetcher->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)MAX_CONNECTIONS);
    curl_multi_setopt(fetcher->multi, CURLMOPT_MAXCONNECTS, (long)MAX_CONNECTIONS);
    return fetcher;
}

void fetcher_free(struct fetcher *fetcher)
{
    if (fetcher) {
        curl_multi_cleanup(fetcher->multi);
        curl_slist_free_all(fetcher->connect_to);
        if (fetcher->timer) {
            event_free(fetcher->timer);
        }
        free(fetcher);
    }
}
