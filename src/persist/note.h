/* The control notes in which persisters keep their state. */
#pragma once

#include "mux/internal.h"

/* How long one change to a note may take. */
#define NOTE_TIMEOUT_MS (5 * SECOND_MS)

#define NOTE_PREFIX "|persist|"

/* A change to a note of an initialised store. */
struct note_update {
    struct cached_doc_change change; /* its `call` and `edit` are the inputs */
    struct cached_doc *lease;
    bool read_first; /* for a note that others are likely to have changed */

    /* Private to note.c. */
    struct mux_load_policy admit;
    struct cached_doc_wait wait;
};

void note_update(struct mux *mux, struct note_update *update);

/* A lease on the note "|persist|NAME". NULL without memory. */
struct cached_doc *note_open(struct mux *mux, const char *name);
/* A read in flight keeps it until that ends. Accepts NULL. */
void note_close(struct cached_doc *lease);

/* This note holds a random name, so that a new store at an old address is seen to be new. */
#define IDENTITY_NOTE "identity"
/* The `edit` of a change that gives the store its name, unless it has one. */
actstore_error *identity_edit(struct cached_doc_change *change, struct buffer *body);
uint64_t identity_of(struct span note);

/* An object's member: empty, or 0, where it or the object is missing. */
struct span note_member(struct span object, const char *name);
int64_t note_number(struct span object, const char *name);
/* `name` is as json_next_member lends it. */
void note_append_member(struct span name, struct span value, struct buffer *out);
/* Appends the tier's session as a JSON string. */
void note_append_session(struct tier *tier, struct buffer *out);
