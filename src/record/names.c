#include "record/record.h"

#define QUOTED_MAX_BYTES 80

static bool is_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '_';
}

static const char *flaw_of_name(struct span name)
{
    if (name.length == 0 || name.length >= NAME_SIZE) {
        return "it must have 1 to 256 characters";
    }
    for (size_t i = 0; i < name.length; i++) {
        if (!is_word_byte(name.data[i]) &&
            (name.data[i] == '\0' || !strchr("@.&- ", name.data[i]))) {
            return "it may hold only ASCII letters, digits, spaces and _@.&-";
        }
    }
    if (!is_word_byte(name.data[0])) {
        return "it must begin with a letter, a digit or _";
    }
    return name.data[name.length - 1] == ' ' ? "it must not end with a space" : NULL;
}

static actstore_error *refuse(const char *what, struct span text, const char *flaw)
{
    char shown[QUOTED_MAX_BYTES + 1] = "";
    for (size_t i = 0; i < min_size(text.length, QUOTED_MAX_BYTES); i++) {
        shown[i] = (char)(text.data[i] ? text.data[i] : '?'); /* a NUL would hide the flaw */
    }
    return error_new(ACTSTORE_INVALID, "%s '%s%s' is not valid: %s", what, shown,
                     text.length > QUOTED_MAX_BYTES ? "..." : "", flaw);
}

actstore_error *check_entity_name(const char *what, struct span name)
{
    const char *flaw = flaw_of_name(name);
    return flaw ? refuse(what, name, flaw) : NULL;
}

bool is_activation_id(struct span id)
{
    if (id.length != ACTIVATION_ID_SIZE - 1) {
        return false;
    }
    /* No branch per digit: digits and letters alternate unpredictably. */
    unsigned char foreign = 0;
    for (size_t i = 0; i < ACTIVATION_ID_SIZE - 1; i++) {
        unsigned char digit = (unsigned char)(id.data[i] - '0');
        unsigned char letter = (unsigned char)(id.data[i] - 'a');
        foreign |= (digit > 9) & (letter > 5);
    }
    return !foreign;
}

actstore_error *check_activation_id(struct span id)
{
    if (is_activation_id(id)) {
        return NULL;
    }
    return refuse("activation id", id,
                  id.length == ACTIVATION_ID_SIZE - 1 ? "it may hold only 0-9 and a-f"
                                                      : "it must have 32 characters");
}
