/* librdkafka, loaded when it is first wanted, so that nothing else depends on it. */
#pragma once

#include "base/error.h"

#include <librdkafka/rdkafka.h>

#define RDKAFKA_FUNCTIONS(X)                                                                       \
    X(assign)                                                                                      \
    X(clusterid)                                                                                   \
    X(commit)                                                                                      \
    X(committed)                                                                                   \
    X(conf_destroy)                                                                                \
    X(conf_new)                                                                                    \
    X(conf_set)                                                                                    \
    X(conf_set_error_cb)                                                                           \
    X(conf_set_log_cb)                                                                             \
    X(conf_set_opaque)                                                                             \
    X(conf_set_rebalance_cb)                                                                       \
    X(consumer_close)                                                                              \
    X(consumer_poll)                                                                               \
    X(destroy)                                                                                     \
    X(err2str)                                                                                     \
    X(mem_free)                                                                                    \
    X(message_destroy)                                                                             \
    X(message_errstr)                                                                              \
    X(new)                                                                                         \
    X(offsets_for_times)                                                                           \
    X(pause_partitions)                                                                            \
    X(poll_set_consumer)                                                                           \
    X(resume_partitions)                                                                           \
    X(set_log_queue)                                                                               \
    X(subscribe)                                                                                   \
    X(topic_partition_list_add)                                                                    \
    X(topic_partition_list_copy)                                                                   \
    X(topic_partition_list_destroy)                                                                \
    X(topic_partition_list_new)                                                                    \
    X(version)

/* rd_kafka_NAME is the member NAME. */
struct rdkafka {
#define X(name) __typeof__(rd_kafka_##name) *(name);
    RDKAFKA_FUNCTIONS(X)
#undef X
};

actstore_error *rdkafka_load(struct rdkafka *rd);
