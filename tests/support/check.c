#include "support/check.h"

#include <string.h>

void check_contains(const char *text, const char *words, const char *file, int line)
{
    if (!text || !strstr(text, words)) {
        print_error("expected \"%s\" in: %s\n", words, text ? text : "(null)");
        _fail(file, line);
    }
}

void check_error(actstore_error *error, actstore_status status, const char *words, const char *file,
                 int line)
{
    if (actstore_error_status(error) != status) {
        print_error("expected %s, got %s: %s\n", actstore_status_name(status),
                    actstore_status_name(actstore_error_status(error)),
                    actstore_error_message(error));
        _fail(file, line);
    }
    check_contains(actstore_error_message(error), words, file, line);
    actstore_error_free(error);
}
