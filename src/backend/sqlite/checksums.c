#include "backend/sqlite/checksums.h"

#include "base/util.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

enum {
    PAGE = CHECKED_PAGE_BYTES,
    SUMMED_BYTES = PAGE - CHECKSUM_BYTES,
    FRAME_HEADER_BYTES = 24,
    LANES = 4
};

/* Lies behind the base VFS's own struct for an open file. That struct is given these `methods`,
 * which are its own but for reading and writing. */
struct checked_file {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *base;
    struct checksums *checksums;
    bool is_log;
};

static const struct checked_file *checked_file_of(const sqlite3_file *file)
{
    return (const struct checked_file *)file->pMethods;
}

/* For a page whose last bytes are zero. Every step can be undone, so a change within one word
 * always changes its lane. The lanes run side by side, which makes this faster than a CRC. */
static uint64_t checksum_of(const char *page, sqlite3_int64 offset)
{
    uint64_t lanes[LANES] = {(uint64_t)offset, 1, 2, 3};
    for (const char *at = page; at < page + PAGE; at += sizeof lanes) {
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++) {
            uint64_t word = 0;
            memcpy(&word, at + i * sizeof word, sizeof word);
            uint64_t mixed = (lanes[i] ^ word) * UINT64_C(0x9e3779b97f4a7c15);
            lanes[i] = mixed << 29 | mixed >> 35;
        }
    }
    return hash_bytes((const char *)lanes, sizeof lanes);
}

static int read_page(sqlite3_file *file, char *page, sqlite3_int64 offset)
{
    const struct checked_file *self = checked_file_of(file);
    int code = self->base->xRead(file, page, PAGE, offset);
    if (code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ) {
        return code;
    }
    uint64_t stored = 0;
    memcpy(&stored, page + SUMMED_BYTES, sizeof stored);
    memset(page + SUMMED_BYTES, 0, CHECKSUM_BYTES);
    if (stored != checksum_of(page, offset)) {
        self->checksums->found_damage = true;
        return SQLITE_IOERR_DATA;
    }
    return code;
}

/* Some builds of SQLite read a long value straight from the file, a part of a page at a time. */
static int read_within_page(sqlite3_file *file, char *out, int length, sqlite3_int64 offset)
{
    char page[PAGE];
    int code = read_page(file, page, offset - offset % PAGE);
    if (code == SQLITE_OK) {
        memcpy(out, page + offset % PAGE, (size_t)length);
    }
    return code;
}

static int checked_read(sqlite3_file *file, void *out, int length, sqlite3_int64 offset)
{
    const struct checked_file *self = checked_file_of(file);
    if (length == PAGE) {
        return read_page(file, out, offset);
    }
    if (!self->is_log && offset >= PAGE && offset % PAGE + length <= PAGE) {
        return read_within_page(file, out, length, offset);
    }
    /* What is left are headers, and whole frames, which SQLite checks itself. */
    int code = self->base->xRead(file, out, length, offset);
    if (self->is_log && length == FRAME_HEADER_BYTES + PAGE) {
        memset((char *)out + FRAME_HEADER_BYTES + SUMMED_BYTES, 0, CHECKSUM_BYTES);
    }
    return code;
}

static int checked_write(sqlite3_file *file, const void *bytes, int length, sqlite3_int64 offset)
{
    char page[PAGE];
    if (length == PAGE) {
        memcpy(page, bytes, SUMMED_BYTES);
        memset(page + SUMMED_BYTES, 0, CHECKSUM_BYTES);
        uint64_t checksum = checksum_of(page, offset);
        memcpy(page + SUMMED_BYTES, &checksum, sizeof checksum);
        bytes = page;
    }
    return checked_file_of(file)->base->xWrite(file, bytes, length, offset);
}

static size_t checked_file_offset(const sqlite3_vfs *base)
{
    size_t unit = alignof(struct checked_file);
    return ((size_t)base->szOsFile + unit - 1) / unit * unit;
}

static int checked_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                        int *out_flags)
{
    struct checksums *checksums = CONTAINER_OF(vfs, struct checksums, vfs);
    int code = checksums->base->xOpen(checksums->base, name, file, flags, out_flags);
    if (code == SQLITE_OK && flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)) {
        struct checked_file *self = (void *)((char *)file + checked_file_offset(checksums->base));
        *self = (struct checked_file){.methods = *file->pMethods,
                                      .base = file->pMethods,
                                      .checksums = checksums,
                                      .is_log = flags & SQLITE_OPEN_WAL};
        self->methods.iVersion = 2; /* no memory mapping, which would pass the checks by */
        self->methods.xRead = checked_read;
        self->methods.xWrite = checked_write;
        file->pMethods = &self->methods;
    }
    return code;
}

/* The VFS is registered only for as long as SQLite needs to find it, so that the process's list
 * never points into a closed handle. */
int checksums_open(struct checksums *checksums, const char *path, int flags, sqlite3 **out)
{
    sqlite3_vfs *base = sqlite3_vfs_find(NULL);
    if (!base) {
        return SQLITE_NOMEM;
    }
    *checksums = (struct checksums){.vfs = *base, .base = base};
    snprintf(checksums->name, sizeof checksums->name, "actstore-%p", (void *)checksums);
    checksums->vfs.zName = checksums->name;
    checksums->vfs.szOsFile = (int)(checked_file_offset(base) + sizeof(struct checked_file));
    checksums->vfs.xOpen = checked_open;
    int code = sqlite3_vfs_register(&checksums->vfs, false);
    code = code == SQLITE_OK ? sqlite3_open_v2(path, out, flags, checksums->name) : code;
    sqlite3_vfs_unregister(&checksums->vfs);
    return code;
}
