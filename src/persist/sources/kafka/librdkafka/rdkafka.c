#include "persist/sources/kafka/librdkafka/rdkafka.h"

#include <dlfcn.h>
#include <string.h>

#define LIBRARY "librdkafka.so.1"

/* It is never unloaded, as it leaves destructors with every thread that has used it. */
actstore_error *rdkafka_load(struct rdkafka *rd)
{
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
#define X(name) {"rd_kafka_" #name, offsetof(struct rdkafka, name)},
        RDKAFKA_FUNCTIONS(X)
#undef X
    };
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *function = library ? dlsym(library, functions[i].name) : NULL;
        if (!function) {
            return error_new(ACTSTORE_SETUP,
                             "a Kafka source needs librdkafka (the package librdkafka1): %s",
                             dlerror());
        }
        memcpy((char *)rd + functions[i].offset, &function, sizeof function);
    }
    return NULL;
}
