#include "support/cosmos_rig.h"

#include "io/http_text.h"

#include <stdio.h>
#include <stdlib.h>

static struct rig *rig_of(struct transport *tap)
{
    return CONTAINER_OF(tap, struct rig, tap);
}

static void answer(struct timer *timer)
{
    struct scripted_flight *flight = CONTAINER_OF(timer, struct scripted_flight, timer);
    struct exchange *exchange = flight->exchange;
    const struct scripted *reply = &flight->reply;
    if (reply->status < 0) {
        exchange->unreachable = reply->status == REPLY_UNREACHABLE;
        exchange->done(exchange, error_new(ACTSTORE_UNAVAILABLE, "the line went dead"));
        return;
    }
    exchange->status = reply->status;
    buffer_append_text(&exchange->reply_headers, reply->headers ? reply->headers : "");
    buffer_append_text(&exchange->reply, reply->body ? reply->body : "");
    exchange->done(exchange, NULL);
}

static actstore_error *tap_send(struct transport *tap, struct exchange *exchange)
{
    struct rig *rig = rig_of(tap);
    size_t mark = rig->sent.length;
    buffer_printf(&rig->sent, "%s %s\n%s%s\n", exchange->method, exchange->url,
                  exchange->headers.data, exchange->body.data);
    for (size_t i = 0; i < rig->script_length; i++) {
        struct scripted_flight *flight = &rig->script[i];
        if (!flight->exchange &&
            (!flight->reply.when || strstr(rig->sent.data + mark, flight->reply.when))) {
            flight->exchange = exchange;
            timer_start(rig->link->loop, &flight->timer, 1, answer);
            return NULL;
        }
    }
    return rig->link->transport.send(&rig->link->transport, exchange);
}

static void tap_abandon(struct transport *tap, struct exchange *exchange)
{
    struct rig *rig = rig_of(tap);
    for (size_t i = 0; i < rig->script_length; i++) {
        if (rig->script[i].exchange == exchange && timer_running(&rig->script[i].timer)) {
            timer_stop(rig->link->loop, &rig->script[i].timer);
            return;
        }
    }
    rig->link->transport.abandon(&rig->link->transport, exchange);
}

static int64_t wall_ms(const struct runtime *runtime)
{
    const struct rig *rig = CONTAINER_OF(runtime, struct rig, base.runtime);
    return rig_now_ms(rig) + rig->skew_ms;
}

static void keep_log(int32_t level, const char *message, void *user)
{
    buffer_printf(user, "%d %s\n", level, message);
}

static struct rig *build(sim *simulator, struct loop *loop, bool guest)
{
    struct rig *rig = test_malloc(sizeof *rig);
    *rig = (struct rig){.sim = simulator,
                        .guest = guest,
                        .link = sim_transport_new(simulator, loop, 1),
                        .tap = {.send = tap_send, .abandon = tap_abandon}};
    rig->base.settings = (struct settings){.connection = SIM_CONNECTION,
                                           .http_hosts = "",
                                           .database = "whisks",
                                           .primary_container = PRIMARY_NAME,
                                           .view_container = VIEW_NAME,
                                           .cluster_id = "",
                                           .ca_file = "",
                                           .key_file = "",
                                           .token_file = "",
                                           .connections = 4,
                                           .timeout_ms = 30 * SECOND_MS,
                                           .clock_now_ms = SETTING_UNSET,
                                           .log = keep_log,
                                           .log_user = &rig->log};
    runtime_init(&rig->base.runtime, loop, &rig->base.settings, 1);
    rig->base.runtime.wall_ms = wall_ms;
    rig->base.runtime.transport = &rig->tap;
    rig->base.job = job_new(&rig->base.runtime, MINUTE_MS);
    return rig;
}

struct rig *rig_new(void)
{
    struct loop *loop = NULL;
    assert_ok(loop_new_virtual(&loop));
    return build(sim_new(1), loop, false);
}

struct rig *rig_beside(struct rig *other)
{
    return build(other->sim, other->link->loop, true);
}

actstore_error *rig_open(struct rig *rig)
{
    return cosmos_tiers_open(&rig->base.runtime, rig->base.tiers);
}

void rig_start(struct rig *rig, int ranges)
{
    sim_account_of(rig->sim)->ranges = ranges;
    assert_ok(rig_open(rig));
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        struct tier_setup setup = {.create = true, .ttl_ms = tier == TIER_VIEW ? HOUR_MS : DAY_MS};
        assert_ok(embedded_setup(&rig->base, tier, &setup));
    }
    buffer_clear(&rig->sent);
    sim_reset_meters(rig->sim);
}

