#include "mux/control/codec.h"

#include <inttypes.h>

actstore_error *members_decode(struct span json, const struct member *members, size_t count,
                               void *object)
{
    for (size_t i = 0; json.data && i < count; i++) {
        int64_t *field = (void *)((char *)object + members[i].offset);
        struct span value = json_member(json, members[i].name);
        if (!value.data && members[i].optional) {
            continue;
        }
        if (!json_integer(value, field) || *field < 0 || *field > members[i].highest) {
            return error_new(ACTSTORE_CORRUPT, "its \"%s\" is missing or out of range",
                             members[i].name);
        }
    }
    return NULL;
}

void members_encode(const struct member *members, size_t count, const void *object,
                    struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        const int64_t *field = (const void *)((const char *)object + members[i].offset);
        if (*field || !members[i].optional) {
            buffer_printf(out, "%c\"%s\":%" PRId64, i == 0 ? '{' : ',', members[i].name, *field);
        }
    }
}
