/* What a persister is asked to do. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum sink {
    SINK_VIEW,
    SINK_PRIMARY,
    SINK_BOTH,
    SINK_ARCHIVE
};

struct plan {
    char *brokers; /* NULL, like `topic`, for the change feed */
    char *topic;
    enum sink sink;
    char *folder; /* of an archive */
    bool until_idle;
};

/* Fills a zeroed plan, which needs plan_free also after a failure. */
actstore_error *plan_parse(const char *source, const char *sink, struct plan *plan);
void plan_free(struct plan *plan);
const char *sink_name(enum sink sink);
