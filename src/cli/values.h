/* Showing people the values in the library's JSON. A value is a span that base/json.h found, and
 * every function accepts an absent one. */
#pragma once

#include "base/json.h"

/* Element `index` of a result; absent past the last. */
static inline struct span value_of_item(const actstore_result *result, size_t index)
{
    struct span item = {0};
    item.data = actstore_result_item(result, index, &item.length);
    return item;
}

static inline struct span value_of_result(const actstore_result *result)
{
    struct span json = {0};
    json.data = actstore_result_json(result, &json.length);
    return json;
}

/* The value of one of a record's annotations. */
struct span value_of_annotation(struct span record, const char *key);
int64_t value_integer(struct span value, int64_t otherwise);

/* The integer member `name` of a report; 0 if it has none. */
static inline int64_t value_count(struct span object, const char *name)
{
    return value_integer(json_member(object, name), 0);
}

static inline bool value_is_true(struct span object, const char *name)
{
    return json_begins(json_member(object, name), 't');
}

/* A cursor inside the array member `name`, before its first element. */
static inline struct json_cursor value_elements(struct span object, const char *name)
{
    struct json_cursor cursor = json_cursor_of(json_member(object, name));
    json_enter(&cursor, '[');
    return cursor;
}

/* The words for a summary's status; "-" if it has none. */
const char *value_status(struct span summary);

/* Prints a string's text to standard output, with controls escaped but tabs kept. */
void value_print(struct span string);
/* Copies a string as one cell of a table: printable ASCII, with '?' for any other character, and
 * "..." where it does not fit. Any other value gives `otherwise`. */
void value_cell(struct span value, const char *otherwise, char *cell, size_t size);
