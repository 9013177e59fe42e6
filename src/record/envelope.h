/* What an object from a user is: a record, something that carries one, or neither. */
#pragma once

#include "record/fields.h"

enum content {
    CONTENT_RECORD,    /* it is meant as one, and may yet prove invalid */
    CONTENT_NOTHING,   /* a message or document of a kind that holds no record */
    CONTENT_UNRELATED, /* an object that has nothing to do with records */
};

struct envelope {
    enum content content;
    struct span object;   /* the innermost object that was reached, lent from the text */
    struct fields fields; /* of that object */
    bool from_search;     /* it is the _source of an Elasticsearch hit */
    enum message message;
    const char *mistake; /* with an error: what mistake_of says about the object, or NULL */
};

/* Steps through rows, hits and messages to the record. The text need not have been validated. */
actstore_error *envelope_open(struct span json, struct envelope *out);
