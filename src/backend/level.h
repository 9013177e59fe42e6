/* OpenWhisk's store levels. */
#pragma once

#include "io/settings.h"
#include "record/record.h"

/* Whether a record that is put with these ACTSTORE_PUT_* flags is to be stored. */
static inline bool level_admits(const struct settings *settings, const struct record *record,
                                uint32_t flags)
{
    static const int lowest_code[] = {
        [STORE_ALWAYS] = 0, [STORE_FAILURES] = 1, [STORE_FAILURES_NOT_APPLICATION_ERRORS] = 2};
    int64_t level =
        flags & ACTSTORE_PUT_BLOCKING ? settings->level_blocking : settings->level_nonblocking;
    return !(flags & ACTSTORE_PUT_OPTED_OUT) &&
           (flags & ACTSTORE_PUT_EXTRA_LOGGING || record->status_code >= lowest_code[level]);
}
