/* What the two halves of the splitter share: splitter.c between values, splitter_item.c inside. */
#pragma once

#include "record/splitter.h"

/* What one step found, if anything. */
struct outcome {
    struct span record;
    actstore_error *error;
    struct place place;
    bool starved;
};

static inline const char *byte_at(const struct splitter *splitter, uint64_t offset)
{
    return buffer_text(&splitter->input) + (offset - splitter->input_offset);
}

static inline uint64_t end_offset(const struct splitter *splitter)
{
    return splitter->input_offset + splitter->input.length;
}

static inline uint64_t column_of(const struct place *place)
{
    return place->offset - place->line_offset;
}

static inline void pass_space(struct splitter *splitter, char byte)
{
    splitter->at.offset++;
    if (byte == '\n') {
        splitter->at.line++;
        splitter->at.line_offset = splitter->at.offset;
        splitter->line_has_text = false;
    }
}

static inline void note_text(struct splitter *splitter)
{
    if (!splitter->line_has_text) {
        splitter->line_has_text = true;
        splitter->indent = column_of(&splitter->at);
    }
}

static inline void report(struct splitter *splitter, struct outcome *outcome, struct place place,
                          const char *message)
{
    if (!splitter->muted) {
        outcome->error = error_new(ACTSTORE_INVALID, "%s", message);
        outcome->place = place;
    }
}

static inline void open_list(struct splitter *splitter, struct place start, uint64_t wrapper_depth)
{
    splitter->list =
        (struct record_list){.open = true, .start = start, .wrapper_depth = wrapper_depth};
    splitter->state = SPLIT_BETWEEN;
}

/* A `depth` above 0 resumes a wrapper, after its list. */
void item_begin(struct splitter *splitter, struct place start, uint64_t depth);
/* Scans until the item or the input ends, or there is an error. */
void item_step(struct splitter *splitter, struct outcome *outcome);
/* Reports the item, and goes back to where a good record may begin. */
void item_break(struct splitter *splitter, struct outcome *outcome, const char *message);
