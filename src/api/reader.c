/* actstore_reader: of the values that the splitter finds, those that are worth a put. */
#include "packing/backup.h"
#include "record/envelope.h"
#include "record/splitter.h"

#include <stdlib.h>

struct actstore_reader {
    struct splitter splitter;
    struct backup backup;
    uint64_t skipped;    /* objects; the splitter counts text */
    const char *mistake; /* was reported, and no record has come since */
};

/* Leaves *json absent if there is nothing to hand out. A bad record is handed out, since
 * actstore_put says best what is wrong with it. */
static actstore_error *sift(actstore_reader *reader, struct span *json, struct place *place)
{
    struct envelope envelope;
    actstore_error *error = envelope_open(*json, &envelope);
    bool opened = !error;
    if (envelope.mistake && envelope.mistake != reader->mistake) {
        reader->mistake = envelope.mistake;
        *json = (struct span){0};
        return error;
    }
    actstore_error_free(error);
    if (envelope.mistake) {
        *json = (struct span){0};
    } else if (opened && backup_wants(&envelope)) {
        error = backup_add(&reader->backup, &envelope, place, json);
        reader->skipped += !error && envelope.content == CONTENT_NOTHING;
        return error;
    } else if (opened && envelope.content == CONTENT_UNRELATED && is_valid_json(*json)) {
        reader->skipped++;
        *json = (struct span){0};
    } else if (envelope.content == CONTENT_RECORD) {
        reader->mistake = NULL;
    }
    return NULL;
}

static actstore_error *next(actstore_reader *reader, struct span *json, struct place *place)
{
    for (;;) {
        actstore_error *error = splitter_next(&reader->splitter, json, place);
        if (!error && !json->data && reader->splitter.ended) {
            return backup_next_incomplete(&reader->backup, place);
        }
        if (!json->data) {
            return error;
        }
        error = sift(reader, json, place);
        if (error || json->data) {
            return error;
        }
    }
}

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
                                  ? next(reader, &record, &place)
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

uint64_t actstore_reader_skipped(const actstore_reader *reader)
{
    return reader ? reader->skipped + reader->splitter.skipped : 0;
}

void actstore_reader_free(actstore_reader *reader)
{
    if (reader) {
        splitter_free(&reader->splitter);
        backup_free(&reader->backup);
        free(reader);
    }
}
