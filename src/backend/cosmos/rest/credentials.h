/* What proves who we are. The first that is configured wins: the token callback, token.file,
 * identity, key.file, AccountKey. For the I/O thread, except credentials_set_key.
 *
 * Secrets change while a handle is open. Each new one gets the next generation number, and a
 * request remembers which it used. So when a hundred requests are refused at once, the first causes
 * one renewal and the others just try again. A token is fetched ahead of the last one's expiry:
 * by the token callback, on a worker thread since it may block, or from Entra ID, on the loop. Only
 * a request that has no valid token waits for that. */
#pragma once

#include "backend/cosmos/rest/master_key.h"
#include "io/http_text.h"
#include "io/runtime.h"

struct credentials;

/* The last signature for one verb, type and link. Zero-initialised holds none. */
struct signature_memo {
    uint64_t generation;
    char date[HTTP_DATE_SIZE];
    char value[192];
};

actstore_error *credentials_open(struct runtime *runtime, struct span account_key,
                                 struct credentials **out);
/* Appends the value of the authorization header, and names what was used in `generation`.
 * ACTSTORE_BUSY while a token may yet come. `memo` may be NULL. */
actstore_error *credentials_authorize(struct credentials *credentials,
                                      const struct signed_parts *parts, struct signature_memo *memo,
                                      struct buffer *out, uint64_t *generation);
/* Records that the service refused `generation`. True if another try would use something newer. */
bool credentials_renew(struct credentials *credentials, uint64_t generation);
actstore_error *credentials_set_key(struct credentials *credentials, const char *key);
/* Waits for a token callback that is running. Accepts NULL. */
void credentials_close(struct credentials *credentials);

static inline bool uses_entra_id(const struct settings *settings)
{
    return settings->token || *settings->token_file || settings->identity != IDENTITY_NONE;
}
