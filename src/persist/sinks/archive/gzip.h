/* Gzipped lines, in memory. These take long, so they run on worker threads. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define ZLIB_CONST
#include <zlib.h>

/* Lack of memory shows in `out`. */
struct gzip_writer {
    z_stream stream;
    struct buffer *out;
};

void gzip_begin(struct gzip_writer *writer, struct buffer *out);
void gzip_add(struct gzip_writer *writer, struct span text);
void gzip_end(struct gzip_writer *writer);

/* Lends each line in turn, with its newline. ACTSTORE_CORRUPT unless all of `gzipped` is sound. */
actstore_error *gzip_read_lines(struct span gzipped, void (*on_line)(void *user, struct span line),
                                void *user);
