#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->failed) {
        return false;
    }
    if (extra < buffer->capacity - buffer->length) {
        return true;
    }
    size_t needed = buffer->length + extra + 1;
    size_t doubled = buffer->capacity < 128 ? 256 : buffer->capacity * 2;
    size_t capacity = needed > doubled ? needed : doubled;
    char *data = needed > extra ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    data[buffer->length] = '\0';
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length > 0 && buffer_reserve(buffer, length)) {
        memcpy(buffer->data + buffer->length, bytes, length);
        buffer->length += length;
        buffer->data[buffer->length] = '\0';
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    size_t wanted = 64;
    while (buffer_reserve(buffer, wanted)) {
        size_t room = buffer->capacity - buffer->length;
        va_list arguments;
        va_start(arguments, format);
        int written = vsnprintf(buffer->data + buffer->length, room, format, arguments);
        va_end(arguments);
        if (written >= 0 && (size_t)written < room) {
            buffer->length += (size_t)written;
            return;
        }
        buffer->data[buffer->length] = '\0';
        buffer->failed = written < 0;
        wanted = (size_t)written;
    }
}

/* Runs several times for every record rendered, where printf would dominate the profile. */
void buffer_append_int(struct buffer *buffer, int64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        digits[--first] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0) {
        digits[--first] = '-';
    }
    buffer_append(buffer, digits + first, sizeof digits - first);
}

void buffer_append_quoted(struct buffer *buffer, struct span text)
{
    size_t plain = 0;
    buffer_append(buffer, "\"", 1);
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') {
            continue;
        }
        buffer_append(buffer, text.data + plain, i - plain);
        if (byte < ' ') {
            buffer_printf(buffer, "\\u%04x", byte);
        } else {
            buffer_append(buffer, (char[]){'\\', (char)byte}, 2);
        }
        plain = i + 1;
    }
    if (plain < text.length) {
        buffer_append(buffer, text.data + plain, text.length - plain);
    }
    buffer_append(buffer, "\"", 1);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->length = 0;
    buffer->failed = false;
    if (buffer->data) {
        buffer->data[0] = '\0';
    }
}

void buffer_wipe(struct buffer *buffer)
{
    if (buffer->data) {
        explicit_bzero(buffer->data, buffer->length);
    }
    buffer_free(buffer);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
