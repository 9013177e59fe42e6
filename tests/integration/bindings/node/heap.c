/* An addon that is one function, which gives the bytes that malloc has handed out. */
#include <malloc.h>
#include <node_api.h>

static napi_value heap_in_use(napi_env env, napi_callback_info info)
{
    (void)info;
    struct mallinfo2 heap = mallinfo2();
    napi_value bytes = NULL;
    napi_create_double(env, (double)(heap.hblkhd + heap.uordblks), &bytes);
    return bytes;
}

NAPI_MODULE_INIT()
{
    napi_create_function(env, NULL, 0, heap_in_use, NULL, &exports);
    return exports;
}
