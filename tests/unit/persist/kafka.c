/* Kafka persisters on the simulator, with a stand-in for the broker. */
#include "support/embedded.h"
#include "support/fake_kafka.h"
#include "support/following.h"
#include "support/openwhisk.h"
#include "support/persisting.h"
#include "support/sample.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static struct world *world;
static struct fake_topic topic;
static struct fake_topic other_topic;

static int set_up(void **state)
{
    world = world_new(1, 8);
    topic = (struct fake_topic){.name = "activations"};
    other_topic = (struct fake_topic){.name = "others"};
    return enter_scratch_folder(state);
}

static int tear_down(void **state)
{
    world_free(world);
    fake_topic_free(&topic);
    fake_topic_free(&other_topic);
    return leave_scratch_folder(state);
}

#define kafka_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
#define MEMBER(to, ...) ((struct member){.world = world, .topic = &topic, .sink = to, __VA_ARGS__})

static void produce(struct fake_topic *into, uint64_t number)
{
    fake_produce(into, (int32_t)(number % FAKE_PARTITIONS),
                 (struct activation){.number = number, .start_ms = world_now_ms(world)});
}

static struct tally drain(struct fake_topic *from, const char *sink, const char *settings)
{
    struct member member = MEMBER(sink, .settings = settings, .until_idle = true);
    member.topic = from;
    member_start(&member);
    member_await(&member);
    return member.persist.tally;
}

/* As a reader that has cached nothing. */
static struct answer poll_afresh(void)
{
    return ask_poll(world_open(world, ""), "guest", "since=20m limit=0");
}

static void two_persisters_fill_the_two_containers(void **state)
{
    (void)state;
    actstore_store *reader = world_init(world, FED);
    struct member primary = MEMBER("primary");
    struct member view = MEMBER("view");
    member_start(&primary);
    member_start(&view);
    world_run(world, 10 * SECOND_MS);
    for (uint64_t number = 0; number < 100; number++) {
        produce(&topic, number);
        world_run(world, 500);
        struct answer answer = ask_poll(reader, "guest", "limit=0 since=20m");
        assert_string_equal(answer.reason, "view_complete");
        assert_true(answer.count + 16 >= number);
    }
    world_run(world, MINUTE_MS); /* idle partitions advance too */
    assert_int_equal(poll_afresh().count, 100);
    assert_string_equal(poll_afresh().reason, "view_complete");

    member_stop(&view);
    produce(&topic, 100);
    world_run(world, 10 * SECOND_MS);
    assert_int_equal(poll_afresh().count, 101);
    assert_string_equal(poll_afresh().reason, "stale_watermark");
    member_stop(&primary);
    assert_int_equal(topic.partitions[0].committed[SINK_PRIMARY], 51);
    assert_int_equal(topic.partitions[0].committed[SINK_VIEW], 50);
}

static void the_primary_alone_is_not_written_while_readers_trust_the_view(void **state)
{
    (void)state;
    actstore_store *reader = world_init(world, DIRECT);
    struct member primary = MEMBER("primary");
    member_start(&primary);
    for (uint64_t number = 1; number <= 2; number++) {
        /* The second time, an init takes the change back under the running persister. */
        world_init(world, DIRECT);
        world_run(world, number == 1 ? 0 : 61 * SECOND_MS);
        produce(&topic, number);
        while (primary.persist.tally.stored < number) {
            ask_list(reader, "guest", "since=1m");
            world_run(world, 100);
        }
        struct answer answer = ask_list(reader, "guest", "since=20m");
        assert_int_equal(answer.count, number);
        assert_string_equal(answer.reason, "no_watermark");
    }
    assert_contains(buffer_text(&world_handle_of(primary.store)->log), "writers=any");
    member_stop(&primary);
}

