/* Which store the setting "connection" names. */
#include "api/handle.h"
#include "backend/cosmos/rest/connection.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Any part of a connection string counts, so that a key never becomes a file's name. */
bool config_names_cosmos(const actstore_config *config)
{
    const char *connection = config->settings.connection;
    return strcasestr(connection, "AccountEndpoint") || strcasestr(connection, "AccountKey") ||
           strstr(connection, "://") || (strlen(connection) == 88 && strstr(connection, "=="));
}

static actstore_error *adopt_database(actstore_config *config, struct span database)
{
    if (config->database_is_set && !span_is(database, config->settings.database)) {
        return error_new(ACTSTORE_INVALID, "Database in the connection string and the setting "
                                           "'database' differ; give only one");
    }
    char *name = strndup(database.data, database.length);
    actstore_error *error = name ? config_set(config, "database", name) : error_no_memory();
    free(name);
    return error_context(error, "Database in the connection string");
}

static actstore_error *locate_cosmos(actstore_config *config)
{
    const struct settings *settings = &config->settings;
    struct connection connection;
    actstore_error *error = connection_parse(span_of(settings->connection), &connection);
    if (!error && connection.database.data) {
        error = adopt_database(config, connection.database);
    }
    if (!error && connection.unused_part > 0) {
        error = config_warn(config,
                            "part %zu of the connection string is ignored; only AccountEndpoint, "
                            "AccountKey and Database are used",
                            connection.unused_part);
    }
    if (!error) {
        snprintf(config->location, sizeof config->location,
                 "Cosmos DB at %s, database \"%s\", containers \"%s\" and \"%s\"",
                 connection.endpoint.url, settings->database, settings->primary_container,
                 settings->view_container);
    }
    return error;
}

/* A service's working directory is easily forgotten, so the path is given in full. */
static void locate_sqlite(actstore_config *config)
{
    const char *path = config->settings.connection;
    char folder[PATH_MAX];
    if (strcmp(path, ":memory:") == 0) {
        snprintf(config->location, sizeof config->location, "SQLite in memory");
    } else if (path[0] != '/' && getcwd(folder, sizeof folder)) {
        snprintf(config->location, sizeof config->location, "the SQLite file %s/%s",
                 strcmp(folder, "/") == 0 ? "" : folder, path);
    } else {
        snprintf(config->location, sizeof config->location, "the SQLite file %s", path);
    }
}

actstore_error *config_locate(actstore_config *config)
{
    actstore_error *error = NULL;
    if (config_names_cosmos(config)) {
        error = locate_cosmos(config);
    } else {
        locate_sqlite(config);
    }
    message_sanitize(config->location);
    return error;
}

const char *actstore_location(const actstore_store *store)
{
    return store ? store->config->location : "";
}
