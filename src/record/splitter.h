/* Cuts a stream of bytes into records. It follows only strings, brackets and lines: whether a
 * record is sound is for record_import to say. */
#pragma once

#include "record/record.h"

struct place {
    uint64_t offset;      /* from the start of the stream */
    uint64_t line;        /* counted from 0 */
    uint64_t line_offset; /* where that line begins */
};

/* The value that is being scanned: a record, unless it turns out to be a dump's wrapper. */
struct item {
    struct place start;
    uint64_t indent; /* of the line on which it starts */
    uint64_t depth;
    bool in_object[JSON_MAX_DEPTH];
    char previous; /* the last byte outside strings that is not white space */
    bool in_string;
    bool escaped;
    bool held;     /* its bytes are kept, to be handed out */
    bool reported; /* it was refused, and is being passed over */
    bool pretty;   /* its first line holds only its opening bracket */

    /* Where to go on if it is broken. A line of 0 means none. */
    struct place second_line;
    struct place last_suspect; /* a line inside it that could be a record of its own */

    /* For telling a wrapper. */
    bool may_wrap;
    bool in_hits;
    uint64_t string_offset;
    enum {
        NAME_OTHER,
        NAME_ROWS,
        NAME_HITS
    } name;
};

/* The array whose elements are the records. */
struct record_list {
    bool open;
    bool damaged;           /* its end may have been passed over with a broken record */
    struct place start;     /* of the array, or of its wrapper */
    uint64_t wrapper_depth; /* the objects around it */
};

/* Zero-initialised is the start of a stream. */
struct splitter {
    struct buffer input;
    uint64_t input_offset; /* of its first byte */
    bool ended;

    enum {
        SPLIT_BETWEEN,
        SPLIT_ITEM,
        SPLIT_STRAY,    /* passing over text that is no record */
        SPLIT_RECOVER,  /* looking for the line after a broken record */
        SPLIT_GIVEN_UP, /* the stream is UTF-16 */
    } state;
    struct place at;
    bool line_has_text; /* before `at` */
    uint64_t indent;    /* of the line, once it has text */
    uint64_t rescanned; /* bytes */
    bool muted;         /* binary data was reported, and no record has come since */
    struct item item;
    struct record_list list;
};

/* False without memory, and the splitter is unchanged. A length of 0 ends the stream. */
bool splitter_feed(struct splitter *splitter, struct span bytes);
/* Lends the next record until the next call; absent if the input so far holds none. `place` is
 * where the record, or the text that the error is about, starts. */
actstore_error *splitter_next(struct splitter *splitter, struct span *record, struct place *place);
void splitter_free(struct splitter *splitter);