static void the_view_waits_for_the_primary_at_little_cost(void **state)
{
    (void)state;
    world_init(world, FED);
    for (uint64_t number = 0; number < 300; number++) {
        produce(&topic, number);
    }
    struct member no_throttle_retry = MEMBER("view", .until_idle = true);
    member_start(&no_throttle_retry);
    member_await(&no_throttle_retry);
    assert_int_equal(no_throttle_retry.persist.tally.waiting, 300);
    assert_contains(buffer_text(&world_handle_of(no_throttle_retry.store)->log),
                    "300 records are not in");
    assert_answer(poll_afresh(), "", "no_watermark");

    struct member view = MEMBER("view");
    member_start(&view);
    world_run(world, 10 * SECOND_MS);
    sim_reset_meters(world->sim);
    world_run(world, MINUTE_MS);
    assert_in_range(sim_meters_of(world->sim, PRIMARY)->reads.requests, 1, 100);
    assert_int_equal(view.persist.tally.stored, 0);

    assert_int_equal(drain(&topic, "primary", NULL).stored, 300);
    world_run(world, 6 * SECOND_MS);
    struct answer answer =
        ask_poll(world_open(world, "limit.max=1000"), "guest", "limit=0 since=20m");
    assert_int_equal(answer.count, 300);
    assert_string_equal(answer.reason, "view_complete");
    member_stop(&view);
}

/* The view's persister takes the first put for the message's record, and does not come back. */
static void a_record_that_is_stored_again_after_it_expired_gets_a_copy(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, FED " primary.ttl=2h view.ttl=1h");
    struct member view = MEMBER("view");
    member_start(&view);
    world_run(world, 10 * SECOND_MS);
    struct activation activation = {.number = 1, .start_ms = world_now_ms(world)};
    put_in_primary(world, store, activation);
    fake_produce(&topic, 0, activation);
    world_run(world, 10 * SECOND_MS);
    assert_int_equal(view.persist.tally.stored, 1);

    world_run(world, 2 * HOUR_MS + MINUTE_MS);
    assert_int_equal(ask_count(store, "guest", "since=0").count, 0);
    actstore_store *reader = world_open(world, "");
    assert_int_equal(ask_poll(reader, "guest", "since=3h limit=0").count, 0);
    world_run(world, 10 * SECOND_MS);
    assert_int_equal(drain(&topic, "primary", NULL).stored, 1);
    world_run(world, 10 * SECOND_MS);
    assert_int_equal(view.persist.tally.stored, 1);
    assert_answer(ask_poll(reader, "guest", "since=3h limit=0"), "1", "view_complete");
    member_stop(&view);
}

