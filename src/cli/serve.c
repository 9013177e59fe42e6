/* actstore serve: the options, the signals, and the order in which the parts start and stop. */
#include "cli/cli.h"
#include "cli/output.h"
#include "serve/api.h"
#include "serve/metrics_endpoint.h"
#include "serve/tls.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#define DEFAULT_ADDRESS "127.0.0.1:8080"

enum {
    DEFAULT_CONNECTIONS = 16384,
    MOST_CONNECTIONS = 1000000,
    DEFAULT_IDLE_S = 75, /* longer than nginx keeps an idle upstream connection */
    DEFAULT_REMEMBER_S = 30,
    DEFAULT_MEMORY_MB = 512,
    MOST_MEMORY_MB = 1000000,
    DEFAULT_MAX_WAIT_S = 15,
    MAPPED_FROM_BYTES = 128 << 10,
    HOUR_S = 3600,
    GRACE_S = 10,
    HURRY_EVERY_US = 250000,
    SPARE_DESCRIPTORS = 192 /* for the store, the controller and the metrics */
};

static const int heeded_signals[] = {SIGHUP, SIGINT, SIGTERM};

enum {
    SIGNAL_COUNT = sizeof heeded_signals / sizeof *heeded_signals
};

struct server {
    const char *keys_path;
    const char *certificate_path;
    const char *key_path;
    int64_t memory_mb;
    struct endpoint_options endpoint_options;
    struct controller_options controller_options;

    struct api api;
    struct endpoint *endpoint;
    struct http_metrics http_metrics;
    struct metrics_endpoint *metrics;
    struct event *signals[SIGNAL_COUNT];
    struct event *hurry;
    bool stopping;
};

/* ---- Options ---- */

static int check_combination(const struct invocation *invocation, const struct server *server)
{
    const struct controller_options *controller = &server->controller_options;
    if (!server->keys_path == !controller->url) {
        return cli_usage("give either --keys FILE or --controller URL");
    }
    const struct fetcher_options *connection = &controller->connection;
    if (!controller->url &&
        (connection->ca_path || connection->certificate_path || connection->address ||
         controller->allows_plain_http || cli_option(invocation, "remember"))) {
        return cli_usage("the --controller-* options and --remember need --controller");
    }
    if (!connection->certificate_path != !connection->key_path) {
        return cli_usage("--controller-cert and --controller-key go together");
    }
    if (!server->certificate_path != !server->key_path) {
        return cli_usage("--cert and --key go together");
    }
    if (!server->endpoint_options.max_connections || !server->endpoint_options.idle_s) {
        return cli_usage("--max-connections and --idle must be at least 1");
    }
    if (server->memory_mb < BUDGET_LEAST_MB) {
        return cli_usage("--memory must be at least %d", BUDGET_LEAST_MB);
    }
    if (!server->certificate_path && !address_is_loopback(&server->endpoint_options.address) &&
        !cli_option(invocation, "plain-http")) {
        return cli_usage("callers' keys would cross the network unencrypted; give --cert and "
                         "--key, or --plain-http if something else protects them");
    }
    return EXIT_SUCCESS;
}

static struct controller_options controller_options_of(const struct invocation *invocation)
{
    return (struct controller_options){
        .url = cli_option(invocation, "controller"),
        .connection = {.ca_path = cli_option(invocation, "controller-ca"),
                       .certificate_path = cli_option(invocation, "controller-cert"),
                       .key_path = cli_option(invocation, "controller-key"),
                       .address = cli_option(invocation, "controller-address")},
        .allows_plain_http = cli_option(invocation, "controller-plain-http") != NULL,
        .remember_s = DEFAULT_REMEMBER_S,
        .log = cli_log};
}

