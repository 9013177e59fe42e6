/* The broker interface over librdkafka. An exchange runs on a thread of its own, and librdkafka
 * makes all its callbacks from inside it, so nothing here needs a lock. */
#include "io/worker.h"
#include "persist/sources/kafka/broker.h"
#include "persist/sources/kafka/librdkafka/options.h"

#include <stdlib.h>
#include <syslog.h>

enum {
    POLL_MS = 100,
    ASK_MS = 2000,
    BATCH_MESSAGES = 1000,
    BATCH_BYTES = 4 << 20
};

/* Before 2.6.1, librdkafka repeats its own nonce in SCRAM's last message, which Kafka 4 refuses as
 * it does a wrong password. */
#define FIRST_WITH_RIGHT_SCRAM 0x02060100

/* All that an exchange touches. It borrows nothing, since its thread may be left behind. */
struct consumer {
    struct rdkafka rd;
    struct buffer options;
    struct buffer brokers;
    char topic[KAFKA_NAME_SIZE];
    char group[KAFKA_NAME_SIZE];

    /* Of the exchange in progress. */
    struct buffer commits;
    bool wants_bounds;
    enum intake intake;
    struct buffer events;
    actstore_error *error; /* its first */
    rd_kafka_t *client;
    rd_kafka_topic_partition_list_t *assigned; /* NULL between assignments */
    bool paused;
};

/* The loop's side. */
struct kafka {
    struct broker broker;
    struct blocking_call blocking; /* its state is the consumer */
    struct broker_exchange *exchange;
};

static void add_event(struct consumer *consumer, struct event event)
{
    struct buffer *events = &consumer->events;
    events->failed |= event.text.failed;
    buffer_append(events, &event, sizeof event);
    if (events->failed) {
        buffer_free(&event.text);
    }
}

static void add_remark(struct consumer *consumer, enum event_kind kind, const char *what,
                       const char *detail)
{
    struct event event = {.kind = kind};
    buffer_printf(&event.text, "Kafka: %s%s", what, detail);
    if (!event.text.failed) {
        options_mask(buffer_span(&consumer->options), event.text.data);
    }
    add_event(consumer, event);
}

static void fail(struct consumer *consumer, actstore_status status, const char *detail)
{
    char text[ERROR_MESSAGE_SIZE];
    snprintf(text, sizeof text, "%s", detail);
    options_mask(buffer_span(&consumer->options), text);
    if (!consumer->error) {
        consumer->error = error_new(status, "Kafka topic %s: %s", consumer->topic, text);
    }
}

static void fail_authentication(struct consumer *consumer, const char *reason)
{
    bool may_be_nonce = consumer->rd.version() < FIRST_WITH_RIGHT_SCRAM &&
                        strstr(reason, "invalid credentials with SASL mechanism SCRAM");
    char text[ERROR_MESSAGE_SIZE];
    snprintf(text, sizeof text, "%s%s", reason,
             may_be_nonce ? "; Kafka 4 also says so to every librdkafka before 2.6.1, like this one"
                          : "");
    fail(consumer, ACTSTORE_DENIED, text);
}

/* librdkafka recovers from most of what it reports. */
static void on_error(rd_kafka_t *client, int code, const char *reason, void *user)
{
    (void)client;
    switch (code) {
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
        fail(user, ACTSTORE_INVALID, reason);
        break;
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
        fail_authentication(user, reason);
        break;
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
        fail(user, ACTSTORE_DENIED, reason);
        break;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
        fail(user, ACTSTORE_NOT_FOUND, reason);
        break;
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
        /* A listener that expects TLS or SASL hangs up on other clients without a word. */
        add_remark(user, EVENT_WARNING, reason, ", or expect another kafka.security.protocol");
        break;
    default:
        /* TLS 1.3 refuses a client's certificate after the handshake, as if a read had failed. */
        if (strstr(reason, "SSL alert number")) {
            fail(user, ACTSTORE_DENIED, reason);
        } else {
            add_remark(user, EVENT_WARNING, "", reason);
        }
    }
}

