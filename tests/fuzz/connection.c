/* Connection strings, and the keys in them. */
#include "backend/cosmos/rest/connection.h"
#include "backend/cosmos/rest/master_key.h"
#include "io/http_text.h"

#include <openssl/evp.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct connection connection;
    actstore_error *error =
        connection_parse((struct span){(const char *)data, size}, "", &connection);
    if (error) {
        actstore_error_free(error);
        return 0;
    }
    /* What is accepted is safe to send a key to, and means the same when read again. */
    const struct endpoint *endpoint = &connection.endpoint;
    struct endpoint again;
    if (!(endpoint->secure || endpoint->loopback) || !text_is_printable(span_of(endpoint->url)) ||
        strpbrk(endpoint->url, "@?#\\ ") || endpoint_parse(span_of(endpoint->url), "", &again) ||
        strcmp(again.url, endpoint->url) != 0) {
        abort();
    }
    EVP_MAC_CTX *key = NULL;
    actstore_error_free(master_key_load(connection.key, &key));
    EVP_MAC_CTX_free(key);
    return 0;
}
