/* Erasing a namespace, alone and beside everything else that may be running. */
#include "support/embedded.h"
#include "support/following.h"
#include "support/held_request.h"
#include "support/openwhisk.h"
#include "support/persisting.h"
#include "support/sample.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define GONE "leaving"
/* These sort just before, among and after the keys of GONE. */
static const char *const neighbours[] = {"leavin", "leaving-2", "leaving_", "leavingz"};
#define SECRET "{\"card\":\"4111-1111\"}"
/* The policy, and the state of GONE. */
#define CONTROL_DOCS 2

static struct world *world;

static int set_up(void **state)
{
    world = world_new(1, 4);
    return enter_scratch_folder(state);
}

static int tear_down(void **state)
{
    world_free(world);
    return leave_scratch_folder(state);
}

#define purge_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static struct activation leaving(uint64_t number)
{
    return (struct activation){
        .ns = GONE, .number = number, .start_ms = world_now_ms(world), .result = SECRET};
}

static struct activation staying(const char *ns, uint64_t number)
{
    return (struct activation){.ns = ns, .number = number, .start_ms = world_now_ms(world)};
}

static actstore_error *try_purge(actstore_store *store, const char *archive)
{
    actstore_error *error = NULL;
    actstore_purge(store, GONE, archive, ACTSTORE_PURGE_ERASE, NULL, &error);
    return error;
}

/* The result's JSON, until the next call. */
static const char *purge(actstore_store *store, const char *archive, uint32_t flags)
{
    static char json[256];
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    actstore_purge(store, GONE, archive, flags, &result, &error);
    assert_ok(error);
    snprintf(json, sizeof json, "%s", actstore_result_json(result, NULL));
    actstore_result_free(result);
    return json;
}

static void on_ended(actstore_status status, actstore_result *result, actstore_error *error,
                     void *user)
{
    *(actstore_status *)user = status;
    actstore_result_free(result);
    actstore_error_free(error);
}

#define RUNNING (-1)

static void start_purge(actstore_store *store, const char *archive, actstore_status *status)
{
    *status = RUNNING;
    assert_int_equal(actstore_purge_async(store, GONE, archive, ACTSTORE_PURGE_ERASE, on_ended,
                                          status, NULL, NULL),
                     ACTSTORE_OK);
}

static size_t documents_in(const char *container)
{
    return sim_document_count(world->sim, container, world_now_ms(world));
}

static bool files_hold(const char *pattern, const char *text)
{
    static char bytes[16 << 20];
    bool holds = false;
    glob_t found = {0};
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "rb");
        size_t length = fread(bytes, 1, sizeof bytes, file);
        assert_true(length < sizeof bytes);
        holds |= memmem(bytes, length, text, strlen(text)) != NULL;
        fclose(file);
    }
    globfree(&found);
    return holds;
}

static void write_many(uint64_t count)
{
    for (uint64_t number = 1; number <= count; number++) {
        openwhisk_put(world, leaving(number));
    }
}

/* ---- What goes, and what stays ---- */

static void it_erases_all_of_one_namespace_and_nothing_else(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, DIRECT);
    struct activation huge = leaving(3);
    huge.log_bytes = 5 << 19;
    assert_ok(try_put(store, leaving(1)));
    assert_ok(try_put(store, leaving(2)));
    assert_ok(try_delete(store, GONE, 2));
    assert_ok(try_put(store, huge));
    struct buffer soft_deleted = {0};
    activation_render(leaving(4), &soft_deleted);
    assert_int_equal(openwhisk_write(world, &soft_deleted, GONE, "hello", 4, true) / 100, 2);
    buffer_free(&soft_deleted);
    stranger_upsert(world, "/dbs/whisks/colls/" VIEW "/docs", GONE "|g7|1f|3",
                    span_of("{\"id\":\"1\",\"_pk\":\"" GONE "|g7|1f|3\",\"ttl\":3600}"));
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        assert_ok(try_put(store, staying(neighbours[i], 1)));
    }

    const char *counts = "\"records\":2,\"tombstones\":2,\"parts\":3,\"copies\":4,";
    sim_reset_meters(world->sim);
    assert_contains(purge(store, NULL, 0), counts);
    assert_int_equal(sim_meters_of(world->sim, PRIMARY)->writes.requests, 0);
    assert_int_equal(sim_meters_of(world->sim, VIEW)->writes.requests, 0);

    assert_contains(purge(store, NULL, ACTSTORE_PURGE_ERASE), counts);
    assert_int_equal(documents_in(PRIMARY), COUNT_OF(neighbours) + 1 /* the marker */);
    assert_int_equal(documents_in(VIEW), COUNT_OF(neighbours) + CONTROL_DOCS);
    assert_numbers(ask_list(store, GONE, "limit=10"), "");
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        assert_answer(ask_list(store, neighbours[i], "since=10m"), "1", "view_complete");
    }
    world_run(world, 2 * HOUR_MS + SECOND_MS);
    assert_int_equal(documents_in(VIEW), 1 /* the policy */);
}

