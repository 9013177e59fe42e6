#include "backend/sqlite/view_file.h"

#include "backend/sqlite/connections.h"
#include "backend/sqlite/failure.h"
#include "base/fork.h"
#include "io/worker.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK "This file is a local view of actstore."
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

enum {
    OPEN_FLAGS = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE,
    /* The only row of the first table ends where the second page does. */
    MARK_OFFSET = 2 * CHECKED_PAGE_BYTES - CHECKSUM_BYTES - (sizeof MARK - 1),
    LOG_PAGES = 1000,
    RETRY_MS = 250,
    LOCK_TRIES = 1000, /* a millisecond apart */
    SLOW_TO_FREE_BYTES = 32 << 20
};

/* The start of a SQLite file. Its numbers are big-endian. */
struct header {
    char magic[16];
    char unused[44];
    uint32_t version;
    uint32_t unused_too;
    uint32_t application_id;
};

enum content {
    CONTENT_NOTHING,
    CONTENT_USABLE,
    CONTENT_OUTDATED,
    CONTENT_DAMAGED,
    CONTENT_STORE,
    CONTENT_OTHER_DATABASE,
    CONTENT_UNKNOWN
};

static bool is_in_memory(const struct view_file *file)
{
    return file->path[0] == '\0';
}

static ino_t inode_at(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool is_damaged(const struct view_file *file)
{
    return file->is_damaged || file->checksums.found_damage;
}

/* ---- What is at the path ---- */

static enum content content_of(const struct view_file *file, const struct header *header,
                               bool is_marked)
{
    bool is_database = memcmp(header->magic, "SQLite format 3", sizeof header->magic) == 0;
    if (is_database && ntohl(header->application_id) == LOCAL_VIEW_APPLICATION_ID) {
        return ntohl(header->version) == (uint32_t)file->version ? CONTENT_USABLE
                                                                 : CONTENT_OUTDATED;
    }
    if (is_database && ntohl(header->application_id) == APPLICATION_ID) {
        return CONTENT_STORE;
    }
    return is_marked ? CONTENT_DAMAGED : is_database ? CONTENT_OTHER_DATABASE : CONTENT_UNKNOWN;
}

static int read_at(sqlite3_file *raw, void *out, int length, int offset)
{
    int code = raw->pMethods->xRead(raw, out, length, offset);
    return code == SQLITE_IOERR_SHORT_READ ? SQLITE_OK : code;
}

/* Closing a descriptor of our own would drop the locks that other handles in this process hold on
 * the file. So this borrows the descriptor of a connection that runs no statement. */
static actstore_error *inspect(struct database *database, enum content *content)
{
    const struct view_file *file = database->view_file;
    struct stat status;
    *content = CONTENT_NOTHING;
    if (stat(file->path, &status) != 0) {
        return errno == ENOENT ? NULL : failure_of_system(database, errno);
    }
    if (!S_ISREG(status.st_mode)) {
        return failure_of_system(database, S_ISDIR(status.st_mode) ? EISDIR : ENOENT);
    }
    sqlite3 *connection = NULL;
    sqlite3_file *raw = NULL;
    struct header header = {0};
    char mark[sizeof MARK] = "";
    int code = sqlite3_open_v2(file->path, &connection, SQLITE_OPEN_READONLY, NULL);
    code = code ? code : sqlite3_file_control(connection, NULL, SQLITE_FCNTL_FILE_POINTER, &raw);
    code = code ? code : read_at(raw, &header, sizeof header, 0);
    code = code ? code : read_at(raw, mark, sizeof mark - 1, MARK_OFFSET);
    actstore_error *error = failure_of_sqlite(database, code);
    sqlite3_close(connection);
    if (status.st_size > 0) {
        *content = content_of(file, &header, strcmp(mark, MARK) == 0);
    }
    return error;
}

static actstore_error *refuse(const struct database *database, enum content content)
{
    const char *what = content == CONTENT_STORE            ? "a store of its own"
                       : content == CONTENT_OTHER_DATABASE ? "a database, but no local view"
                                                           : "not a local view";
    return failure_in_file(
        database, error_new(ACTSTORE_SETUP,
                            "this is %s; it was left as it is. Set \"view.connection\" to another "
                            "path",
                            what));
}

/* ---- Connecting ---- */

static void *close_pin(void *pin)
{
    close(*(int *)pin);
    free(pin);
    return NULL;
}

/* Whoever lets go of a deleted file last waits while the kernel frees it. */
static void unpin(int pin)
{
    struct stat status;
    bool is_slow =
        fstat(pin, &status) == 0 && status.st_nlink == 0 && status.st_size > SLOW_TO_FREE_BYTES;
    int *handed_over = is_slow ? malloc(sizeof *handed_over) : NULL;
    if (handed_over) {
        *handed_over = pin;
        discard_in_background(close_pin, handed_over);
    } else {
        close(pin);
    }
}

/* Writes nothing, and leaves the log where it is: that name may belong to a newer file by now. */
static void disconnect(struct database *database)
{
    struct view_file *file = database->view_file;
    int pin = file->pin;
    file->pin = -1;
    if (database->connection) {
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        database->tiers[TIER_VIEW].recreations++;
    }
    connections_close(database);
    if (pin >= 0) {
        unpin(pin);
    }
    file->is_damaged = file->checksums.found_damage = file->is_unwanted = false;
}

/* The log is emptied, and not only marked as copied. Otherwise a crash would have it read again,
 * and if it were damaged, its first frames alone would be laid over newer pages. */
static int checkpoint_long_log(void *user, sqlite3 *connection, const char *name, int pages)
{
    (void)user;
    if (pages >= LOG_PAGES) {
        sqlite3_wal_checkpoint_v2(connection, name, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    }
    return SQLITE_OK;
}

/* Without a journal, so that the header and the mark are in the file itself from the start. */
static actstore_error *create_tables(struct database *database)
{
    int reserved_bytes = CHECKSUM_BYTES;
    sqlite3_file_control(database->connection, NULL, SQLITE_FCNTL_RESERVE_BYTES, &reserved_bytes);
    struct buffer sql = {0};
    buffer_printf(&sql,
                  "PRAGMA page_size = %d; PRAGMA journal_mode = OFF; BEGIN;"
                  "CREATE TABLE mark (text); INSERT INTO mark VALUES ('" MARK "'); %s %s"
                  "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                  CHECKED_PAGE_BYTES, schema_sql, local_schema_sql, LOCAL_VIEW_APPLICATION_ID,
                  database->view_file->version);
    actstore_error *error = sql.failed ? error_no_memory() : database_execute(database, sql.data);
    buffer_free(&sql);
    return error;
}

static actstore_error *connect_to(struct database *database, bool is_new)
{
    struct view_file *file = database->view_file;
    int code =
        is_in_memory(file)
            ? sqlite3_open_v2(":memory:", &database->connection, OPEN_FLAGS, NULL)
            : checksums_open(&file->checksums, file->path, OPEN_FLAGS, &database->connection);
    actstore_error *error = failure_of_sqlite(database, code);
    if (error) {
        return error;
    }
    connections_add(database);
    error = database_execute(database, CONNECTION_SQL "PRAGMA secure_delete = OFF");
    error = error ? error
                  : database_execute(database, file->knows_boot ? "PRAGMA synchronous = OFF"
                                                                : "PRAGMA synchronous = NORMAL");
    error = error || !is_new ? error : create_tables(database);
    /* The read opens the log, which must happen under the folder's lock. */
    error =
        error ? error : database_execute(database, "PRAGMA journal_mode = WAL; SELECT * FROM mark");
    error = error ? error : database_prepare(database);
    sqlite3_wal_hook(database->connection, checkpoint_long_log, NULL);
    return error;
}

static actstore_error *connect_to_file(struct database *database, bool is_new)
{
    struct view_file *file = database->view_file;
    file->pin = open(file->path, O_PATH | O_CLOEXEC);
    if (file->pin < 0) {
        return failure_of_system(database, errno);
    }
    file->inode = inode_at(file->path);
    actstore_error *error = connect_to(database, is_new);
    file->log_inode = inode_at(file->log_path);
    return error;
}

static actstore_error *delete_files(struct database *database)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char path[sizeof database->view_file->log_path];
        snprintf(path, sizeof path, "%s%s", database->view_file->path, suffixes[i]);
        if (unlink(path) != 0 && errno != ENOENT) {
            return failure_of_system(database, errno);
        }
    }
    return NULL;
}

