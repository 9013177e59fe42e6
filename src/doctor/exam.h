/* What the checks of one examination share.
 *
 * A check is the body of a coroutine, listed in doctor.c. It ends by giving its verdict. If it
 * returns an error instead, that becomes a failure with the check's usual advice, so a check can
 * simply CO_TRY its requests. Wherever it can, a check goes through the tiers, so that it sends
 * exactly what the product sends. */
#pragma once

#include "backend/cosmos/cosmos_tier.h"
#include "backend/cosmos/rest/request.h"
#include "doctor/doctor.h"
#include "io/coroutine.h"

#define BYTES_A_KB 1024.0

/* What has been established. A check that needs something else is left out. */
enum {
    HAS_CONNECTED = 1 << 0,
    HAS_REPLY = 1 << 1,
    HAS_ACCOUNT = 1 << 2, /* it was read, so the credentials are good */
    HAS_PRIMARY = 1 << 3,
    HAS_SAMPLE = 1 << 4, /* the feed was read, though it may have been empty */
    HAS_LEAVE_TO_WRITE = 1 << 5,
    HAS_SCRATCH = 1 << 6,
    HAS_OWN_DATABASE = 1 << 7 /* it may have been created, and must be removed */
};

enum charge {
    CHARGE_QUERY,     /* of one range, that finds nothing */
    CHARGE_FEED_PAGE, /* with no change in it */
    CHARGE_FEED_KB,
    CHARGE_WRITE, /* of a record of the usual size, to a primary that `init` created */
    CHARGE_COPY,
    CHARGE_COUNT
};

/* Zero where something is unknown. */
struct measurements {
    int64_t regions;
    bool reads_two_replicas;
    int64_t ranges;
    int64_t ttl_ms;
    double stored_kb; /* with indexes, as the service reports it */
    double record_kb;
    double mean_per_s;
    double busiest_per_s;
    bool has_charge[CHARGE_COUNT];
    double charges[CHARGE_COUNT];
};

/* The successful requests for documents that the present check has made. */
struct meter {
    int64_t requests;
    double charge;
};

/* The newest changes of a few ranges. */
struct sample {
    int64_t records;
    int64_t strangers; /* documents that are not actstore's or OpenWhisk's, or are damaged */
    double kb;         /* of the records */
    struct row row;    /* one of the records, if there are any */
    char range_id[RANGE_ID_SIZE]; /* where that one was */
};

struct exam {
    struct doctor *doctor;
    struct runtime *runtime;
    struct client *client;
    unsigned has;

    struct request *account; /* the first request, with its reply */
    actstore_error *account_error;
    struct buffer definition; /* the primary's, as JSON */
    struct sample sample;
    struct measurements measured;

    struct tier *scratch[TIER_COUNT];
    char scratch_ns[32]; /* of this examination's records */

    struct meter meter;
    int64_t throttled;      /* replies */
    bool sends_tenant_data; /* so the service's messages may repeat some */

    /* The elements of three JSON arrays. */
    struct buffer findings;
    struct buffer verdicts; /* the findings without their text */
    struct buffer exchanges;
};

/* The frame of every check. What it holds is freed when the check ends. */
struct check {
    struct coroutine co;
    struct exam *exam;
    const char *name;

    size_t turn;  /* for loops */
    size_t inner; /* likewise */
    enum tier_id tier;
    int64_t count;
    double sums[3];
    bool inexact;
    struct request *request; /* of check_request */
    struct container_wait wait;
    struct filter filter;
    struct sort_key cursor;
    struct record *record;
    struct store_put put;
    struct store_get get;
    struct store_list list;
    struct tier_doc doc;
    char version[DOC_VERSION_SIZE];
    struct tier_walk walk;
    struct buffer text;
    void *more; /* freed too */
};

/* ---- check.c ---- */

/* Each gives the verdict, and returns NULL for the check to return. */
actstore_error *check_pass(struct check *self, const char *format, ...) PRINTF_LIKE(2, 3);
actstore_error *check_warn(struct check *self, const char *advice, const char *format, ...)
    PRINTF_LIKE(3, 4);
actstore_error *check_fail(struct check *self, const char *advice, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The advice when the service is not as actstore assumes. */
extern const char advice_to_report[];

/* Makes `request` a blank one, for a step of the check to fill and send. False without memory. */
bool check_request(struct check *self, struct tier *tier, enum request_kind kind);
/* These are steps, and replace the check's last outputs of their kind. */
void check_await_layout(struct check *self, struct tier *tier);
void check_list(struct check *self, struct tier *tier, struct query query);
void check_count(struct check *self, struct tier *tier, struct query query);
void check_get(struct check *self, struct tier *tier, const struct record *record);
/* One step of the change feed, with its position in `text`. It begins at the present. */
void check_read_feed(struct check *self, struct tier *tier, bool begins_round);
void check_clean_up(struct coroutine *co);

/* A number as text, whatever the locale. */
struct decimal {
    char text[40];
};
struct decimal decimal(double value, int places);

static inline struct container *container_in(struct tier *tier)
{
    return container_of_store(&tier->store);
}

static inline struct tier *primary_of(const struct check *self)
{
    return self->exam->doctor->tiers[TIER_PRIMARY];
}

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static inline void exam_set_charge(struct exam *exam, enum charge charge, double ru)
{
    exam->measured.has_charge[charge] = true;
    exam->measured.charges[charge] = ru;
}

/* ---- The checks ---- */

/* account.c */
coroutine_body check_name, check_tls, check_clock, check_credentials, check_consistency,
    check_regions;
/* containers.c */
coroutine_body check_primary, check_indexes, check_view;
/* load.c */
coroutine_body check_load;
/* feed.c */
coroutine_body check_feed, check_records;
/* queries.c */
coroutine_body check_poll, check_queries, check_routing;
/* scratch.c */
coroutine_body check_scratch, check_removal;
/* trials.c */
coroutine_body check_ids, check_conflicts, check_fractions, check_ties, check_changes, check_ttl,
    check_writes;
/* charges.c */
coroutine_body check_charges, check_throttling;

/* charges.c: appends the measurements as a JSON object. */
void measurements_render(const struct measurements *measured, struct buffer *out);
/* recording.c: appends one attempt as a JSON object. */
void recording_render(const struct exam *exam, const struct request *request,
                      const actstore_error *error, struct buffer *out);
