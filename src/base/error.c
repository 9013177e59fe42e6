#include "base/error.h"

#include "base/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static actstore_error no_memory = {.status = ACTSTORE_NO_MEMORY, .message = "out of memory"};

actstore_error *error_no_memory(void)
{
    return &no_memory;
}

void message_sanitize(char *message)
{
    size_t left = strlen(message);
    while (left > 0) {
        const unsigned char *bytes = (const unsigned char *)message;
        size_t length = utf8_sequence_length(bytes, left);
        int control = bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
        if (length == 0 || control) {
            length = length == 0 ? 1 : length;
            memset(message, '?', length);
        }
        message += length;
        left -= length;
    }
}

actstore_error *error_new(actstore_status status, const char *format, ...)
{
    actstore_error *error = malloc(sizeof *error);
    if (!error) {
        return &no_memory;
    }
    error->status = status;
    error->retry_after_ms = 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    message_sanitize(error->message);
    return error;
}

actstore_error *error_null_argument(void)
{
    return error_new(ACTSTORE_MISUSE, "a required argument is NULL");
}

actstore_error *error_unknown_flags(uint32_t flags, uint32_t known)
{
    return flags & ~known ? error_new(ACTSTORE_INVALID, "unknown flags 0x%x", flags & ~known)
                          : NULL;
}

actstore_error *error_copy(const actstore_error *error)
{
    actstore_error *copy = malloc(sizeof *copy);
    if (!copy) {
        return &no_memory;
    }
    *copy = *error;
    return copy;
}

actstore_error *error_context(actstore_error *error, const char *format, ...)
{
    if (!error || error == &no_memory) {
        return error;
    }
    char context[ERROR_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    actstore_error *wider = error_new(error->status, "%s: %s", context, error->message);
    if (wider != &no_memory) {
        wider->retry_after_ms = error->retry_after_ms;
    }
    free(error);
    return wider;
}

actstore_error *error_unless(actstore_error *error, actstore_status expected)
{
    if (!error_is(error, expected)) {
        return error;
    }
    actstore_error_free(error);
    return NULL;
}

actstore_status error_deliver(actstore_error *error, actstore_error **out)
{
    actstore_status status = actstore_error_status(error);
    if (out) {
        *out = error;
    } else {
        actstore_error_free(error);
    }
    return status;
}

const char *actstore_status_name(actstore_status status)
{
    static const char *const names[] = {
        "ok",        "not_found", "conflict",  "invalid",     "timeout", "closed",
        "cancelled", "busy",      "throttled", "unavailable", "denied",  "setup",
        "too_large", "full",      "corrupt",   "no_memory",   "misuse"};
    return status >= 0 && (size_t)status < COUNT_OF(names) ? names[status] : "unknown";
}

actstore_status actstore_error_status(const actstore_error *error)
{
    return error ? error->status : ACTSTORE_OK;
}

const char *actstore_error_message(const actstore_error *error)
{
    return error ? error->message : "";
}

int actstore_error_retriable(const actstore_error *error)
{
    return error_is(error, ACTSTORE_TIMEOUT) || error_is(error, ACTSTORE_BUSY) ||
           error_is(error, ACTSTORE_THROTTLED) || error_is(error, ACTSTORE_UNAVAILABLE) ||
           error_is(error, ACTSTORE_NO_MEMORY);
}

void actstore_error_free(actstore_error *error)
{
    if (error != &no_memory) {
        free(error);
    }
}
