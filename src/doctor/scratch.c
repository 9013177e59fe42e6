/* The containers in which the trials write.
 *
 * They get a database of their own under a random name. So they take no share of throughput that
 * the user's database has, and one request removes all that was made and nothing else. An Entra ID
 * token can neither create nor remove one, so there the user provides it, under a fixed name. */
#include "doctor/exam.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DATABASE "actstore-doctor"

static actstore_error *open_scratch(struct exam *exam, bool creates)
{
    snprintf(exam->scratch_ns, sizeof exam->scratch_ns, DATABASE "-%012" PRIx64,
             runtime_random(exam->runtime) >> 16);
    return cosmos_tiers_beside(exam->doctor->tiers[TIER_PRIMARY],
                               creates ? exam->scratch_ns : DATABASE, exam->scratch);
}

static void set_up(struct check *self, bool creates)
{
    struct tier *tier = self->exam->scratch[self->tier];
    struct tier_setup *setup = self->more;
    *setup = (struct tier_setup){.call = co_call(&self->co), .create = creates, .ttl_ms = HOUR_MS};
    tier->ops->setup(tier, setup);
}

actstore_error *check_scratch(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;
    bool creates = !uses_entra_id(exam->runtime->settings);

    CO_BEGIN(co);
    self->more = malloc(sizeof(struct tier_setup));
    if (!self->more || (error = open_scratch(exam, creates))) {
        return error ? error : error_no_memory();
    }
    exam->has |= creates ? HAS_OWN_DATABASE : 0;
    for (self->tier = 0; self->tier < TIER_COUNT; self->tier++) {
        CO_AWAIT(co, set_up(self, creates));
        if (error_is(error, ACTSTORE_DENIED) || error_is(error, ACTSTORE_INVALID)) {
            check_fail(self,
                       "--write needs a read-write key, and room under any limit on the account's "
                       "throughput for two containers of 400 RU/s.",
                       "%s", error->message);
            return error_unless(error, error->status);
        }
        if (error) {
            return error;
        }
        if (!creates && !((struct tier_setup *)self->more)->existed) {
            return check_fail(self,
                              "Create it with the commands of `actstore init --print az -X "
                              "database=" DATABASE "`, run again, and then delete it.",
                              "an Entra ID token cannot create containers, and there is no "
                              "database " DATABASE " that has them");
        }
    }
    exam->has |= HAS_SCRATCH;
    return check_pass(self, "%s two containers in database %s", creates ? "created" : "found",
                      container_in(exam->scratch[TIER_PRIMARY])->plan.database);
    CO_END();
}

actstore_error *check_removal(struct coroutine *co, actstore_error *error)
{
    struct check *self = (struct check *)co;
    struct exam *exam = self->exam;
    struct tier *primary = exam->scratch[TIER_PRIMARY];
    const char *database = container_in(primary)->plan.database;

    CO_BEGIN(co);
    if (!check_request(self, primary, DELETE_DATABASE)) {
        error = error_no_memory();
    } else {
        CO_AWAIT(co, request_send(self->request));
    }
    /* It is also gone if the reply to an earlier attempt was lost. */
    error = error_unless(error, ACTSTORE_SETUP);
    if (!error) {
        return check_pass(self, "database %s is gone", database);
    }
    /* A key that could create nothing has left nothing behind. */
    bool is_left = !error_is(error, ACTSTORE_DENIED) || container_in(primary)->incarnation > 0;
    if (is_left) {
        /* A cancelled examination has no report. */
        runtime_log(exam->runtime, ACTSTORE_LOG_WARNING,
                    "the scratch database %s was not removed, and is billed until you delete it",
                    database);
        check_fail(self, "Delete that database in Azure. It is billed until then.",
                   "database %s may be left: %s", database, error->message);
    }
    actstore_error_free(error);
    return NULL;
    CO_END();
}
