/* The run's Kafka topic: its producers, its consumer groups and its retention. A group's commit
 * counts as the acknowledgement of every message before it. */
#pragma once

#include "faults/run.h"

struct produced {
    struct entry *entry;
    int variant;
    int64_t produced_ms;
};

void kafka_produce(struct run *run, struct entry *entry, int variant);
/* NULL past the end of the partition. */
const struct produced *kafka_message(const struct run *run, size_t partition, int64_t offset);

/* Shares out the partitions among each group's live members, and checks what has been committed.
 * Returns whether it needs another look soon. */
bool kafka_tend(struct run *run);
/* Whether every group has committed every message. */
bool kafka_is_drained(const struct run *run);
void kafka_free(struct run *run);

/* Actions. */
void kafka_rebalance(struct run *run);
void kafka_apply_retention(struct run *run);
