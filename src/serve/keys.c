#include "serve/keys.h"

#include "base/utf8.h"
#include "serve/parameters.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

enum {
    LINE_SIZE = 4096
};

struct entry {
    struct credentials credentials;
    char *ns;
    size_t line;
};

/* Sorted by credentials, so the keys of one uuid are neighbours. */
struct keys {
    struct entry *entries;
    size_t count;
    size_t capacity;
};

static bool make_room(struct keys *keys)
{
    if (keys->count < keys->capacity) {
        return true;
    }
    size_t capacity = 2 * keys->capacity + 1;
    struct entry *entries = reallocarray(keys->entries, capacity, sizeof *entries);
    if (entries) {
        keys->entries = entries;
        keys->capacity = capacity;
    }
    return entries;
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(struct keys *keys, char *text, size_t line)
{
    if (line == 1 && strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0) {
        text += strlen(UTF8_MARK);
    }
    text += strspn(text, BLANKS);
    for (size_t end = strlen(text); end > 0 && strchr(BLANKS "\r\n", text[end - 1]); end--) {
        text[end - 1] = '\0';
    }
    if (text[0] == '\0' || text[0] == '#') {
        return NULL;
    }
    struct entry entry = {.line = line};
    size_t pair_length = strcspn(text, BLANKS);
    const char *ns = text + pair_length + strspn(text + pair_length, BLANKS);
    if (!credentials_of_pair(text, pair_length, &entry.credentials) || !ns[0]) {
        return "expected 'uuid:key namespace'";
    }
    if (!is_entity_name(ns) || strcmp(ns, "_") == 0) {
        return "the namespace is not a name that OpenWhisk allows";
    }
    entry.ns = make_room(keys) ? strdup(ns) : NULL;
    if (!entry.ns) {
        return "out of memory";
    }
    keys->entries[keys->count++] = entry;
    return NULL;
}

static actstore_error *read_lines(struct keys *keys, FILE *file, const char *path)
{
    char text[LINE_SIZE];
    const char *problem = NULL;
    size_t line = 0;
    while (!problem && fgets(text, sizeof text, file)) {
        line++;
        problem = strchr(text, '\n') || feof(file) ? add_line(keys, text, line)
                                                   : "the line is too long, or is not UTF-8 text";
    }
    OPENSSL_cleanse(text, sizeof text);
    if (problem) {
        return error_new(ACTSTORE_SETUP, "%s:%zu: %s", path, line, problem);
    }
    return ferror(file) ? error_new(ACTSTORE_SETUP, "cannot read %s: %s", path, strerror(errno))
                        : NULL;
}

static int compare_entries(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct credentials));
}

static actstore_error *sort(struct keys *keys, const char *path)
{
    if (keys->count > 1) {
        qsort(keys->entries, keys->count, sizeof *keys->entries, compare_entries);
    }
    for (size_t i = 1; i < keys->count; i++) {
        const struct entry *a = &keys->entries[i - 1];
        const struct entry *b = &keys->entries[i];
        if (compare_entries(a, b) == 0 && strcmp(a->ns, b->ns) != 0) {
            return error_new(ACTSTORE_SETUP, "%s: lines %zu and %zu give one key two namespaces",
                             path, a->line, b->line);
        }
    }
    return NULL;
}

static actstore_error *read_file(struct keys *keys, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        return error_new(ACTSTORE_SETUP, "cannot read %s: %s", path, strerror(errno));
    }
    actstore_error *error = read_lines(keys, file, path);
    fclose(file);
    return error ? error : sort(keys, path);
}

actstore_error *keys_load(const char *path, struct keys **out)
{
    struct keys *keys = calloc(1, sizeof *keys);
    if (!keys) {
        return error_no_memory();
    }
    actstore_error *error = read_file(keys, path);
    if (error) {
        keys_free(keys);
        return error;
    }
    *out = keys;
    return NULL;
}

size_t keys_count(const struct keys *keys)
{
    return keys->count;
}

static int compare_uuid(const struct entry *entry, const struct credentials *credentials)
{
    return memcmp(entry->credentials.uuid_digest, credentials->uuid_digest, DIGEST_BYTES);
}

const char *keys_find(const struct keys *keys, const struct credentials *credentials)
{
    size_t first = 0;
    for (size_t end = keys->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare_uuid(&keys->entries[middle], credentials) < 0) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    const char *ns = NULL;
    for (; first < keys->count && compare_uuid(&keys->entries[first], credentials) == 0; first++) {
        const struct entry *entry = &keys->entries[first];
        if (CRYPTO_memcmp(entry->credentials.digest, credentials->digest, DIGEST_BYTES) == 0) {
            ns = entry->ns;
        }
    }
    return ns;
}

void keys_free(struct keys *keys)
{
    if (keys) {
        for (size_t i = 0; i < keys->count; i++) {
            free(keys->entries[i].ns);
        }
        free(keys->entries);
        free(keys);
    }
}