static void the_name_can_be_used_again(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, DIRECT);
    assert_ok(try_put(store, leaving(1)));
    assert_ok(try_purge(world_open(world, ""), NULL));
    assert_ok(try_put(store, leaving(1)));
    assert_numbers(ask_list(store, GONE, "since=10m"), "1");
    world_run(world, 20 * MINUTE_MS);
    assert_ok(try_put(store, leaving(2)));
    assert_answer(ask_list(store, GONE, "since=10m"), "2", "view_complete");
}

static void it_needs_no_view(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    write_many(3);
    assert_contains(purge(world_open(world, ""), NULL, ACTSTORE_PURGE_ERASE), "\"records\":3,");
    assert_int_equal(documents_in(PRIMARY), 1);
}

static void it_finds_what_replicas_hid_at_first(void **state)
{
    (void)state;
    sim_account_of(world->sim)->ranges = 32;
    openwhisk_create_container(world, DAY_MS);
    world_run(world, MINUTE_MS);
    sim_account_of(world->sim)->lag_ms = 4000;
    sim_controls_of(world->sim, PRIMARY)->faults =
        (sim_faults){.short_page_rate = 0.5, .split_rate = 0.1, .drop_reply_rate = 0.02};
    write_many(300);
    assert_contains(purge(world_open(world, ""), NULL, ACTSTORE_PURGE_ERASE), "\"records\":300,");
    assert_int_equal(documents_in(PRIMARY), 1);
}

static void an_interrupted_purge_leaves_answers_right_and_is_resumed(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, DIRECT);
    for (uint64_t number = 1; number <= 400; number++) {
        assert_ok(try_put(store, leaving(number)));
    }
    actstore_store *purger = world_open(world, "");
    actstore_status status = RUNNING;
    start_purge(purger, NULL, &status);
    world_run(world, SECOND_MS / 2);
    actstore_cancel(purger, 0);
    world_run(world, 10 * MINUTE_MS);
    assert_int_equal(status, ACTSTORE_CANCELLED);

    size_t left = documents_in(PRIMARY);
    assert_in_range(left, 1, 399);
    for (int i = 0; i < 5; i++, world_run(world, 10 * SECOND_MS)) {
        struct answer answer = ask_count(store, GONE, "since=30m");
        assert_int_equal(answer.count, left);
        assert_string_equal(answer.reason, "paused");
    }
    assert_ok(try_purge(purger, NULL));
    assert_int_equal(documents_in(PRIMARY), 1);
    assert_int_equal(documents_in(VIEW), CONTROL_DOCS);
}

static void it_fails_while_the_namespace_is_written(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    actstore_status status = RUNNING;
    start_purge(world_open(world, ""), NULL, &status);
    for (uint64_t number = 1; number < 40; number++) {
        openwhisk_put(world, leaving(number));
        world_run(world, SECOND_MS);
    }
    assert_int_equal(status, ACTSTORE_BUSY);
}

/* ---- Races ---- */

