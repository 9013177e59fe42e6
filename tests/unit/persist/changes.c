/* The change feed to the view, on the simulator. */
#include "support/persisting.h"
#include "support/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void write_primary(struct world *world, actstore_store *store, const char *ns,
                          uint64_t number, int64_t age_ms)
{
    put_in_primary(
        world, store,
        (struct activation){.ns = ns, .number = number, .start_ms = world_now_ms(world) - age_ms});
}

static struct answer poll_of(actstore_store *store, const char *ns)
{
    return ask_poll(store, ns, "since=10m limit=0");
}

static void until_idle_leaves_everything_listed_by_the_view(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    write_primary(world, store, NULL, 1, 0);
    assert_answer(poll_of(store, "guest"), "1", "no_watermark");
    assert_contains(persist_until_idle(store, "view"), "\"stored\":1,");
    assert_answer(poll_of(world_open(world, ""), "guest"), "1", "view_complete");

    write_primary(world, store, NULL, 2, 0);
    assert_string_equal(persist_until_idle(store, "view"),
                        "{\"stored\":1,\"skipped\":0,\"set_aside\":0,\"lost\":0,\"waiting\":0}");
    assert_answer(poll_of(world_open(world, ""), "guest"), "2 1", "view_complete");
}

static void a_stopped_persister_sends_readers_to_the_primary(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    world_run(world, 5 * SECOND_MS);
    assert_answer(poll_of(store, "guest"), "", "view_complete");
    persisting_stop(world, &persister);
    write_primary(world, store, NULL, 1, 0);
    world_run(world, 10 * SECOND_MS);
    assert_answer(poll_of(store, "guest"), "1", "stale_watermark");
}

static void the_watermark_stays_fresh_over_many_distant_ranges(void **state)
{
    struct world *world = *state;
    sim_account_of(world->sim)->ranges = 200;
    actstore_store *store = world_init(world, FED);
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    for (struct world_handle *handle = world->handles; handle; handle = handle->next) {
        handle->transport->latency_ms = 15;
        handle->transport->jitter_ms = 15;
    }
    world_run(world, 20 * SECOND_MS);
    int stale = 0;
    for (uint64_t number = 1; number <= 600; number++) {
        write_primary(world, store, NULL, number, 0);
        stale += ask_poll(store, "guest", "since=1s").primary_queries > 0;
    }
    assert_int_equal(stale, 0);
    persisting_stop(world, &persister);
}

static void deletes_reach_the_view_and_survive_a_replay(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    for (uint64_t number = 1; number <= 3; number++) {
        write_primary(world, store, NULL, number, 0);
    }
    persist_until_idle(store, "view");
    assert_ok(try_delete(store, "guest", 1));
    delete_in_primary(world, store, 2);
    persist_until_idle(store, "view");
    assert_answer(poll_of(store, "guest"), "3", "view_complete");

    forget_watermark(world, store);
    persist_until_idle(world_open(world, ""), "view");
    assert_answer(poll_of(world_open(world, ""), "guest"), "3", "view_complete");
    assert_fails(try_get(store, "guest", 1), ACTSTORE_NOT_FOUND, "");
}

/* Polls as `wsk` does, and returns how many records that showed. */
static uint64_t poll_on(actstore_store *reader, int64_t first_start_ms, uint64_t seen)
{
    struct answer answer =
        ask_list(reader, "guest", "limit=0 since=%" PRId64, first_start_ms + (int64_t)seen);
    /* Record N starts at first_start_ms + N, so a gap would make the newest one too new. */
    if (answer.count > 0) {
        assert_int_equal(strtoull(answer.numbers, NULL, 10), seen + answer.count - 1);
    }
    return answer.count;
}

static void a_poller_is_late_but_misses_nothing(void **state)
{
    struct world *world = *state;
    actstore_store *writer = world_init(world, FED);
    actstore_store *reader = world_open(world, "");
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    world_handle_of(persister.store)->transport->jitter_ms = 300;
    sim_account_of(world->sim)->lag_ms = 200;
    sim_controls_of(world->sim, PRIMARY)->faults =
        (sim_faults){.short_page_rate = 0.2, .empty_page_rate = 0.1, .split_rate = 0.01};
    sim_controls_of(world->sim, VIEW)->faults = (sim_faults){.drop_reply_rate = 0.1};
    world_run(world, 8 * SECOND_MS);

    int64_t first_start_ms = world_now_ms(world);
    uint64_t seen = 0;
    for (uint64_t number = 0; number < 400; number++) {
        put_in_primary(
            world, writer,
            (struct activation){.number = number, .start_ms = first_start_ms + (int64_t)number});
        world_run(world, 100);
        seen += poll_on(reader, first_start_ms, seen);
    }
    assert_in_range(seen, 320, 399);
    world_run(world, 10 * SECOND_MS);
    assert_int_equal(seen + poll_on(reader, first_start_ms, seen), 400);
    assert_in_range(reader->runtime.metrics.answers[REASON_VIEW_COMPLETE], 340, 401);
    persisting_stop(world, &persister);
}