/* SQLite would make the file readable by everyone. Its -wal and -shm files copy this mode, and
 * its owner. That stays the same if root replaces it, or a service would be locked out. */
static actstore_error *replace_file(struct database *database)
{
    struct stat old;
    bool keeps_owner = geteuid() == 0 && stat(database->view_file->path, &old) == 0;
    actstore_error *error = delete_files(database);
    disconnect(database);
    if (error) {
        return error;
    }
    int fd =
        open(database->view_file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0 && keeps_owner) {
        (void)!fchown(fd, old.st_uid, old.st_gid);
    }
    if (fd < 0 || close(fd) != 0) {
        return failure_of_system(database, errno);
    }
    error = connect_to_file(database, true);
    if (error) {
        actstore_error_free(delete_files(database)); /* half of one might not be recognised */
    }
    return error;
}

/* With the folder locked. Sets what was found at the path. */
static actstore_error *reconnect_locked(struct database *database, enum content *content)
{
    struct view_file *file = database->view_file;
    actstore_error *error = inspect(database, content);
    if (error) {
        return error;
    }
    /* Whatever brought us here was wrong with this very file, and nobody has replaced it yet. */
    if (file->pin >= 0 && inode_at(file->path) == file->inode && *content != CONTENT_STORE &&
        *content != CONTENT_OTHER_DATABASE) {
        *content = file->is_unwanted ? CONTENT_NOTHING : CONTENT_DAMAGED;
    }
    if (*content >= CONTENT_STORE) {
        return refuse(database, *content);
    }
    if (*content == CONTENT_USABLE) {
        disconnect(database);
        error = connect_to_file(database, false);
        if (!error || !is_damaged(file)) {
            return error;
        }
        actstore_error_free(error);
        *content = CONTENT_DAMAGED;
    }
    return replace_file(database);
}

