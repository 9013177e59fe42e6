/* The server, embedded in a C program. */
#include "client.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sched.h>
#include <unistd.h>

static int connect_to(const sim_server *server)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)sim_server_port(server, 0)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static void post_document(int fd, const char *id)
{
    const char *body = text("{\"id\":\"%s\",\"ns\":\"a\"}", id);
    assert_true(dprintf(fd,
                        "POST " DOCS " HTTP/1.1\r\nx-ms-version: 2020-07-15\r\n"
                        "authorization: type%%3Daad%%26ver%%3D1.0%%26sig%%3Dt\r\n"
                        "x-ms-documentdb-partitionkey: [\"a\"]\r\nContent-Length: %zu\r\n\r\n%s",
                        strlen(body), body) > 0);
}

static void wait_for_open_connections(sim_server *server, uint64_t wanted)
{
    for (uint64_t open = UINT64_MAX; open != wanted; sched_yield()) {
        sim_server_lock(server);
        open = sim_server_connections(server)->open;
        sim_server_unlock(server);
    }
}

static void expect_created(int fd)
{
    char answer[16] = "";
    assert_int_equal(recv(fd, answer, 12, MSG_WAITALL), 12);
    assert_string_equal(answer, "HTTP/1.1 201");
}

static void it_answers_drops_and_hangs(void **state)
{
    (void)state;
    char byte = 0;
    sim_controls *controls = sim_controls_of(account, "c");
    sim_set_token(account, "t", INT64_MAX);
    sim_server *server = sim_server_start(account, NULL);
    assert_non_null(server);
    assert_null(
        sim_server_start(account, &(sim_server_options){.port = sim_server_port(server, 0)}));

    int answered = connect_to(server);
    post_document(answered, "1");
    expect_created(answered);

    sim_server_lock(server);
    controls->faults.drop_reply_rate = 1;
    sim_server_unlock(server);
    int dropped = connect_to(server);
    post_document(dropped, "2");
    assert_int_equal(recv(dropped, &byte, 1, 0), 0);
    close(dropped);

    sim_server_lock(server);
    controls->outage = SIM_OUTAGE_HANG;
    sim_server_unlock(server);
    int hung = connect_to(server);
    post_document(hung, "3");
    wait_for_open_connections(server, 2);
    close(hung);
    close(answered);
    wait_for_open_connections(server, 0);

    sim_server_lock(server);
    sim_connections counts = *sim_server_connections(server);
    int64_t server_ms = sim_server_now_ms(server);
    sim_server_unlock(server);
    sim_server_stop(server);
    assert_int_equal(counts.accepted, 3);
    assert_int_equal(counts.peak, 2);
    assert_int_equal(sim_document_count(account, "c", server_ms), 2);
}

static void set_latency(sim_server *server, int latency_ms)
{
    sim_server_lock(server);
    sim_account_of(account)->latency.latency_ms = latency_ms;
    sim_server_unlock(server);
}

static void a_delayed_reply_holds_up_no_other(void **state)
{
    (void)state;
    sim_set_token(account, "t", INT64_MAX);
    sim_server *server = sim_server_start(account, NULL);
    assert_non_null(server);
    set_latency(server, 3600000);
    int slow = connect_to(server);
    post_document(slow, "slow");
    wait_for_open_connections(server, 1);

    set_latency(server, 20);
    int leaving = connect_to(server);
    post_document(leaving, "leaving");
    wait_for_open_connections(server, 2);
    close(leaving);
    int quick = connect_to(server);
    post_document(quick, "quick");
    expect_created(quick);
    close(quick);

    sim_server_lock(server);
    sim_controls_of(account, "c")->faults.drop_reply_rate = 1;
    int64_t server_ms = sim_server_now_ms(server);
    sim_server_unlock(server);
    char byte = 0;
    int dropped = connect_to(server);
    post_document(dropped, "dropped");
    assert_int_equal(recv(dropped, &byte, 1, 0), 0);
    close(dropped);

    wait_for_open_connections(server, 1);
    assert_int_equal(recv(slow, &byte, 1, MSG_DONTWAIT), -1);
    assert_int_equal(errno, EAGAIN);
    sim_server_stop(server); /* it does not wait for the hour either */
    close(slow);
    assert_int_equal(sim_document_count(account, "c", server_ms), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(it_answers_drops_and_hangs),
                                       TEST(a_delayed_reply_holds_up_no_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
