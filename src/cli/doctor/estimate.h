/* What each deployment would cost, by arithmetic on what doctor measured. Pure.
 *
 * bench/ru runs the deployments and meters them. This is a closed form of the same, and a test
 * holds it to that benchmark's tables in docs/reference/cost.md. */
#pragma once

#include "base/span.h"
#include "cli/doctor/price.h"

struct workload {
    double records_per_s;
    double busiest_records_per_s; /* over some minutes */
    double record_kb;
    double stored_gb;
    double ranges;
    double regions;
    double pollers;

    /* In request units. */
    double query_ru; /* of one range, that finds nothing */
    double feed_page_ru;
    double feed_kb_ru;
    double write_ru; /* to a primary with the composite index */
    double copy_ru;
};

enum setup {
    SETUP_OPENWHISK,
    SETUP_LOCAL_VIEW,
    SETUP_PERSISTER,
    SETUP_DIRECT_WRITES
};

struct deployment_plan {
    const char *name;
    enum setup setup;
    int readers;     /* of a local view */
    bool copies_all; /* to a view in Cosmos DB, as if every namespace were polled */
};

/* Dollars are for a month, in all regions, with storage. */
struct estimate {
    double consumed_ru_per_s;
    double primary_ru_per_s; /* to provision */
    double view_ru_per_s;    /* likewise; 0 if there is no such container */
    double dollars;
    double serverless_dollars;
};

/* Reads the member "measured" of doctor's report. A charge that was not measured is the model's. */
struct workload workload_read(struct span measured, double pollers);
struct estimate estimate_of(const struct workload *load, struct deployment_plan plan);
