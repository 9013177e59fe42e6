/* Tests what actstore assumes of Cosmos DB against a real account, and measures what an estimate of
 * its bill needs. docs/reference/doctor.md describes the checks and the report. */
#pragma once

#include "backend/tier.h"

struct doctor {
    struct call call;    /* succeeds whatever the checks find */
    struct tier **tiers; /* of Cosmos DB */
    bool writes;
    bool records;
    struct buffer *report; /* out: JSON */
    uint64_t failures;     /* out */
};

void doctor_start(struct doctor *doctor);
