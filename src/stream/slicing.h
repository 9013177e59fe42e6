/* What the three files that read a follower's slice share. slice.c has the sequence. */
#pragma once

#include "io/coroutine.h"
#include "stream/follow.h"

enum {
    SLICE_ROWS = 10000
};

struct slicing {
    struct coroutine co;
    struct follower *follower;
    struct follow_cursor *cursor; /* the follower's `next` */
    struct runtime *runtime;
    struct mux *mux;
    struct tier *primary;
    struct timing timing;
    int64_t stop_tick; /* no further step begins after this */
    int64_t settled;   /* all that arrived before this is visible */

    struct view_reader *reader;
    const struct coverage *coverage; /* the reader's */
    bool view_tried;

    struct query query; /* of the window's walk */
    struct rows found;
    bool walk_is_fresh; /* `found` holds all that the window's walk has given */
    union {
        struct mux_check_format check_format;
        struct tier_locate locate;
        struct tier_describe describe;
        struct store_list list;
        struct tier_walk walk;
    } step;
};

static inline bool has_sequence(const struct tier *primary)
{
    return primary->ops->locate != NULL;
}

/* Whether the follower is still at the stored records that its `since` asks for. */
static inline bool in_history(const struct slicing *self)
{
    return self->cursor->history_from_ms != FOREVER_MS;
}

/* start.c. Each of the last two sets `settled`, and places a cursor that is new or out of date. */
void slice_locate(struct slicing *self);
void slice_start_by_sequence(struct slicing *self); /* after slice_locate */
void slice_start_by_time(struct slicing *self);

/* window.c. */
void window_walk(struct slicing *self);
/* Consumes the outcome of window_walk, and adds its rows to `found`. */
actstore_error *window_take_step(struct slicing *self, actstore_error *error);
bool window_narrow(struct slicing *self);
void window_pass(struct slicing *self, size_t rows_found);
