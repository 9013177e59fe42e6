/* What the control documents have in common. Each is a JSON object of whole numbers, which one
 * table of members both reads and writes. Where several processes keep members in one document,
 * each rewrites its own singly, and passes the others through as text. */
#pragma once

#include "backend/tier.h"

/* Every stored member is a whole number from 0 to `highest`. */
struct doc_member {
    const char *name;
    size_t offset;
    int64_t highest;
    bool optional; /* 0 if it is missing, and not written then */
};

#define DOC_MEMBER(type, name, field)                                                              \
    {                                                                                              \
        name, offsetof(struct type, field), FOREVER_MS, false                                      \
    }
#define DOC_OPTIONAL(type, name, field)                                                            \
    {                                                                                              \
        name, offsetof(struct type, field), FOREVER_MS, true                                       \
    }

/* Leaves `object` alone if `json` is absent. */
actstore_error *members_decode(struct span json, const struct doc_member *members, size_t count,
                               void *object);
/* Leaves the JSON object open, for the caller to add to and close. */
void members_encode(const struct doc_member *members, size_t count, const void *object,
                    struct buffer *out);

/* ---- Single members ---- */

/* A member that is a whole number from 0 to FOREVER_MS. 0 if it or the object is missing. */
int64_t doc_number(struct span object, const char *name);
/* Appends `"name":value`. `name` is as json_next_member lends it. */
void doc_append_member(struct span name, struct span value, struct buffer *out);
/* Appends the tier's session as a JSON string. */
void doc_append_session(struct tier *tier, struct buffer *out);
/* Imports such a string, unless it is absent. False without memory, or if it is damaged. */
bool doc_import_session(struct tier *tier, struct span value);
