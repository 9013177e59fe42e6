/* One page of a container's listing, which the service gives as XML. No I/O. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends to `names` what follows `prefix` in each blob and folder, with a NUL after each, and
 * replaces `marker`, which is empty after the last page. Empty blobs are left out: some tools make
 * them to stand for folders. */
actstore_error *listing_read(struct span xml, struct span prefix, struct buffer *names,
                             struct buffer *marker);
