/* A bounded window of puts in flight. It repeats those that may yet succeed, and reports the
 * others in the order of the input. For the main thread, after cli_catch_signals. */
#pragma once

#include "cli/cli.h"

/* Where in the input a record begins. */
struct origin {
    const char *file;
    uint64_t line; /* 0 if it is not known */
    uint64_t column;
};

struct writer;

/* NULL if memory is short. A failing put is repeated for up to `retry_ms`. */
struct writer *writer_new(actstore_store *store, uint32_t flags, int64_t retry_ms);
/* Copies a record and starts its put, once there is room. */
void writer_put(struct writer *writer, struct origin origin, const char *json, size_t length);
/* Counts bad text as a failed record, in its turn. Takes `error`. */
void writer_refuse(struct writer *writer, struct origin origin, actstore_error *error);
/* Counts what a reader passed over. */
void writer_skip(struct writer *writer, uint64_t count);
/* Keeps the puts going until `descriptor` can be read. False if the writer stopped first. */
bool writer_await_input(struct writer *writer, int descriptor);
/* The same until an operation has called back. */
bool writer_await_outcome(struct writer *writer, const struct outcome *outcome);
/* Counts a file that cannot be read, or read further, as one failure, in its turn. `file` is NULL
 * if `why` names it. */
void writer_refuse_file(struct writer *writer, const char *file, const char *why);
/* Whether a signal, or a failure that no record can get past, has ended the work. */
bool writer_has_stopped(const struct writer *writer);
/* Drains and frees the writer, sums up its work, and returns the exit status. */
int writer_finish(struct writer *writer);