static int read_options(const struct invocation *invocation, struct server *server)
{
    *server = (struct server){
        .keys_path = cli_option(invocation, "keys"),
        .certificate_path = cli_option(invocation, "cert"),
        .key_path = cli_option(invocation, "key"),
        .memory_mb = DEFAULT_MEMORY_MB,
        .endpoint_options = {.max_connections = DEFAULT_CONNECTIONS,
                             .idle_s = DEFAULT_IDLE_S,
                             .log = cli_log,
                             .metrics = &server->http_metrics,
                             .handle = api_handle,
                             .user = &server->api},
        .controller_options = controller_options_of(invocation),
        .api = {.log = cli_log, .readiness.log = cli_log, .max_wait_s = DEFAULT_MAX_WAIT_S}};
    struct endpoint_options *endpoint = &server->endpoint_options;
    if (cli_number(invocation, "max-connections", MOST_CONNECTIONS, &endpoint->max_connections) ||
        cli_number(invocation, "idle", HOUR_S, &endpoint->idle_s) ||
        cli_number(invocation, "memory", MOST_MEMORY_MB, &server->memory_mb) ||
        cli_number(invocation, "max-wait", HOUR_S, &server->api.max_wait_s) ||
        cli_number(invocation, "remember", HOUR_S, &server->controller_options.remember_s)) {
        return EXIT_USAGE;
    }
    const char *address = cli_option(invocation, "listen");
    int status = cli_report_arguments(
        address_resolve("listen", address ? address : DEFAULT_ADDRESS, &endpoint->address));
    return status ? status : check_combination(invocation, server);
}

/* Raises the limit on open files. If it is still too low, clients must not starve the store. */
static void fit_descriptors(int64_t *max_connections)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) {
        return;
    }
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < (rlim_t)*max_connections + SPARE_DESCRIPTORS) {
        int64_t most = (int64_t)limit.rlim_max;
        int64_t room = most > 2 * SPARE_DESCRIPTORS ? most - SPARE_DESCRIPTORS : most / 2;
        if (room < *max_connections) {
            *max_connections = room;
            cli_warn("the limit on open files allows only %" PRId64 " connections", room);
        }
    }
}

/* Once glibc has freed a large block, it puts blocks of up to that size in its heap, from which
 * they seldom go back to the system. Naming the threshold stops it from moving. */
static void return_large_blocks(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, MAPPED_FROM_BYTES);
#endif
}

/* ---- Files that SIGHUP reads again. On a failure the old contents stay in force. ---- */

static int load_keys(struct server *server)
{
    struct keys *keys = NULL;
    actstore_error *error = keys_load(server->keys_path, &keys);
    if (error) {
        return cli_report(error);
    }
    keys_free(server->api.keys);
    server->api.keys = keys;
    size_t count = keys_count(keys);
    (count ? cli_note : cli_warn)("read %zu key%s from %s", count, count == 1 ? "" : "s",
                                  server->keys_path);
    return EXIT_SUCCESS;
}

static int load_certificate(struct server *server)
{
    SSL_CTX *tls = NULL;
    actstore_error *error = tls_load(server->certificate_path, server->key_path, &tls);
    if (error) {
        return cli_report(error);
    }
    endpoint_set_tls(server->endpoint, tls);
    cli_note("read the certificate %s", server->certificate_path);
    return EXIT_SUCCESS;
}

static int load_files(struct server *server)
{
    int keys_status = server->keys_path ? load_keys(server) : EXIT_SUCCESS;
    int certificate_status = server->certificate_path ? load_certificate(server) : EXIT_SUCCESS;
    return keys_status ? keys_status : certificate_status;
}

/* ---- Signals ---- */

/* Repeats, because a request that waited for the controller reaches the store later. */
static void on_hurry(evutil_socket_t fd, short events, void *user)
{
    (void)fd;
    (void)events;
    struct server *server = user;
    endpoint_drop_slow_clients(server->endpoint);
    actstore_cancel(server->api.store, 0);
    evtimer_add(server->hurry, &(struct timeval){.tv_usec = HURRY_EVERY_US});
}

static void on_signal(evutil_socket_t number, short events, void *user)
{
    (void)events;
    struct server *server = user;
    if (number == SIGHUP) {
        if (load_files(server) != EXIT_SUCCESS) {
            cli_warn("what that file held before stays in force");
        }
        return;
    }
    readiness_stop(&server->api.readiness);
    endpoint_stop(server->endpoint);
    evtimer_add(server->hurry, &(struct timeval){.tv_sec = server->stopping ? 0 : GRACE_S});
    cli_note("%s", server->stopping ? "stopping now" : "stopping after the requests in flight");
    server->stopping = true;
}

