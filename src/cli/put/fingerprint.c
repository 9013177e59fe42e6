#include "put/fingerprint.h"

#include <string.h>

#define MEMBER "\"activationId\""

enum {
    QUOTED_ID_BYTES = 34
};

/* The offset after the string that opens at `at`, which may be past the end. */
static size_t skip_string(const char *json, size_t length, size_t at)
{
    for (at++; at < length && json[at] != '"'; at++) {
        at += json[at] == '\\';
    }
    return at + 1;
}

/* FNV-1a of the id that follows a member's name, or 0. */
static uint64_t hash_value(const char *json, size_t length, size_t at)
{
    while (at < length && strchr(": \t\r\n", json[at])) {
        at++;
    }
    if (length - at < QUOTED_ID_BYTES || json[at] != '"') {
        return 0;
    }
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < QUOTED_ID_BYTES; i++) {
        hash = (hash ^ (unsigned char)json[at + i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

uint64_t fingerprint_of(const char *json, size_t length)
{
    uint64_t fingerprint = 0;
    ptrdiff_t depth = 0;
    ptrdiff_t found_depth = PTRDIFF_MAX;
    for (size_t at = 0; at < length && found_depth > 1;) {
        if (json[at] != '"') {
            depth += (json[at] == '{') - (json[at] == '}');
            at++;
            continue;
        }
        size_t start = at;
        at = skip_string(json, length, at);
        if (depth < found_depth && at < length && at - start == strlen(MEMBER) &&
            memcmp(json + start, MEMBER, strlen(MEMBER)) == 0) {
            uint64_t hash = hash_value(json, length, at);
            fingerprint = hash ? hash : fingerprint;
            found_depth = hash ? depth : found_depth;
        }
    }
    return fingerprint;
}
