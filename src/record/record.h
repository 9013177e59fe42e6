/* One activation, kept as bytes and sliced by span. Immutable once built. Its reference count is
 * not atomic: a record is handed from one thread to another, never shared. */
#pragma once

#include "base/json.h"

#define RECORD_MAX_BYTES ((size_t)16 << 20)
#define ACTIVATION_ID_SIZE 33
#define NAME_SIZE 257
/* "namespace/package/name" */
#define NSPATH_SIZE (3 * NAME_SIZE)

/* The Kafka message, if any, that a record was taken out of. */
enum message {
    MESSAGE_NONE,
    MESSAGE_RESULT,
    MESSAGE_COMBINED /* a result and a completion, which names the invoker that sent it */
};

struct record {
    size_t references;
    size_t size; /* of the text that it holds */

    /* Decoded, and NUL-terminated. */
    const char *ns;
    const char *nspath; /* what the name filter matches: OpenWhisk's _c.nspath */
    char id[ACTIVATION_ID_SIZE];

    int64_t start_ms;
    int64_t end_ms;     /* 0 for a trigger */
    int64_t updated_ms; /* 0 if it came without */
    int status_code;
    bool is_sequence;
    struct json_traits traits; /* known only for an imported record */
    enum message message;      /* likewise */

    /* JSON text as it came; absent if the record, or the projection it was read by, has none. */
    struct span name, subject, version, publish, cause, duration, annotations, logs;
    struct span result, result_size;
    /* Members "_packed" and "_bytes", which only a shortened record has. */
    struct span packed, packed_bytes;
};

/* Checks a record that a user gave, in any form of docs/reference/records.md. Succeeds with *out
 * NULL for a message of a known kind that carries no record, such as a Kafka completion. */
actstore_error *record_import(struct span json, struct record **out);

/* Finds the traits of the stored form by the strict pass. ACTSTORE_TOO_LARGE past the limits. */
actstore_error *record_measure(const struct record *record, struct json_traits *traits);

/* A stored document's own members, lent from the text that it was loaded from. */
struct document_fields {
    struct span id;     /* "id" */
    struct span ts;     /* "_ts" */
    struct span stamp;  /* "_w" */
    struct span packed; /* "_packed", which a tombstone may keep */
    bool deleted;       /* "_deleted" */
    bool foreign;       /* "entityType" is not "activation" */
};

/* Reads the stored-form object at the cursor in one fast pass, copying what it keeps. Members may
 * be missing, as in a projection. *out is NULL for what is no live record: a tombstone, an object
 * without "activationId", or one of another "entityType". ACTSTORE_CORRUPT if it is damaged.
 * `fields` may be NULL. */
actstore_error *record_load(struct json_cursor *cursor, struct record **out,
                            struct document_fields *fields);

/* Lends the values of the first annotations "path" and "kind"; absent where there is none. */
void annotations_find_origin(struct span annotations, struct span *path, struct span *kind);

/* The value of the first annotation with this key; absent if there is none. */
struct span record_annotation(const struct record *record, const char *key);
/* "action" or "package/action", as the name filter takes it. */
static inline const char *record_action(const struct record *record)
{
    const char *slash = strchr(record->nspath, '/');
    return slash ? slash + 1 : record->nspath;
}

/* Decodes the id of the record's parent. False if it names none. */
bool record_cause(const struct record *record, char out[ACTIVATION_ID_SIZE]);
/* As the whole record shows it, which for a sequence is the sum of its steps. -1 for a trigger. */
int64_t record_duration_ms(const struct record *record);

/* Makes a record of a draft, whose text may lie anywhere, and is compacted if it is `spaced`. */
actstore_error *record_copy(struct record *draft, struct record **out);

/* Both accept NULL. */
struct record *record_retain(struct record *record);
void record_release(struct record *record);

enum record_form {
    FORM_STORED, /* with "_packed" and "_bytes", if it has them */
    FORM_EXTENDED,
    FORM_SUMMARY,
    FORM_RESULT,
    FORM_LOGS
};

/* Appends one compact JSON object. */
void record_render(const struct record *record, enum record_form form, struct buffer *out);
/* Appends the members of the stored form, without braces, for a store that adds its own. */
void record_render_members(const struct record *record, struct buffer *out);
/* Compares the values of the stored forms. A missing duration equals the one that get shows. */
actstore_error *record_equal(const struct record *a, const struct record *b, bool *equal);
/* Judges a put whose key is taken. NULL if `given` repeats `stored`: they are equal, but for a
 * response.size that one of them lacks. Otherwise ACTSTORE_CONFLICT, which names a field that
 * differs. `stored` is NULL if the key holds something that cannot be read. */
actstore_error *record_check_repeat(const struct record *given, const struct record *stored);

/* OpenWhisk's rules for names and ids. `what` names the thing in the error. */
actstore_error *check_entity_name(const char *what, struct span name);
actstore_error *check_activation_id(struct span id);
bool is_activation_id(struct span id);
