/* The Node-API addon. It only carries values across; the modules beside this folder do the rest. */
#include "addon.h"

static void define_all(struct call *call, napi_value exports, const napi_property_descriptor *all)
{
    for (; all->utf8name; all++) {
        TRY(call, napi_define_properties(call->env, exports, 1, all));
    }
}

/* The default of each setting, by its key. */
static napi_value make_defaults(struct call *call)
{
    napi_value defaults = NULL;
    const char *key = NULL;
    const char *value = NULL;
    const char *meaning = NULL;
    TRY(call, napi_create_object(call->env, &defaults));
    for (size_t i = 0; actstore_config_describe(i, &key, &value, &meaning); i++) {
        set_member(call, defaults, key, make_text(call, value, NAPI_AUTO_LENGTH));
    }
    return defaults;
}

NAPI_MODULE_INIT()
{
    struct call call = {.env = env};
    define_all(&call, exports, handle_functions);
    define_all(&call, exports, operation_functions);
    set_member(&call, exports, "defaults", make_defaults(&call));
    return call_end(&call, exports);
}
