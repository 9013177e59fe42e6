/* --keys FILE: lines of `uuid:key namespace`. */
#pragma once

#include "base/error.h"
#include "serve/credentials.h"

struct keys;

/* No message quotes the file. */
actstore_error *keys_load(const char *path, struct keys **out);
size_t keys_count(const struct keys *keys);
/* Lends the caller's namespace, or returns NULL. Its time does not depend on the key. */
const char *keys_find(const struct keys *keys, const struct credentials *credentials);
/* Accepts NULL. */
void keys_free(struct keys *keys);
