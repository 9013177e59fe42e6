/* Holds each outcome against the model, and ends the run at the first broken promise. */
#pragma once

#include "faults/kafka.h"
#include "faults/op.h"

/* ---- check_records.c: values ---- */

struct found_record {
    struct entry *entry;
    int variant; /* ANY in a summary */
};

/* Compares a whole record, or a summary, with what was put. `op` may be NULL. */
struct found_record check_record(struct run *run, const struct op *op, struct span json,
                                 bool whole);
/* Likewise for two of its members. The first returns the variant. */
int check_response(struct run *run, const struct op *op, const struct entry *entry,
                   struct span response);
void check_logs(struct run *run, const struct op *op, const struct entry *entry, struct span logs);
/* Returns the version that the answer shows, which must be one that it may show. */
struct version *check_visible(const struct op *op, struct found_record found,
                              const struct vantage *vantage);

/* ---- check_reads.c ---- */

/* Returns the last record of the page, or NULL. */
const struct entry *check_list(const struct op *op, const actstore_result *result);
void check_count(const struct op *op, const actstore_result *result);
void check_get(const struct op *op, actstore_status status, const actstore_result *result);
/* Counts why an answer came from where it did. */
void count_reason(struct run *run, const actstore_result *result);

/* ---- check_followers.c ---- */

/* `result` is NULL after a failure. */
void check_follow(struct follower_state *follower, const struct op *op,
                  const actstore_result *result);

/* ---- check_writes.c. These also tell the model. ---- */

void check_put(const struct op *op, actstore_status status);
void check_delete(const struct op *op, actstore_status status);
/* For a message that a Kafka persister has committed. If retention has `dropped` it, the commit
 * acknowledges nothing. False if it should have been stored and is
 * not. */
bool check_consumed(struct run *run, const struct produced *message, bool dropped);
