/* The effective partition key: the hash by which the service places a key in a range. */
#pragma once

#include "base/span.h"

#define EPK_SIZE 256

/* Writes upper-case hex, to be compared as text with a range's bounds. `version` is 1 or 2. False
 * if the key passes the service's limit. */
bool epk_of(struct span key, int version, char out[EPK_SIZE]);
