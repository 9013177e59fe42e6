#include "backend/sqlite/database.h"

#include "backend/sqlite/connections.h"
#include "backend/sqlite/failure.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    OPEN_RETRY_MS = 8
};

actstore_error *database_execute(struct database *database, const char *sql)
{
    return failure_of_sqlite(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

/* SQLite would make the file readable by everyone. Its -wal and -shm files copy this mode. */
static actstore_error *create_private_file(struct database *database)
{
    /* Closing a descriptor drops the process's locks on that file, so no other handle may get as
     * far as locking it in between. */
    static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&creating);
    struct stat file = {0};
    int number = stat(database->path, &file) == 0 ? 0 : errno;
    bool missing = number == ENOENT;
    bool must_exist = database->runtime->settings->sqlite_must_exist;
    if (missing && !must_exist) {
        int fd;
        do {
            fd = open(database->path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
        } while (fd < 0 && errno == EINTR);
        number = fd >= 0 && close(fd) == 0 ? 0 : errno;
    } else if (number == 0 && !S_ISREG(file.st_mode)) {
        number = S_ISDIR(file.st_mode) ? EISDIR : ENOENT;
    }
    pthread_mutex_unlock(&creating);
    if (missing && must_exist) {
        return failure_in_file(
            database,
            error_new(
                ACTSTORE_SETUP,
                "does not exist; put a record first, or set \"connection\" to another store"));
    }
    if (number != 0) {
        return failure_of_system(database, number);
    }
    if (missing) {
        runtime_log(database->runtime, ACTSTORE_LOG_INFO, "created the SQLite file \"%s\"",
                    database->path);
    }
    /* SQLite takes a file of one byte for an empty one, and would overwrite it. */
    return file.st_size == 1 ? failure_of_sqlite(database, SQLITE_NOTADB) : NULL;
}

static actstore_error *open_connection(struct database *database)
{
    bool in_memory = strcmp(database->path, ":memory:") == 0;
    actstore_error *error = in_memory ? NULL : create_private_file(database);
    if (error) {
        return error;
    }
    /* The "./" keeps a name that begins with "file:" from being read as a URI. */
    struct buffer name = {0};
    buffer_printf(&name, "%s%s", in_memory || database->path[0] == '/' ? "" : "./", database->path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
    int code =
        name.failed ? SQLITE_NOMEM : sqlite3_open_v2(name.data, &database->connection, flags, NULL);
    error = failure_of_sqlite(database, code);
    if (!error) {
        connections_add(database);
    }
    buffer_free(&name);
    return error;
}

static actstore_error *check_owner(int application_id, int format)
{
    if (application_id == LOCAL_VIEW_APPLICATION_ID) {
        return error_new(ACTSTORE_SETUP,
                         "this is a local view, not a store; it was left as it is. Give it as "
                         "\"view.connection\", and set \"connection\" to its Cosmos DB account");
    }
    if (application_id != APPLICATION_ID || format < 1) {
        return error_new(ACTSTORE_SETUP, "this is another program's database; it was left as it "
                                         "is. Set \"connection\" to another path");
    }
    if (format > SCHEMA_VERSION) {
        return error_new(ACTSTORE_SETUP,
                         "it has format %d, and this version of actstore knows "
                         "only format %d; upgrade actstore",
                         format, SCHEMA_VERSION);
    }
    return NULL;
}

/* Refuses a database that is neither blank nor a store of this format. */
static actstore_error *identify(struct database *database, bool *blank)
{
    static const char sql[] = "SELECT application_id, user_version, "
                              "(SELECT count(*) FROM sqlite_schema) "
                              "FROM pragma_application_id, pragma_user_version";
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL);
    code = code == SQLITE_OK ? sqlite3_step(statement) : code;
    actstore_error *error = NULL;
    if (code == SQLITE_ROW) {
        int application_id = sqlite3_column_int(statement, 0);
        int format = sqlite3_column_int(statement, 1);
        *blank = application_id == 0 && format == 0 && sqlite3_column_int(statement, 2) == 0;
        error = *blank ? NULL : failure_in_file(database, check_owner(application_id, format));
    } else {
        error = failure_of_sqlite(database, code);
    }
    sqlite3_finalize(statement);
    return error;
}

static actstore_error *create_tables(struct database *database)
{
    bool blank = false;
    actstore_error *error = database_execute(database, "BEGIN IMMEDIATE");
    /* Another process may have got there first. */
    error = error ? error : identify(database, &blank);
    if (!error && blank) {
        struct buffer sql = {0};
        buffer_printf(&sql, "%s PRAGMA application_id = %d; PRAGMA user_version = %d", schema_sql,
                      APPLICATION_ID, SCHEMA_VERSION);
        error = sql.failed ? error_no_memory() : database_execute(database, sql.data);
        buffer_free(&sql);
    }
    error = error ? error : database_execute(database, "COMMIT");
    if (error) {
        actstore_error_free(database_execute(database, "ROLLBACK"));
    }
    return error;
}

actstore_error *database_prepare(struct database *database)
{
    int code = SQLITE_OK;
    for (int tier = 0; tier < TIER_COUNT; tier++) {
        sqlite3_stmt **statements = database->tiers[tier].statements;
        int count = database->primary && tier == TIER_VIEW ? STATEMENT_COUNT : SQL_INGEST;
        for (int i = 0; i < count && code == SQLITE_OK; i++) {
            sqlite3_finalize(statements[i]);
            code = sqlite3_prepare_v3(database->connection, statement_sql[tier][i], -1,
                                      SQLITE_PREPARE_PERSISTENT, &statements[i], NULL);
        }
    }
    return failure_of_sqlite(database, code);
}

static actstore_error *make_ready(struct database *database)
{
    bool blank = false;
    actstore_error *error = identify(database, &blank);
    error = error ? error : database_execute(database, CONNECTION_SQL);
    /* Also for a store that exists: a copy made by VACUUM INTO has lost the mode. */
    if (!error && !sqlite3_db_readonly(database->connection, "main")) {
        error = database_execute(database, "PRAGMA journal_mode = WAL");
    }
    if (!error && blank) {
        error = create_tables(database);
    }
    return error ? error : database_prepare(database);
}

/* SQLite's own checkpoints let other writers carry on, and under several busy ones the log would
 * never start over. This kind holds them off. If it fails, the next commit tries again. */
static int checkpoint_long_log(void *user, sqlite3 *connection, const char *name, int pages)
{
    (void)user;
    if (pages >= CHECKPOINT_PAGES) {
        sqlite3_wal_checkpoint_v2(connection, name, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
    }
    return SQLITE_OK;
}

static actstore_error *connect_file(struct database *database)
{
    actstore_error *error = open_connection(database);
    if (error) {
        return error;
    }
    sqlite3_wal_hook(database->connection, checkpoint_long_log, NULL);
    /* A busy handler would not do: SQLite skips it when two processes both switch to WAL. */
    int64_t until_tick = clock_tick() + database->runtime->settings->timeout_ms;
    while (error_is(error = make_ready(database), ACTSTORE_BUSY) && clock_tick() < until_tick) {
        actstore_error_free(error);
        forks_hold(false);
        sqlite3_sleep((int)jitter_ms(1, OPEN_RETRY_MS, runtime_random(database->runtime)));
        forks_hold(true);
    }
    return error;
}

actstore_error *database_connect(struct database *database)
{
    if (database->primary) {
        return view_file_open(database);
    }
    bool held = forks_hold(true);
    actstore_error *error = connect_file(database);
    forks_hold(held);
    return error;
}

void database_disconnect(struct database *database)
{
    if (database->primary) {
        view_file_close(database);
        return;
    }
    bool held = forks_hold(true);
    connections_close(database);
    forks_hold(held);
}
