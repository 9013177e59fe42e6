/* Working out a watermark. Pure reasoning: no I/O, and time is handed in.
 *
 * A watermark is a time such that the view has all that the primary stored before it. A persister
 * finishes records out of order, so its watermark is a minimum: it starts at how far the source has
 * been read, and each unfinished record holds it down to the time at which that record was still
 * unread.
 *
 * With a single minimum, one throttled namespace would hold back every other, and all polls would
 * go to the primary. So a record holds back only its own namespace, which is listed as behind. The
 * list must stay short, because every reader fetches it. When it is full, the namespace that is
 * least behind leaves it, and the watermark of the whole store drops to that namespace's time. No
 * namespace is ever promised more than it has; some are promised less. */
#pragma once

#include "backend/tier.h"

#define BEHIND_MAX 16

struct low_watermark {
    int64_t at_ms; /* of every namespace that is not behind */
    size_t behind_count;
    struct ns_watermark {
        int64_t at_ms;
        char ns[NAME_SIZE];
    } behind[BEHIND_MAX];
};

/* Keeps the namespace's watermark at or below `at_ms`. */
void low_watermark_hold(struct low_watermark *watermark, const char *ns, int64_t at_ms);
/* Lowers it so that it promises no namespace more than `other` does. */
void low_watermark_merge(struct low_watermark *watermark, const struct low_watermark *other);
/* The watermark of the namespace that is furthest behind. */
int64_t low_watermark_lowest_ms(const struct low_watermark *watermark);

/* The watermark that is safe on a replicated primary, once all that it showed as dated before
 * `read_ms` has been handled. `lag_ms` is how far a replica may trail. */
int64_t replicated_watermark_ms(int64_t read_ms, int64_t lag_ms);