static void a_standby_takes_over_from_a_crash(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    struct persisting owner;
    struct persisting standby;
    persisting_start(&owner, world_open(world, ""), "view");
    world_run(world, SECOND_MS);
    persisting_start(&standby, world_open(world, ""), "view");
    write_primary(world, store, NULL, 1, 0);
    world_run(world, MINUTE_MS);
    assert_int_equal(standby.store->runtime.metrics.tiers[TIER_PRIMARY].requests, 0);

    persisting_kill(world, &owner);
    write_primary(world, store, NULL, 2, 0);
    world_run(world, 12 * SECOND_MS);
    assert_answer(poll_of(store, "guest"), "2 1", "view_complete");
    persisting_stop(world, &standby);
    assert_contains(standby.counts, "\"stored\":1,");
}

static void a_clean_stop_hands_over_at_once(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    struct persisting owner;
    struct persisting standby;
    persisting_start(&owner, world_open(world, ""), "view");
    world_run(world, SECOND_MS);
    persisting_start(&standby, world_open(world, ""), "view");
    world_run(world, 10 * SECOND_MS);
    persisting_stop(world, &owner);
    write_primary(world, store, NULL, 1, 0);
    world_run(world, 1500);
    assert_int_equal(standby.store->runtime.metrics.persist_stored, 1);

    /* A standby that is to finish when idle waits for the owner. */
    write_primary(world, store, NULL, 2, 0);
    assert_contains(persist_until_idle(store, "view"), "\"stored\":0,");
    assert_answer(poll_of(store, "guest"), "2 1", "view_complete");
    persisting_stop(world, &standby);
}

static void a_deposed_owner_stands_by(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    struct persisting first;
    struct persisting second;
    persisting_start(&first, world_open(world, ""), "view");
    world_run(world, SECOND_MS);
    persisting_start(&second, world_open(world, ""), "view");
    struct world_handle *cut_off = world_handle_of(first.store);
    cut_off->transport->dead = true;
    world_run(world, 20 * SECOND_MS);
    cut_off->transport->dead = false;
    world_run(world, MINUTE_MS);
    assert_contains(buffer_text(&cut_off->log), "has taken over");

    write_primary(world, store, NULL, 1, 0);
    world_run(world, 5 * SECOND_MS);
    persisting_stop(world, &first);
    assert_contains(first.counts, "\"stored\":0,");
    assert_answer(poll_of(store, "guest"), "1", "view_complete");
    persisting_stop(world, &second);
}

static void a_first_start_reads_only_what_the_view_needs(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    for (uint64_t number = 100; number < 400; number++) {
        write_primary(world, store, NULL, number, 0);
    }
    write_primary(world, store, NULL, 1, -2 * DAY_MS);
    world_run(world, DAY_MS);
    write_primary(world, store, NULL, 2, 0);
    sim_reset_meters(world->sim);
    assert_contains(persist_until_idle(store, "view"), "\"stored\":2,\"skipped\":0");
    assert_int_equal(sim_meters_of(world->sim, PRIMARY)->documents_returned, 2);
    assert_answer(poll_of(store, "guest"), "1 2", "view_complete");
    assert_int_equal(ask_count(store, "guest", "since=2d").count, 302);
}

static void after_a_long_stop_it_skips_the_feed_but_not_its_deletes(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    write_primary(world, store, NULL, 1, -3 * DAY_MS); /* so its copy lives long */
    persist_until_idle(store, "view");
    delete_in_primary(world, store, 1);
    for (uint64_t number = 100; number < 400; number++) {
        write_primary(world, store, NULL, number, 0);
    }
    world_run(world, DAY_MS);
    write_primary(world, store, NULL, 2, 0);
    sim_reset_meters(world->sim);
    persist_until_idle(store, "view");
    assert_in_range(sim_meters_of(world->sim, PRIMARY)->documents_returned, 1, 3);
    assert_answer(poll_of(store, "guest"), "2", "view_complete");
}

