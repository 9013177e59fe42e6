/* What the fuzz targets for records share. */
#pragma once

#include "record/record.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool invariant)
{
    if (!invariant) {
        abort();
    }
}

/* Consumes the error. */
static inline bool succeeded(actstore_error *error)
{
    bool none = !error;
    actstore_error_free(error);
    return none;
}

static inline bool are_equal_records(const struct record *a, const struct record *b)
{
    bool equal = false;
    return succeeded(record_equal(a, b, &equal)) && equal;
}
