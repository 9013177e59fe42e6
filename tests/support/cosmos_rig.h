/* The Cosmos DB tiers over the simulator, for tests that call them with the helpers of embedded.h.
 * A script can answer in the simulator's place, and every request is recorded. */
#pragma once

#include "support/embedded.h"
#include "support/sim_transport.h"

#define PRIMARY_NAME "activations"
#define VIEW_NAME "activations_query"
#define SCRIPT_MAX 32

enum {
    REPLY_LOST = -1,
    REPLY_UNREACHABLE = -2
};

/* A script ends at a status of 0. */
struct scripted {
    int status; /* or REPLY_* */
    const char *headers;
    const char *body;
    const char *when; /* NULL, or answer only a request whose line or headers hold this */
};

struct scripted_flight {
    struct scripted reply;
    struct exchange *exchange;
    struct timer timer;
};

struct rig {
    struct embedded base;
    sim *sim;
    struct sim_transport *link;
    int64_t skew_ms;    /* how fast the client's clock is */
    struct buffer sent; /* each request: "METHOD URL", headers and body */
    struct buffer log;
    struct buffer answer; /* the body that rig_send last got */

    bool guest; /* the simulator and the loop belong to another rig */
    void *folder;
    struct transport tap;
    struct scripted_flight script[SCRIPT_MAX];
    size_t script_length;
};

/* Default settings and a new simulator. Change them, then open. */
struct rig *rig_new(void);
/* Another client of the same account, on the same loop. Free it first. */
struct rig *rig_beside(struct rig *other);
actstore_error *rig_open(struct rig *rig);
/* Opens, creates both containers with `ranges` each, and forgets what that sent. */
void rig_start(struct rig *rig, int ranges);
/* Stops as a store does, and checks that nothing is left running. */
void rig_free(struct rig *rig);

/* cmocka fixtures around rig_new, in a scratch folder. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

void rig_script(struct rig *rig, const struct scripted *replies);
/* How many of the script's replies have not been asked for. */
size_t rig_script_left(const struct rig *rig);
/* Lets time pass, and gives the job a fresh minute. */
void rig_pass(struct rig *rig, int64_t duration_ms);
/* How often `text` occurs in what was sent. */
size_t rig_sent(const struct rig *rig, const char *text);
/* Sends a request of the test's own to the simulator, and returns its status. */
int rig_send(struct rig *rig, const char *method, const char *path, const char *header,
             const char *body);
/* Stores a document in the primary as another program would. */
void rig_plant(struct rig *rig, const char *id, const char *members);

/* Gets a record, and drops it. */
actstore_error *rig_get(struct rig *rig, enum tier_id tier, unsigned number);
/* Checks a list against the numbers of its samples, such as "5 4 3". */
void rig_expect(struct rig *rig, enum tier_id tier, struct store_list list, const char *numbers);
unsigned row_number(const struct row *row);
void rig_write_file(const char *path, const char *text);

static inline int64_t rig_now_ms(const struct rig *rig)
{
    return sim_transport_now_ms(rig->link);
}

static inline struct tier *rig_tier(const struct rig *rig, enum tier_id tier)
{
    return rig->base.tiers[tier];
}
