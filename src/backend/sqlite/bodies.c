#include "backend/sqlite/bodies.h"

#include "backend/sqlite/failure.h"

#include <errno.h>

/* Holds the summary of nearly every record. Otherwise twice as much is read, and so on. */
#define FIRST_READ_BYTES ((size_t)1536)

#define SHORTENED "{\"_packed\":"

/* The summary of a shortened record needs "_packed", which the stored form has last. Here it comes
 * first. */
void body_render(const struct record *record, struct buffer *out)
{
    struct record rest = *record;
    rest.packed = (struct span){0};
    buffer_reserve(out, record->size + NSPATH_SIZE);
    buffer_append_text(out, record->packed.data ? SHORTENED : "{");
    if (record->packed.data) {
        buffer_append_span(out, record->packed);
        buffer_append_text(out, ",");
    }
    record_render_members(&rest, out);
    buffer_append_text(out, "}");
}

actstore_error *body_parse(const struct database *database, struct span body, struct row *row)
{
    struct json_cursor json = json_cursor_of(body.data ? body : span_of(""));
    actstore_error *error = record_load(&json, &row->record, NULL);
    if (!error && (!row->record || strcmp(row->record->id, row->key.id) != 0)) {
        error = error_new(ACTSTORE_CORRUPT, "its row holds something else");
    }
    return failure_in_file(database, error_context(error, "record %s is corrupt", row->key.id));
}

static actstore_error *move_to(struct body_reader *reader, int64_t sequence)
{
    struct database *database = reader->tier->database;
    buffer_clear(&reader->text);
    errno = 0;
    int code = reader->blob
                   ? sqlite3_blob_reopen(reader->blob, sequence)
                   : sqlite3_blob_open(database->connection, "main", table_names[reader->tier->id],
                                       "body", sequence, 0, &reader->blob);
    return failure_of_sqlite(database, code);
}

/* Reads on until the text is `length` bytes long. */
static actstore_error *read_up_to(struct body_reader *reader, size_t length)
{
    struct buffer *text = &reader->text;
    size_t more = length - text->length;
    actstore_error *error = check_max_bytes(length, reader->max_bytes);
    if (error) {
        return error;
    }
    if (!buffer_reserve(text, more)) {
        return error_no_memory();
    }
    errno = 0;
    int code =
        sqlite3_blob_read(reader->blob, text->data + text->length, (int)more, (int)text->length);
    text->length = code == SQLITE_OK ? length : 0;
    text->data[text->length] = '\0';
    return failure_of_sqlite(reader->tier->database, code);
}

/* Where the summary's last member ends; 0 if `beginning` stops before that is known. */
static size_t summary_length(struct span beginning)
{
    struct json_cursor json = json_cursor_of(beginning);
    json_enter(&json, '{');
    size_t length = 0;
    for (struct span name; json_next_member(&json, &name);) {
        if (span_is(name, "subject") || span_is(name, "logs")) {
            return length;
        }
        json_take(&json);
        length = (size_t)(json.at - beginning.data);
    }
    return 0;
}

/* Leaves in the text a stored form without subject, logs and result, or else the whole body. */
static actstore_error *read_summary(struct body_reader *reader, size_t size, int status_code)
{
    struct buffer *text = &reader->text;
    for (size_t wanted = FIRST_READ_BYTES; wanted < size; wanted *= 2) {
        actstore_error *error = read_up_to(reader, wanted);
        if (error) {
            return error;
        }
        size_t length = summary_length(buffer_span(text));
        if (length > 0) {
            text->length = length;
            buffer_append_text(text, ",\"response\":{\"statusCode\":");
            buffer_append_int(text, status_code);
            buffer_append_text(text, "}}");
            return text->failed ? error_no_memory() : NULL;
        }
    }
    return read_up_to(reader, size);
}

actstore_error *body_read(struct body_reader *reader, int64_t sequence, int status_code,
                          enum detail detail, struct row *row)
{
    actstore_error *error = move_to(reader, sequence);
    if (error) {
        return error;
    }
    size_t size = (size_t)sqlite3_blob_bytes(reader->blob);
    error = detail == DETAIL_SUMMARY ? read_summary(reader, size, status_code)
                                     : read_up_to(reader, size);
    struct span text = buffer_span(&reader->text);
    if (error || (filter_rules_out(reader->filter, text) && !span_starts_with(text, SHORTENED))) {
        return error;
    }
    return body_parse(reader->tier->database, text, row);
}

void body_reader_close(struct body_reader *reader)
{
    sqlite3_blob_close(reader->blob);
    buffer_free(&reader->text);
}
