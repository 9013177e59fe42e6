/* Records as people read them, after `wsk activation list` and `wsk activation poll`. */
#pragma once

#include "base/span.h"

#include <actstore/actstore.h>

enum {
    TABLE_COLUMNS = 7
};

/* Zero-initialised has printed nothing. */
struct table_layout {
    int widths[TABLE_COLUMNS];
};

/* Prints a row for each summary, after a heading the first time. Columns only ever widen. */
void table_print(struct table_layout *layout, const actstore_result *summaries);
/* Prints a line about a whole record, then its logs, indented. */
void table_print_with_logs(struct span record);
