#include "faults/kafka.h"

#include "faults/checker.h"
#include "faults/fleet.h"
#include "faults/persisters.h"
#include "faults/writers.h"

#include <inttypes.h>

#define SESSION_TIMEOUT_MS (6 * SECOND_MS)

void kafka_produce(struct run *run, struct entry *entry, int variant)
{
    size_t partition = roll_below(&run->dice, FAKE_PARTITIONS);
    struct produced message = {entry, variant, run_now_ms(run)};
    struct buffer json = {0};
    entry_render(entry, variant, &json);
    fake_produce_text(&run->kafka.topic, (int32_t)partition, json.data);
    buffer_free(&json);
    buffer_append(&run->kafka.messages[partition], &message, sizeof message);
    entry_add_history(entry, message.produced_ms, OUTSIDER, "produced",
                      variant ? "as a rival" : "");
    run_trace(run, "%016" PRIx64 " is produced to partition %zu", entry->number, partition);
}

const struct produced *kafka_message(const struct run *run, size_t partition, int64_t offset)
{
    const struct buffer *all = &run->kafka.messages[partition];
    const struct produced *messages = (const void *)all->data;
    return (size_t)offset < all->length / sizeof *messages ? &messages[offset] : NULL;
}

static enum sink primary_sink(const struct run *run)
{
    return run->scenario.intake == KAFKA_TO_BOTH ? SINK_BOTH : SINK_PRIMARY;
}

/* A member that stalls for longer than its session loses its partitions without hearing of it. */
static bool is_in_group(struct client *client)
{
    struct member *member = &client->member;
    if (!member->store || member->finished || client->crashed) {
        return false;
    }
    bool silent = client->stalled_until_ms > run_now_ms(client->run) + SESSION_TIMEOUT_MS;
    member->evicted |= silent;
    return !silent;
}

static void assign(struct client pair[2])
{
    bool first = is_in_group(&pair[0]);
    bool second = is_in_group(&pair[1]);
    unsigned *own = &pair[0].member.partitions;
    unsigned *other = &pair[1].member.partitions;
    if (!first || !second) {
        *own = first ? EVERY_PARTITION : 0;
        *other = second ? EVERY_PARTITION : 0;
    } else if (*own == 0 || *other == 0) {
        *own = 1;
        *other = EVERY_PARTITION - *own;
    }
}

static void check_commits(struct run *run, size_t number)
{
    struct kafka_state *kafka = &run->kafka;
    const struct fake_partition *partition = &kafka->topic.partitions[number];
    int64_t *offset = &kafka->checked_below[number];
    for (; *offset < partition->committed[primary_sink(run)]; ++*offset) {
        const struct produced *message = kafka_message(run, number, *offset);
        bool dropped = *offset < partition->low;
        if (check_consumed(run, message, dropped)) {
            continue;
        }
        if (!dropped) {
            run_fail(run, NULL, message->entry, "its message was committed, but it is not stored");
        }
        if (++kafka->unstored > persisters_lost(run, ROLE_PRIMARY_PERSISTER)) {
            run_fail(run, NULL, message->entry, "retention took it, and no persister said so");
        }
        run_count(run, TALLY_KAFKA_LOSSES, 1);
    }
}

bool kafka_tend(struct run *run)
{
    if (run->scenario.intake == NO_KAFKA) {
        return false;
    }
    for (size_t i = FIRST_PERSISTER; i < OPERATOR; i += 2) {
        assign(&run->clients[i]);
    }
    for (size_t partition = 0; partition < FAKE_PARTITIONS; partition++) {
        check_commits(run, partition);
    }
    return run->phase.has_persisters;
}

static bool has_group(const struct run *run, enum sink sink)
{
    const struct scenario *scenario = &run->scenario;
    if (sink == SINK_ARCHIVE) {
        return scenario->archive == ARCHIVE_OF_KAFKA;
    }
    return scenario->intake == (sink == SINK_BOTH ? KAFKA_TO_BOTH : KAFKA_TO_EACH);
}

bool kafka_is_drained(const struct run *run)
{
    bool drained = true;
    for (size_t i = 0; i < FAKE_PARTITIONS; i++) {
        const struct fake_partition *partition = &run->kafka.topic.partitions[i];
        for (enum sink sink = 0; sink <= SINK_ARCHIVE; sink++) {
            drained &= !has_group(run, sink) || partition->committed[sink] == fake_high(partition);
        }
    }
    return drained;
}

void kafka_free(struct run *run)
{
    fake_topic_free(&run->kafka.topic);
    for (size_t i = 0; i < FAKE_PARTITIONS; i++) {
        buffer_free(&run->kafka.messages[i]);
    }
}

void kafka_rebalance(struct run *run)
{
    if (run->scenario.intake == NO_KAFKA || !run->scenario.faults[FAULT_REBALANCES]) {
        return;
    }
    struct client *pair = &run->clients[FIRST_PERSISTER + 2 * roll_below(&run->dice, 3)];
    unsigned first = pair[0].member.partitions;
    if (first) {
        pair[0].member.partitions = pair[1].member.partitions;
        pair[1].member.partitions = first;
        pair[0].member.evicted = true;
        run_trace(run, "the group of client %d rebalances", pair[0].id);
        run_count(run, TALLY_REBALANCES, 1);
    }
}

void kafka_apply_retention(struct run *run)
{
    if (run->scenario.intake == NO_KAFKA || !run->scenario.faults[FAULT_RETENTION]) {
        return;
    }
    size_t number = roll_below(&run->dice, FAKE_PARTITIONS);
    struct fake_partition *partition = &run->kafka.topic.partitions[number];
    /* A group that has yet to start has lost nothing. */
    for (enum sink sink = 0; sink <= SINK_ARCHIVE; sink++) {
        if (has_group(run, sink) && !partition->has_committed[sink]) {
            return;
        }
    }
    /* The groups are seldom behind, so there is often nothing to lose without these. */
    for (int64_t left = ONE_OF(&run->dice, 0, 6); left > 0; left--) {
        write_new(run);
    }
    partition->low = max_i64(partition->low, fake_high(partition) - ONE_OF(&run->dice, 0, 1, 5));
    run_trace(run, "partition %zu now begins at offset %" PRId64, number, partition->low);
}
