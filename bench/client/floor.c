/* The floor: libcurl's multi interface on epoll, one signature per request, and replies that are
 * kept but not parsed. No retries, sessions or merging. COSMOS_ENDPOINT and COSMOS_KEY name the
 * account, and ACTSTORE_TLS_CA_FILE its certificate. */
#include "meter.h"

#include <ctype.h>
#include <curl/curl.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

#define PRIMARY "dbs/whisks/colls/activations"
#define VIEW PRIMARY "_query"
#define RANGES 50
#define TEXT_MAX 256
#define BODY_MAX 4096
#define REPLY_MAX (512 << 10)

#define QUERY(sql) "{\"query\":\"" sql "\",\"parameters\":[]}"
#define VIEW_QUERY QUERY("SELECT TOP 200 * FROM c WHERE c._pk = 'orchard' ORDER BY c._k DESC")
#define RANGE_QUERY                                                                                \
    QUERY("SELECT c._rid, [{\\\"item\\\": c.start}] AS orderByItems, c AS payload FROM c "         \
          "WHERE c.namespace = 'orchard' ORDER BY c.start DESC")

struct slot {
    CURL *easy;
    int64_t began_ns;
    uint32_t number; /* of the record that a get asked for, or of the range */
    char scope[TEXT_MAX];
    char date[TEXT_MAX];
    char authorization[TEXT_MAX];
    struct curl_slist headers[10];
    char body[BODY_MAX];
    size_t reply_length;
    char reply[REPLY_MAX];
};

static struct orders orders;
static struct slot slots[IN_FLIGHT_MAX];
static size_t slot_count, busy;
static CURLM *multi;
static int epoll_fd;
static long curl_wait_ms = -1;
static EVP_MAC_CTX *key;
static const char *endpoint;
static char date_header[TEXT_MAX], lower_date[TEXT_MAX];

static void load_key(const char *base64)
{
    unsigned char bytes[TEXT_MAX];
    char digest[] = "SHA256";
    OSSL_PARAM parameters[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
                               OSSL_PARAM_END};
    require(base64 && strlen(base64) < sizeof bytes, "COSMOS_KEY is missing or too long");
    /* HMAC pads its key with zeros, so those that base64's padding adds do no harm. */
    int length = EVP_DecodeBlock(bytes, (const unsigned char *)base64, (int)strlen(base64));
    key = EVP_MAC_CTX_new(EVP_MAC_fetch(NULL, "HMAC", NULL));
    require(length > 0 && key && EVP_MAC_init(key, bytes, (size_t)length, parameters),
            "cannot use COSMOS_KEY");
}

static void refresh_date(void)
{
    static time_t formatted;
    time_t now = time(NULL);
    if (now != formatted) {
        formatted = now;
        strftime(date_header, TEXT_MAX, "x-ms-date: %a, %d %b %Y %H:%M:%S GMT", gmtime(&now));
        const char *date = strchr(date_header, ' ') + 1;
        for (size_t i = 0; i <= strlen(date); i++) {
            lower_date[i] = (char)tolower(date[i]);
        }
    }
}

static void sign(struct slot *slot, const char *verb, const char *link)
{
    char text[3 * TEXT_MAX];
    unsigned char digest[32];
    unsigned char base64[48];
    refresh_date();
    memcpy(slot->date, date_header, TEXT_MAX);
    int length = snprintf(text, sizeof text, "%s\ndocs\n%s\n%s\n\n", verb, link, lower_date);
    require(EVP_MAC_init(key, NULL, 0, NULL) &&
                EVP_MAC_update(key, (unsigned char *)text, (size_t)length) &&
                EVP_MAC_final(key, digest, NULL, sizeof digest),
            "cannot sign");
    EVP_EncodeBlock(base64, digest, sizeof digest);
    char *at = stpcpy(slot->authorization, "authorization: type%3Dmaster%26ver%3D1.0%26sig%3D");
    for (const unsigned char *c = base64; *c; c++) {
        at = stpcpy(at, *c == '+'   ? "%2B"
                        : *c == '/' ? "%2F"
                        : *c == '=' ? "%3D"
                                    : (char[]){(char)*c, 0});
    }
}

