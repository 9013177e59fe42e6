/* Messages on standard error. */
#include "base/buffer.h"
#include "base/error.h"
#include "base/timestamp.h"
#include "cli/cli.h"
#include "cli/output.h"

#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MESSAGE_SIZE = 8192
};

enum kind {
    KIND_PROGRESS,
    KIND_NOTE,
    KIND_WARNING,
    KIND_ERROR,  /* that the program outlives */
    KIND_FAILURE /* of what it was asked to do */
};

static const struct {
    const char *prefix; /* in text */
    const char *level;  /* in JSON */
} kinds[] = {[KIND_PROGRESS] = {"", "info"},
             [KIND_NOTE] = {"", "info"},
             [KIND_WARNING] = {"warning: ", "warning"},
             [KIND_ERROR] = {"error: ", "error"},
             [KIND_FAILURE] = {"", "error"}};

static const struct command *current;
static bool is_json;
static bool progress_shown; /* guarded by the lock of stderr */

void cli_report_as(const struct command *command)
{
    current = command;
}

int cli_report_in(const char *format, const char *origin)
{
    is_json = strcmp(format, "json") == 0;
    return is_json || strcmp(format, "text") == 0 ? EXIT_SUCCESS
                                                  : cli_usage("%s must be text or json", origin);
}

bool cli_reports_json(void)
{
    return is_json;
}

static void write_as_text(enum kind kind, const char *message)
{
    char text[TIME_TEXT_SIZE] = "actstore: ";
    if (current && current->is_service) {
        time_t now = time(NULL);
        struct tm parts = {0};
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ ", gmtime_r(&now, &parts));
    }
    fprintf(stderr, "%s%s%s", progress_shown ? "\r\033[K" : "", text, kinds[kind].prefix);
    output_text(stderr, message, strlen(message));
    progress_shown = kind == KIND_PROGRESS;
    if (!progress_shown) {
        fputc('\n', stderr);
    }
}

/* The message is as in text, escapes included, so it is safe to print wherever it ends up. */
static void write_as_json(enum kind kind, const char *message)
{
    char shown[MESSAGE_SIZE] = "";
    FILE *memory = fmemopen(shown, sizeof shown - 1, "w");
    if (memory) {
        output_text(memory, message, strlen(message));
        fclose(memory);
    }
    message_sanitize(shown); /* its last character may have been cut */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char time[TIMESTAMP_SIZE];
    struct buffer quoted = {0};
    buffer_append_quoted(&quoted, span_of(shown));
    fprintf(stderr, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":%s}\n",
            format_iso_time(now.tv_sec * SECOND_MS + now.tv_nsec / 1000000, time),
            kinds[kind].level, quoted.failed ? "\"out of memory\"" : quoted.data);
    buffer_free(&quoted);
}

static void write_message(enum kind kind, const char *message)
{
    flockfile(stderr);
    (is_json ? write_as_json : write_as_text)(kind, message);
    fflush(stderr);
    funlockfile(stderr);
}

#define WRITE_MESSAGE(kind, format)                                                                \
    do {                                                                                           \
        char message[MESSAGE_SIZE];                                                                \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        vsnprintf(message, sizeof message, format, values);                                        \
        va_end(values);                                                                            \
        write_message(kind, message);                                                              \
    } while (0)

void cli_note(const char *format, ...)
{
    WRITE_MESSAGE(KIND_NOTE, format);
}

void cli_warn(const char *format, ...)
{
    WRITE_MESSAGE(KIND_WARNING, format);
}

void cli_progress(const char *format, ...)
{
    if (!is_json && isatty(STDERR_FILENO)) {
        WRITE_MESSAGE(KIND_PROGRESS, format);
    }
}

void cli_end_progress(void)
{
    flockfile(stderr);
    fputs(progress_shown ? "\r\033[K" : "", stderr);
    progress_shown = false;
    fflush(stderr);
    funlockfile(stderr);
}

int cli_fail(const char *format, ...)
{
    WRITE_MESSAGE(KIND_FAILURE, format);
    return EXIT_FAILURE;
}

int cli_usage(const char *format, ...)
{
    WRITE_MESSAGE(KIND_FAILURE, format);
    if (!is_json) {
        fprintf(stderr, "Try 'actstore %s%s--help'.\n", current ? current->name : "",
                current ? " " : "");
    }
    return EXIT_USAGE;
}

int cli_report(actstore_error *error)
{
    int status = error ? cli_fail("%s", actstore_error_message(error)) : EXIT_SUCCESS;
    actstore_error_free(error);
    return status;
}

int cli_report_usage(actstore_error *error)
{
    if (!error || actstore_error_status(error) == ACTSTORE_NO_MEMORY) {
        return cli_report(error);
    }
    cli_usage("%s", actstore_error_message(error));
    actstore_error_free(error);
    return EXIT_USAGE;
}

int cli_report_arguments(actstore_error *error)
{
    bool is_invalid = error && actstore_error_status(error) == ACTSTORE_INVALID;
    return is_invalid ? cli_report_usage(error) : cli_report(error);
}

void cli_log(int32_t level, const char *message, void *user)
{
    (void)user;
    if (level != ACTSTORE_LOG_INFO) {
        write_message(level == ACTSTORE_LOG_ERROR ? KIND_ERROR : KIND_WARNING, message);
    } else if (current && current->is_service) {
        cli_note("%s", message);
    }
}
