/* The two clocks of a conversation: ours, which dates requests, and the service's. */
#pragma once

#include "backend/cosmos/rest/text.h"
#include "io/runtime.h"

/* Zero-initialised has heard nothing. */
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