static int heed_signals(struct server *server)
{
    struct event_base *base = endpoint_base(server->endpoint);
    server->hurry = evtimer_new(base, on_hurry, server);
    bool ready = server->hurry;
    for (size_t i = 0; ready && i < SIGNAL_COUNT; i++) {
        server->signals[i] = evsignal_new(base, heeded_signals[i], on_signal, server);
        ready = server->signals[i] && evsignal_add(server->signals[i], NULL) == 0;
    }
    return ready ? EXIT_SUCCESS : cli_fail("cannot watch for signals");
}

/* ---- Starting and stopping ---- */

static int start(const struct invocation *invocation, struct server *server)
{
    fit_descriptors(&server->endpoint_options.max_connections);
    return_large_blocks();
    budget_init(&server->api.budget, server->memory_mb);
    server->api.idle_s = server->endpoint_options.idle_s;
    actstore_error *error = endpoint_open(&server->endpoint_options, &server->endpoint);
    if (!error && server->controller_options.url) {
        error = controller_open(endpoint_base(server->endpoint), &server->controller_options,
                                &server->api.controller);
    }
    int status = cli_report_arguments(error);
    status = status ? status : load_files(server);
    status = status ? status : cli_open(invocation, &server->api.store);
    status = status ? status : heed_signals(server);
    server->api.readiness.store = server->api.store;
    status = status ? status : cli_report(readiness_start(&server->api.readiness));
    return status ? status
                  : cli_serve_metrics(invocation, &server->api.readiness, &server->http_metrics,
                                      &server->metrics);
}

/* The store closes before the loop that its callbacks wake. */
static void release(struct server *server)
{
    metrics_endpoint_stop(server->metrics);
    readiness_stop(&server->api.readiness);
    actstore_close(server->api.store);
    controller_free(server->api.controller);
    keys_free(server->api.keys);
    for (size_t i = 0; i < SIGNAL_COUNT && server->signals[i]; i++) {
        event_free(server->signals[i]);
    }
    if (server->hurry) {
        event_free(server->hurry);
    }
    endpoint_free(server->endpoint);
    budget_free(&server->api.budget);
    table_free(&server->api.channels, NULL);
    table_free(&server->api.sieves, NULL);
}

static int run_serve(const struct invocation *invocation)
{
    struct server server;
    int status = read_options(invocation, &server);
    status = status ? status : start(invocation, &server);
    if (status == EXIT_SUCCESS) {
        char address[ADDRESS_TEXT_SIZE];
        printf("%s://%s\n", server.certificate_path ? "https" : "http",
               address_format(&server.endpoint_options.address, address));
        output_flush();
        endpoint_run(server.endpoint);
    }
    release(&server);
    return status;
}

const struct command serve_command = {
    .name = "serve",
    .synopsis = "[--listen HOST:PORT] (--keys FILE | --controller URL) [OPTION]...",
    .summary = "Answer OpenWhisk's activations API over HTTP",
    .details = "Prints its URL once it listens. GET /ping and GET /ready need no credentials.\n"
               "SIGHUP reads the keys and the certificate again. SIGTERM stops it after the\n"
               "requests in flight.",
    .needs_named_store = true,
    .is_service = true,
    .fails_fast = true,
    .options = {{"listen", "HOST:PORT",
                 "a bare PORT is on loopback; 0 picks one (" DEFAULT_ADDRESS ")"},
                {"keys", "FILE", "authenticate by lines of 'uuid:key namespace'"},
                {"controller", "URL", "authenticate by asking this OpenWhisk controller"},
                {"controller-ca", "FILE", "PEM certificates to trust for the controller"},
                {"controller-cert", "FILE", "a PEM client certificate to show the controller"},
                {"controller-key", "FILE", "that certificate's PEM private key"},
                {"controller-address", "HOST:PORT", "connect here; the URL names the certificate"},
                {"controller-plain-http", NULL, "allow an http controller beyond loopback"},
                {"remember", "SECONDS", "how long the controller's yes is believed (30)"},
                {"cert", "FILE", "serve HTTPS with this PEM certificate chain"},
                {"key", "FILE", "the certificate's PEM private key"},
                {"plain-http", NULL, "allow HTTP on an address other than loopback"},
                {"max-connections", "N", "clients past this many wait (16384)"},
                {"idle", "SECONDS", "a client's time to send a request or take a reply (75)"},
                {"memory", "MB", "stay under this much memory, plus one reply (512)"},
                {"max-wait", "SECONDS", "a read's wait for memory, before a 429 or 503 (15)"},
                {METRICS_OPTION}},
    .run = run_serve,
};
