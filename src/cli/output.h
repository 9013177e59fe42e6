/* Writing other people's text so that it cannot steer a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    TIME_TEXT_SIZE = 40
};

/* Writes one character, or an escape such as \u001b for a control or a surrogate. */
void output_character(FILE *file, uint32_t code);
/* The same for each character of `text`. A byte that is not UTF-8 becomes \xNN. */
void output_text(FILE *file, const char *text, size_t length);
/* Writes compact JSON and a newline to standard output. The escapes change no value. */
void output_json(const char *json, size_t length);
/* The same, but indented if standard output is a terminal. */
void output_json_for_reading(const char *json, size_t length);

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_BAD
};

/* Sets how what follows on standard output looks. Does nothing unless that is a terminal, NO_COLOR
 * is unset or empty, and TERM is not "dumb". Any style ends with STYLE_PLAIN. */
void output_style(enum style style);
/* Writes our own text in a style, padded with blanks to `width` bytes: on the left if negative. */
void output_cell(enum style style, const char *text, int width);

/* "730ms", "1.840s" or "2m05s". Returns `text`. */
const char *format_elapsed(int64_t ms, char text[TIME_TEXT_SIZE]);
/* "2024-05-01 14:00:00" in the local zone. Returns `text`. */
const char *format_local_time(int64_t epoch_ms, char text[TIME_TEXT_SIZE]);

/* Flushes standard output. False once any write to it has failed. */
bool output_flush(void);
/* Returns the final exit status, having reported a failed write other than to a closed pipe. */
int output_finish(int status);
