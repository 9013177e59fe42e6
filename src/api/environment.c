/* Settings from the environment, where "view.max_lag" is ACTSTORE_VIEW_MAX_LAG. */
#include "api/config.h"

#include "api/settings_table.h"
#include "base/error.h"

#include <stdlib.h>
#include <unistd.h>

#define ENV_PREFIX "ACTSTORE_"
#define KAFKA_ENV_PREFIX "KAFKA_"

enum {
    NAME_MAX_BYTES = 127,
    MOST_TYPOS = 2
};

struct name {
    char text[NAME_MAX_BYTES + 1];
    size_t length;
};

static char to_upper(char c)
{
    return (char)(c == '.' ? '_' : c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

static char to_lower(char c)
{
    return (char)(c == '_' ? '.' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static struct name convert(struct span text, char (*change)(char))
{
    struct name name = {.length = min_size(text.length, NAME_MAX_BYTES)};
    for (size_t i = 0; i < name.length; i++) {
        name.text[i] = change(text.data[i]);
    }
    return name;
}

/* Levenshtein's distance, one row at a time. */
static size_t count_typos(const struct name *a, const struct name *b)
{
    size_t row[NAME_MAX_BYTES + 1];
    for (size_t j = 0; j < COUNT_OF(row); j++) {
        row[j] = j;
    }
    for (size_t i = 0; i < a->length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b->length; j++) {
            size_t replaced = diagonal + (a->text[i] != b->text[j]);
            diagonal = row[j + 1];
            row[j + 1] = min_size(replaced, min_size(row[j], row[j + 1]) + 1);
        }
    }
    return row[b->length];
}

/* Whether words were added to the name, as in CONNECTION_STRING, or left off its front. */
static bool differs_by_words(const struct name *given, const struct name *known)
{
    if (given->length > known->length) {
        return given->text[known->length] == '_' &&
               strncmp(given->text, known->text, known->length) == 0;
    }
    const char *tail = known->text + known->length - given->length;
    return tail > known->text && tail[-1] == '_' && strcmp(tail, given->text) == 0;
}

/* A variable that resembles no setting may belong to a script, and is left alone. */
static actstore_error *load_variable(actstore_config *config, struct span text, const char *value)
{
    struct name given = convert(text, to_upper);
    if (span_starts_with(span_of(given.text), KAFKA_ENV_PREFIX)) {
        return config_set(config, convert(text, to_lower).text, value);
    }
    struct name nearest = {0};
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < settings_count; i++) {
        struct name known = convert(span_of(settings_table[i].key), to_upper);
        size_t typos = count_typos(&given, &known);
        if (typos == 0) {
            return config_set(config, settings_table[i].key, value);
        }
        if (typos < fewest && (typos <= MOST_TYPOS || differs_by_words(&given, &known))) {
            fewest = typos;
            nearest = known;
        }
    }
    if (nearest.length == 0) {
        return NULL;
    }
    return config_warn(
        config, ENV_PREFIX "%.*s is no setting and is ignored; did you mean " ENV_PREFIX "%s?",
        (int)given.length, text.data, nearest.text);
}

/* Azure's platforms set these. They take effect only once "identity" chooses one. */
static actstore_error *load_azure_variables(actstore_config *config)
{
    actstore_error *error = NULL;
    for (size_t i = 0; i < settings_count && !error; i++) {
        const struct setting *setting = &settings_table[i];
        const char *value = setting->variable ? getenv(setting->variable) : NULL;
        if (value && *value) {
            error = error_context(config_set(config, setting->key, value), "%s", setting->variable);
        }
    }
    return error;
}

actstore_status actstore_config_load_env(actstore_config *config, actstore_error **error)
{
    actstore_error *failure = config ? load_azure_variables(config) : error_null_argument();
    for (char **variable = environ; config && variable && *variable && !failure; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals && span_starts_with(span_of(*variable), ENV_PREFIX)) {
            const char *name = *variable + strlen(ENV_PREFIX);
            failure =
                load_variable(config, (struct span){name, (size_t)(equals - name)}, equals + 1);
            failure = error_context(failure, "%.*s", (int)(equals - *variable), *variable);
        }
    }
    return error_deliver(failure, error);
}
