#include "persist/plan.h"

#include "base/span.h"

#include <stdlib.h>

#define KAFKA_SCHEME "kafka://"
#define ARCHIVE_PREFIX "archive:"
#define TOPIC_MAX_LENGTH 249
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

const char *sink_name(enum sink sink)
{
    static const char *const names[] = {"view", "primary", "both", "archive"};
    return names[sink];
}

/* A source is never quoted back, as a mistaken one may hold a password. */
static actstore_error *parse_source(const char *source, struct plan *plan)
{
    if (strcmp(source, "changes") == 0) {
        return NULL;
    }
    if (!span_starts_with(span_of(source), KAFKA_SCHEME)) {
        return error_new(ACTSTORE_INVALID, "the source must be changes or kafka://BROKERS/TOPIC");
    }
    const char *brokers = source + strlen(KAFKA_SCHEME);
    size_t brokers_length = strspn(brokers, WORD_CHARACTERS ":,[]");
    if (brokers_length == 0 || brokers[brokers_length] != '/') {
        return error_new(ACTSTORE_INVALID,
                         "a Kafka source is kafka://HOST:PORT[,HOST:PORT]/TOPIC; credentials go "
                         "in the kafka.* settings");
    }
    const char *topic = brokers + brokers_length + 1;
    size_t topic_length = strspn(topic, WORD_CHARACTERS);
    if (topic_length == 0 || topic_length > TOPIC_MAX_LENGTH || topic[topic_length]) {
        return error_new(ACTSTORE_INVALID,
                         "a Kafka topic is 1 to %d letters, digits, '.', '_' and '-'",
                         TOPIC_MAX_LENGTH);
    }
    plan->brokers = strndup(brokers, brokers_length);
    plan->topic = strdup(topic);
    return plan->brokers && plan->topic ? NULL : error_no_memory();
}

static actstore_error *parse_sink(const char *sink, struct plan *plan)
{
    for (plan->sink = SINK_VIEW; plan->sink < SINK_ARCHIVE; plan->sink++) {
        if (strcmp(sink, sink_name(plan->sink)) == 0) {
            return NULL;
        }
    }
    if (!span_starts_with(span_of(sink), ARCHIVE_PREFIX) || !sink[strlen(ARCHIVE_PREFIX)]) {
        return error_new(ACTSTORE_INVALID,
                         "the sink must be view, primary, both or archive:DIR, not '%s'", sink);
    }
    plan->folder = strdup(sink + strlen(ARCHIVE_PREFIX));
    return plan->folder ? NULL : error_no_memory();
}

actstore_error *plan_parse(const char *source, const char *sink, struct plan *plan)
{
    actstore_error *error = parse_source(source, plan);
    error = error ? error : parse_sink(sink, plan);
    if (!error && !plan->topic && (plan->sink == SINK_PRIMARY || plan->sink == SINK_BOTH)) {
        error = error_new(ACTSTORE_INVALID,
                          "changes come from the primary, so their sink is view or archive:DIR");
    }
    return error;
}

void plan_free(struct plan *plan)
{
    free(plan->brokers);
    free(plan->topic);
    free(plan->folder);
}
