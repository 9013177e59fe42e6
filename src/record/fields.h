/* The members of an object that matter to a record, found in one pass. */
#pragma once

#include "record/record.h"

enum field {
    FIELD_NAMESPACE,
    FIELD_NAME,
    FIELD_ACTIVATION_ID,
    FIELD_SUBJECT,
    FIELD_VERSION,
    FIELD_PUBLISH,
    FIELD_START,
    FIELD_END,
    FIELD_DURATION,
    FIELD_CAUSE,
    FIELD_ANNOTATIONS,
    FIELD_LOGS,
    FIELD_RESPONSE,
    /* What stores add. */
    FIELD_ID,
    FIELD_ENTITY_TYPE,
    FIELD_UPDATED,
    FIELD_COMPUTED,
    FIELD_TS,
    FIELD_STAMP,
    FIELD_DELETED,
    FIELD_PACKED,
    FIELD_BYTES,
    /* Inside "response". */
    FIELD_STATUS_CODE,
    FIELD_STATUS,
    FIELD_RESULT,
    FIELD_SIZE,
    /* Inside "_c". */
    FIELD_NSPATH,
    FIELD_DELETE_LOGS,
    FIELD_COUNT
};

struct fields {
    struct span of[FIELD_COUNT]; /* a null counts as absent */
    enum field repeated;         /* one that came twice, or FIELD_COUNT */
    bool spaced;                 /* some value has white space between its tokens */
};

static inline bool is_valid_json(struct span text)
{
    actstore_error *error = json_validate(text, NULL);
    bool valid = !error;
    actstore_error_free(error);
    return valid;
}

/* Such as "start" or "response.size". Static. */
const char *field_label(enum field field);
/* Whether `name` is one of a record's own fields, and not one that a store adds. */
bool is_record_field(struct span name);
/* False if there is no sound object at the cursor. */
bool fields_scan(struct json_cursor *cursor, struct fields *fields);

struct annotation {
    struct span key; /* without its quotes */
    struct span value;
};

/* Takes the next element of an array that the cursor has entered. What it lacks is absent. */
bool annotations_next(struct json_cursor *cursor, struct annotation *annotation);

/* Epoch milliseconds or ISO-8601, from 0 to below FOREVER_MS. */
bool read_time(struct span value, int64_t *time_ms);
/* OpenWhisk's words for the status codes 0 to 3. */
#define STATUS_CODE_COUNT 4
extern const char *const status_texts[STATUS_CODE_COUNT];

/* Whether "entityType" says that it is something other than an activation. */
bool fields_are_foreign(const struct fields *fields);
/* Reads the id, the times and the status, or fails with ACTSTORE_INVALID, and copies the rest. */
actstore_error *record_build(const struct fields *fields, struct record **out);
/* Checks what record_build does not: that nothing is missing, and the types and names. */
actstore_error *fields_check(const struct fields *fields);
