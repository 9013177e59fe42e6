/* What the control documents have in common. Each is a JSON object of whole numbers, which one
 * table of members both reads and writes. */
#pragma once

#include "backend/tier.h"

/* Every stored member is a whole number from 0 to `highest`. */
struct member {
    const char *name;
    size_t offset;
    int64_t highest;
    bool optional; /* 0 if it is missing, and not written then */
};

#define MEMBER(type, name, field)                                                                  \
    {                                                                                              \
        name, offsetof(struct type, field), FOREVER_MS, false                                      \
    }
#define OPTIONAL(type, name, field)                                                                \
    {                                                                                              \
        name, offsetof(struct type, field), FOREVER_MS, true                                       \
    }

/* Leaves `object` alone if `json` is absent. */
actstore_error *members_decode(struct span json, const struct member *members, size_t count,
                               void *object);
/* Leaves the JSON object open, for the caller to add to and close. */
void members_encode(const struct member *members, size_t count, const void *object,
                    struct buffer *out);
