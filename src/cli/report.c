/* Messages on standard error. */
#include "cli/cli.h"
#include "cli/output.h"

#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MESSAGE_SIZE = 8192
};

static const struct command *current;
static bool progress_shown; /* guarded by the lock of stderr */

void cli_report_as(const struct command *command)
{
    current = command;
}

static void write_prefix(void)
{
    if (!current || !current->is_service) {
        fputs("actstore: ", stderr);
        return;
    }
    char text[TIME_TEXT_SIZE];
    time_t now = time(NULL);
    struct tm parts = {0};
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ ", gmtime_r(&now, &parts));
    fputs(text, stderr);
}

__attribute__((format(printf, 2, 0))) static void write_message(bool is_progress,
                                                                const char *format, va_list values)
{
    char message[MESSAGE_SIZE];
    vsnprintf(message, sizeof message, format, values);
    flockfile(stderr);
    if (progress_shown) {
        fputs("\r\033[K", stderr);
    }
    write_prefix();
    output_text(stderr, message, strlen(message));
    if (!is_progress) {
        fputc('\n', stderr);
    }
    progress_shown = is_progress;
    fflush(stderr);
    funlockfile(stderr);
}

#define WRITE_MESSAGE(is_progress, format)                                                         \
    do {                                                                                           \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        write_message(is_progress, format, values);                                                \
        va_end(values);                                                                            \
    } while (0)

void cli_note(const char *format, ...)
{
    WRITE_MESSAGE(false, format);
}

void cli_progress(const char *format, ...)
{
    if (isatty(STDERR_FILENO)) {
        WRITE_MESSAGE(true, format);
    }
}

int cli_fail(const char *format, ...)
{
    WRITE_MESSAGE(false, format);
    return EXIT_FAILURE;
}

int cli_usage(const char *format, ...)
{
    WRITE_MESSAGE(false, format);
    fprintf(stderr, "Try 'actstore %s%s--help'.\n", current ? current->name : "",
            current ? " " : "");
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
        cli_note("%s: %s", level == ACTSTORE_LOG_ERROR ? "error" : "warning", message);
    } else if (current && current->is_service) {
        cli_note("%s", message);
    }
}
