/* A primary that stock OpenWhisk writes, with a view, a change-feed persister and a crowd of
 * pollers on one server. Settings are the defaults. */
#pragma once

#include "support/crowd.h"
#include "support/persisting.h"

struct adopted_plan {
    int ranges;
    int view_ranges;
    int view_ru_per_s;  /* of each range; 0 for no limit */
    int64_t latency_ms; /* a round trip takes this long, and up to a fifth more */
    size_t namespaces;
    size_t pollers;
};

/* It must stay where it is until it is closed. */
struct adopted {
    struct adopted_plan plan;
    struct world *world;
    struct persisting persister;
    struct crowd *crowd;
};

struct adopted_figures {
    struct crowd_figures crowd;
    uint64_t copies;
    uint64_t interventions; /* reroutes and pauses */
    int64_t highest_lag_ms;
    /* From adopted_catch_up: how long after the persister's start. */
    int64_t caught_up_ms;
    int64_t fanning_out_ms; /* in all, the seconds in which over a tenth of the polls fanned out */
};

/* Nothing runs yet. */
void adopted_open(struct adopted *scene, struct adopted_plan plan);
void adopted_close(struct adopted *scene);

void adopted_start_persister(struct adopted *scene, const char *settings);
void adopted_start_crowd(struct adopted *scene, double writes_per_s);
/* Lets OpenWhisk write for that long with no persister, and then starts the crowd at the same rate.
 * With `has_run`, a persister had filled the view before. */
void adopted_fall_behind(struct adopted *scene, double writes_per_s, int64_t for_ms, bool has_run);

/* Runs until the crowd's cold start is over: 12 s have passed without a fan-out. */
void adopted_warm_up(struct adopted *scene);
struct adopted_figures adopted_watch(struct adopted *scene, int64_t for_ms);
/* Starts the persister, and watches until 20 s after it has caught up, or for an hour. */
struct adopted_figures adopted_catch_up(struct adopted *scene);
