/* The SQLite tiers on a loop of their own, with a stopped clock, for tests that call them directly.
 */
#pragma once

#include "backend/tier.h"
#include "support/client.h"

#define EMBEDDED_EPOCH_MS INT64_C(1700000000000)

struct embedded {
    struct settings settings;
    struct runtime runtime;
    struct job job;
    struct tier *tiers[TIER_COUNT];
};

/* How a call ended. Zero-initialised is not yet. */
struct ending {
    bool done;
    actstore_error *error;
};

/* A struct activation with the defaults that these functions assume. */
struct sample {
    const char *ns;   /* NULL for "ns" */
    const char *name; /* NULL for "action" */
    unsigned number;
    int64_t start_ms;
    int status_code;
    int padding; /* bytes of log */
};

void sample_render(struct sample sample, struct buffer *out);

/* cmocka fixtures that run a test in an empty folder, and remove it. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
#define scratch_test(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

int64_t file_size(const char *path);
/* Runs SQL on a connection of its own, and returns the first value of the last row, or 0. */
int64_t run_sql(const char *path, const char *sql);

/* A failure leaves nothing to close. */
actstore_error *embedded_open(struct embedded *embedded, const char *path);
/* The same on a loop that it takes over, in place of a virtual one. */
actstore_error *embedded_open_on(struct embedded *embedded, const char *path, struct loop *loop);
void embedded_close(struct embedded *embedded);
struct database *embedded_database(struct embedded *embedded);

struct call embedded_call(struct embedded *embedded, struct ending *ending);
actstore_error *embedded_await(struct embedded *embedded, struct ending *ending);

/* A put to the sample's own partition, whose copy lives an hour. Release its record. */
struct store_put embedded_new_put(struct embedded *embedded, struct sample sample,
                                  struct ending *ending);
/* Every record of "ns", in full and in order, up to 1000. */
struct store_list embedded_new_list(void);

/* These give the request its call, and wait. Where there is no namespace, it is "ns". */
actstore_error *embedded_send_put(struct embedded *embedded, enum tier_id tier,
                                  struct store_put put);
actstore_error *embedded_put(struct embedded *embedded, enum tier_id tier, struct sample sample);
/* Puts `count` samples like `first` in one loop turn, their numbers and starts counting up. */
void embedded_put_many(struct embedded *embedded, enum tier_id tier, struct sample first,
                       unsigned count);
actstore_error *embedded_get(struct embedded *embedded, enum tier_id tier, unsigned number,
                             struct store_get *get);
actstore_error *embedded_delete(struct embedded *embedded, enum tier_id tier, unsigned number,
                                struct span remains);
actstore_error *embedded_list(struct embedded *embedded, enum tier_id tier,
                              struct store_list *list);
actstore_error *embedded_count(struct embedded *embedded, enum tier_id tier,
                               struct store_list *list);
/* How many records "ns" has. */
uint64_t embedded_total(struct embedded *embedded, enum tier_id tier);
actstore_error *embedded_doc(struct embedded *embedded, enum tier_id tier,
                             void (*operation)(struct tier *, struct tier_doc *),
                             struct tier_doc *doc);
actstore_error *embedded_walk(struct embedded *embedded, enum tier_id tier, struct tier_walk *walk);
actstore_error *embedded_setup(struct embedded *embedded, enum tier_id tier,
                               struct tier_setup *setup);
