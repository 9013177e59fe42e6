#include "record/splitter.h"

#include <stdlib.h>

struct actstore_reader {
    struct splitter splitter;
};

actstore_status actstore_reader_new(actstore_reader **out, actstore_error **error)
{
    if (!out) {
        return error_deliver(error_new(ACTSTORE_MISUSE, "`out` is NULL"), error);
    }
    *out = calloc(1, sizeof **out);
    return error_deliver(*out ? NULL : error_no_memory(), error);
}

actstore_status actstore_reader_feed(actstore_reader *reader, const char *bytes, size_t length,
                                     actstore_error **error)
{
    if (!reader || (!bytes && length > 0)) {
        return error_deliver(error_new(ACTSTORE_MISUSE, "`reader` or `bytes` is NULL"), error);
    }
    if (reader->splitter.ended && length > 0) {
        return error_deliver(error_new(ACTSTORE_MISUSE, "the reader's input has ended"), error);
    }
    bool fed = splitter_feed(&reader->splitter, (struct span){bytes, length});
    return error_deliver(fed ? NULL : error_no_memory(), error);
}

actstore_status actstore_reader_next(actstore_reader *reader, const char **json, size_t *length,
                                     uint64_t *line, uint64_t *column, actstore_error **error)
{
    struct span record = {0};
    struct place place = {0};
    actstore_error *failure = reader && json
                                  ? splitter_next(&reader->splitter, &record, &place)
                                  : error_new(ACTSTORE_MISUSE, "`reader` or `json` is NULL");
    if (json) {
        *json = record.data;
    }
    if (length) {
        *length = record.length;
    }
    if (line) {
        *line = place.line + 1;
    }
    if (column) {
        *column = place.offset - place.line_offset + 1;
    }
    return error_deliver(failure, error);
}

void actstore_reader_free(actstore_reader *reader)
{
    if (reader) {
        splitter_free(&reader->splitter);
        free(reader);
    }
}
