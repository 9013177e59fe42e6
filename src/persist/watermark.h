/* Working out a watermark, and writing it into the note that readers use. */
#pragma once

#include "persist/backlog.h"

#define BEHIND_MAX 16

/* From when on the view has been filled, as in struct watermark. */
struct reach {
    int64_t starts_from_ms;
    int64_t writes_from_ms;
    int64_t generation;
};

/* All that the primary stored before at_ms is in the view, except in these namespaces. */
struct frontier {
    int64_t at_ms;
    size_t behind_count;
    struct laggard {
        int64_t at_ms;
        char ns[NAME_SIZE];
    } behind[BEHIND_MAX];
};

/* The watermark that is safe once all that the store dated before `read_ms` has been handled. */
int64_t watermark_settled_ms(struct mux *mux, int64_t read_ms);
/* The watermark from which lists show all that the primary holds now. */
int64_t watermark_goal_ms(struct mux *mux);

/* Holds one namespace back; with too many of them, all. */
void frontier_hold(struct frontier *frontier, const char *ns, int64_t at_ms);
void frontier_hold_all(struct frontier *frontier, const struct frontier *other);
void frontier_hold_strand(struct frontier *frontier, const struct strand *strand);
/* Lowers it to what an object with "at" and "behind" says. */
void frontier_hold_json(struct frontier *frontier, struct span json);
int64_t frontier_lowest_ms(const struct frontier *frontier);
/* Both append members, without braces. */
void frontier_encode(const struct frontier *frontier, struct buffer *out);
void reach_encode(struct reach reach, struct buffer *out);
struct reach reach_decode(struct span json);

/* Begins the next body of the watermark note: `frontier`, unless that is NULL or older than what
 * the note says, and every other member but `own`, whose name ends the text. The caller appends
 * its value and the closing brace. */
void watermark_begin(struct mux *mux, const struct frontier *frontier, struct reach reach,
                     const char *own, struct buffer *body);
