/* The tiers over libcurl and real sockets, against the simulator's loopback server. */
#include "io/curl_handle.h"
#include "support/cosmos_rig.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A rig lends its settings and its simulator. The loop and the transport are real. */
struct live {
    struct embedded base;
    sim_server *server;
    char connection[160];
};

static void open_client(struct live *live, const struct rig *rig, const char *scheme, int port)
{
    struct embedded *base = &live->base;
    struct loop *loop = NULL;
    snprintf(live->connection, sizeof live->connection,
             "AccountEndpoint=%s://127.0.0.1:%d/;AccountKey=" SIM_TEST_KEY, scheme, port);
    base->settings = rig->base.settings;
    base->settings.connection = live->connection;
    assert_ok(loop_new(&loop));
    runtime_init(&base->runtime, loop, &base->settings, 1);
    assert_ok(curl_transport_open(loop, &base->settings, &base->runtime.transport));
    assert_ok(cosmos_tiers_open(&base->runtime, base->tiers));
    base->job = job_new(&base->runtime, MINUTE_MS);
}

static void open_live(struct live *live, const struct rig *rig, bool tls)
{
    sim_server_options options = {.cert_file = "cert.pem", .key_file = "key.pem"};
    sim_account_of(rig->sim)->ranges = 6;
    live->server = sim_server_start(rig->sim, tls ? &options : NULL);
    assert_non_null(live->server);
    open_client(live, rig, tls ? "https" : "http", sim_server_port(live->server, 0));
}

static void close_live(struct live *live)
{
    struct runtime *runtime = &live->base.runtime;
    job_stop_all(runtime);
    while (runtime->background > 0) {
        loop_turn(runtime->loop, FOREVER_MS);
    }
    runtime->transport->close(runtime->transport);
    embedded_close(&live->base);
    if (live->server) {
        sim_server_stop(live->server);
    }
}

static actstore_error *create(struct live *live)
{
    return embedded_setup(&live->base, TIER_PRIMARY, &(struct tier_setup){.create = true});
}

static void write_certificate(const char *address)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_EXTENSION *names = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, address);
    FILE *key_file = fopen("key.pem", "w");
    FILE *certificate_file = fopen("cert.pem", "w");
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)"test", -1, -1, 0);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    assert_true(X509_set_version(certificate, X509_VERSION_3) &&
                X509_set_issuer_name(certificate, name) && X509_set_pubkey(certificate, key) &&
                X509_add_ext(certificate, names, -1) && X509_sign(certificate, key, EVP_sha256()) &&
                PEM_write_X509(certificate_file, certificate) &&
                PEM_write_PrivateKey(key_file, key, NULL, NULL, 0, NULL, NULL));
    fclose(key_file);
    fclose(certificate_file);
    X509_EXTENSION_free(names);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

/* Uses every method, and bodies large enough that libcurl would ask before sending them. */
static void work_over_few_connections(struct rig *rig, bool tls)
{
    struct live live = {0};
    open_live(&live, rig, tls);
    assert_ok(create(&live));
    assert_ok(embedded_setup(&live.base, TIER_PRIMARY,
                             &(struct tier_setup){.change_ttl = true, .ttl_ms = DAY_MS}));
    embedded_put_many(&live.base, TIER_PRIMARY, (struct sample){0}, 200);
    assert_ok(
        embedded_put(&live.base, TIER_PRIMARY, (struct sample){.number = 200, .padding = 1500000}));
    assert_ok(embedded_doc(&live.base, TIER_PRIMARY, live.base.tiers[0]->ops->doc_delete,
                           &(struct tier_doc){.id = "|a b"}));
    struct store_list list = embedded_new_list();
    assert_ok(embedded_list(&live.base, TIER_PRIMARY, &list));
    assert_true(list.rows.count == 201 && list.rows.bytes > 1500000);
    rows_free(&list.rows);
    sim_server_lock(live.server);
    uint64_t accepted = sim_server_connections(live.server)->accepted;
    sim_server_unlock(live.server);
    assert_int_equal(accepted, live.base.settings.connections);
    close_live(&live);
}

