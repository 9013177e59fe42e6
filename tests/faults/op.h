/* The life of one operation on a handle, and what is demanded of every kind: one callback, by its
 * deadline, and a failure only for cause. */
#pragma once

#include "faults/run.h"

enum needs {
    NEEDS_PRIMARY,
    NEEDS_BOTH
};

struct op {
    const char *name;
    enum needs needs;
    bool untimed;
    bool may_be_refused; /* `done` judges ACTSTORE_INVALID */
    /* Borrows the result, which is NULL after a failure. */
    void (*done)(struct op *op, actstore_status status, const actstore_result *result);
    struct client *client;
    void *actor;
    struct entry *entry;
    int variant;
    int32_t part;
    struct question question;
    bool is_poll;
    int64_t earliest_instant_ms; /* of a poll: what the handle had shown when it was asked */

    /* Filled by op.c. */
    struct run *run;
    int client_id;
    int64_t asked_ms;
    int64_t answered_ms;
    uint64_t primary_queries; /* that the handle had sent when it was asked */
    struct vantage vantage;   /* of a fresh answer, once it has come */
    actstore_ticket ticket;
    bool submitted;
    bool cancelled;
    struct op *earlier;
};

/* An operation is made, passed to an _async call as OP_REPLY(op), and then to op_submitted. */
struct op *op_new(struct run *run, struct op draft);
void op_callback(actstore_status status, actstore_result *result, actstore_error *error,
                 void *user);
#define OP_REPLY(op) op_callback, (op), &(op)->ticket, NULL
void op_submitted(struct op *op, actstore_status status);
void ops_free(struct run *run);

/* Of a fresh answer that has just come to this operation's handle, if asked at `asked_ms`. */
struct vantage op_vantage(const struct op *op, int64_t asked_ms);
/* The earliest instant that a poll asked at `asked_ms` may show; FOREVER_MS if it must be fresh. */
int64_t op_oldest_instant_ms(const struct op *op, int64_t asked_ms);
/* When the handle was last kept from the primary, or may have been. */
int64_t op_primary_troubled_until_ms(const struct op *op);
void op_describe(const struct op *op, struct buffer *out);
