/* Holds each outcome against the model, and ends the run at the first broken promise. */
#pragma once

#include "faults/run.h"

/* Returns the last record of the page, or NULL. */
const struct entry *check_list(const struct op *op, const actstore_result *result);
void check_count(const struct op *op, const actstore_result *result);
void check_get(const struct op *op, actstore_status status, const actstore_result *result);
/* Returns the record that a listed or delivered item is, having compared its values. */
struct entry *check_item(const struct op *op, struct span item);

/* These two also tell the model. */
void check_put(const struct op *op, actstore_status status);
void check_delete(const struct op *op, actstore_status status);

/* Of actstore_check: it may only find what is half done. */
void check_findings(const struct op *op, const actstore_result *result);
/* Looks into the simulator for every record that must be there. */
void check_nothing_lost(struct run *run);
