#include "backend/filter.h"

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

static bool has_name(const struct record *record, const char *term)
{
    return strcmp(record->nspath, term) == 0;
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

static const struct {
    const char *key;
    /* Writes the one spelling that the filter keeps of a value that is not empty. */
    actstore_error *(*parse)(const char *ns, const char *value, char out[TERM_SIZE]);
    bool (*matches)(const struct record *record, const char *term);
} terms[] = {
    [TERM_NAME] = {"name", parse_name, has_name},
    [TERM_STATUS] = {"status", parse_status, has_status},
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
