#pragma once

#include <stddef.h>
#include <stdint.h>

/* A hash of the outermost "activationId" of unchecked text, which is the record's own in every
 * form that put reads. 0 if there is none. */
uint64_t fingerprint_of(const char *json, size_t length);
