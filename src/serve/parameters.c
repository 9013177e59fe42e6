#include "serve/parameters.h"

#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define WORD_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS
#define MALFORMED "The query parameter '%s' was malformed:"
/* The latest time that the library takes. */
#define LATEST_MS INT64_C(9007199254740991)

enum {
    PIECE_SIZE = 640 /* above the longest valid piece, so one that was cut is never valid */
};

/* A path segment, or a key or value of the query. */
struct piece {
    /* Decoded, except that a byte outside printable ASCII stays an escape. No valid piece holds
     * such a byte or a '%', so a NUL cannot cut one short, and any piece is safe to quote. */
    char text[PIECE_SIZE];
    size_t characters; /* in the whole piece, as UTF-8 */
};

static char next_byte(const char **at, char plus)
{
    const char *from = (*at)++;
    if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
        *at += 2;
        return (char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
    }
    return (char)(*from == '+' ? plus : *from);
}

/* Decodes up to the first of `stops` or the end, and returns that place. */
static const char *read_piece(const char *from, const char *stops, char plus, struct piece *out)
{
    const char *end = from + strcspn(from, stops);
    size_t length = 0;
    out->characters = 0;
    while (from < end) {
        unsigned char byte = (unsigned char)next_byte(&from, plus);
        out->characters += (byte & 0xc0) != 0x80;
        if (length + sizeof "%00" > PIECE_SIZE) {
            continue;
        }
        if (byte >= ' ' && byte <= '~') {
            out->text[length++] = (char)byte;
        } else {
            length += (size_t)snprintf(out->text + length, sizeof "%00", "%%%02X", byte);
        }
    }
    out->text[length] = '\0';
    return end;
}

static bool holds_only(const char *text, const char *bytes)
{
    return text[strspn(text, bytes)] == '\0';
}

bool is_entity_name(const char *name)
{
    size_t length = strlen(name);
    return length <= NAME_MAX_BYTES && strspn(name, WORD_BYTES) > 0 &&
           holds_only(name, WORD_BYTES "@.&- ") && name[length - 1] != ' ';
}

/* Appends to the complaint, and returns false. */
__attribute__((format(printf, 2, 3))) static bool complain(struct complaint *complaint,
                                                           const char *format, ...)
{
    size_t used = strlen(complaint->text);
    va_list values;
    va_start(values, format);
    vsnprintf(complaint->text + used, COMPLAINT_SIZE - used, format, values);
    va_end(values);
    return false;
}

/* ---- The path ---- */

static bool skip_prefix(const char **text, const char *prefix)
{
    bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += found ? strlen(prefix) : 0;
    return found;
}

static bool read_namespace(const struct piece *ns, struct resource *out,
                           struct complaint *complaint)
{
    if (!is_entity_name(ns->text)) {
        return complain(complaint, "The namespace contains illegal characters.");
    }
    memcpy(out->ns, ns->text, strlen(ns->text) + 1);
    return true;
}

static bool read_id(const struct piece *id, struct resource *out, struct complaint *complaint)
{
    if (id->characters != ID_BYTES) {
        return complain(complaint, "Activation id length is %zu but must be %d.", id->characters,
                        ID_BYTES);
    }
    if (!holds_only(id->text, DIGITS "abcdef")) {
        return complain(complaint, "The activation id is not valid.");
    }
    memcpy(out->id, id->text, sizeof out->id);
    return true;
}

enum path_verdict parse_path(const char *path, struct resource *out, struct complaint *complaint)
{
    struct piece ns;
    struct piece id = {.characters = 0};
    *out = (struct resource){.part = ACTSTORE_GET_RECORD};
    complaint->text[0] = '\0';
    if (!skip_prefix(&path, "/api/v1/namespaces/")) {
        return PATH_UNKNOWN;
    }
    path = read_piece(path, "/", '+', &ns);
    if (!ns.text[0] || !skip_prefix(&path, "/activations")) {
        return PATH_UNKNOWN;
    }
    if (skip_prefix(&path, "/")) {
        path = read_piece(path, "/", '+', &id);
    }
    out->kind = !id.text[0]                      ? RESOURCE_LIST
                : strcmp(id.text, "stats") == 0  ? RESOURCE_STATS
                : strcmp(id.text, "events") == 0 ? RESOURCE_EVENTS
                                                 : RESOURCE_RECORD;
    bool has_id = out->kind == RESOURCE_RECORD;
    if (has_id && skip_prefix(&path, "/tree")) {
        out->kind = RESOURCE_TREE;
    } else if (id.text[0] && skip_prefix(&path, "/") && has_id) {
        out->part = skip_prefix(&path, "result") ? ACTSTORE_GET_RESULT
                    : skip_prefix(&path, "logs") ? ACTSTORE_GET_LOGS
                                                 : ACTSTORE_GET_RECORD;
    }
    if (*path) {
        return PATH_UNKNOWN;
    }
    bool valid = read_namespace(&ns, out, complaint) && (!has_id || read_id(&id, out, complaint));
    return valid ? PATH_FOUND : PATH_MALFORMED;
}

