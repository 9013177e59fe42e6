/* What one handle has been asked and has answered. That decides which of its lists are polls, by
 * the definition in docs/reference/guarantees.md, and how late a poll may be. */
#pragma once

#include "faults/question.h"

/* Zero-initialised is a new handle's. */
struct session {
    struct filter_use {
        size_t in_flight;
        int64_t answered_ms;
        bool empty; /* for all that its answers have shown, nothing matches */
    } filters[SPACES][FILTERS];
    int64_t instant_ms[SPACES]; /* no later answer may be as of an earlier time */
};

/* Records a list or count, and returns whether a list would be a poll. */
bool session_ask(struct session *session, const struct question *question, int64_t now_ms);
/* The question has been answered, or has failed. */
void session_end(struct session *session, const struct question *question, int64_t now_ms);
/* Records a list's answer. */
void session_list(struct session *session, const struct question *question, bool found_any);
/* An answer was as of this instant or later. */
void session_advance(struct session *session, const struct question *question, int64_t instant_ms);