static void a_copy_that_lands_afterwards_is_never_shown(void **state)
{
    (void)state;
    actstore_store *reader = world_init(world, DIRECT);
    actstore_store *writer = world_open(world, "timeout=2s");
    struct held_request copy = {0};
    held_request_await(&copy, writer, "\"_k\"");
    assert_fails(try_put(writer, leaving(1)), ACTSTORE_TIMEOUT, "not yet in the view");
    assert_ok(try_purge(world_open(world, ""), NULL));
    assert_int_equal(held_request_land(&copy, world), 201);

    for (int i = 0; i < 30; i++, world_run(world, 5 * MINUTE_MS)) {
        assert_numbers(ask_list(reader, GONE, "since=0"), "");
        assert_int_equal(ask_count(reader, GONE, "since=30m").count, 0);
    }
    actstore_result *report = NULL;
    assert_int_equal(actstore_check(reader, ACTSTORE_CHECK_REPAIR, &report, NULL), ACTSTORE_OK);
    assert_int_equal(answer_of(report).count, 0);
    assert_int_equal(documents_in(VIEW), 1);
}

static bool refuses_copies(void *user, const sim_request *request)
{
    return *(bool *)user && request->body && memmem(request->body, request->body_len, "\"_k\"", 4);
}

static void a_persister_drops_the_copies_that_it_still_holds(void **state)
{
    (void)state;
    actstore_store *purger = world_init(world, FED " clock.margin=10s");
    struct persisting persister;
    persisting_start(&persister, world_open(world, ""), "view");
    world_run(world, 20 * SECOND_MS);
    bool refusing = true;
    world_handle_of(persister.store)->transport->intercept = refuses_copies;
    world_handle_of(persister.store)->transport->intercept_user = &refusing;
    write_many(20);
    world_run(world, 5 * SECOND_MS);

    assert_contains(purge(purger, NULL, ACTSTORE_PURGE_ERASE), "\"records\":20,");
    world_run(world, 40 * SECOND_MS);
    refusing = false;
    world_run(world, MINUTE_MS);
    assert_int_equal(documents_in(VIEW), CONTROL_DOCS + 1 /* the watermark */);
    persisting_stop(world, &persister);
    assert_contains(persister.counts, "\"stored\":0,\"skipped\":20,");
}

static void a_repair_beside_it_brings_nothing_back(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, DIRECT);
    actstore_store *purger = world_open(world, "");
    for (int64_t lead_ms = 0; lead_ms < 8 * SECOND_MS; lead_ms += 650) {
        world_run(world, 3 * HOUR_MS);
        write_many(30); /* without copies, so that the check has much to repair */
        actstore_status checked = RUNNING;
        actstore_check_async(store, ACTSTORE_CHECK_REPAIR, on_ended, &checked, NULL, NULL);
        world_run(world, lead_ms);
        assert_ok(try_purge(purger, NULL));
        world_run(world, MINUTE_MS);
        assert_int_equal(checked, ACTSTORE_OK);
        assert_contains(purge(purger, NULL, 0),
                        "\"records\":0,\"tombstones\":0,\"parts\":0,\"copies\":0,");
    }
}

static void a_follower_goes_on_with_later_records(void **state)
{
    (void)state;
    actstore_store *store = world_init(world, DIRECT);
    actstore_stream *stream = follow(store, "");
    assert_numbers(ask_stream(stream), "");
    world_put(world, store, 1, 0);
    assert_int_equal(
        actstore_purge(world_open(world, ""), "guest", NULL, ACTSTORE_PURGE_ERASE, NULL, NULL),
        ACTSTORE_OK);
    world_put(world, store, 2, 0);
    assert_numbers(ask_stream(stream), "2");
    actstore_stream_free(stream);
}