/* Binds a loopback port, which refuses connections until it listens. */
static int bind_loopback(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, length), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &length), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

static void use_proxy(const char *url)
{
    setenv("http_proxy", url, 1);
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
}

static void keeps_connections_alive_and_no_proxy_to_loopback(void **state)
{
    int port = 0;
    int dead_proxy = bind_loopback(&port);
    char proxy[64];
    snprintf(proxy, sizeof proxy, "http://127.0.0.1:%d", port);
    use_proxy(proxy);
    work_over_few_connections(*state, false);
    close(dead_proxy);
}

static void trusts_the_given_certificate(void **state)
{
    struct rig *rig = *state;
    write_certificate("IP:127.0.0.1");
    rig->base.settings.ca_file = "cert.pem";
    work_over_few_connections(rig, true);
}

static void refuses_a_bad_certificate(void **state)
{
    struct rig *rig = *state;
    static const char *const cases[][3] = {{"IP:127.0.0.1", "", "set tls.ca_file"},
                                           {"DNS:other.invalid", "cert.pem", "not trusted"},
                                           {"IP:127.0.0.1", "missing.pem", "check tls.ca_file"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct live live = {0};
        write_certificate(cases[i][0]);
        rig->base.settings.ca_file = (char *)cases[i][1];
        open_live(&live, rig, true);
        assert_fails(create(&live), ACTSTORE_DENIED, cases[i][2]);
        /* It is not retried, though the account is read beside it. */
        assert_in_range(live.base.runtime.metrics.tiers[TIER_PRIMARY].requests, 1, 2);
        close_live(&live);
    }
}

static void says_what_to_check_when_refused(void **state)
{
    struct live live = {0};
    int port = 0;
    int fd = bind_loopback(&port);
    open_client(&live, *state, "http", port);
    assert_fails(create(&live), ACTSTORE_UNAVAILABLE, "check the address");
    close_live(&live);
    close(fd);
}

static void recovers_from_dropped_and_hung_connections(void **state)
{
    struct rig *rig = *state;
    struct live live = {0};
    sim_controls *controls = sim_controls_of(rig->sim, PRIMARY_NAME);
    controls->faults.drop_request_rate = 0.2;
    open_live(&live, rig, false);
    assert_ok(create(&live));
    embedded_put_many(&live.base, TIER_PRIMARY, (struct sample){0}, 40);
    assert_int_equal(embedded_total(&live.base, TIER_PRIMARY), 40);
    for (int hung = 1; hung >= 0; hung--) {
        struct store_list list = embedded_new_list();
        sim_server_lock(live.server);
        controls->outage = hung ? SIM_OUTAGE_HANG : SIM_UP;
        sim_server_unlock(live.server);
        /* Six ranges over four connections: some are abandoned in flight, some in the queue. */
        live.base.job = job_new(&live.base.runtime, hung ? 50 : MINUTE_MS);
        actstore_error *error = embedded_count(&live.base, TIER_PRIMARY, &list);
        assert_fails(error, hung ? ACTSTORE_TIMEOUT : ACTSTORE_OK, "");
    }
    close_live(&live);
}

static void sleeps_when_idle_connections_are_closed(void **state)
{
    struct rig *rig = *state;
    struct live live = {0};
    open_live(&live, rig, false);
    assert_ok(create(&live));
    embedded_put_many(&live.base, TIER_PRIMARY, (struct sample){0}, 20);
    sim_server_options same_port = {.port = sim_server_port(live.server, 0)};
    sim_server_stop(live.server);
    live.server = sim_server_start(rig->sim, &same_port);
    assert_non_null(live.server);

    struct loop *loop = live.base.runtime.loop;
    int turns = 0;
    for (int64_t until_ms = loop_tick(loop) + 30; loop_tick(loop) < until_ms; turns++) {
        loop_turn(loop, until_ms);
    }
    assert_in_range(turns, 0, 20);
    embedded_put_many(&live.base, TIER_PRIMARY, (struct sample){.number = 20}, 20);
    assert_int_equal(embedded_total(&live.base, TIER_PRIMARY), 40);
    close_live(&live);
}

struct probe {
    struct exchange exchange;
    struct ending ending;
};

static void on_probed(struct exchange *exchange, actstore_error *error)
{
    CONTAINER_OF(exchange, struct probe, exchange)->ending = (struct ending){true, error};
}

static void *send_without_end(void *listener)
{
    static const char head[] = "HTTP/1.1 200 OK\r\ncontent-length: 99999999999\r\n\r\n";
    static const char filler[65536];
    int fd = accept(*(int *)listener, NULL, NULL);
    ssize_t sent = send(fd, head, sizeof head - 1, MSG_NOSIGNAL);
    while (sent > 0) {
        sent = send(fd, filler, sizeof filler, MSG_NOSIGNAL);
    }
    close(fd);
    return NULL;
}

static void bounds_a_reply_in_size_and_time(void **state)
{
    struct live live = {0};
    int port = 0;
    int listener = bind_loopback(&port);
    char url[64];
    pthread_t server;
    snprintf(url, sizeof url, "http://127.0.0.1:%d/", port);
    assert_int_equal(listen(listener, 4), 0);
    assert_int_equal(pthread_create(&server, NULL, send_without_end, &listener), 0);
    open_client(&live, *state, "http", port);
    struct transport *transport = live.base.runtime.transport;
    /* The server takes one connection, so nobody answers the second. */
    for (int silent = 0; silent < 2; silent++) {
        struct probe probe = {.exchange = {.method = "GET",
                                           .url = url,
                                           .direct = true,
                                           .timeout_ms = silent ? 20 : MINUTE_MS,
                                           .done = on_probed}};
        assert_ok(transport->send(transport, &probe.exchange));
        assert_fails(embedded_await(&live.base, &probe.ending),
                     silent ? ACTSTORE_TIMEOUT : ACTSTORE_TOO_LARGE, "");
        assert_true(probe.exchange.reply.length <= REPLY_MAX_BYTES);
        buffer_free(&probe.exchange.reply);
        buffer_free(&probe.exchange.reply_headers);
    }
    close_live(&live);
    pthread_join(server, NULL);
    close(listener);
}

static void a_bad_proxy_url_does_not_give_its_password_away(void **state)
{
    struct live live = {0};
    open_live(&live, *state, false);
    char proxy[64];
    snprintf(proxy, sizeof proxy, "htp://me:secret@127.0.0.1:%d", sim_server_port(live.server, 0));
    use_proxy(proxy);
    struct probe probe = {.exchange = {.method = "GET",
                                       .url = sim_server_endpoint(live.server, 0),
                                       .timeout_ms = MINUTE_MS,
                                       .done = on_probed}};
    struct transport *transport = live.base.runtime.transport;
    assert_ok(transport->send(transport, &probe.exchange));
    actstore_error *error = embedded_await(&live.base, &probe.ending);
    assert_null(strstr(actstore_error_message(error), "secret"));
    assert_fails(error, ACTSTORE_UNAVAILABLE, "any proxy");
    close_live(&live);
}

static void connections_are_closed_on_exec(void **state)
{
    struct live live = {0};
    open_live(&live, *state, false);
    assert_ok(create(&live));
    int found = 0;
    for (int fd = 0; fd < 256; fd++) {
        struct sockaddr_in peer = {0};
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
            ntohs(peer.sin_port) == sim_server_port(live.server, 0)) {
            assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
            found++;
        }
    }
    assert_int_not_equal(found, 0);
    close_live(&live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(keeps_connections_alive_and_no_proxy_to_loopback),
        rig_test(trusts_the_given_certificate),
        rig_test(refuses_a_bad_certificate),
        rig_test(says_what_to_check_when_refused),
        rig_test(recovers_from_dropped_and_hung_connections),
        rig_test(sleeps_when_idle_connections_are_closed),
        rig_test(bounds_a_reply_in_size_and_time),
        rig_test(a_bad_proxy_url_does_not_give_its_password_away),
        rig_test(connections_are_closed_on_exec),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