static void read_rejects(struct buffer *out)
{
    glob_t found;
    struct stat status;
    char chunk[4096];
    assert_int_equal(glob("rejects/*.jsonl", 0, NULL, &found), 0);
    assert_int_equal(stat(found.gl_pathv[0], &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    FILE *file = fopen(found.gl_pathv[0], "r");
    buffer_append(out, chunk, fread(chunk, 1, sizeof chunk, file));
    fclose(file);
    globfree(&found);
}

static void what_cannot_be_stored_holds_up_nothing(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, FED);
    drain(&topic, "view", NULL);
    int64_t now_ms = world_now_ms(world);
    struct activation failed = {.number = 1, .start_ms = now_ms, .status_code = 1};
    assert_ok(try_put(store, failed));
    assert_ok(try_delete(store, "guest", 1));
    fake_produce(&topic, 0, failed);
    fake_produce_text(&topic, 0, "{\"broken");
    fake_produce_text(&topic, 0, "\xff\xfe");
    fake_produce_text(&topic, 0, "{\"transid\":[\"t\",1],\"response\":\"" SAMPLE_ID "\"}");
    fake_produce(&topic, 0, (struct activation){.number = 2, .start_ms = now_ms}); /* by level */
    failed.number = 3;
    put_in_primary(world, store, failed);
    failed.start_ms++;
    fake_produce(&topic, 0, failed); /* in conflict */
    failed.number = 4;
    failed.log_bytes = 3000000;
    fake_produce(&topic, 0, failed);

    struct tally tally = drain(&topic, "primary", "level=STORE_FAILURES persist.rejects=rejects");
    assert_memory_equal(&tally, (&(struct tally){.stored = 1, .skipped = 3, .set_aside = 3}),
                        sizeof tally);
    struct buffer rejects = {0};
    read_rejects(&rejects);
    assert_contains(rejects.data, "\"partition\":0,\"offset\":1,\"status\":\"invalid\"");
    assert_contains(rejects.data, "\"message\":\"{\\\"broken\"}\n");
    assert_contains(rejects.data, "\"message_base64\":\"//4=\"}\n");
    assert_contains(rejects.data, "a different activation");
    buffer_free(&rejects);

    /* The view gets the primary's record 3, and passes over record 2, which it never had. */
    tally = drain(&topic, "view", NULL);
    assert_int_equal(tally.waiting, 0);
    assert_answer(poll_afresh(), "4 3", "view_complete");
    assert_int_equal(ask_count(store, "guest", "since=%" PRId64, now_ms + 1).count, 1);
}

static void a_reject_that_cannot_be_kept_holds_the_position(void **state)
{
    (void)state;
    world_init(world, DIRECT);
    fake_produce_text(&topic, 0, "nonsense");
    produce(&topic, 2);
    struct member both = MEMBER("both", .settings = "persist.rejects=/dev/null/rejects");
    member_start(&both);
    world_run(world, MINUTE_MS);
    member_stop(&both);
    assert_int_equal(both.persist.tally.waiting, 1);
    assert_int_equal(topic.partitions[0].committed[SINK_BOTH], 0);
    assert_answer(poll_afresh(), "2", "view_complete");
}

#define RESULT "{\"transid\":[\"t\",1],\"response\":%s}"
#define COMBINED "{\"transid\":[\"t\",1],\"instance\":{\"instance\":0},\"response\":%s}"

/* A record in an envelope, until the next call. */
static const char *message_of(const char *envelope, uint64_t number, const char *logs)
{
    static char text[1024];
    char record[512];
    snprintf(record, sizeof record,
             "{\"namespace\":\"guest\",\"name\":\"hello\",\"activationId\":\"%032" PRIx64
             "\",\"subject\":\"guest\",\"version\":\"0.0.1\",\"publish\":false,\"start\":%" PRId64
             ",\"end\":0,\"annotations\":[],\"logs\":[%s],\"response\":{\"statusCode\":0}}",
             number, world_now_ms(world), logs);
    snprintf(text, sizeof text, envelope, record);
    return text;
}

static actstore_error *try_put_text(actstore_store *store, const char *text)
{
    actstore_error *error = NULL;
    actstore_put(store, text, strlen(text), 0, NULL, &error);
    return error;
}

static void an_invokers_message_leaves_the_key_to_openwhisk(void **state)
{
    (void)state;
    static const struct {
        const char *topic;
        const char *envelope;
        const char *logs;
        bool stored;
    } cases[] = {
        {"completed0", RESULT, "", false},      {"dev-completedcontroller12", RESULT, " ", false},
        {"activations", COMBINED, "", false},   {"completed0", RESULT, "\"whole\"", true},
        {"completed0", "%s", "", true},         {"activations", RESULT, "", true},
        {"completed-others", RESULT, "", true}, {"completed-records-v2", RESULT, "", true},
    };
    openwhisk_create_container(world, DAY_MS);
    actstore_store *store = world_init(world, "");
    for (uint64_t number = 0; number < 2 * COUNT_OF(cases); number++) {
        size_t i = number / 2;
        struct fake_topic from = {.name = cases[i].topic};
        fake_produce_text(&from, 0, message_of(cases[i].envelope, number, cases[i].logs));
        struct tally tally = drain(&from, number % 2 ? "primary" : "both", NULL);
        fake_topic_free(&from);
        assert_int_equal(tally.stored, cases[i].stored);
        assert_int_equal(tally.set_aside, !cases[i].stored);
        if (!cases[i].stored) {
            openwhisk_put(world, (struct activation){.number = number, .log_bytes = 10});
        }
    }
    assert_fails(try_put_text(store, message_of(RESULT, 100, "")), ACTSTORE_INVALID, "invoker's");
    assert_fails(try_put_text(store, message_of(COMBINED, 100, "")), ACTSTORE_INVALID, "invoker's");
    assert_fails(try_get(store, "guest", 100), ACTSTORE_NOT_FOUND, "");
    assert_ok(try_put_text(store, message_of(RESULT, 100, "\"whole\"")));
}

static void a_store_without_other_writers_takes_an_invokers_message(void **state)
{
    (void)state;
    actstore_store *file = open_store(":memory:", "writers=any");
    assert_ok(try_put_text(file, message_of(COMBINED, 1, "")));
    actstore_close(file);
    assert_ok(try_put_text(world_init(world, DIRECT), message_of(COMBINED, 1, "")));

    /* That this persister sets writers=any does not make the primary shared. An operator does. */
    topic.name = "completed0";
    fake_produce_text(&topic, 0, message_of(RESULT, 2, ""));
    assert_int_equal(drain(&topic, "primary", NULL).stored, 1);
    assert_ok(try_put_text(world_init(world, "view.ttl=2h"), message_of(COMBINED, 3, "")));
    assert_fails(try_put_text(world_init(world, "writers=any"), message_of(COMBINED, 4, "")),
                 ACTSTORE_INVALID, "writers=actstore");
}

static void a_first_start_does_not_look_up_old_messages(void **state)
{
    (void)state;
    world_init(world, FED);
    for (uint64_t number = 100; number < 400; number++) {
        produce(&topic, number);
    }
    drain(&topic, "primary", NULL);
    world_run(world, 3 * HOUR_MS);
    produce(&topic, 1);
    drain(&topic, "primary", NULL);
    sim_reset_meters(world->sim);
    assert_int_equal(drain(&topic, "view", NULL).stored, 1);
    assert_int_equal(sim_meters_of(world->sim, PRIMARY)->reads.requests, 0);
    assert_answer(poll_afresh(), "1", "view_complete");
}

static void messages_lost_to_retention_are_made_up_for(void **state)
{
    (void)state;
    world_init(world, FED);
    drain(&topic, "primary", NULL);
    drain(&topic, "view", NULL);
    produce(&topic, 2);
    produce(&topic, 4);
    drain(&topic, "primary", NULL);
    topic.partitions[0].low = 1;
    assert_int_equal(drain(&topic, "view", NULL).lost, 0);
    assert_answer(poll_afresh(), "4 2", "view_complete");
}

static void drop_all(struct fake_topic *from)
{
    for (size_t i = 0; i < FAKE_PARTITIONS; i++) {
        from->partitions[i].low =
            (int64_t)(from->partitions[i].messages.length / sizeof(struct buffer));
    }
}

static const char *const losing_sinks[] = {"both", "primary", "archive:archive"};

static void what_retention_takes_from_a_stopped_persister_is_reported_once(void **state)
{
    (void)state;
    world_init(world, DIRECT);
    for (uint64_t round = 0; round < 2 * COUNT_OF(losing_sinks); round++) {
        const char *sink = losing_sinks[round / 2];
        assert_int_equal(drain(&topic, sink, NULL).lost,
                         0); /* also from a topic that began earlier */
        for (uint64_t number = 10 * round; number < 10 * round + 5; number++) {
            produce(&topic, number);
        }
        drop_all(&topic);
        for (size_t i = 0; round % 2 && i < FAKE_PARTITIONS; i++) {
            /* After a week, Kafka has forgotten the group as well. */
            memset(topic.partitions[i].has_committed, 0, sizeof topic.partitions[i].has_committed);
        }
        produce(&topic, 10 * round + 6);
        struct member member = MEMBER(sink, .until_idle = true);
        member_start(&member);
        member_await(&member);
        assert_int_equal(member.persist.tally.lost, 5);
        assert_int_equal(member.persist.tally.stored, 1);
        assert_int_equal(member.store->runtime.metrics.persist_lost, 5);
        assert_contains(buffer_text(&world_handle_of(member.store)->log),
                        "Kafka dropped 3 messages of topic activations");
        assert_int_equal(drain(&topic, sink, NULL).lost, 0);
    }
}

static void a_running_persister_tells_a_loss_from_a_gap(void **state)
{
    (void)state;
    world_init(world, DIRECT);
    for (uint64_t round = 0; round < COUNT_OF(losing_sinks); round++) {
        struct member member = MEMBER(losing_sinks[round]);
        member_start(&member);
        world_run(world, 20 * SECOND_MS);
        fake_skip(&topic, 0);
        produce(&topic, 10 * round);
        world_run(world, 5 * SECOND_MS);
        assert_int_equal(member.persist.tally.lost, 0);
        produce(&topic, 10 * round + 2);
        drop_all(&topic);
        world_run(world, 5 * SECOND_MS);
        assert_int_equal(member.persist.tally.lost, 1);
        member_stop(&member);
        assert_int_equal(topic.partitions[0].committed[member_sink(&member)], 3 * (round + 1));
    }
}

static struct member archive_until_idle(const char *sink)
{
    static struct member member;
    member = MEMBER(sink, .until_idle = true);
    member_start(&member);
    member_await(&member);
    return member;
}

static void an_archive_keeps_its_group_with_its_files(void **state)
{
    (void)state;
    struct member first = archive_until_idle("archive:archive"); /* no container exists */
    assert_int_equal(rename("archive", "moved"), 0);
    assert_string_equal(archive_until_idle("archive:moved").group, first.group);
    assert_string_not_equal(archive_until_idle("archive:archive").group, first.group);
}

static void the_groups_of_0_1_0_are_kept(void **state)
{
    (void)state;
    write_view_doc(world, world_init(world, DIRECT), "|persist|identity", "{\"name\":\"abc\"}");
    assert_int_equal(mkdir("archive", 0700) | mkdir("archive/date=2023-11-14", 0700), 0);
    char *path = realpath("archive", NULL);
    const char *const cases[][3] = {{"both", "both", ""}, {"archive:archive", "archive", path}};
    char group[KAFKA_NAME_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        snprintf(group, sizeof group, "actstore-%s-activations-%016" PRIx64, cases[i][1],
                 hash_bytes("\"abc\"", 5) ^ hash_bytes(cases[i][2], strlen(cases[i][2])));
        assert_string_equal(archive_until_idle(cases[i][0]).group, group);
    }
    free(path);
    assert_int_equal(rename("archive", "moved"), 0);
    assert_string_not_equal(archive_until_idle("archive:archive").group, group);
    assert_true(sim_delete_container(world->sim, VIEW));
    assert_string_equal(archive_until_idle("archive:moved").group, group);
}

static void a_topic_made_anew_is_read_from_its_start(void **state)
{
    (void)state;
    world_init(world, FED);
    produce(&topic, 2);
    produce(&topic, 4);
    drain(&topic, "primary", NULL);
    drain(&topic, "view", NULL);
    fake_topic_free(&topic);
    topic = (struct fake_topic){.name = topic.name};
    produce(&topic, 6);
    struct member view = MEMBER("view");
    member_start(&view);
    world_run(world, 10 * SECOND_MS);
    drain(&topic, "primary", NULL);
    world_run(world, 6 * SECOND_MS);
    assert_answer(poll_afresh(), "6 4 2", "view_complete");
    member_stop(&view);
}

static void a_topic_that_nobody_copies_stops_the_watermark_until_it_retires(void **state)
{
    (void)state;
    world_init(world, FED);
    struct member both = MEMBER("both");
    member_start(&both);
    produce(&topic, 1);
    world_run(world, 10 * SECOND_MS);
    assert_answer(poll_afresh(), "1", "view_complete");

    struct member stray = MEMBER("primary");
    stray.topic = &other_topic;
    member_start(&stray);
    produce(&other_topic, 2);
    world_run(world, 5 * MINUTE_MS);
    assert_answer(poll_afresh(), "2 1", "stale_watermark");

    member_kill(&stray);
    world_run(world, 3 * MINUTE_MS + 15 * SECOND_MS);
    assert_answer(poll_afresh(), "2 1", "view_complete");
    world_run(world, 3 * MINUTE_MS);
    struct span progress = mux_published_state(both.store->mux, WATERMARK_KAFKA);
    assert_non_null(memmem(progress.data, progress.length, topic.name, strlen(topic.name)));
    assert_null(memmem(progress.data, progress.length, other_topic.name, strlen(other_topic.name)));
    member_stop(&both);
}

static void the_lowest_member_counts(void **state)
{
    (void)state;
    world_init(world, FED);
    struct member primary = MEMBER("primary");
    struct member even = MEMBER("view", .partitions = 1);
    struct member odd = MEMBER("view", .partitions = 2);
    member_start(&primary);
    member_start(&even);
    member_start(&odd);
    world_run(world, 10 * SECOND_MS);
    assert_answer(poll_afresh(), "", "view_complete");
    member_kill(&odd);
    produce(&topic, 1);
    world_run(world, SECOND_MS);
    produce(&topic, 2);
    world_run(world, 3 * SECOND_MS);
    assert_answer(poll_afresh(), "", "view_complete");
    world_run(world, 7 * SECOND_MS);
    assert_answer(poll_afresh(), "2 1", "stale_watermark");
    even.partitions = EVERY_PARTITION;
    world_run(world, 2 * SECOND_MS);
    assert_answer(poll_afresh(), "2 1", "view_complete");
    member_stop(&even);
    member_stop(&primary);
}

static void crashes_and_faults_lose_nothing(void **state)
{
    (void)state;
    world_init(world, FED);
    sim_faults faults = {.throttle_rate = 0.1, .unavailable_rate = 0.03, .drop_reply_rate = 0.05};
    sim_controls_of(world->sim, PRIMARY)->faults = sim_controls_of(world->sim, VIEW)->faults =
        faults;
    sim_account_of(world->sim)->lag_ms = 300;
    /* A reroute would send the count below to the primary. */
    struct member members[] = {MEMBER("primary"), MEMBER("view", .settings = "reroute.after=1h")};
    member_start(&members[0]);
    member_start(&members[1]);
    uint64_t seed = 7;
    uint64_t produced = 0;
    for (int round = 0; round < 60; round++) {
        for (size_t i = random_below(&seed, 40); i > 0; i--) {
            produce(&topic, produced++);
        }
        world_run(world, (int64_t)random_below(&seed, round % 2 ? 3000 : 150));
        struct member *victim = &members[random_below(&seed, 2)];
        if (random_below(&seed, 3) == 0) {
            victim->partitions = 1 + (unsigned)random_below(&seed, EVERY_PARTITION);
        } else {
            member_kill(victim);
            member_start(victim);
        }
    }
    members[0].partitions = members[1].partitions = EVERY_PARTITION;
    world_run(world, 30 * SECOND_MS);
    sim_controls_of(world->sim, VIEW)->faults = (sim_faults){0};
    world_run(world, 10 * SECOND_MS);
    struct answer answer =
        ask_poll(world_open(world, "limit.max=5000"), "guest", "limit=0 since=20m");
    assert_int_equal(answer.count, produced);
    assert_string_equal(answer.reason, "view_complete");
    assert_int_equal(sim_document_count(world->sim, PRIMARY, world_now_ms(world)), produced);
    member_stop(&members[0]);
    member_stop(&members[1]);
}

static void a_throttled_burst_survives_a_restart(void **state)
{
    (void)state;
    sim_account_of(world->sim)->ranges = 32;
    world_init(world, DIRECT);
    sim_controls_of(world->sim, PRIMARY)->faults = sim_controls_of(world->sim, VIEW)->faults =
        (sim_faults){.throttle_every = 3, .retry_after_ms = 2};
    for (uint64_t number = 0; number < 2000; number++) {
        char ns[16];
        snprintf(ns, sizeof ns, "team%" PRIu64, number % 16);
        fake_produce(
            &topic, (int32_t)(number % FAKE_PARTITIONS),
            (struct activation){.ns = ns, .number = number, .start_ms = world_now_ms(world)});
    }
    struct member both = MEMBER("both");
    member_start(&both);
    while (both.persist.tally.stored < 1000) {
        world_run(world, 10);
    }
    assert_int_equal(sim_meters_of(world->sim, PRIMARY)->early_retries, 0);
    member_kill(&both);
    int64_t restarted_ms = world_now_ms(world);
    struct tally tally = drain(&topic, "both", NULL);
    assert_in_range(world_now_ms(world) - restarted_ms, 0, 8 * SECOND_MS); /* no lane crawls */
    assert_int_equal(tally.set_aside + tally.skipped + tally.waiting, 0);
    assert_int_equal(sim_document_count(world->sim, PRIMARY, world_now_ms(world)), 2000);
    assert_int_equal(ask_count(world_open(world, ""), "team3", "since=20m").count, 125);
}

static void a_stop_ends_within_ten_seconds_whatever_is_silent(void **state)
{
    (void)state;
    world_init(world, FED);
    static const char *const sinks[] = {"primary", "view", "both", "archive:archive"};
    for (unsigned round = 0; round < 3 * COUNT_OF(sinks); round++) {
        struct member member = MEMBER(sinks[round / 3]);
        member_start(&member);
        world_run(world, 20 * SECOND_MS);
        sim_controls_of(world->sim, PRIMARY)->outage = sim_controls_of(world->sim, VIEW)->outage =
            round % 3 == 0 ? SIM_UP : SIM_OUTAGE_HANG;
        produce(&topic, round);
        world_run(world, SECOND_MS);
        topic.silent = round % 3 != 1;
        int64_t asked_ms = world_now_ms(world);
        member_stop(&member);
        assert_in_range(world_now_ms(world) - asked_ms, 0, 9 * SECOND_MS);
        topic.silent = false;
        sim_controls_of(world->sim, PRIMARY)->outage = sim_controls_of(world->sim, VIEW)->outage =
            SIM_UP;
    }
}

static void a_cancel_waits_for_no_broker(void **state)
{
    (void)state;
    world_init(world, DIRECT);
    struct member both = MEMBER("both");
    member_start(&both);
    world_run(world, 5 * SECOND_MS);
    topic.silent = true;
    world_run(world, 5 * SECOND_MS);
    int64_t asked_ms = world_now_ms(world);
    member_kill(&both);
    assert_int_equal(world_now_ms(world), asked_ms);
}

static void a_follower_gets_a_direct_put_that_the_watermark_has_passed(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, FED " timeout=3s");
    struct member member = MEMBER("both");
    member_start(&member);
    world_run(world, 2 * MINUTE_MS);
    actstore_stream *stream = follow(store, "");
    struct activation halved = {.number = 1, .start_ms = world_now_ms(world)};
    put_in_primary(world, store, halved);

    uint64_t delivered = 0;
    for (int round = 0; round < 30; round++) {
        world_run(world, 2 * SECOND_MS);
        delivered += ask_stream(stream).count;
    }
    assert_ok(try_put(store, halved));
    assert_int_equal(delivered + ask_stream(stream).count, 1);
    actstore_stream_free(stream);
    member_stop(&member);
}

