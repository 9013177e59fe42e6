/* actstore put: from files and folders to records. */
#include "cli/cli.h"
#include "cli/put/archive.h"
#include "cli/put/input.h"
#include "cli/put/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_RETRY_SECONDS = 60
};

/* Hands the writer all that these bytes complete. No bytes mark the end. False if memory is short.
 */
static bool put_bytes(struct writer *writer, actstore_reader *reader, const char *file,
                      const char *bytes, size_t count)
{
    actstore_status status = actstore_reader_feed(reader, bytes, count, NULL);
    while (status != ACTSTORE_NO_MEMORY && !writer_has_stopped(writer)) {
        struct origin origin = {.file = file};
        const char *json = NULL;
        size_t length = 0;
        actstore_error *error = NULL;
        status = actstore_reader_next(reader, &json, &length, &origin.line, &origin.column, &error);
        if (status == ACTSTORE_NO_MEMORY) {
            actstore_error_free(error);
        } else if (error) {
            writer_refuse(writer, origin, error);
        } else if (json) {
            writer_put(writer, origin, json, length);
        } else {
            break;
        }
    }
    return status != ACTSTORE_NO_MEMORY;
}

/* Returns why the input could not be read to its end, or NULL. */
static const char *put_input(struct writer *writer, actstore_reader *reader, const char *file,
                             struct input *input)
{
    while (!input->ended) {
        if (writer_has_stopped(writer) ||
            (input_is_drained(input) && !writer_await_input(writer, input->descriptor))) {
            return NULL;
        }
        const char *bytes = NULL;
        size_t count = input_read(input, &bytes);
        if (count > 0 && !put_bytes(writer, reader, file, bytes, count)) {
            return strerror(ENOMEM);
        }
    }
    return put_bytes(writer, reader, file, "", 0) ? input->failure : strerror(ENOMEM);
}

static void put_descriptor(struct writer *writer, const char *file, int descriptor)
{
    struct input input = {.descriptor = descriptor};
    actstore_reader *reader = NULL;
    actstore_reader_new(&reader, NULL);
    const char *failure = reader ? put_input(writer, reader, file, &input) : strerror(ENOMEM);
    if (failure) {
        writer_refuse_file(writer, file, failure);
    }
    writer_skip(writer, actstore_reader_skipped(reader));
    actstore_reader_free(reader);
    input_release(&input);
}

static void put_file(struct writer *writer, const char *path)
{
    /* Without O_NONBLOCK, a named pipe that has no writer yet would hold up everything. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        writer_refuse_file(writer, path, strerror(errno));
        return;
    }
    put_descriptor(writer, path, descriptor);
    close(descriptor);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Hidden names inside a folder are passed over: an archive's unfinished files have them. */
static void put_entry(struct writer *writer, FTS *walk, FTSENT *entry)
{
    bool was_named = entry->fts_level == FTS_ROOTLEVEL;
    int kind = entry->fts_info;
    if (!was_named && entry->fts_name[0] == '.') {
        fts_set(walk, entry, FTS_SKIP);
    } else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) {
        writer_refuse_file(writer, entry->fts_path, strerror(entry->fts_errno));
    } else if (kind == FTS_DEFAULT && !was_named) {
        writer_refuse_file(writer, entry->fts_path, "not a regular file");
    } else if (kind != FTS_D && kind != FTS_DP && kind != FTS_DC) {
        put_file(writer, entry->fts_path);
    }
}

static void put_path(struct writer *writer, char *path)
{
    if (strcmp(path, "-") == 0) {
        put_descriptor(writer, "<stdin>", STDIN_FILENO);
        return;
    }
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_LOGICAL, by_name);
    FTSENT *entry = NULL;
    while (walk && !writer_has_stopped(writer) && (entry = fts_read(walk))) {
        put_entry(writer, walk, entry);
    }
    if (!entry && !writer_has_stopped(writer) && errno != 0) {
        writer_refuse_file(writer, path, strerror(errno));
    }
    if (walk) {
        fts_close(walk);
    }
}

