#include "call.h"

#include <stdlib.h>

struct call call_begin(napi_env env, napi_callback_info info)
{
    struct call call = {.env = env};
    size_t count = CALL_MOST_ARGUMENTS;
    TRY(&call, napi_get_cb_info(env, info, &count, call.arguments, NULL, NULL));
    return call;
}

napi_value call_end(struct call *call, napi_value value)
{
    for (size_t i = 0; i < CALL_MOST_ARGUMENTS; i++) {
        free(call->texts[i]);
    }
    if (!call->failed) {
        return value;
    }
    if (call->error) {
        struct call throwing = {.env = call->env};
        napi_value error = make_error(&throwing, call->error);
        TRY(&throwing, napi_throw(call->env, error));
        actstore_error_free(call->error);
    }
    /* This does nothing if an exception is already on its way. */
    napi_throw_error(call->env, NULL, "actstore is out of memory or of file descriptors");
    return NULL;
}

napi_value argument(const struct call *call, size_t index)
{
    return call->arguments[index];
}

int64_t argument_number(struct call *call, size_t index)
{
    int64_t number = 0;
    TRY(call, napi_get_value_int64(call->env, argument(call, index), &number));
    return number;
}

static char *copy_text(struct call *call, napi_value value)
{
    size_t length = 0;
    TRY(call, napi_get_value_string_utf8(call->env, value, NULL, 0, &length));
    char *text = call->failed ? NULL : malloc(length + 1);
    TRY(call, !text || napi_get_value_string_utf8(call->env, value, text, length + 1, NULL));
    return text;
}

const char *argument_text(struct call *call, size_t index)
{
    napi_valuetype type = napi_null;
    TRY(call, napi_typeof(call->env, argument(call, index), &type));
    call->texts[index] = type == napi_null ? NULL : copy_text(call, argument(call, index));
    return call->failed ? NULL : call->texts[index];
}

void *argument_owned(struct call *call, size_t index)
{
    void *data = NULL;
    TRY(call, napi_get_value_external(call->env, argument(call, index), &data));
    return data;
}

static napi_value element(struct call *call, napi_value array, uint32_t index)
{
    napi_value value = NULL;
    TRY(call, napi_get_element(call->env, array, index, &value));
    return value;
}

void argument_pairs(struct call *call, size_t index, call_set_fn set, void *object)
{
    uint32_t count = 0;
    TRY(call, napi_get_array_length(call->env, argument(call, index), &count));
    for (uint32_t i = 0; i < count; i++) {
        napi_value pair = element(call, argument(call, index), i);
        char *key = copy_text(call, element(call, pair, 0));
        char *value = copy_text(call, element(call, pair, 1));
        TRY(call, set(object, key, value, &call->error));
        free(key);
        free(value);
    }
}

napi_value make_number(struct call *call, double number)
{
    napi_value value = NULL;
    TRY(call, napi_create_double(call->env, number, &value));
    return value;
}

napi_value make_text(struct call *call, const char *text, size_t length)
{
    napi_value value = NULL;
    TRY(call, text ? napi_create_string_utf8(call->env, text, length, &value)
                   : napi_get_undefined(call->env, &value));
    return value;
}

napi_value make_error(struct call *call, const actstore_error *error)
{
    const char *status = actstore_status_name(actstore_error_status(error));
    napi_value parts[] = {make_text(call, status, NAPI_AUTO_LENGTH),
                          make_text(call, actstore_error_message(error), NAPI_AUTO_LENGTH), NULL};
    void *reference = NULL;
    napi_value class = NULL;
    napi_value value = NULL;
    TRY(call, napi_get_boolean(call->env, actstore_error_retriable(error), &parts[2]));
    TRY(call, napi_get_instance_data(call->env, &reference));
    TRY(call, napi_get_reference_value(call->env, reference, &class));
    TRY(call, napi_new_instance(call->env, class, sizeof parts / sizeof *parts, parts, &value));
    return value;
}

napi_value make_owner(struct call *call, void *data, napi_finalize release)
{
    napi_value value = NULL;
    TRY(call, !data || napi_create_external(call->env, data, release, NULL, &value));
    if (call->failed && data) {
        release(call->env, data, NULL);
    }
    return value;
}

void set_member(struct call *call, napi_value object, const char *name, napi_value value)
{
    TRY(call, napi_set_named_property(call->env, object, name, value));
}

static void forget_error_class(napi_env env, void *reference, void *hint)
{
    (void)hint;
    napi_delete_reference(env, reference);
}

napi_value use_error_class(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    napi_ref reference = NULL;
    TRY(&call, napi_create_reference(env, argument(&call, 0), 1, &reference));
    TRY(&call, napi_set_instance_data(env, reference, forget_error_class, NULL));
    return call_end(&call, NULL);
}
