/* A filter in SQL. This is the one place in the SQLite backend that a new term changes. */
#pragma once

#include "backend/filter.h"

/* Term N is bound to parameter FIRST_TERM_PARAMETER + N, as text, or NULL if it is not set. */
#define FIRST_TERM_PARAMETER 12
#define NAME_PARAMETER "?12"
#define CAUSE_PARAMETER "?15"

#define FILTER_SQL                                                                                 \
    "(?12 IS NULL OR nspath = ?12) "                                                               \
    "AND (?13 IS NULL OR (?13 >> status) & 1)"

_Static_assert(FIRST_SCANNED_TERM == 2, "FILTER_SQL needs a condition for each exact term");
_Static_assert(FIRST_TERM_PARAMETER + TERM_CAUSE == 15, "CAUSE_PARAMETER has moved");
