/* A record in the column `body`: how it is written, and how all or part of it is read.
 *
 * SQLite loads the whole of a value that a statement selects, so lists read bodies through its
 * blob interface instead. The stored form has always begun with the members of a summary, and gone
 * on to "subject", "logs" and "response". So a summary is the body up to there, plus the status,
 * which has a column of its own. The rest, however long, is never touched. */
#pragma once

#include "backend/sqlite/database.h"

/* Reads bodies within one transaction. Set the first three members, and zero the rest. */
struct body_reader {
    struct sqlite_tier *tier;
    const struct filter *filter;
    size_t max_bytes;   /* as in a query: more than this of one body is refused unread */
    struct buffer text; /* what was read of the last body */
    sqlite3_blob *blob;
};

void body_render(const struct record *record, struct buffer *out);
/* Gives `row`, which has its key, the record in `body`. */
actstore_error *body_parse(const struct database *database, struct span body, struct row *row);

/* The same from the table's row `sequence`, with at least the `detail` that is asked for. The row
 * gets no record if the filter rules it out. */
actstore_error *body_read(struct body_reader *reader, int64_t sequence, int status_code,
                          enum detail detail, struct row *row);
/* Must come before the transaction ends. */
void body_reader_close(struct body_reader *reader);
