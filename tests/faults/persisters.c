#include "faults/persisters.h"

#include "faults/fleet.h"
#include "faults/op.h"

struct duty {
    bool from_kafka;
    const char *sink; /* NULL if the role has nothing to do */
};

static struct duty duty_of(const struct run *run, enum role role)
{
    const struct scenario *scenario = &run->scenario;
    static const char *const intakes[] = {[KAFKA_TO_BOTH] = "both", [KAFKA_TO_EACH] = "primary"};
    if (role == ROLE_PRIMARY_PERSISTER) {
        return (struct duty){true, intakes[scenario->intake]};
    }
    if (role == ROLE_ARCHIVER) {
        return (struct duty){scenario->archive == ARCHIVE_OF_KAFKA,
                             scenario->archive ? "archive:" ARCHIVE_FOLDER : NULL};
    }
    if (scenario->no_cosmos_view) {
        return (struct duty){false, scenario->standbys ? "view" : NULL}; /* fills the shared file */
    }
    bool wanted = scenario->intake == KAFKA_TO_EACH ||
                  (scenario->intake == NO_KAFKA && run->operator_state.wants_any_writer);
    return (struct duty){scenario->intake != NO_KAFKA, wanted ? "view" : NULL};
}

/* Only a persister that finds no view at its start may give up. */
static void judge_end(struct client *client, actstore_status status)
{
    struct run *run = client->run;
    if (!client->closing &&
        (status != ACTSTORE_SETUP || client->opened_ms > run->operator_state.initialised_ms)) {
        run_fail(run, NULL, NULL, "the persister on client %d ended by itself, as %s", client->id,
                 actstore_status_name(status));
    }
    fleet_stop(client);
}

static void on_persisted(struct op *op, actstore_status status, const actstore_result *result)
{
    (void)result;
    judge_end(op->client, status);
}

static void start(struct client *client, struct duty duty)
{
    struct run *run = client->run;
    fleet_open(client, "");
    run_trace(run, "client %d persists from %s to %s", client->id,
              duty.from_kafka ? "Kafka" : "changes", duty.sink);
    if (duty.from_kafka) {
        client->member = (struct member){
            .world = run->world, .topic = &run->kafka.topic, .sink = duty.sink, .may_fail = true};
        member_start_on(&client->member, client->store);
        return;
    }
    struct op *op = op_new(run, (struct op){.name = "persist",
                                            .needs = NEEDS_BOTH,
                                            .untimed = true,
                                            .done = on_persisted,
                                            .client = client});
    op_submitted(op, actstore_persist_async(client->store, "changes", duty.sink, 0, OP_REPLY(op)));
}

void persisters_tend(struct client *client)
{
    struct run *run = client->run;
    struct duty duty = duty_of(run, client->role);
    bool is_standby = (client - &run->clients[FIRST_PERSISTER]) % 2;
    if (client->member.finished) {
        judge_end(client, client->member.status);
    }
    if (!duty.sink || !run->phase.has_persisters || (is_standby && !run->scenario.standbys)) {
        fleet_stop(client);
    } else if (!client->store) {
        start(client, duty);
    }
}

void persisters_leave(const struct client *client)
{
    struct run *run = client->run;
    if (client->role != ROLE_OPERATOR) {
        run->lost[client->role] += client->store->runtime.metrics.persist_lost;
    }
}

uint64_t persisters_lost(const struct run *run, enum role role)
{
    uint64_t lost = run->lost[role];
    for (size_t i = 0; i < CLIENTS; i++) {
        const struct client *client = &run->clients[i];
        if (client->store && client->role == role) {
            lost += client->store->runtime.metrics.persist_lost;
        }
    }
    return lost;
}
