/* Checks JSON and rewrites it in normal form. */
#include "json.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 128,
    EXACT_DIGITS = 15, /* any integer this long is a double */
    REPLACEMENT_CHARACTER = 0xFFFD,
};

typedef struct {
    const char *at, *end;
    sim_buf *out;
} parser;

static int peek(const parser *p)
{
    return p->at < p->end ? (unsigned char)*p->at : 0;
}

static bool take(parser *p, char c)
{
    bool found = peek(p) == c;
    p->at += found;
    return found;
}

static void skip_space(parser *p)
{
    while (peek(p) == ' ' || peek(p) == '\n' || peek(p) == '\r' || peek(p) == '\t') {
        p->at++;
    }
}

static bool copy_token(parser *p, const char *token)
{
    skip_space(p);
    size_t len = strlen(token);
    if ((size_t)(p->end - p->at) < len || memcmp(p->at, token, len) != 0) {
        return false;
    }
    sim_buf_add(p->out, token, len);
    p->at += len;
    return true;
}

static bool skip_digits(parser *p)
{
    const char *start = p->at;
    while (isdigit(peek(p))) {
        p->at++;
    }
    return p->at > start;
}

/* The service prints 15 digits if they read back the same, and otherwise 17. Point reads pad an
 * exponent to three digits. */
static bool copy_as_double(sim_buf *out, const char *text)
{
    double number = strtod(text, NULL) + 0.0; /* the sum turns -0 into 0 */
    char printed[32];
    snprintf(printed, sizeof printed, "%.15g", number);
    if (strtod(printed, NULL) != number) {
        snprintf(printed, sizeof printed, "%.17g", number);
    }
    size_t mantissa_len = strcspn(printed, "e");
    sim_buf_add(out, printed, mantissa_len);
    if (printed[mantissa_len]) {
        sim_buf_format(out, "e%+04ld", strtol(printed + mantissa_len + 1, NULL, 10));
    }
    return isfinite(number);
}

/* A 64-bit integer stays exact. */
static bool copy_as_number(sim_buf *out, const char *text, size_t len)
{
    char *copy = sim_copy(text, len);
    char *end;
    errno = 0;
    long long integer = strtoll(copy, &end, 10);
    bool exact = *end == '\0' && errno == 0;
    if (exact) {
        sim_buf_format(out, "%lld", integer);
    }
    bool copied = exact || copy_as_double(out, copy);
    free(copy);
    return copied;
}

static bool copy_number(parser *p)
{
    const char *start = p->at;
    bool negative = take(p, '-');
    if (!take(p, '0') && !skip_digits(p)) {
        return false;
    }
    const char *integer_end = p->at;
    if (take(p, '.') && !skip_digits(p)) {
        return false;
    }
    if (take(p, 'e') || take(p, 'E')) {
        (void)(take(p, '+') || take(p, '-'));
        if (!skip_digits(p)) {
            return false;
        }
    }
    size_t len = (size_t)(p->at - start);
    if (negative || p->at != integer_end || len > EXACT_DIGITS) {
        return copy_as_number(p->out, start, len);
    }
    sim_buf_add(p->out, start, len);
    return true;
}

/* Reads "\uXXXX", or returns -1. */
static long read_code_unit(parser *p)
{
    char hex[5] = {0};
    if (!take(p, '\\') || !take(p, 'u')) {
        return -1;
    }
    for (int i = 0; i < 4; i++) {
        if (!isxdigit(peek(p))) {
            return -1;
        }
        hex[i] = *p->at++;
    }
    return strtol(hex, NULL, 16);
}

static long read_escape(parser *p)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = p->end - p->at > 1 && p->at[1] ? strchr(letters, p->at[1]) : NULL;
    if (letter) {
        p->at += 2;
        return meanings[letter - letters];
    }
    long high = read_code_unit(p);
    if (high < 0xD800 || high > 0xDFFF) {
        return high;
    }
    parser ahead = *p;
    long low = read_code_unit(&ahead);
    if (high >= 0xDC00 || low < 0xDC00 || low > 0xDFFF) {
        return REPLACEMENT_CHARACTER;
    }
    *p = ahead;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

