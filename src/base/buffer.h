/* Growing bytes, always followed by a NUL. Zero-initialised is empty. A failed allocation sets
 * `failed` and makes later appends do nothing, so a builder checks once, at the end. */
#pragma once

#include "base/span.h"
#include "base/util.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

/* Makes room for `extra` more bytes and the NUL. */
bool buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_append_int(struct buffer *buffer, int64_t value);
/* Appends `text` as a JSON string, quotes included. */
void buffer_append_quoted(struct buffer *buffer, struct span text);
/* Empties the buffer and forgets a failure, keeping its memory. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
/* The same for one that holds a secret. */
void buffer_wipe(struct buffer *buffer);

static inline void buffer_append_span(struct buffer *buffer, struct span span)
{
    buffer_append(buffer, span.data, span.length);
}

static inline void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/* Never NULL. */
static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer_text(buffer), buffer->length};
}
