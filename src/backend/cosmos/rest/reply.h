/* What the service answered. Spans are lent from the exchange. */
#pragma once

#include "base/json.h"

enum {
    SUBSTATUS_WRITE_FORBIDDEN = 3,
    SUBSTATUS_CONTAINER_RECREATED = 1000, /* with 410 */
    SUBSTATUS_WRONG_PARTITION_KEY = 1001, /* with 400 */
    SUBSTATUS_BEHIND_SESSION = 1002,      /* with 404 */
    SUBSTATUS_RANGE_GONE = 1002,          /* with 410 */
    SUBSTATUS_NO_OWNER = 1003,
    SUBSTATUS_REGION_REMOVED = 1008, /* with 403 */
    SUBSTATUS_BEING_CREATED = 1013,  /* with 404 */
    SUBSTATUS_PARTITION_FULL = 1014,
    SUBSTATUS_OTHER_CONTAINER = 1024, /* with 400: not the one that the request named by its id */
    SUBSTATUS_KEYS_DISABLED = 5202,   /* with 401 */
    SUBSTATUS_NOT_FOR_ENTRA_ID = 5300,
    SUBSTATUS_NO_ROLE = 5301,
    SUBSTATUS_NO_DATA_ROLE = 5302
};

struct reply {
    int status;
    int64_t substatus;
    int64_t retry_after_ms;
    double charge;
    /* Empty if the header is missing. Printable, so safe to send back. */
    struct span date, etag, continuation, session, range_id;
    struct span owner_id; /* of documents or ranges: their container's resource id */
    int64_t date_ms;      /* `date` in epoch ms, or 0. Set by the request, which has it cached. */
    struct span body;
};

/* ACTSTORE_CORRUPT if one of the headers above is damaged. */
actstore_error *reply_parse(int status, struct span headers, struct span body, struct reply *out);
/* Steps into the array that is member `name` of the body. Read on with json_next_element. */
bool reply_enter(const struct reply *reply, const char *name, struct json_cursor *cursor);
/* Passes over the remaining members of the object that the cursor is in. False if it is damaged. */
bool reply_leave(struct json_cursor *cursor);
/* `what` is the part of a reply that makes no sense. */
actstore_error *reply_damaged(const char *what);
