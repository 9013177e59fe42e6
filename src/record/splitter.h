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

    uint64_t string_offset; /* where the text of the last string begins */

    /* For telling a wrapper (splitter_wrapper.c). */
    enum member_name {
        NAME_OTHER,
        NAME_ID,     /* "activationId" */
        NAME_HOLDER, /* "response" or "annotations" */
        NAME_DATA,   /* "result" or "value" */
        NAME_FIELD   /* any other field of a record */
    } name;          /* what the last string is, if a colon follows it */
    bool may_wrap;
    bool is_wrapper;      /* it has proved one, and only its arrays matter */
    bool has_elements;    /* one of its arrays holds an object */
    bool has_fields;      /* outside its arrays, it has a member that a record has */
    bool may_hold_data;   /* "response" or "annotations" has come */
    uint64_t array_depth; /* of the outermost array that is open, or 0 */
    uint64_t data_depth;  /* of the member whose value is a user's own data, or 0 */
};

/* A line that is no JSON, or the rest of one. */
struct text {
    struct place start;
    int64_t open_braces;
    char previous; /* the last byte that is not white space */
    bool binary;
    bool coloured;
    bool heading; /* a line that `wsk` always prints, which is not worth counting */
    bool refused;
};

/* The array whose elements are the records. */
struct record_list {
    bool open;
    bool damaged;           /* its end may have been passed over with a broken record */
    struct place start;     /* of the array, or of its wrapper */
    uint64_t wrapper_depth; /* the brackets around it */
};

/* Zero-initialised is the start of a stream. */
struct splitter {
    struct buffer input;
    uint64_t input_offset; /* of its first byte */
    bool ended;

    enum {
        SPLIT_BETWEEN,
        SPLIT_ITEM,
        SPLIT_TEXT,
        SPLIT_RECOVER,  /* looking for the line after a broken record */
        SPLIT_GIVEN_UP, /* the stream is UTF-16 */
    } state;
    struct place at;
    bool line_has_text; /* before `at` */
    uint64_t indent;    /* of the line, once it has text */
    uint64_t rescanned; /* bytes */
    bool muted;         /* a wrong kind of file was reported, and no object has come since */
    bool found;         /* there has been JSON, or an error */
    uint64_t skipped;   /* pieces of text */
    struct place first_skipped;
    struct text text;
    struct item item;
    struct record_list list;
};

/* False without memory, and the splitter is unchanged. A length of 0 ends the stream. */
bool splitter_feed(struct splitter *splitter, struct span bytes);
/* Lends the next record until the next call; absent if the input so far holds none. `place` is
 * where the record, or the text that the error is about, starts. */
actstore_error *splitter_next(struct splitter *splitter, struct span *record, struct place *place);
void splitter_free(struct splitter *splitter);