/* Writes the header that says which key or range is meant, and the body if it varies. */
static void aim(struct slot *slot, char id[ID_LENGTH + 1])
{
    if (orders.work == WORK_WRITE) {
        fresh_id(id);
        memcpy(strchr(slot->body, '|') + 1, id, ID_LENGTH);
        memcpy(find_id(slot->body), id, ID_LENGTH);
    } else if (orders.work == WORK_GET) {
        slot->number = (slot->number + (uint32_t)slot_count) % orders.stored;
        stored_id(slot->number, id);
    }
    if (orders.work == WORK_RANGES) {
        snprintf(slot->scope, TEXT_MAX, "x-ms-documentdb-partitionkeyrangeid: %u", slot->number);
    } else {
        snprintf(slot->scope, TEXT_MAX, "x-ms-documentdb-partitionkey: [\"" NAMESPACE "%s%s\"]",
                 *id ? "|" : "", id);
    }
}

static void submit(struct slot *slot)
{
    char id[ID_LENGTH + 1] = "";
    char text[TEXT_MAX];
    slot->began_ns = meter_now_ns();
    slot->reply_length = 0;
    aim(slot, id);
    if (orders.work == WORK_GET) {
        snprintf(text, sizeof text, PRIMARY "/docs/" NAMESPACE "|%s", id);
        sign(slot, "get", text);
        snprintf(text, sizeof text, "%s" PRIMARY "/docs/" NAMESPACE "%%7C%s", endpoint, id);
        curl_easy_setopt(slot->easy, CURLOPT_URL, text);
    } else {
        sign(slot, "post", orders.work == WORK_VIEW ? VIEW : PRIMARY);
    }
    require(!curl_multi_add_handle(multi, slot->easy), "cannot start a transfer");
    busy++;
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *user)
{
    struct slot *slot = user;
    require(size * count <= REPLY_MAX - slot->reply_length, "a reply is too long");
    memcpy(slot->reply + slot->reply_length, bytes, size * count);
    slot->reply_length += size * count;
    return size * count;
}

static void list_headers(struct slot *slot)
{
    static char *const of_work[][5] = {
        [WORK_WRITE] = {"content-type: application/json", "prefer: return=minimal"},
        [WORK_GET] = {NULL},
        [WORK_VIEW] = {"content-type: application/query+json", "x-ms-documentdb-isquery: True",
                       "x-ms-max-item-count: 200"},
        [WORK_RANGES] = {"content-type: application/query+json", "x-ms-documentdb-isquery: True",
                         "x-ms-max-item-count: 10",
                         "x-ms-documentdb-query-enablecrosspartition: True"}};
    char *common[] = {"Expect:", "x-ms-version: 2020-07-15", slot->date, slot->authorization,
                      slot->scope};
    struct curl_slist *item = slot->headers;
    for (size_t i = 0; i < sizeof common / sizeof *common; i++, item++) {
        *item = (struct curl_slist){common[i], item + 1};
    }
    for (char *const *line = of_work[orders.work]; *line; line++, item++) {
        *item = (struct curl_slist){*line, item + 1};
    }
    item[-1].next = NULL;
}

static void prepare(struct slot *slot)
{
    char url[TEXT_MAX];
    CURL *easy = slot->easy = curl_easy_init();
    slot->number = (uint32_t)(slot - slots);
    list_headers(slot);
    snprintf(url, sizeof url, "%s%s/docs", endpoint, orders.work == WORK_VIEW ? VIEW : PRIMARY);
    if (orders.work == WORK_WRITE) {
        snprintf(slot->body, BODY_MAX, "{\"id\":\"" NAMESPACE "|%032d\",%s", 0, orders.record + 1);
    } else if (orders.work != WORK_GET) {
        snprintf(slot->body, BODY_MAX, "%s", orders.work == WORK_VIEW ? VIEW_QUERY : RANGE_QUERY);
    }
    require(easy && !curl_easy_setopt(easy, CURLOPT_URL, url) &&
                !(*slot->body && curl_easy_setopt(easy, CURLOPT_POSTFIELDS, slot->body)) &&
                !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, slot->headers) &&
                !curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
                !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) &&
                !curl_easy_setopt(easy, CURLOPT_PROXY, "") &&
                !curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("ACTSTORE_TLS_CA_FILE")) &&
                !curl_easy_setopt(easy, CURLOPT_CAPATH, NULL) &&
                !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_reply) &&
                !curl_easy_setopt(easy, CURLOPT_WRITEDATA, slot) &&
                !curl_easy_setopt(easy, CURLOPT_PRIVATE, slot),
            "cannot set up libcurl");
}

