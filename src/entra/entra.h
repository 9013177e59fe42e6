/* Gets an access token from Microsoft Entra ID, in the way that the setting "identity" names.
 * Nothing is guessed or tried in turn, so a process talks to one address, which its settings give.
 * Whoever needs a token keeps it and renews it. For the I/O thread. */
#pragma once

#include "io/call.h"

#define ENTRA_COSMOS_DB "https://cosmos.azure.com"
#define ENTRA_STORAGE "https://storage.azure.com"

/* The longest token, or file that holds a secret. */
#define SECRET_SIZE 16384

struct entra_fetch {
    /* ACTSTORE_DENIED if the identity is refused, and a retriable error if a later try may succeed.
     * No error holds a secret. */
    struct call call;
    const char *resource;
    struct buffer token; /* out: fit for a header. The caller wipes it. */
    int64_t life_ms;     /* out: positive */
};

/* Whether the settings give all that their identity needs. Does no I/O. */
actstore_error *entra_check(const struct settings *settings);
void entra_fetch(struct entra_fetch *fetch);

/* How long a token is used before the next is fetched. */
static inline int64_t token_use_ms(int64_t life_ms)
{
    return life_ms - min_i64(life_ms / 2, 5 * MINUTE_MS);
}

/* Whether it can stand in a header as one word. */
bool token_is_sound(struct span token);
/* Appends a small file. The error does not name the path, which may be a misplaced secret. */
actstore_error *secret_read(const char *path, struct buffer *text);