/* ---- The query ---- */

struct query_reader {
    const char *query;
    const char *encoded; /* where the value begins in the query */
    struct piece value;
    struct complaint *complaint;
};

/* Reads the first value of `key`, and begins the complaint that a bad one would get. */
static bool find(struct query_reader *reader, const char *key)
{
    for (const char *at = reader->query; *at; at += *at == '&') {
        at = read_piece(at, "=&", ' ', &reader->value);
        if (strcmp(reader->value.text, key) == 0) {
            reader->encoded = at + (*at == '=');
            read_piece(reader->encoded, "&", ' ', &reader->value);
            snprintf(reader->complaint->text, COMPLAINT_SIZE, MALFORMED "\n", key);
            return true;
        }
        at += strcspn(at, "&");
    }
    return false;
}

static bool parse_integer(const struct piece *piece, int64_t *out)
{
    const char *digits = piece->text + (piece->text[0] == '-' || piece->text[0] == '+');
    errno = 0;
    *out = strtoll(piece->text, NULL, 10);
    return digits[0] && holds_only(digits, DIGITS) && errno == 0 &&
           strlen(piece->text) == piece->characters;
}

static bool read_number(struct query_reader *reader, const char *key, int64_t most, int64_t *out)
{
    const char *text = reader->value.text;
    if (!find(reader, key)) {
        return true;
    }
    if (!parse_integer(&reader->value, out) || *out < INT32_MIN || *out > INT32_MAX) {
        return complain(reader->complaint, "The value '%s' is not an integer for activations.",
                        text);
    }
    if (*out < 0 && strcmp(key, "skip") == 0) {
        return complain(reader->complaint,
                        "The value '%s' is not greater than or equal to 0 for activations.", text);
    }
    return (*out >= 0 && *out <= most) ||
           complain(reader->complaint,
                    "The value '%s' is not in the range of 0 to %" PRId64 " for activations.", text,
                    most);
}

static bool read_flag(struct query_reader *reader, const char *key, bool *out)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", ""};
    if (!find(reader, key)) {
        return true;
    }
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(reader->value.text, words[i]) == 0) {
            *out = i % 2;
            return true;
        }
    }
    return complain(reader->complaint, "'%s' is not a valid Boolean value", reader->value.text);
}

/* Like OpenWhisk, this overlooks empty segments. */
static bool read_name(struct query_reader *reader, struct parameters *out)
{
    if (!find(reader, "name") || holds_only(reader->value.text, " ")) {
        return true;
    }
    struct piece copy = reader->value;
    char *rest = NULL;
    const char *first = strtok_r(copy.text, "/", &rest);
    const char *second = first ? strtok_r(NULL, "/", &rest) : NULL;
    if (!first || !is_entity_name(first) || strlen(reader->value.text) != copy.characters ||
        (second && (!is_entity_name(second) || strtok_r(NULL, "/", &rest)))) {
        return complain(reader->complaint,
                        "Parameter may be a 'simple' name or 'package-name/simple' name: %s",
                        reader->value.text);
    }
    snprintf(out->name, sizeof out->name, "%.*s%s%.*s", NAME_MAX_BYTES, first, second ? "/" : "",
             NAME_MAX_BYTES, second ? second : "");
    return true;
}

/* The complaint's "seconds" is OpenWhisk's slip: the unit is milliseconds. */
static bool read_time(struct query_reader *reader, const char *key, int64_t *out_ms)
{
    return !find(reader, key) || parse_integer(&reader->value, out_ms) ||
           complain(reader->complaint, "Parameter is not a valid value for epoch seconds: %s",
                    reader->value.text);
}

