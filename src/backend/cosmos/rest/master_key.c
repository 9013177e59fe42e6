#include "backend/cosmos/rest/master_key.h"

#include "io/http_text.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#define KEY_MAX_BASE64 512

static EVP_MAC_CTX *keyed_hmac(const unsigned char *key, size_t length)
{
    char digest[] = "SHA256";
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
                               OSSL_PARAM_construct_end()};
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *state = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    if (state && !EVP_MAC_init(state, key, length, parameters)) {
        EVP_MAC_CTX_free(state);
        return NULL;
    }
    return state;
}

/* The key's length, or 0 if it is not base64. */
static size_t decode(struct span base64, unsigned char key[KEY_MAX_BASE64])
{
    if (base64.length == 0 || base64.length > KEY_MAX_BASE64 || base64.length % 4 != 0) {
        return 0;
    }
    /* EVP_DecodeBlock reads '=' as zero bits wherever it stands, and counts them. */
    size_t padding = (size_t)(base64.data[base64.length - 1] == '=') +
                     (size_t)(memcmp(base64.data + base64.length - 2, "==", 2) == 0);
    int length = EVP_DecodeBlock(key, (const unsigned char *)base64.data, (int)base64.length);
    if (length != (int)(base64.length / 4 * 3) ||
        memchr(base64.data, '=', base64.length - padding)) {
        return 0;
    }
    return (size_t)length - padding;
}

actstore_error *master_key_load(struct span base64, EVP_MAC_CTX **out)
{
    unsigned char key[KEY_MAX_BASE64];
    size_t length = decode(text_trim(base64), key);
    *out = length > 0 ? keyed_hmac(key, length) : NULL;
    OPENSSL_cleanse(key, sizeof key);
    if (length == 0) {
        return error_new(ACTSTORE_INVALID, "the master key is not base64; copy all of it from the "
                                           "account's Keys page");
    }
    return *out ? NULL : error_no_memory();
}

static bool absorb_line(EVP_MAC_CTX *state, struct span line)
{
    return EVP_MAC_update(state, (const unsigned char *)line.data, line.length) &&
           EVP_MAC_update(state, (const unsigned char *)"\n", 1);
}

actstore_error *master_key_sign(const EVP_MAC_CTX *key, const struct signed_parts *parts,
                                struct buffer *out)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    /* A copy, because OpenSSL before 3.0.3 cannot reset a used state without the key. */
    EVP_MAC_CTX *state = EVP_MAC_CTX_dup(key);
    bool done = state && absorb_line(state, span_of(parts->verb)) &&
                absorb_line(state, span_of(parts->type)) && absorb_line(state, parts->link) &&
                absorb_line(state, span_of(parts->date)) && absorb_line(state, span_of("")) &&
                EVP_MAC_final(state, digest, NULL, sizeof digest);
    EVP_MAC_CTX_free(state);
    if (!done) {
        return error_no_memory();
    }
    unsigned char signature[2 * SHA256_DIGEST_LENGTH];
    int length = EVP_EncodeBlock(signature, digest, sizeof digest);
    buffer_append_text(out, "type%3Dmaster%26ver%3D1.0%26sig%3D");
    append_url_encoded(out, (struct span){(const char *)signature, (size_t)length}, false);
    return NULL;
}
