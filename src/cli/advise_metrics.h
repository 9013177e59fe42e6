/* What `advise` needs from the metrics of any number of processes. */
#pragma once

#include <stddef.h>

enum {
    MAX_CANDIDATES = 32
};

struct candidate {
    double ttl_s;
    double lists; /* that a view with this TTL would have answered alone */
};

/* Sums over the processes read so far. Zero-initialised is none. */
struct observations {
    size_t processes;
    double longest_uptime_s;
    double view_ttl_s; /* 0 if unknown */
    double records_per_s;
    double bytes_per_s;
    double lists;
    double answers;
    double unaided_answers; /* for which the view was not trusted, so that no TTL would help */
    struct candidate candidates[MAX_CANDIDATES]; /* shortest first */
    size_t candidate_count;
};

/* Adds a file, or standard input for "-", that holds any series of JSON and Prometheus reports.
 * Reports its own failure, and returns an exit status. */
int observations_read(struct observations *total, const char *path);
