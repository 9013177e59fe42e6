#include "backend/filter.h"

#include "base/utf8.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    EVERY_STATUS = 0xf,
    SHOWN_BYTES = 80
};

static actstore_error *parse_name(const char *ns, const char *value, char out[TERM_SIZE])
{
    if (value[strspn(value, " ")] == '\0') {
        return NULL;
    }
    const char *slash = strchr(value, '/');
    if (slash && strchr(slash + 1, '/')) {
        return error_new(ACTSTORE_INVALID,
                         "name '%.*s' is not 'action' or 'package/action', without the namespace",
                         SHOWN_BYTES, value);
    }
    actstore_error *error =
        slash ? check_entity_name("package", (struct span){value, (size_t)(slash - value)}) : NULL;
    error = error ? error : check_entity_name("name", span_of(slash ? slash + 1 : value));
    snprintf(out, TERM_SIZE, "%s/%.*s", ns, 2 * NAME_SIZE - 1, value);
    return error;
}

/* A query of every namespace has "*" in the namespace's place. */
static const char *after_namespace(const char *path)
{
    return path + strcspn(path, "/");
}

static bool has_name(const struct record *record, const char *term)
{
    return strcmp(after_namespace(record->nspath), after_namespace(term)) == 0;
}

static actstore_error *parse_status(const char *ns, const char *value, char out[TERM_SIZE])
{
    (void)ns;
    static const struct {
        const char *name;
        unsigned codes;
    } statuses[] = {
        {"failure", 0xe},
        {"success", 1},
        {"0", 1},
        {"application_error", 2},
        {"1", 2},
        {"developer_error", 4},
        {"2", 4},
        {"internal_error", 8},
        {"3", 8},
        /* As tables and records show them. */
        {"application error", 2},
        {"developer error", 4},
        {"action developer error", 4},
        {"internal error", 8},
        {"whisk internal error", 8},
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        if (strcmp(value, statuses[i].name) == 0) {
            snprintf(out, TERM_SIZE, "%u", statuses[i].codes);
            return NULL;
        }
    }
    return error_new(ACTSTORE_INVALID,
                     "status '%.*s' is not success, failure, application_error, developer_error, "
                     "internal_error or 0 to 3",
                     SHOWN_BYTES, value);
}

static unsigned codes_of(const char *term)
{
    return term ? (unsigned)strtoul(term, NULL, 10) : EVERY_STATUS;
}

static bool has_status(const struct record *record, const char *term)
{
    return codes_of(term) >> record->status_code & 1;
}

static actstore_error *parse_package(const char *ns, const char *value, char out[TERM_SIZE])
{
    snprintf(out, TERM_SIZE, "%s/%.*s/", ns, NAME_SIZE - 1, value);
    return check_entity_name("package", span_of(value));
}

static bool is_in_package(const struct record *record, const char *term)
{
    return span_starts_with(span_of(after_namespace(record->nspath)), after_namespace(term));
}

static actstore_error *parse_cause(const char *ns, const char *value, char out[TERM_SIZE])
{
    (void)ns;
    snprintf(out, ACTIVATION_ID_SIZE, "%s", value);
    return error_context(check_activation_id(span_of(value)), "cause");
}

const char *filter_cause_of(const struct record *record, char room[ACTIVATION_ID_SIZE])
{
    return record_cause(record, room) ? room : record->end_ms == 0 ? CAUSE_OF_TRIGGERS : NULL;
}

static bool has_cause(const struct record *record, const char *term)
{
    char room[ACTIVATION_ID_SIZE];
    const char *cause = filter_cause_of(record, room);
    return cause && strcmp(cause, term) == 0;
}

static actstore_error *parse_grep(const char *ns, const char *value, char out[TERM_SIZE])
{
    (void)ns;
    struct span text = span_of(value);
    if (text.length > JSON_SOUGHT_MAX_BYTES) {
        return error_new(ACTSTORE_INVALID, "the text for grep has %zu bytes, and the limit is %d",
                         text.length, JSON_SOUGHT_MAX_BYTES);
    }
    for (size_t at = 0, length = 0; at < text.length; at += length) {
        length = utf8_sequence_length((const unsigned char *)value + at, text.length - at);
        if (length == 0) {
            return error_new(ACTSTORE_INVALID, "byte %zu of the text for grep is not UTF-8",
                             at + 1);
        }
    }
    memcpy(out, text.data, text.length + 1);
    return NULL;
}

