#include "serve/tls.h"

#include <openssl/err.h>
#include <string.h>

static actstore_error *refuse(SSL_CTX *context, const char *what, const char *path)
{
    unsigned long code = ERR_get_error();
    const char *cause =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    actstore_error *error = error_new(ACTSTORE_SETUP, "cannot use the %s %s: %s", what, path,
                                      cause ? cause : "unknown error");
    ERR_clear_error();
    SSL_CTX_free(context);
    return error;
}

actstore_error *tls_load(const char *certificate_path, const char *key_path, SSL_CTX **out)
{
    static char no_passphrase[] = ""; /* or OpenSSL would wait for one on the terminal */
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_chain_file(context, certificate_path) != 1) {
        return refuse(context, "certificate", certificate_path);
    }
    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    if (SSL_CTX_use_PrivateKey_file(context, key_path, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1) {
        return refuse(context, "private key", key_path);
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    /* Pollers are mostly idle, so they hold no buffers, and resume by ticket alone. */
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    *out = context;
    return NULL;
}
