#include "backend/sqlite/connections.h"

#include "base/fork.h"

#include <pthread.h>
#include <unistd.h>

/* No fork finds this locked, since whoever takes it holds forks back. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, database) open_databases;

/* Opening and closing a connection take these, and the host's own threads may use SQLite too. */
static const int sqlite_locks[] = {SQLITE_MUTEX_STATIC_MAIN, SQLITE_MUTEX_STATIC_OPEN,
                                   SQLITE_MUTEX_STATIC_VFS1, SQLITE_MUTEX_STATIC_PRNG,
                                   SQLITE_MUTEX_STATIC_LRU,  SQLITE_MUTEX_STATIC_PMEM,
                                   SQLITE_MUTEX_STATIC_MEM};

static sqlite3_mutex *sqlite_lock(size_t index)
{
    return sqlite3_mutex_alloc(sqlite_locks[index % COUNT_OF(sqlite_locks)]);
}

static void unlock_sqlite(size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sqlite3_mutex_leave(sqlite_lock(first + i));
    }
}

/* SQLite does not say in which order it nests them, so this never waits while it holds one. */
static void lock_sqlite(void)
{
    for (size_t first = 0;;) {
        sqlite3_mutex_enter(sqlite_lock(first));
        size_t count = 1;
        while (count < COUNT_OF(sqlite_locks) &&
               sqlite3_mutex_try(sqlite_lock(first + count)) == SQLITE_OK) {
            count++;
        }
        if (count == COUNT_OF(sqlite_locks)) {
            return;
        }
        unlock_sqlite(first, count);
        first += count;
    }
}

/* Without a connection of ours, the host may have shut SQLite down, or be about to configure it. */
static void before_fork(void)
{
    if (!LIST_EMPTY(&open_databases)) {
        lock_sqlite();
    }
}

/* No connection is in a transaction. So without its last checkpoint, closing one only lets go of
 * the child's own descriptors and mappings, and changes no file. */
static void after_fork(bool in_child)
{
    if (!LIST_EMPTY(&open_databases)) {
        unlock_sqlite(0, COUNT_OF(sqlite_locks));
    }
    while (in_child && !LIST_EMPTY(&open_databases)) {
        struct database *database = LIST_FIRST(&open_databases);
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        connections_close(database);
    }
}

void connections_add(struct database *database)
{
    static const struct fork_handlers handlers = {before_fork, after_fork};
    fork_set_handlers(&handlers);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&open_databases, database, link);
    database->listed = true;
    pthread_mutex_unlock(&lock);
}

void connections_close(struct database *database)
{
    pthread_mutex_lock(&lock);
    if (database->listed) {
        LIST_REMOVE(database, link);
        database->listed = false;
    }
    pthread_mutex_unlock(&lock);
    for (int tier = 0; tier < TIER_COUNT; tier++) {
        for (int i = 0; i < STATEMENT_COUNT; i++) {
            sqlite3_finalize(database->tiers[tier].statements[i]);
            database->tiers[tier].statements[i] = NULL;
        }
    }
    sqlite3_close(database->connection);
    database->connection = NULL;
    if (database->view_file && database->view_file->pin >= 0) {
        close(database->view_file->pin);
        database->view_file->pin = -1;
    }
}