static bool is_selective(const struct invocation *invocation)
{
    return cli_option(invocation, "namespace") || cli_has_filter(invocation);
}

/* Makes a stream for each operand that is an archive, so that a mistake stops all of them. */
static int open_archives(const struct invocation *invocation, actstore_store *store,
                         actstore_stream **streams)
{
    actstore_query *query = NULL;
    int status = cli_query(invocation, cli_option(invocation, "namespace"), &query);
    for (int i = 0; i < invocation->operand_count && status == EXIT_SUCCESS; i++) {
        const char *operand = invocation->operands[i];
        bool is_named =
            strstr(operand, "://") ||
            (strncmp(operand, "archive:", strlen("archive:")) == 0 && access(operand, F_OK) != 0);
        if (is_named || is_selective(invocation)) {
            actstore_error *error = NULL;
            actstore_read_archive(store, operand, query, &streams[i], &error);
            status = cli_report_arguments(error);
        }
    }
    actstore_query_free(query);
    return status;
}

static int put_operands(const struct invocation *invocation, actstore_store *store,
                        actstore_stream **streams, struct writer *writer)
{
    if (invocation->operand_count == 0) {
        if (isatty(STDIN_FILENO)) {
            cli_note("reading records from the terminal; end with Ctrl-D");
        }
        put_path(writer, "-");
    }
    for (int i = 0; i < invocation->operand_count && !writer_has_stopped(writer); i++) {
        if (streams[i]) {
            put_archive(writer, store, streams[i], invocation->operands[i]);
        } else {
            put_path(writer, invocation->operands[i]);
        }
    }
    return writer_finish(writer);
}

static int run_put(const struct invocation *invocation)
{
    uint32_t flags = (cli_option(invocation, "blocking") ? ACTSTORE_PUT_BLOCKING : 0U) |
                     (cli_option(invocation, "extra-logging") ? ACTSTORE_PUT_EXTRA_LOGGING : 0U);
    int64_t retry_seconds = DEFAULT_RETRY_SECONDS;
    actstore_store *store = NULL;
    if (is_selective(invocation) && invocation->operand_count == 0) {
        return cli_usage("--namespace, --since and --upto choose from an archive; name one");
    }
    int status = cli_number(invocation, "retry", INT32_MAX, &retry_seconds);
    status = status ? status : cli_open(invocation, &store);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    cli_catch_signals();
    actstore_stream **streams = calloc((size_t)invocation->operand_count + 1, sizeof *streams);
    status = streams ? open_archives(invocation, store, streams) : cli_fail("out of memory");
    if (streams && status == EXIT_SUCCESS) {
        struct writer *writer = writer_new(store, flags, retry_seconds * 1000);
        status =
            writer ? put_operands(invocation, store, streams, writer) : cli_fail("out of memory");
    }
    for (int i = 0; streams && i < invocation->operand_count; i++) {
        actstore_stream_free(streams[i]);
    }
    free(streams);
    actstore_close(store);
    return status;
}

const struct command put_command = {
    .name = "put",
    .synopsis = "[OPTION]... [FILE]...",
    .summary = "Store the records in files, folders, an archive or standard input",
    .details = "Reads JSON Lines, arrays, the output of wsk and database dumps, gzipped or not.\n"
               "Without FILE, or for -, it reads standard input. A bad record is reported, the\n"
               "others are stored, and the exit status is 1. Putting a record again is harmless.\n"
               "FILE may be the URL of an archive. With --namespace, --since or --upto, each\n"
               "FILE must be an archive, by its folder or URL.\n" TIME_HELP,
    .max_operands = INT_MAX,
    .options = {{"blocking", NULL, "the calls were blocking, so level.blocking applies"},
                {"extra-logging", NULL, "store each record, whatever the store level"},
                {"retry", "SECONDS", "how long to repeat a write that fails; 60 by default"},
                {"namespace", "NS", "only this namespace's records"},
                {SINCE_OPTION},
                {UPTO_OPTION}},
    .run = run_put,
};