/* OpenWhisk takes any 64-bit time. The library takes those at which a record can start. */
static void set_bounds(struct parameters *out, int64_t since_ms, int64_t upto_ms)
{
    bool impossible = upto_ms < 0 || since_ms > LATEST_MS;
    out->since_ms = impossible ? 1 : since_ms > 0 ? since_ms : -1;
    out->upto_ms = impossible ? 0 : upto_ms < LATEST_MS ? upto_ms : -1;
}

static const char *const extra_keys[EXTRA_COUNT] = {"status", "package", "cause", "grep", "cursor"};

static bool read_extra(struct query_reader *reader, enum extra extra, struct parameters *out)
{
    if (!find(reader, extra_keys[extra])) {
        return true;
    }
    out->has_extra = true;
    size_t length = 0;
    for (const char *at = reader->encoded; *at && *at != '&';) {
        if (length == EXTRA_SIZE - 1) {
            return complain(reader->complaint, "It is too long.");
        }
        if ((out->extras[extra][length++] = next_byte(&at, ' ')) == '\0') {
            return complain(reader->complaint, "It holds a NUL.");
        }
    }
    return true;
}

bool parse_wait(const char *query, int64_t *wait_s, struct complaint *complaint)
{
    struct query_reader reader = {.query = query, .complaint = complaint};
    *wait_s = 0;
    return read_number(&reader, "wait", WAIT_MAX_S, wait_s);
}

bool asks_for_docs(const char *query)
{
    struct complaint unheard;
    struct query_reader reader = {.query = query, .complaint = &unheard};
    bool docs = false;
    return read_flag(&reader, "docs", &docs) && docs;
}

bool parse_parameters(const char *query, int64_t limit_max, struct parameters *out,
                      struct complaint *complaint)
{
    struct query_reader reader = {.query = query, .complaint = complaint};
    int64_t since_ms = 0;
    int64_t upto_ms = LATEST_MS;
    *out = (struct parameters){.skip = -1, .limit = -1};
    if (!read_number(&reader, "skip", SKIP_MAX, &out->skip) ||
        !read_number(&reader, "limit", limit_max, &out->limit) ||
        !read_flag(&reader, "count", &out->count) || !read_flag(&reader, "docs", &out->docs) ||
        !read_name(&reader, out) || !read_time(&reader, "since", &since_ms) ||
        !read_time(&reader, "upto", &upto_ms)) {
        return false;
    }
    for (enum extra extra = 0; extra < EXTRA_COUNT; extra++) {
        if (!read_extra(&reader, extra, out)) {
            return false;
        }
    }
    out->has_since = find(&reader, "since");
    set_bounds(out, since_ms, upto_ms);
    complaint->text[0] = '\0';
    return !(out->count && out->docs) ||
           complain(complaint, "The parameter 'docs' is not permitted with 'count'.");
}

/* ---- For the library ---- */

static actstore_error *set_text(actstore_query *query, const char *key, const char *value)
{
    actstore_error *error = NULL;
    actstore_query_set(query, key, value, &error);
    if (!error_is(error, ACTSTORE_INVALID)) {
        return error;
    }
    actstore_error *worded = error_new(ACTSTORE_INVALID, MALFORMED " %s", key, error->message);
    actstore_error_free(error);
    return worded;
}

actstore_error *parameters_apply(const struct parameters *given, actstore_query *query)
{
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {{"skip", given->skip},
                   {"limit", given->limit},
                   {"since", given->since_ms},
                   {"upto", given->upto_ms}};
    actstore_error *error = set_text(query, "name", given->name);
    error = error ? error : set_text(query, "docs", given->docs ? "true" : "false");
    for (size_t i = 0; i < COUNT_OF(numbers) && !error; i++) {
        if (numbers[i].value >= 0) {
            char text[sizeof "-9223372036854775808"];
            snprintf(text, sizeof text, "%" PRId64, numbers[i].value);
            error = set_text(query, numbers[i].key, text);
        }
    }
    for (enum extra extra = 0; extra < EXTRA_COUNT && given->has_extra && !error; extra++) {
        error = set_text(query, extra_keys[extra], given->extras[extra]);
    }
    return error;
}
