#pragma once

#include <openssl/ssl.h>

/* A server's context from PEM files, or NULL after reporting why not. */
SSL_CTX *tls_load(const char *certificate_path, const char *key_path);