static void local_views_keep_no_byte_of_it(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    write_many(50);
    openwhisk_put(world, staying("guest", 1));
    actstore_store *sharing[] = {world_open(world, "view.connection=shared.db"),
                                 world_open(world, "view.connection=shared.db")};
    actstore_store *purger = world_open(world, "view.connection=own.db");
    persist_until_idle(sharing[0], "view");
    persist_until_idle(purger, "view");
    assert_answer(ask_list(sharing[1], GONE, "limit=1"), "50", "view_filled");

    assert_ok(try_purge(purger, NULL));
    assert_false(files_hold("own.db*", GONE));
    assert_true(files_hold("shared.db*", "4111-1111"));
    assert_numbers(ask_list(sharing[1], GONE, "limit=1"), "");
    assert_false(files_hold("shared.db*", GONE));
    assert_numbers(ask_list(sharing[0], GONE, "limit=1"), "");
    persist_until_idle(sharing[0], "view");
    assert_answer(ask_list(sharing[1], "guest", "since=10m"), "1", "view_complete");
}

/* ---- Pace ---- */

static double purge_per_s(const char *settings, uint64_t count)
{
    actstore_store *store = world_open(world, settings);
    write_many(count);
    sim_reset_meters(world->sim);
    int64_t began_ms = world_now_ms(world);
    assert_ok(try_purge(store, NULL));
    assert_int_equal(documents_in(PRIMARY), 1);
    return (double)count * SECOND_MS / (double)(world_now_ms(world) - began_ms - 5 * SECOND_MS);
}

static void it_is_as_fast_as_the_budget_allows(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    sim_account_of(world->sim)->latency.latency_ms = 10;
    assert_true(purge_per_s("", 8000) > 1000);

    double per_s = purge_per_s("persist.max_ru=500", 1000);
    const sim_meters *meters = sim_meters_of(world->sim, PRIMARY);
    assert_in_range((uint64_t)(per_s * meters->total.ru / 1000), 400, 550);
}

static void it_leaves_throughput_to_the_other_tenants(void **state)
{
    (void)state;
    openwhisk_create_container(world, DAY_MS);
    write_many(6000);
    sim_controls_of(world->sim, PRIMARY)->range_ru_per_s = 400;
    world_run(world, SECOND_MS);
    actstore_status status = RUNNING;
    start_purge(world_open(world, ""), NULL, &status);
    uint64_t sent = 0;
    uint64_t refused = 0;
    while (status == RUNNING) {
        struct buffer record = {0};
        activation_render(staying("guest", ++sent), &record);
        refused += openwhisk_write(world, &record, "guest", "hello", sent, false) == 429;
        buffer_free(&record);
        world_run(world, 110);
    }
    assert_int_equal(status, ACTSTORE_OK);
    assert_in_range(sent * 110, 25 * SECOND_MS, 90 * SECOND_MS);
    assert_in_range(refused, 0, sent / 25);
}

/* ---- SQLite ---- */

static void no_byte_of_it_stays_in_a_sqlite_file(void **state)
{
    (void)state;
    actstore_store *store = open_store("store.db", "");
    actstore_store *other = open_store("store.db", "");
    struct buffer json = {0};
    actstore_status status = RUNNING;
    for (uint64_t number = 1; number <= 4200; number++) {
        buffer_clear(&json);
        activation_render(number % 100 ? leaving(number) : staying(neighbours[0], number), &json);
        actstore_put_async(store, json.data, json.length, 0, on_ended, &status, NULL, NULL);
        if (number % 500 == 0) {
            assert_ok(try_put(store, staying(neighbours[0], number))); /* waits for the others */
            assert_ok(try_delete(store, neighbours[0], number));
        }
    }
    buffer_free(&json);
    assert_ok(try_delete(store, GONE, 1));
    assert_true(files_hold("store.db*", "4111-1111"));

    const char *counts = "\"records\":4157,\"tombstones\":1,\"parts\":0,\"copies\":4158,";
    assert_contains(purge(store, NULL, 0), counts);
    assert_contains(purge(store, NULL, ACTSTORE_PURGE_ERASE), counts);
    assert_int_equal(ask_count(other, neighbours[0], "since=0").count, 34);
    assert_ok(try_put(other, staying("guest", 1)));
    assert_false(files_hold("store.db*", GONE));
    assert_false(files_hold("store.db*", "4111-1111"));
    actstore_close(other);
    actstore_close(store);
}

