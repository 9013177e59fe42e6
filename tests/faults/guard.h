/* When init must refuse a change that was not confirmed, and when it may. */
#pragma once

#include "faults/op.h"

/* For an init that asked for what the run's operator_state says. */
void guard_check(const struct op *op, actstore_status status);
