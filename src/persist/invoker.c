#include "persist/invoker.h"

#define TOPIC_WORD "completed"
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Any prefix, the word, and a controller's id, such as "0" or "controller0". */
static bool is_invokers_topic(const char *topic)
{
    char last = topic[strlen(topic) - 1];
    for (const char *at = topic; (at = strstr(at, TOPIC_WORD)); at++) {
        if (!at[strspn(at, ID_CHARACTERS)]) {
            return last >= '0' && last <= '9';
        }
    }
    return false;
}

static bool has_logs(const struct record *record)
{
    struct json_cursor cursor = json_cursor_of(record->logs);
    return json_enter(&cursor, '[') && json_next_element(&cursor);
}

bool invoker_may_have_sent(const struct record *record, const char *topic)
{
    return record->message != MESSAGE_NONE && !has_logs(record) &&
           (record->message == MESSAGE_COMBINED || !topic || is_invokers_topic(topic));
}

actstore_error *invoker_check_store(const struct mux *mux, const struct tier *primary,
                                    const struct record *record)
{
    struct policy policy = mux_facts(mux).policy;
    /* OpenWhisk cannot write a SQLite file. */
    if (!primary->has.other_writers || policy.writers == WRITERS_ACTSTORE || policy.unshared) {
        return NULL;
    }
    return error_new(ACTSTORE_INVALID,
                     "%s/%s is in an invoker's message, which has no logs; storing it could keep "
                     "OpenWhisk from storing the whole record. If OpenWhisk does not write this "
                     "store, run `actstore init -X writers=actstore`, or give the message's "
                     "\"response\" alone",
                     record->ns, record->id);
}
