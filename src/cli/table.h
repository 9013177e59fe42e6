/* Records as people read them, after `wsk activation list` and `wsk activation poll`. */
#pragma once

#include "base/span.h"

#include <actstore/actstore.h>

/* Prints a heading, and a row for each summary. */
void table_print(const actstore_result *summaries);
/* Prints a line about a whole record, then its logs, indented. */
void table_print_with_logs(struct span record);