void rig_free(struct rig *rig)
{
    struct runtime *runtime = &rig->base.runtime;
    job_stop_all(runtime);
    for (int i = 0; i < 10 && runtime->background > 0; i++) {
        loop_turn(runtime->loop, runtime_tick(runtime));
    }
    assert_int_equal(runtime->background, 0);
    assert_true(TAILQ_EMPTY(&runtime->waiting));
    for (int tier = TIER_VIEW; tier >= 0 && rig->base.tiers[tier]; tier--) {
        rig->base.tiers[tier]->store.ops->close(&rig->base.tiers[tier]->store);
    }
    rig->link->transport.close(&rig->link->transport);
    if (!rig->guest) {
        sim_free(rig->sim);
        loop_free(runtime->loop);
    }
    buffer_free(&rig->sent);
    buffer_free(&rig->log);
    buffer_free(&rig->answer);
    test_free(rig);
}

int rig_set_up(void **state)
{
    struct rig *rig = *state = rig_new();
    return enter_scratch_folder(&rig->folder);
}

int rig_tear_down(void **state)
{
    struct rig *rig = *state;
    void *folder = rig->folder;
    rig_free(rig);
    return leave_scratch_folder(&folder);
}

void rig_script(struct rig *rig, const struct scripted *replies)
{
    for (rig->script_length = 0; replies->status != 0; replies++) {
        assert_true(rig->script_length < SCRIPT_MAX);
        rig->script[rig->script_length++] = (struct scripted_flight){.reply = *replies};
    }
}

size_t rig_script_left(const struct rig *rig)
{
    size_t left = 0;
    for (size_t i = 0; i < rig->script_length; i++) {
        left += !rig->script[i].exchange;
    }
    return left;
}

void rig_pass(struct rig *rig, int64_t duration_ms)
{
    struct loop *loop = rig->base.runtime.loop;
    for (int64_t until_ms = loop_tick(loop) + duration_ms; loop_tick(loop) < until_ms;) {
        loop_turn(loop, until_ms);
    }
    rig->base.job = job_new(&rig->base.runtime, MINUTE_MS);
}

size_t rig_sent(const struct rig *rig, const char *text)
{
    size_t count = 0;
    for (const char *at = buffer_text(&rig->sent); (at = strstr(at, text)); at++) {
        count++;
    }
    return count;
}

int rig_send(struct rig *rig, const char *method, const char *path, const char *header,
             const char *body)
{
    char date[HTTP_DATE_SIZE];
    char date_line[2 * HTTP_DATE_SIZE];
    char authorization[SIM_AUTHORIZATION_SIZE];
    format_http_date(rig_now_ms(rig) / SECOND_MS, date);
    snprintf(date_line, sizeof date_line, "x-ms-date: %s", date);
    sim_sign(SIM_TEST_KEY, method, path, date, authorization);
    const char *headers[] = {date_line, authorization, "x-ms-version: 2020-07-15",
                             "content-type: application/json", header};
    sim_request request = {.method = method,
                           .path = path,
                           .headers = headers,
                           .header_count = COUNT_OF(headers) - !header,
                           .body = body,
                           .body_len = strlen(body)};
    const sim_response *response = sim_handle(rig->sim, rig_now_ms(rig), &request);
    buffer_clear(&rig->answer);
    buffer_append_text(&rig->answer, response->body);
    return response->status;
}

void rig_plant(struct rig *rig, const char *id, const char *members)
{
    struct buffer key = {0};
    struct buffer body = {0};
    buffer_printf(&key, "x-ms-documentdb-partitionkey: [\"%s\"]", id);
    buffer_printf(&body, "{\"id\":\"%s\",%s}", id, members);
    assert_int_equal(
        rig_send(rig, "POST", "/dbs/whisks/colls/" PRIMARY_NAME "/docs", key.data, body.data), 201);
    buffer_free(&key);
    buffer_free(&body);
}

actstore_error *rig_get(struct rig *rig, enum tier_id tier, unsigned number)
{
    struct store_get get;
    actstore_error *error = embedded_get(&rig->base, tier, number, &get);
    assert_true(error || row_number(&get.row) == number);
    row_free(&get.row);
    buffer_free(&get.remains);
    return error;
}

unsigned row_number(const struct row *row)
{
    return (unsigned)strtoul(row->key.id, NULL, 16);
}

void rig_expect(struct rig *rig, enum tier_id tier, struct store_list list, const char *numbers)
{
    struct buffer found = {0};
    assert_ok(embedded_list(&rig->base, tier, &list));
    for (size_t i = 0; i < list.rows.count; i++) {
        buffer_printf(&found, "%s%u", i ? " " : "", row_number(&list.rows.items[i]));
    }
    assert_string_equal(buffer_text(&found), numbers);
    buffer_free(&found);
    rows_free(&list.rows);
}

void rig_write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}
