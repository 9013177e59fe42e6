/* Reads an archive back, as a stream. */
#pragma once

#include "persist/sinks/archive/storage.h"
#include "stream/stream.h"

/* The records that match the query's namespace, times and filter, all of which are copied. Does no
 * I/O, and is safe from any thread. */
actstore_error *archive_reader_new(const char *location, struct storage_options options,
                                   const struct query *query, struct stream **out);
