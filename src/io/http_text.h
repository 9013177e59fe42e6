/* Text on its way into, or out of, URLs and headers. */
#pragma once

#include "base/buffer.h"

#define HTTP_DATE_SIZE 30

/* Without the white space at either end. */
struct span text_trim(struct span text);
/* Returns what precedes the first `separator`, or all of it, and leaves what follows in `rest`. */
struct span text_cut(struct span *rest, char separator);
/* Whether it is printable ASCII, and so cannot break out of a header. */
bool text_is_printable(struct span text);
/* Copies printable text and a NUL. False if it is not printable, or does not fit. */
bool text_copy(struct span text, char *out, size_t size);
/* The inside of a JSON string, escapes and all. Any other value comes back as it is. */
struct span text_unwrap(struct span value);

/* Percent-encodes all but unreserved characters, and slashes if `is_path`. */
void append_url_encoded(struct buffer *out, struct span text, bool is_path);
/* Appends a JSON string in pure ASCII. */
void append_ascii_quoted(struct buffer *out, struct span text);
void append_header(struct buffer *out, const char *name, struct span value);
/* The value of any header among lines of "name: value", or absent. */
struct span header_value(struct span headers, const char *name);
/* RFC 1123, whatever the locale. */
void format_http_date(int64_t epoch_s, char out[HTTP_DATE_SIZE]);

/* Not tolower, which follows the locale. */
static inline char text_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Inline, so that a header of another length costs one comparison. */
static inline bool text_is_nocase(struct span text, const char *name)
{
    if (text.length != strlen(name)) {
        return false;
    }
    for (size_t i = 0; i < text.length; i++) {
        if (text_lower(text.data[i]) != text_lower(name[i])) {
            return false;
        }
    }
    return true;
}
