#include "persist/sources/kafka/librdkafka/options.h"

/* Masking shorter values would garble every message, and hide nothing worth hiding. */
#define SHORTEST_SECRET 4

struct option {
    const char *key;
    const char *value;
};

/* 6 s is the shortest session that a broker allows by default. Asking for offsets waits behind a
 * fetch, so fetches are short. */
static const struct option defaults[] = {
    {"client.id", "actstore"},           {"auto.offset.reset", "earliest"},
    {"session.timeout.ms", "6000"},      {"heartbeat.interval.ms", "1000"},
    {"fetch.wait.max.ms", "100"},        {"queued.max.messages.kbytes", "16384"},
    {"socket.keepalive.enable", "true"}, {"log.connection.close", "false"},
};

/* What the persister's promises, and the library's silence, rest on. */
static const struct option fixed[] = {
    {"enable.auto.commit", "false"},      {"enable.auto.offset.store", "false"},
    {"enable.partition.eof", "true"},     {"log.queue", "true"},
    {"internal.termination.signal", "0"}, {"partition.assignment.strategy", "range,roundrobin"},
};

/* Steps through the operator's settings, from a zeroed option. */
static bool next_given(struct span given, struct option *option)
{
    option->key = option->value ? strchr(option->value, '\0') + 1 : given.data;
    if (option->key >= given.data + given.length) {
        return false;
    }
    option->value = strchr(option->key, '\0') + 1;
    return true;
}

static actstore_error *set(const struct rdkafka *rd, rd_kafka_conf_t *conf, struct option option)
{
    char unsaid[ERROR_MESSAGE_SIZE];
    switch (rd->conf_set(conf, option.key, option.value, unsaid, sizeof unsaid)) {
    case RD_KAFKA_CONF_OK:
        return NULL;
    case RD_KAFKA_CONF_UNKNOWN:
        return error_new(ACTSTORE_INVALID, "kafka.%s is no setting of librdkafka", option.key);
    default:
        return error_new(ACTSTORE_INVALID, "librdkafka refuses the value of kafka.%s", option.key);
    }
}

static actstore_error *set_given(const struct rdkafka *rd, rd_kafka_conf_t *conf,
                                 struct option option)
{
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (strcmp(option.key, fixed[i].key) == 0 && strcmp(option.value, fixed[i].value) != 0) {
            return error_new(ACTSTORE_INVALID, "a persister needs kafka.%s to be %s", option.key,
                             fixed[i].value);
        }
    }
    return set(rd, conf, option);
}

actstore_error *options_apply(const struct rdkafka *rd, rd_kafka_conf_t *conf, struct span given,
                              const char *brokers, const char *group)
{
    actstore_error *error = set(rd, conf, (struct option){"bootstrap.servers", brokers});
    error = error ? error : set(rd, conf, (struct option){"group.id", group});
    for (size_t i = 0; !error && i < COUNT_OF(defaults); i++) {
        error = set(rd, conf, defaults[i]);
    }
    for (size_t i = 0; !error && i < COUNT_OF(fixed); i++) {
        error = set(rd, conf, fixed[i]);
    }
    for (struct option option = {0}; !error && next_given(given, &option);) {
        error = set_given(rd, conf, option);
    }
    return error;
}

void options_mask(struct span given, char *text)
{
    for (struct option option = {0}; next_given(given, &option);) {
        size_t length = strlen(option.value);
        for (char *at = text; length >= SHORTEST_SECRET && (at = strstr(at, option.value));) {
            memset(at, '*', SHORTEST_SECRET - 1);
            memmove(at + SHORTEST_SECRET - 1, at + length, strlen(at + length) + 1);
        }
    }
}