static void sqlite_takes_no_copy_of_a_record_that_is_gone(void **state)
{
    (void)state;
    struct embedded embedded;
    struct ending ending = {0};
    assert_ok(embedded_open(&embedded, ":memory:"));
    struct store *view = &embedded.tiers[TIER_VIEW]->store;
    struct store_put put = embedded_new_put(&embedded, (struct sample){.number = 1}, &ending);
    put.needs_original = true;
    view->ops->put(view, &put);
    assert_fails(embedded_await(&embedded, &ending), ACTSTORE_CONFLICT, "gone");
    record_release(put.record);
    embedded_close(&embedded);
}

/* ---- The archive ---- */

static actstore_store *archive_three_hours(void)
{
    openwhisk_create_container(world, DAY_MS);
    openwhisk_put(world, leaving(1));
    openwhisk_put(world, staying(neighbours[1], 2));
    world_run(world, HOUR_MS);
    openwhisk_put(world, leaving(3));
    world_run(world, HOUR_MS);
    struct activation mentions = staying("guest", 4);
    mentions.result = "{\"namespace\":\"" GONE "\"}";
    openwhisk_put(world, mentions);
    actstore_store *store = world_open(world, "");
    persist_until_idle(store, "archive:kept");
    return store;
}

static void it_rewrites_only_the_archive_files_that_need_it(void **state)
{
    (void)state;
    actstore_store *store = archive_three_hours();
    assert_contains(purge(store, "kept", 0), "\"archived\":2,\"archive_files\":2}");
    assert_string_equal(archived_numbers("kept"), "1 2 3 4");
    assert_contains(purge(store, "archive:kept", ACTSTORE_PURGE_ERASE),
                    "\"archived\":2,\"archive_files\":2}");
    assert_string_equal(archived_numbers("kept"), "2 4");
    assert_false(files_hold("kept/.actstore*", GONE));

    openwhisk_put(world, leaving(5));
    persist_until_idle(store, "archive:kept");
    assert_string_equal(archived_numbers("kept"), "2 4 5");
}

static void it_searches_each_file_that_a_reader_would_read(void **state)
{
    (void)state;
    actstore_store *store = archive_three_hours();
    glob_t found = {0};
    glob("kept/*/*/*.gz", 0, NULL, &found);
    assert_int_equal(rename(found.gl_pathv[1], "kept/moved.jsonl.gz"), 0);
    globfree(&found);
    assert_contains(purge(store, "kept", ACTSTORE_PURGE_ERASE), "\"archived\":2,");
    assert_int_equal(access("kept/moved.jsonl.gz", F_OK), -1);
}

static void a_wrong_archive_stops_it_before_anything_is_erased(void **state)
{
    (void)state;
    actstore_store *store = archive_three_hours();
    assert_fails(try_purge(store, "kpet"), ACTSTORE_SETUP, "there is no folder kpet");
    assert_fails(try_purge(store, "."), ACTSTORE_SETUP, "is no archive");
    assert_fails(try_purge(store, ""), ACTSTORE_INVALID, "empty");
    assert_int_equal(documents_in(PRIMARY), 4);
    assert_int_equal(access("kpet", F_OK), -1);
}

static void a_file_that_cannot_be_searched_fails_it_after_the_others(void **state)
{
    (void)state;
    actstore_store *store = archive_three_hours();
    glob_t found = {0};
    glob("kept/*/*/*.gz", 0, NULL, &found);
    const char *last = found.gl_pathv[2];
    int64_t size = file_size(last) - 4;
    assert_int_equal(truncate(last, size), 0);
    assert_int_equal(mkdir("kept/date=1970-01-01", 0700), 0);
    assert_int_equal(fclose(fopen("kept/date=1970-01-01/all.parquet", "w")), 0);
    assert_int_equal(fclose(fopen("kept/date=1970-01-01/_SUCCESS", "w")), 0);

    assert_fails(try_purge(store, "kept"), ACTSTORE_CORRUPT, "2 of the archive's files");
    assert_contains(buffer_text(&world_handle_of(store)->log), "all.parquet");
    assert_int_equal(file_size(last), size);
    assert_int_equal(unlink(last), 0);
    assert_string_equal(archived_numbers("kept"), "2");
    globfree(&found);
}

