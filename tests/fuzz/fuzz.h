/* What all fuzz targets share. */
#pragma once

#include <actstore/actstore.h>

#include <stdbool.h>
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
