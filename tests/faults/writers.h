/* Actions that put and delete. Like all actions, each may find nothing to do. */
#pragma once

#include "faults/run.h"

void write_new(struct run *run);
void write_burst(struct run *run);
/* The same record again, or its rival. */
void write_again(struct run *run);
void write_delete(struct run *run);
/* Repeats a recent put or delete that was never answered. */
void write_repeat(struct run *run);
/* Puts a record whose key holds another kind of document. */
void write_over_foreign(struct run *run);
/* By OpenWhisk, before the first init. */
void write_before_adoption(struct run *run);

/* Mostly a recent one; NULL if there is none. */
struct entry *pick_entry(struct run *run);
