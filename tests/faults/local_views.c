#include "faults/local_views.h"

#include "mux/mux.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ROUND_GAP_MS = 250,
    /* A file that has lost its first two pages cannot be told from another program's. */
    IDENTIFYING_BYTES = 16384
};

static enum local_view_kind kind_for(const struct client *client)
{
    const struct scenario *scenario = &client->run->scenario;
    if (client->role == ROLE_WORKER) {
        return scenario->local_views[client - client->run->clients];
    }
    return scenario->no_cosmos_view ? LOCAL_SHARED_FILE : NO_LOCAL_VIEW;
}

void local_views_before_open(struct client *client, struct buffer *settings)
{
    struct run *run = client->run;
    enum local_view_kind kind = kind_for(client);
    client->has_local_view = kind != NO_LOCAL_VIEW;
    client->shares_local_view = kind == LOCAL_SHARED_FILE;
    if (kind == LOCAL_OWN_FILE) {
        buffer_printf(settings, " view.connection=own%td.db", client - run->clients);
    } else if (kind != NO_LOCAL_VIEW) {
        buffer_printf(settings, " view.connection=%s",
                      kind == LOCAL_MEMORY ? ":memory:" : SHARED_VIEW_FILE);
    }
    if (client->has_local_view && client->role != ROLE_OPERATOR) {
        buffer_printf(settings, " clock.margin=%" PRId64, run->scenario.margin_ms / SECOND_MS);
        buffer_append_text(settings, run->scenario.small_local_views ? " view.max_size=1MB" : "");
        /* One that is given none goes by the file. */
        if (!one_in(&run->dice, 4)) {
            buffer_printf(settings, " view.ttl=%" PRId64,
                          run->operator_state.view_ttl_ms / SECOND_MS);
        }
    }
}

/* The requests of a round cannot be told from outside from the later pages of the one before. */
void local_views_after_step(struct client *client)
{
    struct run *run = client->run;
    struct mux_facts facts = mux_facts(client->store->mux);
    if (facts.local_rounds > client->rounds) {
        if (facts.local_rounds > client->rounds + 1 ||
            run_now_ms(run) - client->round_ms < ROUND_GAP_MS) {
            run_fail(run, NULL, NULL, "client %d begins over four rounds a second", client->id);
        }
        client->rounds++;
        client->round_ms = run_now_ms(run);
        run_count(run, TALLY_ROUNDS, 1);
    }
    run_count(run, TALLY_EVICTIONS, facts.local_evicted_ms > client->evicted_ms);
    client->evicted_ms = facts.local_evicted_ms;
}

void local_views_damage(struct run *run)
{
    static const char *const files[] = {SHARED_VIEW_FILE, "own0.db", "own1.db", "own2.db"};
    if (!run->scenario.has_local_views || !run->scenario.faults[FAULT_DAMAGE]) {
        return;
    }
    char path[KEY_SIZE];
    bool in_log = one_in(&run->dice, 2);
    snprintf(path, sizeof path, "%s%s", files[roll_below(&run->dice, COUNT_OF(files))],
             in_log ? "-wal" : "");
    struct stat status;
    if (stat(path, &status) != 0) {
        return;
    }
    if (!in_log && (status.st_size <= IDENTIFYING_BYTES || one_in(&run->dice, 2))) {
        assert_int_equal(unlink(path), 0);
        run_trace(run, "%s is deleted", path);
    } else {
        int file = open(path, O_WRONLY | O_CLOEXEC);
        for (int64_t at = in_log ? 0 : IDENTIFYING_BYTES; at < status.st_size - 8;) {
            uint64_t noise = roll(&run->dice);
            at = roll_between(&run->dice, at, status.st_size - 8);
            assert_int_equal(pwrite(file, &noise, sizeof noise, at), sizeof noise);
            at += IDENTIFYING_BYTES;
        }
        close(file);
        run_trace(run, "%s is damaged", path);
    }
    run->weather.has_damaged = true;
    run_count(run, TALLY_DAMAGE, 1);
}

static const struct run *watched;

static ssize_t write_unless_full(int file, const void *data, size_t length, off_t offset)
{
    struct stat status;
    if (watched->weather.disk_full && !watched->scenario.sqlite && fstat(file, &status) == 0 &&
        offset + (off_t)length > status.st_size) {
        watched->tally->of[TALLY_FULL_DISKS]++;
        errno = ENOSPC;
        return -1;
    }
    return pwrite(file, data, length, offset);
}

/* SQLite lets a test replace its system calls. Which of the two it uses depends on its build. */
void local_views_watch_disk(const struct run *run)
{
    static const char *const names[] = {"pwrite", "pwrite64"};
    sqlite3_vfs *vfs = sqlite3_vfs_find("unix");
    watched = run;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (vfs->xGetSystemCall(vfs, names[i])) {
            vfs->xSetSystemCall(vfs, names[i], run ? (sqlite3_syscall_ptr)write_unless_full : NULL);
        }
    }
}
