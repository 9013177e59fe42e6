#include "api/config.h"

#include "api/settings_table.h"
#include "base/error.h"
#include "base/timestamp.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define KAFKA_PREFIX "kafka."

enum {
    LONGEST_QUOTED_KEY = 40,
    LONGEST_VALUE = 65536
};

static bool holds_text(const struct setting *setting)
{
    return setting->kind == SETTING_TEXT || setting->kind == SETTING_NAME;
}

static void *field_of(const actstore_config *config, const struct setting *setting)
{
    return (char *)&config->settings + setting->offset;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* `docker --env-file` and others pass on the quotes and line ends of a .env file. */
static struct span unwrap(const char *value)
{
    static const char blanks[] = " \t\r\n";
    struct span text = span_of(value + strspn(value, blanks));
    while (text.length > 0 && strchr(blanks, text.data[text.length - 1])) {
        text.length--;
    }
    if (text.length >= 2 && strchr("\"'", text.data[0]) &&
        text.data[text.length - 1] == text.data[0]) {
        return (struct span){text.data + 1, text.length - 2};
    }
    return text;
}

static void free_secret(char *text)
{
    if (text) {
        explicit_bzero(text, strlen(text));
        free(text);
    }
}

static actstore_error *set_text(char **field, const struct setting *setting, struct span value)
{
    if (value.length == 0 && setting->default_value[0]) {
        return error_new(ACTSTORE_INVALID, "must not be empty");
    }
    char *copy = strndup(value.data, value.length);
    if (!copy) {
        return error_no_memory();
    }
    if (setting->kind == SETTING_NAME && (value.length > 255 || strpbrk(copy, "/\\?#%\t\r\n"))) {
        free_secret(copy);
        return error_new(ACTSTORE_INVALID, "must have at most 255 bytes, and none of / \\ ? # %%");
    }
    free_secret(*field);
    *field = copy;
    return NULL;
}

static actstore_error *set_choice(int64_t *field, const struct setting *setting, struct span value)
{
    const char *const *choices = setting->choices;
    char listed[256] = "";
    for (size_t i = 0; i < COUNT_OF(setting->choices) && choices[i]; i++) {
        if (span_is(value, choices[i])) {
            *field = (int64_t)i;
            return NULL;
        }
        size_t length = strlen(listed);
        snprintf(listed + length, sizeof listed - length, "%s%s", i ? " or " : "", choices[i]);
    }
    return error_new(ACTSTORE_INVALID, "must be %s", listed);
}

/* A number of bytes, or of KB, MB, GB or TB, each 1,024 times the one before. */
static bool parse_size(struct span text, int64_t *bytes)
{
    static const char *const units[] = {"KB", "MB", "GB", "TB"};
    size_t shift = 0;
    for (size_t i = 0; i < COUNT_OF(units) && text.length > 2 && shift == 0; i++) {
        shift = strncasecmp(text.data + text.length - 2, units[i], 2) == 0 ? 10 * (i + 1) : 0;
    }
    text.length -= shift ? 2 : 0;
    int64_t count = 0;
    bool valid = parse_count(text, &count) && count <= INT64_MAX >> shift;
    *bytes = valid ? count << shift : 0;
    return valid;
}

static actstore_error *set_quantity(int64_t *field, const struct setting *setting,
                                    struct span value)
{
    int64_t parsed = 0;
    bool valid = setting->kind == SETTING_DURATION ? parse_duration(value, &parsed)
                 : setting->kind == SETTING_SIZE
                     ? parse_size(value, &parsed)
                     : parse_count(value, &parsed) ||
                           (setting->kind == SETTING_TIME && parse_iso_time(value, &parsed));
    if (valid && parsed >= setting->lowest && parsed <= setting->highest) {
        *field = parsed;
        return NULL;
    }
    if (setting->kind == SETTING_TIME) {
        return error_new(ACTSTORE_INVALID, "must be epoch milliseconds or ISO-8601 with a zone");
    }
    if (setting->kind == SETTING_SIZE) {
        return error_new(ACTSTORE_INVALID,
                         "must be a size such as 500MB or 20GB, from %" PRId64 "MB to %" PRId64
                         "TB",
                         setting->lowest >> 20, setting->highest >> 40);
    }
    if (setting->kind == SETTING_NUMBER) {
        return error_new(ACTSTORE_INVALID, "must be a whole number from %" PRId64 " to %" PRId64,
                         setting->lowest, setting->highest);
    }
    char lowest[TIMESTAMP_SIZE];
    char highest[TIMESTAMP_SIZE];
    return error_new(
        ACTSTORE_INVALID, "must be a duration such as 90s, 15m, 1h or 7d, from %s to %s",
        format_duration(setting->lowest, lowest), format_duration(setting->highest, highest));
}

/* The error never repeats the value, which may be a key given to the wrong setting. */
static actstore_error *set_field(actstore_config *config, const struct setting *setting,
                                 struct span value)
{
    void *field = field_of(config, setting);
    actstore_error *error = holds_text(setting)               ? set_text(field, setting, value)
                            : setting->kind == SETTING_CHOICE ? set_choice(field, setting, value)
                                                              : set_quantity(field, setting, value);
    return error_context(error, "setting %s", setting->key);
}

static actstore_error *add_kafka(struct buffer *kafka, const char *key, const char *value)
{
    if (!buffer_reserve(kafka, strlen(key) + strlen(value) + 2)) {
        kafka->failed = false;
        return error_no_memory();
    }
    buffer_append(kafka, key, strlen(key) + 1);
    buffer_append(kafka, value, strlen(value) + 1);
    return NULL;
}

actstore_error *config_set(actstore_config *config, const char *key, const char *value)
{
    if (strnlen(value, LONGEST_VALUE + 1) > LONGEST_VALUE) {
        return error_new(ACTSTORE_TOO_LARGE, "a setting's value may have at most %d bytes",
                         LONGEST_VALUE);
    }
    if (starts_with(key, KAFKA_PREFIX)) {
        return add_kafka(&config->settings.kafka, key + strlen(KAFKA_PREFIX), value);
    }
    for (size_t i = 0; i < settings_count; i++) {
        if (strcmp(key, settings_table[i].key) == 0) {
            actstore_error *error = set_field(config, &settings_table[i], unwrap(value));
            config->database_is_set |= !error && strcmp(key, "database") == 0;
            return error;
        }
    }
    /* What is too long for a name may be a master key. */
    size_t length = strcspn(key, "=");
    return length > LONGEST_QUOTED_KEY
               ? error_new(ACTSTORE_INVALID, "there is no setting with so long a name")
               : error_new(ACTSTORE_INVALID, "there is no setting named '%.*s'", (int)length, key);
}

actstore_status actstore_config_set(actstore_config *config, const char *key, const char *value,
                                    actstore_error **error)
{
    return error_deliver(
        config && key && value ? config_set(config, key, value) : error_null_argument(), error);
}

actstore_error *config_warn(actstore_config *config, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    message_sanitize(message);
    buffer_append(&config->warnings, message, strlen(message) + 1);
    bool failed = config->warnings.failed;
    config->warnings.failed = false;
    return failed ? error_no_memory() : NULL;
}

static void log_warnings(const actstore_config *config)
{
    const struct settings *settings = &config->settings;
    for (size_t at = 0; settings->log && at < config->warnings.length;) {
        const char *message = config->warnings.data + at;
        settings->log(ACTSTORE_LOG_WARNING, message, settings->log_user);
        at += strlen(message) + 1;
    }
}

static actstore_error *keep_if_whole(actstore_config **config, actstore_error *error)
{
    if (error) {
        actstore_config_free(*config);
        *config = NULL;
    }
    return error;
}

actstore_status actstore_config_new(actstore_config **out, actstore_error **error)
{
    if (!out) {
        return error_deliver(error_null_argument(), error);
    }
    *out = calloc(1, sizeof **out);
    actstore_error *failure = *out ? NULL : error_no_memory();
    for (size_t i = 0; i < settings_count && !failure; i++) {
        const struct setting *setting = &settings_table[i];
        if (setting->starts_unset) {
            *(int64_t *)field_of(*out, setting) = SETTING_UNSET;
        } else {
            failure = set_field(*out, setting, span_of(setting->default_value));
        }
    }
    return error_deliver(keep_if_whole(out, failure), error);
}

actstore_error *config_copy(const actstore_config *config, actstore_config **out)
{
    actstore_config *copy = *out = malloc(sizeof *copy);
    if (!copy) {
        return error_no_memory();
    }
    *copy = *config;
    copy->settings.kafka = copy->warnings = (struct buffer){0};
    buffer_append_span(&copy->settings.kafka, buffer_span(&config->settings.kafka));
    buffer_append_span(&copy->warnings, buffer_span(&config->warnings));
    bool failed = copy->settings.kafka.failed || copy->warnings.failed;
    for (size_t i = 0; i < settings_count; i++) {
        if (holds_text(&settings_table[i])) {
            char **text = field_of(copy, &settings_table[i]);
            *text = strdup(*text);
            failed |= !*text;
        }
    }
    actstore_error *error = failed ? error_no_memory() : config_locate(copy);
    log_warnings(copy);
    return keep_if_whole(out, error);
}

void actstore_config_set_log(actstore_config *config, actstore_log_fn log, void *user)
{
    config->settings.log = log;
    config->settings.log_user = user;
}

void actstore_config_set_token(actstore_config *config, actstore_token_fn token, void *user)
{
    config->settings.token = token;
    config->settings.token_user = user;
}

int actstore_config_describe(size_t index, const char **key, const char **default_value,
                             const char **meaning)
{
    if (index >= settings_count) {
        return 0;
    }
    *key = settings_table[index].key;
    *default_value = settings_table[index].default_value;
    *meaning = settings_table[index].meaning;
    return 1;
}

void actstore_config_free(actstore_config *config)
{
    if (!config) {
        return;
    }
    for (size_t i = 0; i < settings_count; i++) {
        if (holds_text(&settings_table[i])) {
            free_secret(*(char **)field_of(config, &settings_table[i]));
        }
    }
    struct buffer *kafka = &config->settings.kafka;
    if (kafka->data) {
        explicit_bzero(kafka->data, kafka->length);
    }
    buffer_free(kafka);
    buffer_free(&config->warnings);
    free(config);
}
