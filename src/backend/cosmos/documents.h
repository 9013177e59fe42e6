/* Records as the documents of either container, and back. No I/O. */
#pragma once

#include "backend/cosmos/rest/request.h"
#include "backend/store.h"

#define RETURN_MINIMAL "prefer: return=minimal\r\n"

extern const char primary_indexing_policy[];
extern const char view_indexing_policy[];

/* A request for the document of one record, which finishes with `done`. Without memory it
 * finishes `call` instead, and gives NULL. */
struct request *document_request(struct container *container, enum request_kind kind,
                                 struct call *call, void (*done)(struct call *, actstore_error *));
/* Frees the request, and finishes the call that document_request was given. */
void document_finish(struct request *request, actstore_error *error);
/* Starts the request's body with its id and, in the view, its partition key. */
void document_begin(struct request *request);

/* These two go on from document_begin, and close the object. */
void document_append_primary(struct buffer *out, const struct record *record,
                             const struct runtime *runtime);
void document_append_copy(struct buffer *out, const struct store_put *put);

/* Appends, as a JSON string, the view's sort key for a place in a partition's list: "_n" if there
 * is an `nspath`, else "_k". An empty `id` sorts below every record with that start. */
void document_append_sort_key(struct buffer *out, const char *partition, const char *nspath,
                              int64_t start_ms, const char *id);

/* Reads the document at the cursor. row->record is NULL if it is no live record. */
actstore_error *document_read(struct json_cursor *cursor, struct row *row,
                              struct document_fields *fields);
/* The time in a "_ts", or 0. */
int64_t document_time_ms(struct span ts);
