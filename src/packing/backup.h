/* Makes packed records whole again from a backup of the primary's documents. */
#pragma once

#include "base/table.h"
#include "record/envelope.h"
#include "record/splitter.h"

#include <sys/types.h>

/* Like record_import, but also takes a shortened record that carries its "_bytes". */
actstore_error *backup_import(struct span json, struct record **out);

/* The packed records of one backup, while some of their documents are still to come. Those come in
 * any order, so the parts wait in a temporary file. Zero-initialised is empty. */
struct backup {
    struct table waiting; /* by SHA-256 */
    bool has_file;
    int file;
    off_t file_size;
    struct buffer bytes;
};

/* Whether the document is a part, or a shortened record that needs parts. */
bool backup_wants(const struct envelope *document);
/* Takes such a document, which stands at *place. If it completes a record, lends the record's
 * stored form until the next call, and moves *place to its shortened record. */
actstore_error *backup_add(struct backup *backup, const struct envelope *document,
                           struct place *place, struct span *whole);
/* For the end of the input. Each call reports one record that lacks a part, until there is none. */
actstore_error *backup_next_incomplete(struct backup *backup, struct place *place);
void backup_free(struct backup *backup);
