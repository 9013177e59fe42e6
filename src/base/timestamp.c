#include "base/timestamp.h"

#include "base/fork.h"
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

/* Cuts off the bytes at the front that are digits, or those that are not. */
static struct span cut_run(struct span *text, bool digits)
{
    struct span run = {text->data, 0};
    while (run.length < text->length && is_digit(run.data[run.length]) == digits) {
        run.length++;
    }
    *text = (struct span){run.data + run.length, text->length - run.length};
    return run;
}

bool parse_duration(struct span text, int64_t *duration_ms)
{
    int64_t total_ms = 0;
    size_t unit = 0;
    do {
        int64_t count = 0;
        bool counted = parse_count(cut_run(&text, true), &count);
        struct span suffix = cut_run(&text, false);
        /* Only a number that stands alone may go without a unit: "2h30" is unclear. */
        suffix = suffix.length == 0 && unit == 0 ? span_of("s") : suffix;
        while (unit < COUNT_OF(units) && !span_is(suffix, units[unit].suffix)) {
            unit++;
        }
        if (!counted || unit == COUNT_OF(units) ||
            count > (FOREVER_MS - total_ms) / units[unit].ms) {
            return false;
        }
        total_ms += count * units[unit++].ms;
    } while (text.length > 0);
    *duration_ms = total_ms;
    return true;
}

/* "Z", or a sign and "05", "0530" or "05:30". Not every strptime has %z. */
static bool parse_zone(struct span text, int64_t *offset_ms)
{
    struct span sign = cut_run(&text, false);
    while (sign.length > 0 && sign.data[0] == ' ') {
        sign = (struct span){sign.data + 1, sign.length - 1};
    }
    *offset_ms = 0;
    if (span_is(sign, "Z")) {
        return text.length == 0;
    }
    int64_t hours = 0;
    int64_t minutes = 0;
    bool has_minutes = text.length == 4 || (text.length == 5 && text.data[2] == ':');
    if ((!span_is(sign, "+") && !span_is(sign, "-")) || (!has_minutes && text.length != 2) ||
        !parse_count((struct span){text.data, 2}, &hours) ||
        (has_minutes && !parse_count((struct span){text.data + text.length - 2, 2}, &minutes))) {
        return false;
    }
    *offset_ms = (hours * HOUR_MS + minutes * MINUTE_MS) * (sign.data[0] == '-' ? -1 : 1);
    return minutes < 60;
}

bool parse_iso_time(struct span text, int64_t *epoch_ms)
{
    char copy[64] = {0};
    if (text.length == 0 || text.length >= sizeof copy) {
        return false;
    }
    memcpy(copy, text.data, text.length);
    struct tm fields = {0};
    const char *rest = strptime(copy, "%Y-%m-%d", &fields);
    rest = rest && (*rest == 'T' || *rest == ' ') ? strptime(rest + 1, "%H:%M:%S", &fields) : NULL;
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
    int64_t offset_ms = 0;
    if (!parse_zone((struct span){rest, text.length - (size_t)(rest - copy)}, &offset_ms)) {
        return false;
    }
    /* timegm turns 31 February into March, so a changed day reveals a date that does not exist. */
    int day = fields.tm_mday;
    bool held = forks_hold(true); /* the C library locks its time zone, even for UTC */
    *epoch_ms = (int64_t)timegm(&fields) * SECOND_MS + fraction_ms - offset_ms;
    forks_hold(held);
    return fields.tm_mday == day && *epoch_ms >= 0;
}

const char *format_iso_time(int64_t epoch_ms, char out[TIMESTAMP_SIZE])
{
    time_t seconds = (time_t)(epoch_ms / SECOND_MS);
    struct tm fields = {0};
    bool held = forks_hold(true);
    gmtime_r(&seconds, &fields);
    forks_hold(held);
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
