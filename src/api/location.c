/* Which store the setting "connection" names. */
#include "api/handle.h"
#include "backend/cosmos/rest/connection.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Any part of a connection string counts, so that a key never becomes a file's name. */
static bool names_cosmos(const char *connection)
{
    return strcasestr(connection, "AccountEndpoint") || strcasestr(connection, "AccountKey") ||
           strstr(connection, "://") || (strlen(connection) == 88 && strstr(connection, "=="));
}

bool config_names_cosmos(const actstore_config *config)
{
    return names_cosmos(config->settings.connection);
}

/* A service's working directory is easily forgotten, so the path is given in full. */
static void describe_sqlite(const char *path, char *out, size_t size)
{
    char folder[PATH_MAX];
    if (strcmp(path, ":memory:") == 0) {
        snprintf(out, size, "SQLite in memory");
    } else if (path[0] != '/' && getcwd(folder, sizeof folder)) {
        snprintf(out, size, "the SQLite file %s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
    } else {
        snprintf(out, size, "the SQLite file %s", path);
    }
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
    actstore_error *error =
        connection_parse(span_of(settings->connection), settings->http_hosts, &connection);
    if (!error && connection.database.data) {
        error = adopt_database(config, connection.database);
    }
    if (!error && connection.unused_part > 0) {
        error = config_warn(config,
                            "part %zu of the connection string is ignored; only AccountEndpoint, "
                            "AccountKey and Database are used",
                            connection.unused_part);
    }
    if (!error && *settings->view_connection) {
        snprintf(config->location, sizeof config->location,
                 "Cosmos DB at %s, database \"%s\", container \"%s\", with its view in ",
                 connection.endpoint.url, settings->database, settings->primary_container);
        size_t length = strlen(config->location);
        describe_sqlite(settings->view_connection, config->location + length,
                        sizeof config->location - length);
    } else if (!error) {
        snprintf(config->location, sizeof config->location,
                 "Cosmos DB at %s, database \"%s\", containers \"%s\" and \"%s\"",
                 connection.endpoint.url, settings->database, settings->primary_container,
                 settings->view_container);
    }
    return error;
}

actstore_error *config_locate(actstore_config *config)
{
    const struct settings *settings = &config->settings;
    actstore_error *error = NULL;
    if (names_cosmos(settings->view_connection)) {
        error = error_new(ACTSTORE_INVALID, "view.connection must be a SQLite path or :memory:; "
                                            "a view in Cosmos DB is named by view.container");
    } else if (config_names_cosmos(config)) {
        error = locate_cosmos(config);
    } else if (*settings->view_connection) {
        error = error_new(
            ACTSTORE_INVALID,
            "view.connection is a local view of Cosmos DB, but "
            "connection names a SQLite store; set connection to the account's connection string");
    } else {
        describe_sqlite(settings->connection, config->location, sizeof config->location);
    }
    message_sanitize(config->location);
    return error;
}

const char *actstore_location(const actstore_store *store)
{
    return store ? store->config->location : "";
}