static void a_backfill_does_not_vouch_for_a_view_that_was_created_anew_meanwhile(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, FED);
    for (uint64_t number = 1; number <= 20; number++) {
        put_in_primary(world, store,
                       (struct activation){.number = number, .start_ms = world_now_ms(world)});
    }
    struct member member = MEMBER("both", .settings = "persist.max_ru=20");
    member_start(&member);
    while (member.store->runtime.metrics.copies_written == 0) {
        world_run(world, 10);
    }
    sim_recreate_container(world->sim, VIEW, world_now_ms(world));
    world_init(world, FED);
    world_run(world, 2 * MINUTE_MS);
    struct answer answer = ask_poll(store, "guest", "since=10m");
    assert_string_equal(answer.reason, "view_complete");
    assert_int_equal(answer.count, 20);
    member_stop(&member);
}

static void a_backfill_goes_on_in_a_primary_that_was_created_anew(void **state)
{
    (void)state;
    sim_account_of(world->sim)->ranges = 1;
    actstore_store *store = world_init(world, FED);
    for (uint64_t number = 1; number <= 250; number++) {
        put_in_primary(world, store,
                       (struct activation){.number = number, .start_ms = world_now_ms(world)});
    }
    struct member member = MEMBER("both", .settings = "persist.max_ru=100");
    member_start(&member);
    while (member.store->runtime.metrics.copies_written == 0) {
        world_run(world, 10);
    }
    sim_recreate_container(world->sim, PRIMARY, world_now_ms(world));
    world_run(world, 15 * SECOND_MS);
    assert_answer(ask_poll(store, "guest", "since=10m"), "", "primary_changed");
    world_run(world, 3 * MINUTE_MS);
    assert_answer(ask_poll(store, "guest", "since=10m"), "", "view_complete");
    member_stop(&member);
}

