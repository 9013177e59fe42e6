/* The transport while name lookups hang. No lookup leaves this program. */
#include "io/transport.h"
#include "support/check.h"

#include <curl/curl.h>
#include <netdb.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

static sem_t lookup_released;
static atomic_int lookups_waiting;

/* Stands in for libc's, and is silent until the test releases it.
 * NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *service,
                                                       const struct addrinfo *hints,
                                                       struct addrinfo **found)
{
    (void)name;
    (void)service;
    (void)hints;
    (void)found;
    lookups_waiting++;
    sem_timedwait(&lookup_released, &(struct timespec){.tv_sec = time(NULL) + 10});
    lookups_waiting--;
    return EAI_AGAIN;
}

static void a_silent_name_server_does_not_hold_up_the_loop(void **state)
{
    (void)state;
    if (LIBCURL_VERSION_NUM < 0x075700) {
        skip();
    }
    struct settings settings = {.connections = 1, .ca_file = ""};
    struct exchange exchange = {
        .method = "GET", .url = "http://silent.invalid/", .direct = true, .timeout_ms = MINUTE_MS};
    struct loop *loop = NULL;
    struct transport *transport = NULL;
    sem_init(&lookup_released, 0, 0);
    assert_ok(loop_new(&loop));
    assert_ok(curl_transport_open(loop, &settings, &transport));
    assert_ok(transport->send(transport, &exchange));
    while (lookups_waiting == 0) {
        loop_turn(loop, loop_tick(loop) + 1);
    }
    transport->abandon(transport, &exchange);
    transport->close(transport);
    loop_free(loop);
    assert_int_equal(lookups_waiting, 1);
    sem_post(&lookup_released);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_silent_name_server_does_not_hold_up_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
