/* Draws the JSON of actstore_tree: a row for each member, with a bar on a common time line. */
#pragma once

#include "base/span.h"

/* The member with the id `chosen` stands out. */
void tree_print(struct span root, const char *chosen);
