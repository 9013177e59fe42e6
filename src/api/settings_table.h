/* The one table that gives every setting its name, default, bounds and meaning. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum setting_kind {
    SETTING_TEXT,
    SETTING_NAME, /* of a Cosmos DB database or container */
    SETTING_NUMBER,
    SETTING_DURATION,
    SETTING_SIZE, /* in bytes */
    SETTING_TIME,
    SETTING_CHOICE
};

struct setting {
    const char *key;
    size_t offset; /* in struct settings */
    const char *default_value;
    const char *meaning;
    int64_t lowest, highest;
    const char *choices[4];
    const char *variable; /* NULL, or Azure's own name for it in the environment */
    enum setting_kind kind;
    bool starts_unset; /* its default is applied elsewhere, and only shown here */
};

extern const struct setting settings_table[];
extern const size_t settings_count;
