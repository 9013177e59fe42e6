/* Two clocks: this machine's, which dates requests, and the service's, which dates documents.
 *
 * Documents expire and watermarks advance by the service's clock, and ours may be minutes off. All
 * that we learn of the service's is the Date header, in whole seconds, written at some moment
 * between our sending a request and our reading the reply. Say we send at tick 5000, and at tick
 * 5040 read a date of D. The service's clock is then ahead of the loop's by at least D - 5040 and
 * at most D + 1000 - 5000. Each reply gives such an interval, and we keep the highest lower bound
 * and the lowest upper bound, so the estimate tightens as replies fall at other fractions of a
 * second.
 *
 * The loop's clock is the base because nobody sets it. But the two clocks drift, and the service's
 * may be stepped. A bound that falls outside a new interval is therefore replaced. Until such a
 * reply comes, the estimate is wrong by the drift or the step. */
#pragma once

#include "io/http_text.h"
#include "io/runtime.h"

/* Zero-initialised has seen no reply. */
struct clocks {
    int64_t dated_s;
    char date[HTTP_DATE_SIZE];
    char lower_date[HTTP_DATE_SIZE]; /* as a signature wants it */

    bool observed;
    /* The service's clock is at least this far ahead of the loop's, and at most that far. */
    int64_t offset_ms;
    int64_t highest_offset_ms;
    char observed_date[HTTP_DATE_SIZE];
    int64_t observed_ms;
};

/* Brings `date` and `lower_date` up to this machine's time. */
void clocks_date(struct clocks *clocks, const struct runtime *runtime);
/* Learns from the Date header of an exchange that spanned these times on the loop's clock.
 * Returns the header's time, or 0 if it cannot be read. */
int64_t clocks_observe(struct clocks *clocks, struct span date, int64_t sent_tick,
                       int64_t received_tick);
/* A lower bound on the service's time; this machine's until a reply has come. */
int64_t clocks_service_ms(const struct clocks *clocks, const struct runtime *runtime);

/* How far that may be behind. */
static inline int64_t clocks_uncertainty_ms(const struct clocks *clocks)
{
    return clocks->highest_offset_ms - clocks->offset_ms;
}
