/* Many pollers on one handle, as behind `actstore serve`, and a writer that gives them news. It all
 * runs on the world's virtual clock. A poller that is shown a record twice fails the test. */
#pragma once

#include "support/world.h"

struct crowd_plan {
    size_t pollers;
    size_t namespaces;      /* 0 for one each */
    int64_t interval_ms;    /* from an answer to the next poll; 0 for the 2 s of `wsk` */
    double writes_per_s;    /* in all, to namespaces drawn at random */
    actstore_store *writer; /* NULL for stock OpenWhisk */
};

/* Since the crowd began, or since crowd_take_figures. */
struct crowd_figures {
    uint64_t polls; /* that were answered */
    uint64_t failures;
    uint64_t fan_outs; /* answers for which the primary was asked */
    uint64_t records;
    int64_t last_fan_out_ms; /* or 0; a failure counts too */
    int64_t p50_ms;
    int64_t p99_ms;
    int64_t slowest_failure_ms;
};

struct crowd;

/* Each poller begins within one interval, with a `since` of three days ago. */
struct crowd *crowd_start(struct world *world, actstore_store *store, struct crowd_plan plan);
/* Later polls go to this handle, as after a restart of the server. */
void crowd_move(struct crowd *crowd, actstore_store *store);
void crowd_set_writes(struct crowd *crowd, double writes_per_s);
struct crowd_figures crowd_take_figures(struct crowd *crowd);
/* Waits for what is in flight, and frees the crowd. */
void crowd_stop(struct crowd *crowd);

/* The name of namespace `index`, until the next call. */
const char *crowd_namespace(size_t index);
