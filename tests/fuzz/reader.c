/* The reader ends on any input, and finds the same records and errors however it is cut up. */
#include "fuzz_record.h"

#include "packing/backup.h"

/* Logs all that the reader has for now, and returns how many errors that included. */
static size_t drain(actstore_reader *reader, struct buffer *log)
{
    for (size_t errors = 0;;) {
        struct span json;
        uint64_t place[2];
        actstore_status status =
            actstore_reader_next(reader, &json.data, &json.length, &place[0], &place[1], NULL);
        if (status == ACTSTORE_OK && !json.data) {
            return errors;
        }
        require(json.data ? status == ACTSTORE_OK
                          : status == ACTSTORE_INVALID || status == ACTSTORE_TOO_LARGE);
        errors += status != ACTSTORE_OK;
        buffer_append(log, place, sizeof place);
        buffer_append_int(log, status);
        buffer_append_span(log, json);
    }
}

static size_t read_all(struct span text, size_t chunk, struct buffer *log)
{
    actstore_reader *reader = NULL;
    size_t errors = 0;
    require(actstore_reader_new(&reader, NULL) == ACTSTORE_OK);
    for (size_t at = 0, length = 1; length > 0; at += length) {
        length = min_size(chunk, text.length - at);
        require(actstore_reader_feed(reader, text.data + at, length, NULL) == ACTSTORE_OK);
        errors += drain(reader, log);
    }
    buffer_append_int(log, (int64_t)actstore_reader_skipped(reader));
    actstore_reader_free(reader);
    return errors;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    struct buffer at_once = {0};
    struct buffer in_chunks = {0};
    size_t errors = read_all(text, SIZE_MAX, &at_once);
    read_all(text, 1 + size % 7, &in_chunks);
    require(span_equal(buffer_span(&at_once), buffer_span(&in_chunks)));
    if (json_begins(text, '{') && succeeded(json_validate(text, NULL))) {
        /* A valid object is found wanting only for what is in an array, or as a mistaken file. */
        struct envelope envelope;
        actstore_error_free(envelope_open(text, &envelope));
        require(errors == 0 || memchr(data, '[', size) || envelope.mistake ||
                backup_wants(&envelope));
    }
    buffer_free(&at_once);
    buffer_free(&in_chunks);
    return 0;
}
