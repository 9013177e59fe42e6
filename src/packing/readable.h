/* What OpenWhisk's reader demands of a stored record beyond what every record must have. It answers
 * 500 for a record that fails any of these. Each takes a field's JSON, which may be absent. */
#pragma once

#include "record/record.h"

/* Each part fits 31 bits, and one is not 0. */
bool version_is_readable(struct span version);
/* It has 5 characters between any white space at its ends. */
bool subject_is_readable(struct span subject);
/* It fits 32 bits. */
bool size_is_readable(struct span size);
/* One element of "annotations": any "init" is a boolean, and any "encryption" a string. */
bool annotation_is_readable(struct span annotation);

bool record_is_readable(const struct record *record);
