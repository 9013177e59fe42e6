/* A caller's `uuid:key`, reduced so that the key itself need not be kept. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    CREDENTIALS_MAX_BYTES = 384,
    DIGEST_BYTES = 32
};

enum identity {
    IDENTITY_KNOWN,
    IDENTITY_MISSING,
    IDENTITY_INVALID,
    IDENTITY_UNDECIDED /* whoever could tell has failed */
};

struct credentials {
    /* SHA-256 of the uuid, which is no secret, and of the whole pair. */
    unsigned char uuid_digest[DIGEST_BYTES];
    unsigned char digest[DIGEST_BYTES];
};

/* False unless `pair` has both parts, and is not too long. */
bool credentials_of_pair(const char *pair, size_t length, struct credentials *out);
/* The base64 text of an Authorization header, or NULL if it is absent or not Basic. */
const char *basic_token(const char *header);
/* False unless `token` is the base64 of a pair. */
bool credentials_of_token(const char *token, struct credentials *out);
