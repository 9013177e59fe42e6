/* Files that people take for records, but that cannot give whole ones. */
#pragma once

#include "base/span.h"

/* Says what `text`, an object or the start of a line, is from and what to give instead. Static.
 * NULL if it is none of the known kinds. */
const char *mistake_of(struct span text);
/* Its message for colour codes, which do no harm in a prompt but spoil JSON. */
extern const char mistake_of_colour[];
