#include "backend/cosmos/rest/connection.h"

#include "io/http_text.h"

actstore_error *endpoint_parse(struct span text, const char *plain_hosts, struct endpoint *out)
{
    if (!endpoint_take(&text, out) || text.length > 0) {
        return error_new(ACTSTORE_INVALID,
                         "AccountEndpoint must look like https://NAME.documents.azure.com:443/");
    }
    return endpoint_check_private(out, plain_hosts, "AccountEndpoint");
}

static actstore_error *set_once(struct span *slot, struct span value, const char *name)
{
    if (slot->data) {
        return error_new(ACTSTORE_INVALID, "the connection string gives %s twice", name);
    }
    *slot = text_trim(value);
    return NULL;
}

actstore_error *connection_parse(struct span text, const char *plain_hosts, struct connection *out)
{
    struct span endpoint = {0};
    actstore_error *error = NULL;
    *out = (struct connection){0};
    for (size_t place = 1; text.length > 0 && !error; place++) {
        struct span part = text_trim(text_cut(&text, ';'));
        struct span value = part;
        struct span name = text_trim(text_cut(&value, '='));
        if (part.length > 0 && name.length == part.length) {
            error = error_new(ACTSTORE_INVALID,
                              "part %zu of the connection string is not NAME=VALUE; it should read "
                              "AccountEndpoint=URL;AccountKey=KEY;",
                              place);
        } else if (text_is_nocase(name, "AccountEndpoint")) {
            error = set_once(&endpoint, value, "AccountEndpoint");
        } else if (text_is_nocase(name, "AccountKey")) {
            error = set_once(&out->key, value, "AccountKey");
        } else if (text_is_nocase(name, "Database")) {
            error = set_once(&out->database, value, "Database");
        } else if (part.length > 0 && out->unused_part == 0) {
            out->unused_part = place;
        }
    }
    /* The name is shown in messages, so a key must not slip into it. */
    if (!error && out->database.data && memchr(out->database.data, '=', out->database.length)) {
        error = error_new(ACTSTORE_INVALID, "the connection string lacks a ';' after its Database");
    }
    if (!error && !endpoint.data) {
        error = error_new(ACTSTORE_INVALID, "the connection string has no AccountEndpoint; copy it "
                                            "from the account's Keys page");
    }
    return error ? error : endpoint_parse(endpoint, plain_hosts, &out->endpoint);
}