static void a_first_backfill_waits_until_writers_with_local_views_know_of_the_view(void **state)
{
    (void)state;
    openwhisk_create_container(world, 7 * DAY_MS);
    actstore_store *writer = world_open(world, "view.connection=:memory:");
    world_put(world, writer, 1, 0);
    actstore_store *reader = world_init(world, FED);
    struct member member = MEMBER("both");
    member_start(&member);
    world_run(world, 25 * SECOND_MS);
    world_put(world, writer, 2, 0);
    world_run(world, 2 * MINUTE_MS);
    assert_answer(ask_poll(reader, "guest", "since=10m"), "2 1", "view_complete");
    member_stop(&member);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        kafka_test(two_persisters_fill_the_two_containers),
        kafka_test(the_primary_alone_is_not_written_while_readers_trust_the_view),
        kafka_test(the_view_waits_for_the_primary_at_little_cost),
        kafka_test(a_record_that_is_stored_again_after_it_expired_gets_a_copy),
        kafka_test(what_cannot_be_stored_holds_up_nothing),
        kafka_test(a_reject_that_cannot_be_kept_holds_the_position),
        kafka_test(an_invokers_message_leaves_the_key_to_openwhisk),
        kafka_test(a_store_without_other_writers_takes_an_invokers_message),
        kafka_test(a_first_start_does_not_look_up_old_messages),
        kafka_test(messages_lost_to_retention_are_made_up_for),
        kafka_test(what_retention_takes_from_a_stopped_persister_is_reported_once),
        kafka_test(a_running_persister_tells_a_loss_from_a_gap),
        kafka_test(an_archive_keeps_its_group_with_its_files),
        kafka_test(the_groups_of_0_1_0_are_kept),
        kafka_test(a_topic_made_anew_is_read_from_its_start),
        kafka_test(a_topic_that_nobody_copies_stops_the_watermark_until_it_retires),
        kafka_test(the_lowest_member_counts),
        kafka_test(a_throttled_burst_survives_a_restart),
        kafka_test(crashes_and_faults_lose_nothing),
        kafka_test(a_stop_ends_within_ten_seconds_whatever_is_silent),
        kafka_test(a_cancel_waits_for_no_broker),
        kafka_test(a_follower_gets_a_direct_put_that_the_watermark_has_passed),
        kafka_test(a_backfill_does_not_vouch_for_a_view_that_was_created_anew_meanwhile),
        kafka_test(a_backfill_goes_on_in_a_primary_that_was_created_anew),
        kafka_test(a_first_backfill_waits_until_writers_with_local_views_know_of_the_view),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
