/* MongoDB's Extended JSON, as mongoexport writes it. For src/record only. */
#pragma once

#include "base/json.h"

/* The number in a value such as {"$numberLong":"5"}; absent if it is no such value. */
struct span mongodb_number(struct span value);
/* Appends valid JSON, with each such value replaced by its number. */
void mongodb_unwrap_numbers(struct span json, struct buffer *out);