static actstore_error *lock_folder(struct database *database, int *folder)
{
    char path[PATH_MAX];
    memcpy(path, database->view_file->path, sizeof path);
    *folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*folder >= 0 && flock(*folder, LOCK_EX | LOCK_NB) == 0) {
        return NULL;
    }
    return errno == EWOULDBLOCK ? failure_of_sqlite(database, SQLITE_BUSY)
                                : failure_of_system(database, errno);
}

static void unlock_folder(int folder)
{
    if (folder >= 0) {
        flock(folder, LOCK_UN); /* a process that is being spawned may have a copy */
        close(folder);
    }
}

static void report(const struct database *database, enum content replaced)
{
    if (replaced == CONTENT_DAMAGED) {
        runtime_log(database->runtime, ACTSTORE_LOG_WARNING,
                    "the local view \"%s\" was damaged, and is rebuilt", database->path);
    } else if (replaced == CONTENT_OUTDATED) {
        runtime_log(database->runtime, ACTSTORE_LOG_INFO,
                    "the local view \"%s\" is from another version of actstore or from before the "
                    "machine last started, and is rebuilt",
                    database->path);
    }
}

static actstore_error *reconnect(struct database *database)
{
    actstore_error *error = NULL;
    enum content content = CONTENT_NOTHING;
    if (is_in_memory(database->view_file)) {
        disconnect(database);
        error = connect_to(database, true);
    } else {
        int folder = -1;
        error = lock_folder(database, &folder);
        if (error_is(error, ACTSTORE_BUSY)) {
            unlock_folder(folder);
            return error; /* the old connection stays, so that its file is still known */
        }
        error = error ? error : reconnect_locked(database, &content);
        unlock_folder(folder);
    }
    if (error) {
        disconnect(database);
    } else {
        report(database, content);
    }
    return error;
}

