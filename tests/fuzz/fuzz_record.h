/* What the fuzz targets for records share. */
#pragma once

#include "fuzz.h"

#include "record/record.h"

static inline bool are_equal_records(const struct record *a, const struct record *b)
{
    bool equal = false;
    return succeeded(record_equal(a, b, &equal)) && equal;
}
