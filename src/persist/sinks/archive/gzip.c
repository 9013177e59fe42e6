#include "persist/sinks/archive/gzip.h"

#include <limits.h>

#define WINDOW_BITS (16 + MAX_WBITS)
#define MEMORY_LEVEL 8
#define CHUNK_BYTES ((size_t)64 << 10)

void gzip_begin(struct gzip_writer *writer, struct buffer *out)
{
    *writer = (struct gzip_writer){.out = out};
    out->failed |= deflateInit2(&writer->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WINDOW_BITS,
                                MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK;
}

static void deflate_text(struct gzip_writer *writer, struct span text, int flush)
{
    z_stream *stream = &writer->stream;
    struct buffer *out = writer->out;
    stream->next_in = (const Bytef *)text.data;
    stream->avail_in = (uInt)text.length;
    stream->avail_out = 0;
    while (stream->avail_out == 0 && !out->failed && buffer_reserve(out, CHUNK_BYTES)) {
        stream->next_out = (Bytef *)out->data + out->length;
        stream->avail_out = CHUNK_BYTES;
        deflate(stream, flush);
        out->length += CHUNK_BYTES - stream->avail_out;
    }
}

void gzip_add(struct gzip_writer *writer, struct span text)
{
    deflate_text(writer, text, Z_NO_FLUSH);
}

void gzip_end(struct gzip_writer *writer)
{
    deflate_text(writer, span_of(""), Z_FINISH);
    deflateEnd(&writer->stream);
}

/* Leaves the unfinished line in `text`. Its first `searched` bytes hold no newline. */
static void pass_on_lines(struct buffer *text, size_t searched,
                          void (*on_line)(void *user, struct span line), void *user)
{
    size_t begin = 0;
    for (const char *end; (end = memchr(text->data + searched, '\n', text->length - searched));) {
        searched = (size_t)(end - text->data) + 1;
        on_line(user, (struct span){text->data + begin, searched - begin});
        begin = searched;
    }
    text->length -= begin;
    memmove(text->data, text->data + begin, text->length);
}

actstore_error *gzip_read_lines(struct span gzipped, void (*on_line)(void *user, struct span line),
                                void *user)
{
    if (gzipped.length > UINT_MAX) {
        return error_new(ACTSTORE_CORRUPT, "it is larger than 4 GiB");
    }
    z_stream stream = {.next_in = (const Bytef *)gzipped.data, .avail_in = (uInt)gzipped.length};
    struct buffer text = {0};
    int code = inflateInit2(&stream, WINDOW_BITS);
    while (code == Z_OK && buffer_reserve(&text, CHUNK_BYTES)) {
        size_t searched = text.length;
        stream.next_out = (Bytef *)text.data + text.length;
        stream.avail_out = CHUNK_BYTES;
        code = inflate(&stream, Z_NO_FLUSH);
        text.length += CHUNK_BYTES - stream.avail_out;
        pass_on_lines(&text, searched, on_line, user);
        if (code == Z_STREAM_END && stream.avail_in > 0) {
            code = inflateReset(&stream); /* files that were joined end to end */
        }
    }
    if (code == Z_STREAM_END && text.length > 0) {
        on_line(user, buffer_span(&text));
    }
    bool no_memory = text.failed || code == Z_MEM_ERROR;
    inflateEnd(&stream);
    buffer_free(&text);
    if (no_memory) {
        return error_no_memory();
    }
    return code == Z_STREAM_END ? NULL : error_new(ACTSTORE_CORRUPT, "it is not a sound gzip file");
}