static bool is_sound(const struct database *database)
{
    const struct view_file *file = database->view_file;
    return database->connection && !is_damaged(file) && !file->is_unwanted &&
           (is_in_memory(file) ||
            (inode_at(file->path) == file->inode && inode_at(file->log_path) == file->log_inode));
}

actstore_error *view_file_ensure(struct database *database)
{
    struct view_file *file = database->view_file;
    if (is_sound(database)) {
        return NULL;
    }
    if (file->failure && runtime_tick(database->runtime) < file->retry_tick) {
        return error_copy(file->failure);
    }
    bool held = forks_hold(true);
    actstore_error *error = reconnect(database);
    forks_hold(held);
    actstore_error_free(file->failure);
    bool will_last = error && !error_is(error, ACTSTORE_BUSY);
    file->failure = will_last ? error_copy(error) : NULL;
    file->retry_tick = runtime_tick(database->runtime) + RETRY_MS;
    return error;
}

void view_file_abandon(struct database *database)
{
    database->view_file->is_unwanted = true;
}

/* ---- Opening and closing ---- */

static void find_version(struct view_file *file)
{
    char boot_id[64] = "";
    int fd = open(BOOT_ID_PATH, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        file->knows_boot = read(fd, boot_id, sizeof boot_id) > 0;
        close(fd);
    }
    uint64_t hash = hash_bytes(boot_id, sizeof boot_id) ^
                    hash_bytes(schema_sql, strlen(schema_sql)) ^
                    hash_bytes(local_schema_sql, strlen(local_schema_sql));
    file->version = (int)((hash + LOCAL_VIEW_FORMAT) % INT32_MAX) + 1;
}

/* By SQLite's own rules, since it names the log after the result. */
static actstore_error *find_path(struct database *database)
{
    struct view_file *file = database->view_file;
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    errno = ENAMETOOLONG;
    int code =
        vfs ? vfs->xFullPathname(vfs, database->path, sizeof file->path, file->path) : SQLITE_NOMEM;
    snprintf(file->log_path, sizeof file->log_path, "%s-wal", file->path);
    return failure_of_sqlite(database, code == SQLITE_OK_SYMLINK ? SQLITE_OK : code);
}

actstore_error *view_file_open(struct database *database)
{
    struct view_file *file = database->view_file = calloc(1, sizeof *file);
    if (!file) {
        return error_no_memory();
    }
    file->pin = -1;
    bool held = forks_hold(true);
    find_version(file);
    actstore_error *error = strcmp(database->path, ":memory:") == 0 ? NULL : find_path(database);
    forks_hold(held);
    if (error) {
        return error;
    }
    for (int i = 0; error_is(error = view_file_ensure(database), ACTSTORE_BUSY) && i < LOCK_TRIES;
         i++) {
        actstore_error_free(error);
        sqlite3_sleep(1);
    }
    /* The first question finds these again, and the log then tells of them. */
    error = error_unless(error, ACTSTORE_BUSY);
    error = error_unless(error, ACTSTORE_FULL);
    return error_unless(error, ACTSTORE_UNAVAILABLE);
}

void view_file_close(struct database *database)
{
    struct view_file *file = database->view_file;
    if (!file) {
        return;
    }
    bool held = forks_hold(true);
    /* What is known to be damaged is not left for the next process to trip over. */
    if (database->connection && is_sound(database)) {
        sqlite3_wal_checkpoint(database->connection, NULL);
    }
    if (database->connection && is_damaged(file)) {
        actstore_error_free(reconnect(database));
    }
    if (is_sound(database)) {
        connections_close(database);
    } else {
        disconnect(database);
    }
    forks_hold(held);
    actstore_error_free(file->failure);
    free(file);
    database->view_file = NULL;
}
