/* JSON as the service keeps it. Input is rewritten once into a normal form: no white space, one
 * spelling for each string, numbers as the service prints them. The tree is then read in place, as
 * spans of that text, so that a stored document costs no more than its bytes. */
#ifndef SIM_JSON_H
#define SIM_JSON_H

#include "util.h"

/* In the order in which ORDER BY puts them. */
typedef enum {
    SIM_UNDEFINED,
    SIM_NULL,
    SIM_BOOLEAN,
    SIM_NUMBER,
    SIM_STRING,
    SIM_ARRAY,
    SIM_OBJECT,
} sim_type;

typedef struct {
    sim_type type;
    uint32_t len;
    const char *text; /* borrowed; a string's includes its quotes */
    double number;    /* of a number, or 0 or 1 for a boolean */
} sim_value;

/* Replaces `out` with the normal form, and returns its root: undefined if the text is not JSON,
 * is not UTF-8, nests deeper than 128 or holds a number that no double can. */
sim_value sim_json_parse(sim_buf *out, const char *text, size_t len);

/* Appends text as a JSON string in normal form. */
void sim_json_quote(sim_buf *out, const char *text, size_t len);
/* Appends the text of a string value. */
void sim_json_unquote(sim_buf *out, sim_value string);

/* The value that begins at `text`, which must be in normal form. */
sim_value sim_json_at(const char *text);

/* Steps `item`, which starts as zeros, through an array or object. `name` may be NULL. */
bool sim_json_next(sim_value parent, sim_value *name, sim_value *item);

/* A member, or undefined. `name` needs no escapes. */
sim_value sim_json_get(sim_value object, const char *name);

/* Follows a path, which is a run of JSON strings: "a""b" for a.b. */
sim_value sim_json_follow(sim_value root, const char *path);

/* Whether the value is this string, which needs no escapes. */
bool sim_json_is(sim_value value, const char *string);

/* A total order: by type, then by value. */
int sim_json_compare(sim_value a, sim_value b);

#endif