static void an_archiver_drops_the_lines_that_it_still_holds(void **state)
{
    (void)state;
    actstore_store *store = archive_three_hours();
    struct persisting archiver;
    persisting_start(&archiver, world_open(world, ""), "archive:kept");
    openwhisk_put(world, leaving(5));
    openwhisk_put(world, staying("guest", 6));
    struct activation alone_in_its_hour = leaving(7);
    alone_in_its_hour.start_ms += 5 * HOUR_MS;
    openwhisk_put(world, alone_in_its_hour);
    world_run(world, 10 * SECOND_MS);
    assert_contains(purge(store, "kept", ACTSTORE_PURGE_ERASE), "\"archived\":2,");
    persisting_stop(world, &archiver);
    assert_string_equal(archived_numbers("kept"), "2 4 6");
}

/* The entry appears at each turn of the archiver's loop in turn. The purge that made it would have
 * gone through the files that were there by then, so only a file that comes later is looked at. */
static void an_archiver_rewrites_a_file_that_the_purge_could_not_see(void **state)
{
    (void)state;
    actstore_store *store = archive_three_hours();
    assert_ok(try_purge(store, "kept"));
    assert_int_equal(rename("kept/.actstore.purges", "purges"), 0);
    char digest[80] = "";
    FILE *file = fopen("purges", "r");
    assert_int_equal(fscanf(file, "{%70[^:]", digest), 1);
    fclose(file);

    for (int turns = 0;; turns++) {
        struct persisting archiver;
        unlink("kept/.actstore.purges");
        persisting_start(&archiver, world_open(world, ""), "archive:kept");
        openwhisk_put(world, leaving(10 + (uint64_t)turns));
        world_run(world, 5 * SECOND_MS);
        actstore_persist_stop(archiver.store);
        for (int i = 0; i < turns; i++) {
            loop_fire_next(world->loop);
        }
        if (strcmp(archived_numbers("kept"), "2 4") != 0) {
            assert_true(turns > 2);
            persisting_stop(world, &archiver);
            break;
        }
        file = fopen("kept/.actstore.purges", "w");
        fprintf(file, "{%s:9000000000000}", digest);
        fclose(file);
        persisting_stop(world, &archiver);
        assert_string_equal(archived_numbers("kept"), "2 4");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        purge_test(it_erases_all_of_one_namespace_and_nothing_else),
        purge_test(the_name_can_be_used_again),
        purge_test(it_needs_no_view),
        purge_test(it_finds_what_replicas_hid_at_first),
        purge_test(an_interrupted_purge_leaves_answers_right_and_is_resumed),
        purge_test(it_fails_while_the_namespace_is_written),
        purge_test(a_copy_that_lands_afterwards_is_never_shown),
        purge_test(a_persister_drops_the_copies_that_it_still_holds),
        purge_test(a_repair_beside_it_brings_nothing_back),
        purge_test(a_follower_goes_on_with_later_records),
        purge_test(local_views_keep_no_byte_of_it),
        purge_test(it_is_as_fast_as_the_budget_allows),
        purge_test(it_leaves_throughput_to_the_other_tenants),
        purge_test(no_byte_of_it_stays_in_a_sqlite_file),
        purge_test(sqlite_takes_no_copy_of_a_record_that_is_gone),
        purge_test(it_rewrites_only_the_archive_files_that_need_it),
        purge_test(it_searches_each_file_that_a_reader_would_read),
        purge_test(a_wrong_archive_stops_it_before_anything_is_erased),
        purge_test(a_file_that_cannot_be_searched_fails_it_after_the_others),
        purge_test(an_archiver_drops_the_lines_that_it_still_holds),
        purge_test(an_archiver_rewrites_a_file_that_the_purge_could_not_see),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
