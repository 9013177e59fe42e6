/* Finding values in the library's own output, which is valid and compact JSON. A value is a
 * pointer to its first byte; NULL means absent, and every function but peek_end accepts it.
 *
 * cJSON will not do for records: it cuts strings at \u0000, refuses lone surrogates and long
 * numbers, and builds a tree many times the record's size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The byte after a value. */
const char *peek_end(const char *value);
/* The first element of an array, and the one after an element. */
const char *peek_first(const char *array);
const char *peek_next(const char *element);
const char *peek_member(const char *object, const char *name);
/* The value of a record's annotation. */
const char *peek_annotation(const char *record, const char *key);

/* Whether a value is the string `ascii`, however it is escaped. */
bool peek_equals(const char *value, const char *ascii);
int64_t peek_integer(const char *value, int64_t otherwise);

/* Prints a string's text to standard output, with controls escaped but tabs kept. */
void peek_print(const char *string);
/* Copies a string as one cell of a table: printable ASCII, with '?' for any other character, and
 * "..." where it does not fit. Any other value gives `otherwise`. */
void peek_cell(const char *value, const char *otherwise, char *cell, size_t size);
