/* The member "kafka" of the watermark note, through which Kafka persisters know of each other.
 *
 * It has an entry for each partition. Whoever writes the primary from a partition first enters
 * until when it may, and the watermark is the lowest "at" among the entries that may have written
 * since theirs. So a partition that nobody copies stops the watermark. */
#pragma once

#include "persist/sources/kafka/topic.h"

/* How long an entry lets a persister write the primary. */
#define WRITE_LEASE_MS MINUTE_MS

/* The `edit` of a mux_publish whose call's user is a topic. */
actstore_error *progress_table_edit(void *user, struct span state, struct watermark_update *update);