/* Reads a character of two to four bytes, or returns -1. */
static long read_utf8(parser *p)
{
    static const long smallest[] = {0, 0x80, 0x800, 0x10000};
    int lead = peek(p);
    if (lead < 0xC2 || lead > 0xF4) {
        return -1;
    }
    int more = 1 + (lead >= 0xE0) + (lead >= 0xF0);
    long code = lead & (0x3F >> more);
    p->at++;
    for (int i = 0; i < more; i++, p->at++) {
        if ((peek(p) & 0xC0) != 0x80) {
            return -1;
        }
        code = code << 6 | (peek(p) & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[more] || code > 0x10FFFF || surrogate ? -1 : code;
}

static void add_character(sim_buf *out, long code)
{
    static const char escaped[] = "\"\\\b\f\n\r\t";
    const char *found = code > 0 && code < 0x80 ? strchr(escaped, (int)code) : NULL;
    if (found) {
        sim_buf_add(out, (char[]){'\\', "\"\\bfnrt"[found - escaped]}, 2);
        return;
    }
    if (code < ' ') {
        sim_buf_format(out, "\\u%04lx", code);
        return;
    }
    static const long leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4] = {(char)(leads[more] | code >> (6 * more))};
    for (int i = 1; i <= more; i++) {
        bytes[i] = (char)(0x80 | ((code >> (6 * (more - i))) & 0x3F));
    }
    sim_buf_add(out, bytes, (size_t)more + 1);
}

static bool is_plain(unsigned char c)
{
    return c >= ' ' && c < 0x80 && c != '"' && c != '\\';
}

static bool copy_string(parser *p)
{
    if (!copy_token(p, "\"")) {
        return false;
    }
    for (;;) {
        const char *stop = p->at;
        while (stop < p->end && is_plain((unsigned char)*stop)) {
            stop++;
        }
        sim_buf_add(p->out, p->at, (size_t)(stop - p->at));
        p->at = stop;
        if (peek(p) == '"') {
            return copy_token(p, "\"");
        }
        long code = peek(p) == '\\' ? read_escape(p) : read_utf8(p);
        if (code < 0) {
            return false;
        }
        add_character(p->out, code);
    }
}

static bool copy_value(parser *p, int depth);

static bool copy_items(parser *p, bool named, int depth)
{
    const char *close = named ? "}" : "]";
    if (depth > MAX_DEPTH || !copy_token(p, named ? "{" : "[")) {
        return false;
    }
    if (copy_token(p, close)) {
        return true;
    }
    do {
        if ((named && !(copy_string(p) && copy_token(p, ":"))) || !copy_value(p, depth + 1)) {
            return false;
        }
    } while (copy_token(p, ","));
    return copy_token(p, close);
}

/* The root is at depth 0, so 128 levels fit inside a document. */
static bool copy_value(parser *p, int depth)
{
    skip_space(p);
    switch (peek(p)) {
    case '{':
    case '[':
        return copy_items(p, peek(p) == '{', depth);
    case '"':
        return copy_string(p);
    case 't':
        return copy_token(p, "true");
    case 'f':
        return copy_token(p, "false");
    case 'n':
        return copy_token(p, "null");
    default:
        return copy_number(p);
    }
}

sim_value sim_json_parse(sim_buf *out, const char *text, size_t len)
{
    sim_buf_clear(out);
    if (len == 0) {
        return (sim_value){0};
    }
    parser p = {text, text + len, out};
    bool valid = copy_value(&p, 0);
    skip_space(&p);
    return valid && p.at == p.end ? sim_json_at(out->data) : (sim_value){0};
}

void sim_json_quote(sim_buf *out, const char *text, size_t len)
{
    sim_buf_add(out, "\"", 1);
    for (parser p = {text, text + len, out}; p.at < p.end;) {
        const char *start = p.at;
        long code = peek(&p) < 0x80 ? *p.at++ : read_utf8(&p);
        p.at += p.at == start;
        add_character(out, code < 0 ? REPLACEMENT_CHARACTER : code);
    }
    sim_buf_add(out, "\"", 1);
}

/* The next byte of a string in normal form, where escapes stand only for single bytes. */
static int next_byte(parser *p)
{
    return peek(p) == '\\' ? (int)read_escape(p) : (unsigned char)*p->at++;
}

static parser inside(sim_value string)
{
    return (parser){string.text + 1, string.text + string.len - 1, NULL};
}

void sim_json_unquote(sim_buf *out, sim_value string)
{
    sim_buf_add(out, "", 0);
    for (parser p = inside(string); p.at < p.end;) {
        sim_buf_add(out, (char[]){(char)next_byte(&p)}, 1);
    }
}

int sim_json_compare(sim_value a, sim_value b)
{
    if (a.type != b.type) {
        return a.type < b.type ? -1 : 1;
    }
    if (a.type < SIM_STRING) {
        return (a.number > b.number) - (a.number < b.number);
    }
    if (a.len == b.len && memcmp(a.text, b.text, a.len) == 0) {
        return 0;
    }
    parser left = inside(a);
    parser right = inside(b);
    while (left.at < left.end && right.at < right.end) {
        int difference = next_byte(&left) - next_byte(&right);
        if (difference != 0) {
            return difference;
        }
    }
    return (left.at < left.end) - (right.at < right.end);
}
