/* Showing people the values in the library's JSON. A value is a span that base/json.h found, and
 * every function accepts an absent one. */
#pragma once

#include "base/json.h"

/* The value of one of a record's annotations. */
struct span value_of_annotation(struct span record, const char *key);
int64_t value_integer(struct span value, int64_t otherwise);

/* Prints a string's text to standard output, with controls escaped but tabs kept. */
void value_print(struct span string);
/* Copies a string as one cell of a table: printable ASCII, with '?' for any other character, and
 * "..." where it does not fit. Any other value gives `otherwise`. */
void value_cell(struct span value, const char *otherwise, char *cell, size_t size);
