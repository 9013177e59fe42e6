/* How often each function ran in each minute, and for how long: read from the files of the Azure
 * Functions Trace 2019, or made up. */
#pragma once

#include <actstore/actstore.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TRACE_PERCENTILES = 7 /* 0, 1, 25, 50, 75, 99 and 100 */
};

struct trace_function {
    char *key;    /* "owner,app,function"; NULL if made up */
    size_t owner; /* below trace.owners */
    uint32_t *counts;
    double durations_ms[TRACE_PERCENTILES]; /* all 0 if the trace has none */
};

struct trace {
    size_t minutes;
    size_t owners;
    size_t function_count;
    struct trace_function *functions;
};

/* Reads the folder's first invocations*.csv and its first *durations*.csv. A failure leaves nothing
 * to free. */
actstore_error *trace_read(const char *folder, struct trace *trace);
/* 20 invocations a second, of 400 owners whose shares follow Zipf's law. */
void trace_make_up(struct trace *trace);
void trace_free(struct trace *trace);

/* The owner keeps its number, so that a load's pollers choose the same namespaces. */
void trace_silence_busiest_owner(struct trace *trace);

double trace_per_second(const struct trace *trace);
size_t trace_busiest_minute(const struct trace *trace);
/* The duration that a `share` of the function's invocations, in [0, 1), stay under. */
double trace_duration_ms(const struct trace_function *function, double share);
