/* Times, durations and counts as people write them. */
#pragma once

#include "base/span.h"

#include <stdint.h>

#define TIMESTAMP_SIZE 32

/* Decimal digits only, at most FOREVER_MS. */
bool parse_count(struct span text, int64_t *value);
/* "90" (seconds), "250ms", "90s", "15m", "1h", "7d", or a sum from the largest unit down: "2h30m".
 */
bool parse_duration(struct span text, int64_t *duration_ms);
/* "2021-03-17T15:52:06.862Z", or with an offset, or with a space for the T. Without a zone it is
 * ambiguous, and refused. */
bool parse_iso_time(struct span text, int64_t *epoch_ms);

/* Both return `out`. */
const char *format_iso_time(int64_t epoch_ms, char out[TIMESTAMP_SIZE]);
const char *format_duration(int64_t duration_ms, char out[TIMESTAMP_SIZE]);