/* librdkafka does not pass this callback an opaque pointer, and on its way out may call it from a
 * thread of its own, where there is no exchange. */
static _Thread_local struct consumer *exchanging;

static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    (void)client;
    (void)facility;
    if (exchanging) {
        add_remark(exchanging, level <= LOG_WARNING ? EVENT_WARNING : EVENT_DEBUG, "", text);
    }
}

static void set_paused(struct consumer *consumer, bool paused)
{
    if (consumer->assigned && paused != consumer->paused) {
        (paused ? consumer->rd.pause_partitions
                : consumer->rd.resume_partitions)(consumer->client, consumer->assigned);
        consumer->paused = paused;
    }
}

static void drop_assignment(struct consumer *consumer)
{
    set_paused(consumer, false);
    if (consumer->assigned) {
        consumer->rd.topic_partition_list_destroy(consumer->assigned);
        consumer->assigned = NULL;
    }
}

static void report_assignment(struct consumer *consumer)
{
    const struct rdkafka *rd = &consumer->rd;
    rd_kafka_topic_partition_list_t *list = rd->topic_partition_list_copy(consumer->assigned);
    bool known = list->cnt > 0 && !rd->committed(consumer->client, list, ASK_MS);
    for (int i = 0; i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *each = &list->elems[i];
        bool committed = known && !each->err && each->offset >= 0;
        add_event(consumer, (struct event){.kind = EVENT_ASSIGNED,
                                           .partition = each->partition,
                                           .offset = committed ? each->offset : OFFSET_UNKNOWN});
    }
    rd->topic_partition_list_destroy(list);
}

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t code,
                         rd_kafka_topic_partition_list_t *partitions, void *user)
{
    struct consumer *consumer = user;
    const struct rdkafka *rd = &consumer->rd;
    bool joined = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    drop_assignment(consumer);
    rd->assign(client, joined ? partitions : NULL);
    add_event(consumer, (struct event){.kind = EVENT_REVOKED});
    if (!joined) {
        return;
    }
    consumer->assigned = rd->topic_partition_list_copy(partitions);
    report_assignment(consumer);
    struct event event = {.kind = EVENT_JOINED};
    char *cluster = rd->clusterid(client, ASK_MS);
    if (cluster) {
        buffer_append_text(&event.text, cluster);
        rd->mem_free(client, cluster);
    }
    add_event(consumer, event);
}

static void subscribe(struct consumer *consumer)
{
    const struct rdkafka *rd = &consumer->rd;
    rd->poll_set_consumer(consumer->client);
    rd->set_log_queue(consumer->client, NULL);
    rd_kafka_topic_partition_list_t *topics = rd->topic_partition_list_new(1);
    rd->topic_partition_list_add(topics, consumer->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd->subscribe(consumer->client, topics);
    rd->topic_partition_list_destroy(topics);
    if (code) {
        fail(consumer, ACTSTORE_INVALID, rd->err2str(code));
    }
}

static void connect_client(struct consumer *consumer)
{
    const struct rdkafka *rd = &consumer->rd;
    rd_kafka_conf_t *conf = rd->conf_new();
    rd->conf_set_opaque(conf, consumer);
    rd->conf_set_log_cb(conf, on_log);
    rd->conf_set_error_cb(conf, on_error);
    rd->conf_set_rebalance_cb(conf, on_rebalance);
    consumer->error = options_apply(rd, conf, buffer_span(&consumer->options),
                                    consumer->brokers.data, consumer->group);
    char reason[ERROR_MESSAGE_SIZE] = "";
    consumer->client =
        consumer->error ? NULL : rd->new (RD_KAFKA_CONSUMER, conf, reason, sizeof reason);
    if (consumer->client) {
        subscribe(consumer);
    } else {
        rd->conf_destroy(conf);
        fail(consumer, ACTSTORE_INVALID, reason);
    }
}

/* Only the last commit is waited for: any other is soon followed by the next. */
static void commit(struct consumer *consumer, bool last)
{
    const struct rdkafka *rd = &consumer->rd;
    const struct buffer *commits = &consumer->commits;
    const struct partition_offset *each = (const void *)commits->data;
    size_t count = commits->length / sizeof *each;
    if (count == 0) {
        return;
    }
    rd_kafka_topic_partition_list_t *list = rd->topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        rd->topic_partition_list_add(list, consumer->topic, each[i].partition)->offset =
            each[i].offset;
    }
    rd_kafka_resp_err_t code = rd->commit(consumer->client, list, !last);
    rd->topic_partition_list_destroy(list);
    if (code) {
        add_remark(consumer, EVENT_WARNING,
                   "cannot commit, so some messages will be read again: ", rd->err2str(code));
    }
}

