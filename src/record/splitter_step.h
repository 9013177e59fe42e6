/* What the parts of the splitter share. splitter.c is between values, splitter_item.c inside one,
 * and splitter_text.c inside other text. splitter_wrapper.c tells a wrapper from a record. */
#pragma once

#include "record/splitter.h"

/* So many bytes before `at` are always kept: enough for a name that matters, and its quote. */
#define LOOK_BACK_BYTES 16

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

/* What has been scanned of an item that is held. */
static inline struct span item_text(const struct splitter *splitter)
{
    uint64_t start = splitter->item.start.offset;
    return (struct span){byte_at(splitter, start), (size_t)(splitter->at.offset - start)};
}

static inline uint64_t column_of(const struct place *place)
{
    return place->offset - place->line_offset;
}

static inline bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* A line ends with LF, CRLF or CR. */
static inline void pass_space(struct splitter *splitter, char byte)
{
    uint64_t offset = splitter->at.offset++;
    if (is_line_end(byte)) {
        bool after_cr = byte == '\n' && offset > 0 && *byte_at(splitter, offset - 1) == '\r';
        splitter->at.line += !after_cr;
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
    splitter->found = true;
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

/* Going back may cost this many times the input, which keeps the work linear. */
#define RESCAN_FACTOR 8

static inline bool can_afford_rescan(const struct splitter *splitter)
{
    return splitter->rescanned / RESCAN_FACTOR <= splitter->at.offset;
}

/* ---- splitter_text.c ---- */

enum guess {
    GUESS_LATER, /* more input is needed */
    GUESS_JSON,
    GUESS_TEXT
};

/* Whether the bracket at `at` opens an array, or text such as "[pat@host ~]$". */
enum guess text_guess_array(const struct splitter *splitter);
void text_begin(struct splitter *splitter, struct outcome *outcome);
/* The text ends with its line, where an object begins or, in a list, with its element. */
void text_step(struct splitter *splitter, char byte, struct outcome *outcome);
void text_end(struct splitter *splitter, struct outcome *outcome);

/* ---- splitter_wrapper.c ---- */

/* Scans a wrapper's own text from `at`, which is inside `depth` of its brackets. */
void wrapper_resume(struct splitter *splitter, struct place start, uint64_t depth);
/* For the string that has just ended, if the item is a wrapper or may be one. */
void wrapper_note_string(struct splitter *splitter);
/* For the colon that makes that string a member's name. */
void wrapper_note_member(struct splitter *splitter, struct outcome *outcome);
/* For an item that has ended, broken or grown too large. True if it is read again, as a wrapper. */
bool wrapper_try_last(struct splitter *splitter);

/* ---- splitter_item.c ---- */

void item_begin(struct splitter *splitter);
/* Scans until the item or the input ends, or there is an error. */
void item_step(struct splitter *splitter, struct outcome *outcome);
/* Reports the item, and goes back to where a good record may begin. */
void item_break(struct splitter *splitter, struct outcome *outcome, const char *message);