static void a_stuck_namespace_holds_back_only_itself(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    struct persisting persister;
    persisting_start(&persister, world_open(world, "lanes=false"), "view"); /* never reroutes */
    world_run(world, 5 * SECOND_MS);
    sim_limit_partition(world->sim, VIEW, "stuck", 1);
    write_primary(world, store, "stuck", 1, 0);
    world_run(world, 20 * SECOND_MS);
    write_primary(world, store, "guest", 2, 0);
    world_run(world, 6 * SECOND_MS);
    assert_answer(poll_of(store, "guest"), "2", "view_complete");
    assert_answer(poll_of(store, "stuck"), "1", "stale_watermark");

    /* The position has not passed it either. */
    persisting_stop(world, &persister);
    assert_contains(persister.counts, "\"waiting\":1}");
    sim_limit_partition(world->sim, VIEW, "stuck", 0);
    persist_until_idle(store, "view");
    assert_answer(poll_of(store, "stuck"), "1", "view_complete");
}

static double spent(const struct world *world)
{
    return sim_meters_of(world->sim, PRIMARY)->total.ru + sim_meters_of(world->sim, VIEW)->total.ru;
}

static void the_ru_limit_holds_and_the_lease_is_kept(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    for (uint64_t number = 0; number < 1000; number++) {
        write_primary(world, store, NULL, number, 0);
    }
    struct persisting slow;
    struct persisting standby;
    sim_reset_meters(world->sim);
    persisting_start(&slow, world_open(world, "persist.max_ru=100"), "view");
    world_run(world, SECOND_MS);
    persisting_start(&standby, world_open(world, ""), "view");
    world_run(world, 39 * SECOND_MS);
    assert_in_range(spent(world), 3600, 4200);
    assert_answer(ask_list(store, "guest", "limit=1"), "999", "no_watermark");
    world_run(world, 2 * MINUTE_MS);
    assert_string_equal(ask_poll(store, "guest", "since=10m").reason, "view_filled");
    persisting_stop(world, &standby);
    persisting_stop(world, &slow);
    assert_contains(slow.counts, "\"stored\":1000,");
    assert_contains(standby.counts, "\"stored\":0,");
}

static void a_huge_record_stalls_nothing(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    persist_until_idle(store, "view");
    for (uint64_t number = 1; number <= 3; number++) {
        put_in_primary(world, store,
                       (struct activation){.number = number,
                                           .start_ms = world_now_ms(world),
                                           .log_bytes = number == 2 ? 3000000 : 0});
    }
    assert_contains(persist_until_idle(store, "view"), "\"stored\":3,");
    assert_answer(ask_poll(store, "guest", "since=1m"), "3 2 1", "view_complete");
    actstore_query *query = query_of("guest", "since=1m docs=true");
    actstore_result *result = NULL;
    size_t length = 0;
    assert_int_equal(actstore_list(store, query, &result, NULL), ACTSTORE_OK);
    actstore_result_item(result, 1, &length);
    assert_true(length > 3000000);
    assert_answer(answer_of(result), "3 2 1", "view_complete");
    actstore_query_free(query);
}

static void an_outage_is_outlasted_with_few_warnings(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    world_run(world, 5 * SECOND_MS);
    sim_controls_of(world->sim, VIEW)->outage = SIM_OUTAGE_503;
    struct persisting late;
    persisting_start(&late, world_open(world, ""), "view");
    write_primary(world, store, NULL, 1, 0);
    world_run(world, 5 * MINUTE_MS);
    assert_true(persister.store->runtime.metrics.persist_lag_ms > 4 * MINUTE_MS);
    sim_controls_of(world->sim, VIEW)->outage = SIM_UP;
    world_run(world, 20 * SECOND_MS);
    assert_answer(poll_of(world_open(world, ""), "guest"), "1", "view_complete");
    size_t lines = 0;
    for (const char *at = buffer_text(&world_handle_of(persister.store)->log); *at; at++) {
        lines += *at == '\n';
    }
    assert_in_range(lines, 1, 35);
    persisting_stop(world, &late);
    persisting_stop(world, &persister);
}

static actstore_error *try_persist(actstore_store *store, const char *source, const char *sink)
{
    actstore_error *error = NULL;
    actstore_persist(store, source, sink, 0, NULL, &error);
    return error;
}

