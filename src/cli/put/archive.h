/* An archive as the input of `put`. The library finds its files, and picks the records. */
#pragma once

#include "cli/put/writer.h"

/* Hands the writer all that a stream of actstore_read_archive gives. `location` is for messages. */
void put_archive(struct writer *writer, actstore_store *store, actstore_stream *stream,
                 const char *location);
