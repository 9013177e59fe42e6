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

/* The words for a summary's status; "-" if it has none. */
const char *value_status(struct span summary);

/* Prints a string's text to standard output, with controls escaped but tabs kept. */
void value_print(struct span string);
/* Copies a string as one cell of a table: printable ASCII, with '?' for any other character, and
 * "..." where it does not fit. Any other value gives `otherwise`. */
void value_cell(struct span value, const char *otherwise, char *cell, size_t size);
