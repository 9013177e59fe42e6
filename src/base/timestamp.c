#include "base/timestamp.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static const struct {
    const char *suffix;
    int64_t ms;
} units[] = {{"d", DAY_MS}, {"h", HOUR_MS}, {"m", MINUTE_MS}, {"s", SECOND_MS}, {"ms", 1}};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool parse_count(struct span text, int64_t *value)
{
    int64_t total = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (!is_digit(text.data[i])) {
            return false;
        }
        total = total * 10 + (text.data[i] - '0');
        if (total > FOREVER_MS) {
            return false;
        }
    }
    *value = total;
    return text.length > 0;
}

bool parse_duration(struct span text, int64_t *duration_ms)
{
    size_t digits = 0;
    while (digits < text.length && is_digit(text.data[digits])) {
        digits++;
    }
    int64_t count = 0;
    if (!parse_count((struct span){text.data, digits}, &count)) {
        return false;
    }
    struct span suffix = {text.data + digits, text.length - digits};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (span_is(suffix.length ? suffix : span_of("s"), units[i].suffix) &&
            count <= FOREVER_MS / units[i].ms) {
            *duration_ms = count * units[i].ms;
            return true;
        }
    }
    return false;
}

bool parse_iso_time(struct span text, int64_t *epoch_ms)
{
    char copy[64] = {0};
    if (text.length == 0 || text.length >= sizeof copy) {
        return false;
    }
    memcpy(copy, text.data, text.length);
    struct tm fields = {0};
    const char *rest = strptime(copy, "%Y-%m-%dT%H:%M:%S", &fields);
    if (!rest) {
        return false;
    }
    int64_t fraction_ms = 0;
    if (rest[0] == '.' && is_digit(rest[1])) {
        rest++;
        for (int64_t scale = 100; is_digit(*rest); rest++, scale /= 10) {
            fraction_ms += (*rest - '0') * scale;
        }
    }
    struct tm zone = {0};
    if (strptime(rest, "%z", &zone) != copy + text.length) {
        return false;
    }
    /* timegm turns 31 February into March, so a changed day reveals a date that does not exist. */
    int day = fields.tm_mday;
    *epoch_ms = ((int64_t)timegm(&fields) - zone.tm_gmtoff) * SECOND_MS + fraction_ms;
    return fields.tm_mday == day && *epoch_ms >= 0;
}

const char *format_iso_time(int64_t epoch_ms, char out[TIMESTAMP_SIZE])
{
    time_t seconds = (time_t)(epoch_ms / SECOND_MS);
    struct tm fields = {0};
    gmtime_r(&seconds, &fields);
    size_t length = strftime(out, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(out + length, TIMESTAMP_SIZE - length, ".%03dZ", (int)(epoch_ms % SECOND_MS));
    return out;
}

const char *format_duration(int64_t duration_ms, char out[TIMESTAMP_SIZE])
{
    size_t unit = 0;
    while (duration_ms % units[unit].ms != 0) {
        unit++;
    }
    snprintf(out, TIMESTAMP_SIZE, "%" PRId64 "%s", duration_ms / units[unit].ms,
             duration_ms == 0 ? "s" : units[unit].suffix);
    return out;
}
