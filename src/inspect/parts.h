/* The parts of an inspection. Each adds to the report's arrays. */
#pragma once

#include "inspect/inspect.h"

/* Being behind for less than this is part of a day's work. */
#define WORRYING_LAG_MS MINUTE_MS

/* Begins the next element of an array. */
static inline struct buffer *next_element(struct buffer *array)
{
    buffer_append_text(array, array->length ? "," : "");
    return array;
}

void inspection_add_problem(struct inspection *inspection, const char *code, const char *format,
                            ...) PRINTF_LIKE(3, 4);

/* persisters.c. This one needs mux_read_condition first, and says whether any fills the view. */
bool inspect_view_persisters(struct inspection *inspection);
void inspect_archive(struct inspection *inspection, struct call *call);

/* namespaces.c */
void inspect_lagging(struct inspection *inspection);
void inspect_states(struct inspection *inspection, struct call *call);

/* busiest.c. Writes the members of an object to `busiest`. */
void inspect_busiest(struct inspection *inspection, struct call *call);
