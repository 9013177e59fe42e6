/* The kafka.* settings. Their values may be secret, so no message repeats one. */
#pragma once

#include "base/settings.h"
#include "persist/kafka/rdkafka.h"

actstore_error *options_apply(const struct rdkafka *rd, rd_kafka_conf_t *conf,
                              const struct settings *settings, const char *brokers,
                              const char *group);
/* Overwrites those values in a text of librdkafka's. */
void options_mask(const struct settings *settings, char *text);
