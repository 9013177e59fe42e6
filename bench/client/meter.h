/* What the two C clients share: their orders, the records they expect, and the measuring.
 * The SDKs' programs take the same orders and print the same report. Any failure ends the process.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NAMESPACE "orchard"
#define ID_LENGTH 32
#define LIST_LIMIT 200
#define IN_FLIGHT_MAX 64

enum work {
    WORK_WRITE,
    WORK_GET,
    WORK_VIEW,
    WORK_RANGES
};

struct orders {
    enum work work;
    size_t in_flight;
    uint32_t stored; /* records 0 to stored - 1 exist, and a later one starts later */
    const char *record;
};

/* Reads WORK IN_FLIGHT STORED WARM_UP_MS WINDOW_MS WINDOWS RECORD, and starts the clock. */
struct orders meter_start(int argc, char **argv);
int64_t meter_now_ns(void);
/* Counts one operation that ends now. False once enough were measured. */
bool meter_count(int64_t began_ns);
/* Checks that cost the client CPU are made only while this holds. */
bool meter_is_warming_up(void);
/* Prints each window's CPU per operation, the latencies, and how many operations there were in all,
 * as one line of JSON. */
void meter_report(void);

/* Writes ID_LENGTH characters and no NUL. */
void stored_id(uint32_t number, char *id);
/* Likewise, an id that no client has used. */
void fresh_id(char *id);
/* Where the activation id stands in a copy of the orders' record. */
char *find_id(char *record);
bool mentions_record(const char *text, size_t length, uint32_t number);

_Noreturn void die(const char *why);

static inline void require(bool condition, const char *why)
{
    if (!condition) {
        die(why);
    }
}
