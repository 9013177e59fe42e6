#include "serve/credentials.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <strings.h>

#define BASIC "Basic "
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

bool credentials_of_pair(const char *pair, size_t length, struct credentials *out)
{
    const char *colon = memchr(pair, ':', length);
    return colon && colon > pair && colon < pair + length - 1 && length <= CREDENTIALS_MAX_BYTES &&
           SHA256((const unsigned char *)pair, (size_t)(colon - pair), out->uuid_digest) &&
           SHA256((const unsigned char *)pair, length, out->digest);
}

const char *basic_token(const char *header)
{
    if (!header || strncasecmp(header, BASIC, strlen(BASIC)) != 0) {
        return NULL;
    }
    header += strlen(BASIC);
    return header + strspn(header, " ");
}

bool credentials_of_token(const char *token, struct credentials *out)
{
    unsigned char pair[CREDENTIALS_MAX_BYTES];
    size_t digits = strspn(token, BASE64);
    size_t padding = strspn(token + digits, "=");
    size_t length = digits + padding;
    if (token[length] || padding > 2 || length > sizeof pair / 3 * 4) {
        return false;
    }
    int padded = EVP_DecodeBlock(pair, (const unsigned char *)token, (int)length);
    bool valid = padded > 0 && credentials_of_pair((char *)pair, (size_t)padded - padding, out);
    OPENSSL_cleanse(pair, sizeof pair);
    return valid;
}