/* Asking by the times BEGINNING and END takes one request to a broker, not one a partition. */
static rd_kafka_topic_partition_list_t *ask_offsets(struct consumer *consumer, int64_t which)
{
    const struct rdkafka *rd = &consumer->rd;
    rd_kafka_topic_partition_list_t *list = rd->topic_partition_list_copy(consumer->assigned);
    for (int i = 0; i < list->cnt; i++) {
        list->elems[i].offset = which;
    }
    rd_kafka_resp_err_t code = rd->offsets_for_times(consumer->client, list, ASK_MS);
    if (!code) {
        return list;
    }
    add_remark(consumer, EVENT_WARNING, "cannot learn where the topic ends: ", rd->err2str(code));
    rd->topic_partition_list_destroy(list);
    return NULL;
}

static void report_bounds(struct consumer *consumer)
{
    rd_kafka_topic_partition_list_t *highs = ask_offsets(consumer, RD_KAFKA_OFFSET_END);
    if (!highs) {
        return;
    }
    rd_kafka_topic_partition_list_t *lows = ask_offsets(consumer, RD_KAFKA_OFFSET_BEGINNING);
    for (int i = 0; lows && i < highs->cnt; i++) {
        const rd_kafka_topic_partition_t *high = &highs->elems[i];
        const rd_kafka_topic_partition_t *low = &lows->elems[i];
        if (!high->err && !low->err && high->offset >= 0 && low->offset >= 0) {
            add_event(consumer, (struct event){.kind = EVENT_BOUNDS,
                                               .partition = high->partition,
                                               .offset = high->offset,
                                               .low = low->offset});
        }
    }
    consumer->rd.topic_partition_list_destroy(highs);
    if (lows) {
        consumer->rd.topic_partition_list_destroy(lows);
    }
}

static void take_message(struct consumer *consumer, const rd_kafka_message_t *message)
{
    struct event event = {.kind = message->err ? EVENT_END : EVENT_MESSAGE,
                          .partition = message->partition,
                          .offset = message->offset};
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        on_error(consumer->client, message->err, consumer->rd.message_errstr(message), consumer);
        return;
    }
    if (!message->err && message->len > 0) {
        buffer_append(&event.text, message->payload, message->len);
    }
    add_event(consumer, event);
}

static void poll_messages(struct consumer *consumer, int wait_ms)
{
    const rd_kafka_topic_partition_list_t *before = consumer->assigned;
    size_t bytes = 0;
    for (int count = 0; count < BATCH_MESSAGES && bytes < BATCH_BYTES; count++) {
        rd_kafka_message_t *message =
            consumer->rd.consumer_poll(consumer->client, count == 0 ? wait_ms : 0);
        if (!message) {
            return;
        }
        take_message(consumer, message);
        bytes += message->len;
        consumer->rd.message_destroy(message);
        if (consumer->assigned != before) {
            return; /* the persister must first look up how far these partitions have come */
        }
    }
}

static void leave(struct consumer *consumer)
{
    commit(consumer, true);
    consumer->rd.consumer_close(consumer->client);
    drop_assignment(consumer);
    consumer->rd.destroy(consumer->client);
    consumer->client = NULL;
}