static const struct store_ops *usual_view_ops;
static unsigned refusals;

static void refuse_picky(struct store *view, struct store_put *put)
{
    if (strcmp(put->record->ns, "picky") == 0) {
        refusals++;
        call_finish(&put->call, error_new(ACTSTORE_TOO_LARGE, "it does not fit"));
    } else {
        usual_view_ops->put(view, put);
    }
}

static actstore_store *open_refusing(struct world *world)
{
    static struct store_ops ops;
    actstore_store *store = world_open(world, "");
    usual_view_ops = store->tiers[TIER_VIEW]->store.ops;
    ops = *usual_view_ops;
    ops.put = refuse_picky;
    store->tiers[TIER_VIEW]->store.ops = &ops;
    return store;
}

static void a_record_that_the_view_refuses_is_seldom_tried(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, FED);
    persist_until_idle(store, "view");
    write_primary(world, store, "picky", 1, 0);
    write_primary(world, store, "guest", 2, 0);
    actstore_error *error = NULL;
    actstore_persist(open_refusing(world), "changes", "view", ACTSTORE_PERSIST_UNTIL_IDLE, NULL,
                     &error);
    assert_fails(error, ACTSTORE_UNAVAILABLE, "keeps refusing 1 record,");

    refusals = 0;
    struct persisting persister;
    persisting_start(&persister, open_refusing(world), "view");
    world_run(world, 9 * MINUTE_MS);
    assert_in_range(refusals, 5, 10);
    assert_contains(buffer_text(&world_handle_of(persister.store)->log),
                    "picky/00000000000000000000000000000001 is refused: it does not fit");
    assert_numbers(poll_of(store, "picky"), "1");
    assert_true(mux_facts(persister.store->mux).watermark_ms > world_now_ms(world) - MINUTE_MS);
    world_run(world, HOUR_MS); /* by when it is too old for the view */
    persisting_stop(world, &persister);
    assert_in_range(refusals, 10, 22);
    assert_contains(persister.counts, "\"waiting\":0}");
}

static void what_can_never_work_is_refused(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_open(world, FED);
    assert_fails(try_persist(store, "changes", "view"), ACTSTORE_SETUP, "init");
    assert_fails(try_persist(store, "changes", "both"), ACTSTORE_INVALID, "view or archive");
    assert_fails(try_persist(store, "changes", "primary"), ACTSTORE_INVALID, "view or archive");
    assert_fails(try_persist(store, "changes", "archive:"), ACTSTORE_INVALID, "archive:DIR");
    assert_fails(try_persist(store, "changes", "archive:/dev/null/a"), ACTSTORE_SETUP,
                 "/dev/null/a");
    assert_fails(try_persist(store, "feed", "view"), ACTSTORE_INVALID, "kafka://BROKERS/TOPIC");
    assert_fails(try_persist(store, "kafka://127.0.0.1:1/^a.*", "view"), ACTSTORE_INVALID, "topic");
    assert_fails(try_persist(store, "kafka://me:pw@127.0.0.1/t", "view"), ACTSTORE_INVALID,
                 "credentials");
    assert_fails(try_persist(store, NULL, "view"), ACTSTORE_MISUSE, "");
    assert_ok(try_init(store));
    sim_set_key(world->sim, SIM_PRIMARY_KEY, NULL);
    assert_fails(try_persist(world_open(world, ""), "changes", "view"), ACTSTORE_DENIED, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(until_idle_leaves_everything_listed_by_the_view),
        world_test(a_stopped_persister_sends_readers_to_the_primary),
        world_test(the_watermark_stays_fresh_over_many_distant_ranges),
        world_test(deletes_reach_the_view_and_survive_a_replay),
        world_test(a_poller_is_late_but_misses_nothing),
        world_test(a_standby_takes_over_from_a_crash),
        world_test(a_clean_stop_hands_over_at_once),
        world_test(a_deposed_owner_stands_by),
        world_test(a_first_start_reads_only_what_the_view_needs),
        world_test(after_a_long_stop_it_skips_the_feed_but_not_its_deletes),
        world_test(a_stuck_namespace_holds_back_only_itself),
        world_test(the_ru_limit_holds_and_the_lease_is_kept),
        world_test(a_huge_record_stalls_nothing),
        world_test(an_outage_is_outlasted_with_few_warnings),
        world_test(a_record_that_the_view_refuses_is_seldom_tried),
        world_test(what_can_never_work_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
