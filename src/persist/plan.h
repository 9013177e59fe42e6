/* What a persister is asked to do. */
#pragma once

#include "persist/sink.h"
#include "persist/source.h"

#define TOPIC_MAX_LENGTH 249

struct plan {
    const struct source_type *source;
    char *address; /* NULL, or where the source is: Kafka's brokers */
    char *topic;   /* NULL, or the name under which the source's position is kept */
    const struct sink_type *sink;
    char *location; /* NULL, or where the sink is: an archive's folder */
    bool until_idle;
};

/* Fills a zeroed plan, which needs plan_free also after a failure. */
actstore_error *plan_parse(const char *source, const char *sink, struct plan *plan);
/* Adapts a parsed plan to a handle whose view follows the change feed by itself. */
actstore_error *plan_for_local_view(struct plan *plan);
/* For an archive that is named with or without "archive:", or NULL: leaves only its location. */
actstore_error *plan_archive_location(const char **archive);
void plan_free(struct plan *plan);