static void require_record(const struct slot *pages, size_t page_count, uint32_t number)
{
    for (size_t i = 0; i < page_count; i++) {
        if (mentions_record(pages[i].reply, pages[i].reply_length, number)) {
            return;
        }
    }
    die("a record is missing");
}

/* One operation has `count` slots, which have all finished. */
static void complete(struct slot *first, size_t count)
{
    if (meter_is_warming_up() && orders.work == WORK_GET) {
        require_record(first, count, first->number);
    }
    for (uint32_t i = 0; meter_is_warming_up() && orders.work >= WORK_VIEW && i < LIST_LIMIT; i++) {
        require_record(first, count, orders.stored - 1 - i);
    }
    bool again = meter_count(first->began_ns);
    for (size_t i = 0; again && i < count; i++) {
        submit(first + i);
    }
}

static void drive(curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(multi, socket, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
        char *slot = NULL;
        long status = 0;
        require(message->data.result == CURLE_OK, curl_easy_strerror(message->data.result));
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &slot);
        curl_easy_getinfo(message->easy_handle, CURLINFO_RESPONSE_CODE, &status);
        require(status == (orders.work == WORK_WRITE ? 201 : 200), "a request was refused");
        curl_multi_remove_handle(multi, message->easy_handle);
        busy--;
        if (orders.work != WORK_RANGES) {
            complete((struct slot *)(void *)slot, 1);
        } else if (busy == 0) {
            complete(slots, slot_count);
        }
    }
}

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *user, void *watched)
{
    (void)easy;
    (void)user;
    struct epoll_event event = {.events = (what & CURL_POLL_IN ? EPOLLIN : 0) |
                                          (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                                .data.fd = socket};
    if (what == CURL_POLL_REMOVE) {
        return epoll_ctl(epoll_fd, EPOLL_CTL_DEL, socket, NULL);
    }
    curl_multi_assign(multi, socket, &epoll_fd);
    return epoll_ctl(epoll_fd, watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event);
}

static int on_timer(CURLM *unused, long wait_ms, void *user)
{
    (void)unused;
    (void)user;
    curl_wait_ms = wait_ms;
    return 0;
}

static void turn(void)
{
    struct epoll_event ready[IN_FLIGHT_MAX];
    int count = epoll_wait(epoll_fd, ready, IN_FLIGHT_MAX, (int)curl_wait_ms);
    for (int i = 0; i < count; i++) {
        drive(ready[i].data.fd, (ready[i].events & ~EPOLLOUT ? CURL_CSELECT_IN : 0) |
                                    (ready[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
    }
    if (count == 0 || curl_wait_ms == 0) {
        curl_wait_ms = -1;
        drive(CURL_SOCKET_TIMEOUT, 0);
    }
}

int main(int argc, char **argv)
{
    orders = meter_start(argc, argv);
    slot_count = orders.work == WORK_RANGES ? RANGES : orders.in_flight;
    endpoint = getenv("COSMOS_ENDPOINT");
    require(endpoint, "COSMOS_ENDPOINT is missing");
    load_key(getenv("COSMOS_KEY"));
    epoll_fd = epoll_create1(0);
    multi = curl_global_init(CURL_GLOBAL_DEFAULT) ? NULL : curl_multi_init();
    require(epoll_fd >= 0 && multi &&
                !curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket) &&
                !curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer) &&
                !curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)IN_FLIGHT_MAX),
            "cannot start libcurl");
    for (size_t i = 0; i < slot_count; i++) {
        prepare(&slots[i]);
        submit(&slots[i]);
    }
    while (busy > 0) {
        turn();
    }
    meter_report();
    return EXIT_SUCCESS;
}