static void converse(struct consumer *consumer)
{
    commit(consumer, false);
    if (consumer->wants_bounds && consumer->assigned && consumer->assigned->cnt > 0) {
        report_bounds(consumer);
    }
    if (consumer->intake != INTAKE_NONE) {
        set_paused(consumer, consumer->intake == INTAKE_PAUSE);
        poll_messages(consumer, consumer->intake == INTAKE_READ ? POLL_MS : 0);
    }
}

static actstore_error *run_exchange(void *user)
{
    struct consumer *consumer = exchanging = user;
    bool leaving = consumer->intake == INTAKE_LEAVE;
    consumer->error = NULL;
    if (!consumer->client && !leaving) {
        connect_client(consumer);
    }
    if (consumer->client) {
        (leaving ? leave : converse)(consumer);
    }
    exchanging = NULL;
    return consumer->error;
}

/* Leaves the group, if that is still to do. */
static void *discard_consumer(void *state)
{
    struct consumer *consumer = state;
    buffer_free(&consumer->commits);
    consumer->intake = INTAKE_LEAVE;
    actstore_error_free(run_exchange(consumer));
    events_free(&consumer->events);
    if (consumer->options.data) {
        explicit_bzero(consumer->options.data, consumer->options.length);
    }
    buffer_free(&consumer->options);
    buffer_free(&consumer->brokers);
    free(consumer);
    return NULL;
}

static void on_exchanged(struct call *call, actstore_error *error)
{
    struct kafka *kafka = call->user;
    struct consumer *consumer = kafka->blocking.state;
    if (consumer) {
        kafka->exchange->events = consumer->events;
        consumer->events = (struct buffer){0};
    }
    call_finish(&kafka->exchange->call, error);
}

static void start_exchange(struct broker *broker, struct broker_exchange *exchange)
{
    struct kafka *kafka = CONTAINER_OF(broker, struct kafka, broker);
    struct consumer *consumer = kafka->blocking.state;
    if (!consumer) {
        call_finish(&exchange->call, job_check(exchange->call.job));
        return;
    }
    snprintf(consumer->group, sizeof consumer->group, "%s", exchange->group);
    buffer_clear(&consumer->commits);
    buffer_append_span(&consumer->commits, buffer_span(&exchange->commits));
    consumer->wants_bounds = exchange->wants_bounds;
    consumer->intake = exchange->intake;
    kafka->exchange = exchange;
    kafka->blocking.call = call_new(exchange->call.job, on_exchanged, kafka);
    run_blocking(&kafka->blocking, true);
}

static void free_kafka(struct broker *broker)
{
    struct kafka *kafka = CONTAINER_OF(broker, struct kafka, broker);
    struct consumer *consumer = kafka->blocking.state;
    if (consumer && consumer->client) {
        discard_in_background(discard_consumer, consumer);
    } else if (consumer) {
        discard_consumer(consumer);
    }
    free(kafka);
}

actstore_error *kafka_open(const struct settings *settings, const char *brokers, const char *topic,
                           struct broker **out)
{
    struct kafka *kafka = malloc(sizeof *kafka);
    struct consumer *consumer = kafka ? calloc(1, sizeof *consumer) : NULL;
    if (!consumer) {
        free(kafka);
        return error_no_memory();
    }
    *kafka = (struct kafka){
        .broker = {start_exchange, free_kafka},
        .blocking = {.run = run_exchange, .discard = discard_consumer, .state = consumer}};
    buffer_append_span(&consumer->options, buffer_span(&settings->kafka));
    buffer_append_text(&consumer->brokers, brokers);
    snprintf(consumer->topic, sizeof consumer->topic, "%s", topic);
    actstore_error *error = consumer->options.failed || consumer->brokers.failed
                                ? error_no_memory()
                                : rdkafka_load(&consumer->rd);
    if (error) {
        free_kafka(&kafka->broker);
    } else {
        *out = &kafka->broker;
    }
    return error;
}
