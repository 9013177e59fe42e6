/* The public API as tests like to call it. Each function fails the test on an unexpected error. */
#pragma once

#include "base/buffer.h"
#include "record/record.h"
#include "support/check.h"

/* A made-up activation. Its id is `number` in hexadecimal. */
struct activation {
    const char *ns;   /* NULL for "guest" */
    const char *path; /* NULL for "NS/hello"; its last part is the name */
    uint64_t number;
    int64_t start_ms;
    int status_code;
    const char *result;     /* JSON; NULL for a small object */
    size_t log_bytes;       /* 720 makes a document of about 1 KB */
    const char *logs;       /* JSON, in place of those bytes */
    uint64_t cause;         /* 0, or the number of its parent */
    int64_t duration_ms;    /* 0 for 5; -1 makes it a trigger */
    const char *annotation; /* NULL, or one more, as JSON */
};

#define SEQUENCE "{\"key\":\"kind\",\"value\":\"sequence\"}"

/* Returns `id`. */
const char *activation_id(uint64_t number, char id[ACTIVATION_ID_SIZE]);
/* Appends the stored form, on one line. */
void activation_render(struct activation activation, struct buffer *out);

/* `settings` and `terms` below are "key=value" pairs between blanks, such as "limit=1 since=5m". */
void config_apply(actstore_config *config, const char *settings);
actstore_config *config_of(const char *connection, const char *settings);
actstore_store *open_store(const char *connection, const char *settings);
actstore_query *query_of(const char *ns, const char *terms);

/* These return the error, for assert_ok or assert_fails. */
actstore_error *try_init(actstore_store *store);
actstore_error *try_put(actstore_store *store, struct activation activation);
actstore_error *try_get(actstore_store *store, const char *ns, uint64_t number);
actstore_error *try_delete(actstore_store *store, const char *ns, uint64_t number);

/* An answer, reduced to what tests compare. */
struct answer {
    char numbers[2048]; /* of the records in order, such as "3 2 1"; cut if there are many */
    uint64_t count;
    char reason[32];
    char cursor[64];
    int32_t more;
    uint64_t view_queries;
    uint64_t primary_queries;
};

/* Frees the result. */
struct answer answer_of(actstore_result *result);
struct answer ask_list(actstore_store *store, const char *ns, const char *terms, ...)
    PRINTF_LIKE(3, 4);
struct answer ask_count(actstore_store *store, const char *ns, const char *terms, ...)
    PRINTF_LIKE(3, 4);
struct answer ask_stream(actstore_stream *stream);
/* Takes batches until one says that there are no more, and adds them up. */
struct answer ask_to_the_end(actstore_stream *stream);
/* `numbers` shows the tree, as in "1(2 3?(4))", where "?" marks a member that is not stored. */
struct answer ask_tree(actstore_store *store, const char *ns, uint64_t number);

#define assert_numbers(given, expected)                                                            \
    do {                                                                                           \
        struct answer checked = (given);                                                           \
        assert_string_equal(checked.numbers, expected);                                            \
    } while (0)

#define assert_answer(given, expected, why)                                                        \
    do {                                                                                           \
        struct answer checked = (given);                                                           \
        assert_string_equal(checked.numbers, expected);                                            \
        assert_string_equal(checked.reason, why);                                                  \
    } while (0)
