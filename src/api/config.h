#pragma once

#include "base/settings.h"

struct actstore_config {
    struct settings settings;
};

actstore_error *config_copy(const actstore_config *config, actstore_config **out);
/* Whether "connection" is a Cosmos DB connection string, as opposed to a path. */
bool config_names_cosmos(const actstore_config *config);
