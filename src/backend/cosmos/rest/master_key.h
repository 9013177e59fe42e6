/* Signing with an account's master key. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <openssl/types.h>

/* What a signature covers. */
struct signed_parts {
    const char *verb; /* in lower case */
    const char *type;
    struct span link;
    const char *date; /* in lower case */
};

/* Gives an HMAC state that has absorbed the key. Free it with EVP_MAC_CTX_free. */
actstore_error *master_key_load(struct span base64, EVP_MAC_CTX **out);
/* Appends the value of the authorization header. */
actstore_error *master_key_sign(const EVP_MAC_CTX *key, const struct signed_parts *parts,
                                struct buffer *out);
