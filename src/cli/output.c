#include "cli/output.h"

#include "base/json.h"
#include "cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DEEPEST_INDENT = 16 /* keeps the output proportional to the input */
};

static int write_errno; /* of the first failure on standard output */

/* Controls, surrogates, and the marks that reorder or break a line. */
static bool needs_escape(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || (code >= 0xd800 && code <= 0xdfff);
}

/* Returns the length of the character that starts `text`, or 0 if it is not UTF-8. */
static size_t decode(const unsigned char *text, size_t available, uint32_t *code)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text[0];
    if (*code < 0x80) {
        return 1;
    }
    size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
    if (*code < 0xc0 || *code > 0xf4 || length > available) {
        return 0;
    }
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    return *code >= lowest[length] && *code <= 0x10ffff ? length : 0;
}

void output_character(FILE *file, uint32_t code)
{
    if (code == '\n' || code == '\r') {
        fputs(code == '\n' ? "\\n" : "\\r", file);
    } else if (needs_escape(code)) {
        fprintf(file, "\\u%04" PRIx32, code);
    } else if (code < 0x80) {
        fputc((int)code, file);
    } else {
        int trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        fputc((int)((0xff80U >> trailing | code >> 6 * trailing) & 0xff), file);
        while (trailing-- > 0) {
            fputc((int)(0x80 | (code >> 6 * trailing & 0x3f)), file);
        }
    }
}

void output_text(FILE *file, const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t written = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code = 0;
        size_t size = decode(bytes + at, length - at, &code);
        if (size > 0 && !needs_escape(code)) {
            at += size;
            continue;
        }
        fwrite(bytes + written, 1, at - written, file);
        if (size > 0) {
            output_character(file, code);
        } else {
            fprintf(file, "\\x%02x", bytes[at]);
        }
        written = at += size > 0 ? size : 1;
    }
    fwrite(bytes + written, 1, length - written, file);
}

/* In compact JSON such characters occur only in strings, where the escapes are JSON's own. */
void output_json(const char *json, size_t length)
{
    output_text(stdout, json, length);
    putchar('\n');
}

static void break_line(int depth)
{
    printf("\n%*s", 4 * (depth < DEEPEST_INDENT ? depth : DEEPEST_INDENT), "");
}

void output_json_for_reading(const char *json, size_t length)
{
    if (!isatty(STDOUT_FILENO)) {
        output_json(json, length);
        return;
    }
    int depth = 0;
    for (const char *at = json, *end = json + length; at < end;) {
        const char *token = at;
        struct json_cursor cursor = json_cursor_of((struct span){at, (size_t)(end - at)});
        at = *at == '"' && json_take(&cursor).data ? cursor.at : at + 1;
        if (strchr("[{", *token) && strchr("]}", *at)) {
            at++;
        } else if (strchr("]}", *token)) {
            break_line(--depth);
        }
        output_text(stdout, token, (size_t)(at - token));
        if (strchr("[{,", at[-1])) {
            depth += *token != ',';
            break_line(depth);
        } else if (*token == ':') {
            putchar(' ');
        }
    }
    putchar('\n');
}

void output_style(enum style style)
{
    static const int codes[] = {[STYLE_PLAIN] = 0,
                                [STYLE_BOLD] = 1,
                                [STYLE_FAINT] = 2,
                                [STYLE_GOOD] = 32,
                                [STYLE_BAD] = 31};
    static enum style present;
    static int is_wanted = -1;
    if (is_wanted < 0) {
        const char *no_color = getenv("NO_COLOR");
        const char *terminal = getenv("TERM");
        is_wanted = isatty(STDOUT_FILENO) && !(no_color && no_color[0]) &&
                    !(terminal && strcmp(terminal, "dumb") == 0);
    }
    if (is_wanted && style != present) {
        printf("\033[%dm", codes[style]);
    }
    present = style;
}

void output_cell(enum style style, const char *text, int width)
{
    int padding = (int)max_i64(abs(width) - (int64_t)strlen(text), 0);
    printf("%*s", width < 0 ? padding : 0, "");
    output_style(style);
    fputs(text, stdout);
    output_style(STYLE_PLAIN);
    printf("%*s", width < 0 ? 0 : padding, "");
}

const char *format_elapsed(int64_t ms, char text[TIME_TEXT_SIZE])
{
    if (ms < 1000) {
        snprintf(text, TIME_TEXT_SIZE, "%" PRId64 "ms", ms);
    } else if (ms < 60000) {
        snprintf(text, TIME_TEXT_SIZE, "%" PRId64 ".%03" PRId64 "s", ms / 1000, ms % 1000);
    } else {
        snprintf(text, TIME_TEXT_SIZE, "%" PRId64 "m%02" PRId64 "s", ms / 60000, ms / 1000 % 60);
    }
    return text;
}

const char *format_local_time(int64_t epoch_ms, char text[TIME_TEXT_SIZE])
{
    time_t seconds = (time_t)(epoch_ms / 1000);
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    strftime(text, TIME_TEXT_SIZE, "%Y-%m-%d %H:%M:%S", &parts);
    return text;
}

bool output_flush(void)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && write_errno == 0) {
        write_errno = errno ? errno : EIO;
    }
    return write_errno == 0;
}

int output_finish(int status)
{
    if (output_flush() || write_errno == EPIPE) {
        return status;
    }
    return cli_fail("cannot write to standard output: %s", strerror(write_errno));
}