static bool has_text(const struct record *record, const char *term)
{
    return json_holds_text(record->logs, span_of(term)) ||
           json_holds_text(record->result, span_of(term));
}

static const struct {
    const char *key;
    /* Writes the one spelling that the filter keeps of a value that is not empty. */
    actstore_error *(*parse)(const char *ns, const char *value, char out[TERM_SIZE]);
    bool (*matches)(const struct record *record, const char *term);
} terms[] = {
    [TERM_NAME] = {"name", parse_name, has_name},
    [TERM_STATUS] = {"status", parse_status, has_status},
    [TERM_PACKAGE] = {"package", parse_package, is_in_package},
    [TERM_CAUSE] = {"cause", parse_cause, has_cause},
    [TERM_GREP] = {"grep", parse_grep, has_text},
};
_Static_assert(COUNT_OF(terms) == TERM_COUNT, "each term needs a row");

unsigned filter_status_codes(const struct filter *filter)
{
    return codes_of(filter_term(filter, TERM_STATUS));
}

enum term filter_term_named(const char *key)
{
    enum term term = 0;
    while (term < TERM_COUNT && strcmp(terms[term].key, key) != 0) {
        term++;
    }
    return term;
}

void filter_list_keys(struct buffer *out)
{
    for (enum term term = 0; term < TERM_COUNT; term++) {
        buffer_printf(out, "%s, ", terms[term].key);
    }
}

actstore_error *filter_set(struct filter *filter, const char *ns, enum term term, const char *value)
{
    char parsed[TERM_SIZE] = "";
    actstore_error *error = value[0] ? terms[term].parse(ns, value, parsed) : NULL;
    if (!error) {
        memcpy(filter->terms[term], parsed, TERM_SIZE);
    }
    return error;
}

bool filter_matches(const struct filter *filter, const struct record *record)
{
    for (enum term term = 0; term < TERM_COUNT; term++) {
        const char *value = filter_term(filter, term);
        if (value && !terms[term].matches(record, value)) {
            return false;
        }
    }
    return true;
}

bool filter_needs_scan(const struct filter *filter)
{
    bool needed = false;
    for (enum term term = FIRST_SCANNED_TERM; term < TERM_COUNT; term++) {
        needed |= filter_term(filter, term) != NULL;
    }
    return needed;
}

bool filter_rules_out(const struct filter *filter, struct span json)
{
    const char *package = filter_term(filter, TERM_PACKAGE);
    const char *cause = filter_term(filter, TERM_CAUSE);
    const char *const texts[] = {package ? after_namespace(package) : NULL,
                                 cause && strcmp(cause, CAUSE_OF_TRIGGERS) != 0 ? cause : NULL,
                                 filter_term(filter, TERM_GREP)};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i] && !json_may_hold_text(json, texts[i])) {
            return true;
        }
    }
    return false;
}

/* Each term is preceded by its length, so that no text can pass for the start of another term. */
void filter_key(const struct filter *filter, const char *ns, char out[FILTER_KEY_SIZE])
{
    char *end = stpcpy(out, ns);
    for (enum term term = 0; term < TERM_COUNT; term++) {
        const char *value = filter_term(filter, term);
        if (value) {
            end += snprintf(end, TERM_SIZE + 8, "|%u:%zu:%s", term, strlen(value), value);
        }
    }
}

uint64_t filter_hash(const struct filter *filter, const char *ns)
{
    /* Tokens of format 1 fix how the first two terms count. */
    const char *name = filter_term(filter, TERM_NAME);
    const char *path = name ? name : ns;
    uint64_t hash = hash_bytes(path, strlen(path)) ^ filter_status_codes(filter);
    for (enum term term = TERM_STATUS + 1; term < TERM_COUNT; term++) {
        const char *value = filter_term(filter, term);
        hash ^= value ? hash_bytes(value, strlen(value)) * (2 * term + 1) : 0;
    }
    return hash;
}
