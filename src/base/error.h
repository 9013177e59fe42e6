/* Inside the library, a function that can fail returns an owned actstore_error, or NULL. */
#pragma once

#include "base/util.h"

#include <actstore/actstore.h>

#define ERROR_MESSAGE_SIZE 768

struct actstore_error {
    actstore_status status;
    int64_t retry_after_ms; /* with ACTSTORE_THROTTLED: the wait that the service asked for */
    char message[ERROR_MESSAGE_SIZE];
};

/* These never return NULL: without memory they give a shared error, which must not be changed. */
__attribute__((returns_nonnull)) actstore_error *error_new(actstore_status status,
                                                           const char *format, ...)
    PRINTF_LIKE(2, 3);
__attribute__((returns_nonnull)) actstore_error *error_no_memory(void);
__attribute__((returns_nonnull)) actstore_error *error_copy(const actstore_error *error);

/* For a public function's arguments. */
__attribute__((returns_nonnull)) actstore_error *error_null_argument(void);
actstore_error *error_unknown_flags(uint32_t flags, uint32_t known);

/* Consumes `error`, and returns it as "context: message". NULL stays NULL. */
actstore_error *error_context(actstore_error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Hands `error` to a public caller, or frees it if `out` is NULL, and returns its status. */
actstore_status error_deliver(actstore_error *error, actstore_error **out);

/* Replaces control characters and bytes that are not UTF-8, so a message is safe to print. */
void message_sanitize(char *message);

/* Returns `error`, or frees it and returns NULL if it has the `expected` status. */
actstore_error *error_unless(actstore_error *error, actstore_status expected);

static inline int error_is(const actstore_error *error, actstore_status status)
{
    return error && error->status == status;
}
