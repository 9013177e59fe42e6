/* For targets whose input is lines of key=value. */
#pragma once

#include "fuzz.h"

#include "base/buffer.h"
#include "base/json.h"

/* Calls `set` with each pair. */
static inline void for_each_pair(const uint8_t *data, size_t size,
                                 void (*set)(void *object, const char *key, const char *value),
                                 void *object)
{
    char *text = strndup((const char *)data, size);
    for (char *rest = text; rest;) {
        char *value = strsep(&rest, "\n");
        const char *key = strsep(&value, "=");
        set(object, key, value ? value : "");
    }
    free(text);
}

/* Whatever the input held, a refusal is one line of UTF-8. Consumes the error. */
static inline void check_refusal(actstore_status status, actstore_error *error)
{
    require(status == ACTSTORE_INVALID || status == ACTSTORE_TOO_LARGE);
    require(error && actstore_error_status(error) == status);
    struct span message = span_of(actstore_error_message(error));
    for (size_t i = 0; i < message.length; i++) {
        require((unsigned char)message.data[i] >= ' ' && message.data[i] != '\x7f');
    }
    struct buffer quoted = {0};
    buffer_append_quoted(&quoted, message);
    require(message.length > 0 && succeeded(json_validate(buffer_span(&quoted), NULL)));
    buffer_free(&quoted);
    actstore_error_free(error);
}
