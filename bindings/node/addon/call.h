/* One call from JavaScript: its arguments, and the values that it makes.
 *
 * Any call of Node-API may fail, and all do once a worker is being terminated. So a failure only
 * marks the call, later steps do nothing, and call_end throws if that is still possible. Nothing
 * here aborts. The modules beside this folder have checked the arguments' types. */
#pragma once

#define NAPI_VERSION 8

#include <actstore/actstore.h>
#include <node_api.h>
#include <stdbool.h>

enum {
    CALL_MOST_ARGUMENTS = 6
};

struct call {
    napi_env env;
    bool failed;
    actstore_error *error; /* owned; the library's reason for failing */

    /* Private to call.c. */
    napi_value arguments[CALL_MOST_ARGUMENTS];
    char *texts[CALL_MOST_ARGUMENTS];
};

struct call call_begin(napi_env env, napi_callback_info info);
/* Frees what the call holds, and gives `value` back unless it throws. */
napi_value call_end(struct call *call, napi_value value);

/* Runs a function of Node-API or of the library, whose success is 0, unless the call has failed. */
#define TRY(call, step) ((call)->failed = (call)->failed || (step) != 0)

/* Each gives 0 or NULL if the call has failed. */
napi_value argument(const struct call *call, size_t index);
int64_t argument_number(struct call *call, size_t index);
/* Lent until call_end. NULL for null. */
const char *argument_text(struct call *call, size_t index);
/* What make_owner was given. */
void *argument_owned(struct call *call, size_t index);

/* Gives each [key, value] of an array to `set`, which is like actstore_query_set. */
typedef actstore_status (*call_set_fn)(void *object, const char *key, const char *value,
                                       actstore_error **error);
void argument_pairs(struct call *call, size_t index, call_set_fn set, void *object);

napi_value make_number(struct call *call, double number);
/* `length` may be NAPI_AUTO_LENGTH. NULL gives undefined. */
napi_value make_text(struct call *call, const char *text, size_t length);
/* An ActstoreError. `error` stays the caller's. */
napi_value make_error(struct call *call, const actstore_error *error);
/* Takes over `data`, which may be NULL for want of memory. `release` runs when the value is
 * collected, when its thread ends, or at once if this fails. */
napi_value make_owner(struct call *call, void *data, napi_finalize release);
void set_member(struct call *call, napi_value object, const char *name, napi_value value);

/* useErrorClass(ActstoreError), which must come before any other call. */
napi_value use_error_class(napi_env env, napi_callback_info info);
