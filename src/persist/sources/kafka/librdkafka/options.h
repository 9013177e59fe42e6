/* The kafka.* settings. Their values may be secret, so no message repeats one. `given` holds them
 * as settings.kafka does. */
#pragma once

#include "base/span.h"
#include "persist/sources/kafka/librdkafka/rdkafka.h"

actstore_error *options_apply(const struct rdkafka *rd, rd_kafka_conf_t *conf, struct span given,
                              const char *brokers, const char *group);
/* Overwrites those values in a text of librdkafka's. */
void options_mask(struct span given, char *text);
