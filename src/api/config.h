#pragma once

#include "io/settings.h"

#include <limits.h>

struct actstore_config {
    struct settings settings;
    bool database_is_set;
    actstore_queue *queue;
    uint32_t queued_kinds;
    struct buffer warnings;      /* each ends with a NUL; they are logged when a store is opened */
    char location[2 * PATH_MAX]; /* in a store's own copy: what actstore_location lends */
};

actstore_error *config_set(actstore_config *config, const char *key, const char *value);
/* Fails only without memory. */
actstore_error *config_warn(actstore_config *config, const char *format, ...) PRINTF_LIKE(2, 3);
/* Makes a store's own copy, applies config_locate to it, and logs the warnings. */
actstore_error *config_copy(const actstore_config *config, actstore_config **out);

/* ---- location.c ---- */

/* Whether "connection" is a Cosmos DB connection string, as opposed to a path. */
bool config_names_cosmos(const actstore_config *config);
/* Applies what the connection string says about other settings, and fills in `location`. */
actstore_error *config_locate(actstore_config *config);
