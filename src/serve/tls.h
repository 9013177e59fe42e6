/* TLS for an endpoint. */
#pragma once

#include "base/error.h"

#include <openssl/ssl.h>

/* A server's context from PEM files. */
actstore_error *tls_load(const char *certificate_path, const char *key_path, SSL_CTX **out);
