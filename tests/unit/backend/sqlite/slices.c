/* Slow reads: what goes on beside them, and what they answer. In a virtual loop, a slice takes a
 * millisecond. */
#include "backend/sqlite/database.h"
#include "support/embedded.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MANY = 3000,
    HOGS = 50
};

static struct embedded db;

struct read {
    struct store_list list;
    struct ending ending;
};

static void start_read(struct read *read, enum tier_id tier, struct query query, bool counting)
{
    struct store *store = &db.tiers[tier]->store;
    read->list = (struct store_list){
        .call = embedded_call(&db, &read->ending), .query = query, .partition = query.ns};
    (counting ? store->ops->count : store->ops->list)(store, &read->list);
}

static void set_slice_rows(int64_t rows)
{
    struct slicer *slicer = &embedded_database(&db)->slicer;
    slicer->first.rows = slicer->later.rows = rows;
}

static void assert_overtaken(struct ending *slow)
{
    static unsigned number;
    struct store_get get;
    assert_ok(embedded_put(&db, TIER_PRIMARY, (struct sample){.ns = "other", .number = number++}));
    assert_ok(embedded_get(&db, TIER_PRIMARY, 0, &get));
    store_get_free(&get);
    struct store_list page = embedded_new_list();
    page.query.limit = 200;
    assert_ok(embedded_list(&db, TIER_PRIMARY, &page));
    rows_free(&page.rows);
    assert_false(slow->done);
    assert_ok(embedded_await(&db, slow));
}

static void others_overtake_in(const char *path)
{
    assert_ok(embedded_open(&db, path));
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){0}, MANY);
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){.ns = "large", .padding = 200000}, 20);
    struct filter failures = {0};
    assert_ok(filter_set(&failures, "ns", TERM_STATUS, "application error"));
    struct query no_match = query_all("ns");
    no_match.filter = &failures;
    struct query large = query_all("large");
    large.detail = DETAIL_FULL;
    const struct {
        struct query query;
        bool counting;
        uint64_t found;
    } reads[] = {{query_all(NULL), true, MANY + 20},
                 {query_all("ns"), true, MANY},
                 {query_all("ns"), false, MANY},
                 {no_match, false, 0},
                 {large, false, 20}};
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        struct read read;
        start_read(&read, TIER_PRIMARY, reads[i].query, reads[i].counting);
        assert_overtaken(&read.ending);
        assert_int_equal(read.list.count + read.list.rows.count, reads[i].found);
        rows_free(&read.list.rows);
    }

    struct ending ending;
    struct buffer position = {0};
    struct tier_walk walk = {
        .call = embedded_call(&db, &ending), .query = &no_match, .position = &position};
    db.tiers[TIER_PRIMARY]->ops->walk(db.tiers[TIER_PRIMARY], &walk);
    assert_overtaken(&ending);
    assert_true(walk.finished);
    assert_int_equal(walk.rows.count, 0);
    buffer_free(&position);
    embedded_close(&db);
}

static void small_reads_and_writes_overtake_slow_reads(void **state)
{
    (void)state;
    others_overtake_in("store.db");
    others_overtake_in(":memory:");
}

static void an_ordinary_page_never_waits(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    embedded_put_many(&db, TIER_VIEW, (struct sample){.padding = 1500}, 300);
    int64_t asked_tick = runtime_tick(&db.runtime);
    struct store_list page = embedded_new_list();
    page.query.limit = 201;
    assert_ok(embedded_list(&db, TIER_VIEW, &page));
    assert_int_equal(runtime_tick(&db.runtime), asked_tick);
    rows_free(&page.rows);
    embedded_close(&db);
}

static void a_list_stops_as_soon_as_it_passes_max_bytes(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    embedded_put_many(&db, TIER_VIEW, (struct sample){.padding = 100000}, 20);
    int64_t asked_tick = runtime_tick(&db.runtime);
    struct store_list list = embedded_new_list();
    list.query.max_bytes = 250000;
    assert_fails(embedded_list(&db, TIER_VIEW, &list), ACTSTORE_TOO_LARGE, "250000");
    assert_int_equal(runtime_tick(&db.runtime), asked_tick);
    list.query.detail = DETAIL_SUMMARY;
    assert_ok(embedded_list(&db, TIER_VIEW, &list));
    assert_int_equal(list.rows.count, 20);
    rows_free(&list.rows);
    embedded_close(&db);
}

static int polls;

static void count_poll(struct watch *watch, int events)
{
    (void)watch, (void)events;
    polls++;
}

static void a_real_loop_serves_its_descriptors_between_slices(void **state)
{
    (void)state;
    struct loop *loop = NULL;
    assert_ok(loop_new(&loop));
    assert_ok(embedded_open_on(&db, ":memory:", loop));
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){0}, 100);
    set_slice_rows(1);
    struct watch socket = {.ready = count_poll, .fd = eventfd(1, 0)};
    assert_true(loop_watch(loop, &socket, WATCH_READ));
    assert_int_equal(embedded_total(&db, TIER_PRIMARY), 100);
    assert_true(polls >= 100);
    loop_watch(loop, &socket, 0);
    close(socket.fd);

    struct read read;
    start_read(&read, TIER_PRIMARY, query_all("ns"), true);
    loop_turn(loop, FOREVER_MS);
    job_cancel(&db.job);
    assert_fails(embedded_await(&db, &read.ending), ACTSTORE_CANCELLED, "");
    embedded_close(&db);
}

/* How many slices a count of "other" takes, its own and those of `count` lists of "ns". */
static int64_t slices_beside(size_t count)
{
    static struct read hogs[HOGS];
    db.job = job_new(&db.runtime, MINUTE_MS);
    for (size_t i = 0; i < count; i++) {
        start_read(&hogs[i], TIER_PRIMARY, query_all("ns"), false);
    }
    int64_t asked_tick = runtime_tick(&db.runtime);
    struct read read;
    start_read(&read, TIER_PRIMARY, query_all("other"), true);
    assert_ok(embedded_await(&db, &read.ending));
    int64_t slices = runtime_tick(&db.runtime) - asked_tick;

    size_t advanced = 0;
    for (size_t i = 0; i < count; i++) {
        advanced += hogs[i].list.rows.count > 10;
    }
    assert_int_equal(advanced, min_size(count, 2));
    job_cancel(&db.job);
    for (size_t i = 0; i < count; i++) {
        assert_fails(embedded_await(&db, &hogs[i].ending), ACTSTORE_CANCELLED, "");
        assert_int_equal(hogs[i].list.rows.count, 0);
    }
    assert_int_equal(runtime_tick(&db.runtime), asked_tick + slices);
    return slices;
}

static void fifty_slow_reads_cost_another_namespace_what_one_does(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){0}, 1000);
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){.ns = "other"}, 300);
    set_slice_rows(10);
    assert_int_equal(slices_beside(0), 30);
    assert_int_equal(slices_beside(1), 60);
    assert_in_range(slices_beside(HOGS), 60, 61);
    embedded_close(&db);
}

static void fifty_ordinary_pages_take_turns_and_small_reads_do_not(void **state)
{
    (void)state;
    static struct read reads[HOGS];
    assert_ok(embedded_open(&db, ":memory:"));
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){.padding = 700}, 200);
    for (size_t limit = 2; limit <= 200; limit *= 100) {
        struct query page = query_all("ns");
        page.detail = DETAIL_FULL;
        page.limit = limit;
        for (size_t i = 0; i < HOGS; i++) {
            start_read(&reads[i], TIER_PRIMARY, page, false);
        }
        struct read other;
        start_read(&other, TIER_PRIMARY, query_all("other"), true);
        assert_ok(embedded_await(&db, &other.ending));
        size_t done = 0;
        for (size_t i = 0; i < HOGS; i++) {
            done += reads[i].list.rows.count > 0;
        }
        assert_int_equal(done, limit == 2 ? HOGS : 1);
        for (size_t i = 0; i < HOGS; i++) {
            assert_ok(embedded_await(&db, &reads[i].ending));
            assert_int_equal(reads[i].list.rows.count, limit);
            rows_free(&reads[i].list.rows);
        }
    }
    embedded_close(&db);
}

static void slices_grow_while_other_work_keeps_the_loop_busy(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){0}, 1000);
    set_slice_rows(10);
    struct read read;
    start_read(&read, TIER_PRIMARY, query_all("ns"), true);
    int turns = 0;
    for (; !read.ending.done; turns++) {
        loop_advance(db.runtime.loop, runtime_tick(&db.runtime) + 5);
        loop_turn(db.runtime.loop, FOREVER_MS);
    }
    assert_ok(read.ending.error);
    assert_int_equal(read.list.count, 1000);
    assert_in_range(turns, 5, 10);
    embedded_close(&db);
}

static void a_deadline_ends_a_walk_and_leaves_its_position(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    embedded_put_many(&db, TIER_PRIMARY, (struct sample){0}, 100);
    set_slice_rows(1);
    struct buffer position = {0};
    struct tier_walk walk = {.kind = WALK_CHANGES, .position = &position};
    db.job = job_new(&db.runtime, 20);
    assert_fails(embedded_walk(&db, TIER_PRIMARY, &walk), ACTSTORE_TIMEOUT, "long read");
    assert_int_equal(job_remaining_ms(&db.job), 0);
    assert_int_equal(walk.rows.count + position.length, 0);

    db.job = job_new(&db.runtime, MINUTE_MS);
    db.job.patience_ms = 1;
    assert_ok(embedded_walk(&db, TIER_PRIMARY, &walk));
    assert_int_equal(walk.rows.count, 100);
    assert_int_equal(walk.passed_over, 0);
    rows_free(&walk.rows);
    buffer_free(&position);
    embedded_close(&db);
}

/* A slice that sorted, or went over the rows before its own, would make a read quadratic. */
static void a_slice_seeks_to_where_the_last_one_stopped(void **state)
{
    (void)state;
    assert_ok(embedded_open(&db, ":memory:"));
    set_slice_rows(10);
    struct filter named = {0};
    assert_ok(filter_set(&named, "ns", TERM_NAME, "action"));
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        embedded_put_many(&db, tier, (struct sample){0}, MANY);
        for (enum statement scan = SQL_SCAN_NAMESPACE; scan <= SQL_SCAN_ARRIVED; scan++) {
            struct store_list list = embedded_new_list();
            list.query.filter = scan == SQL_SCAN_ACTION ? &named : NULL;
            list.query.arrived_from_ms = scan == SQL_SCAN_ARRIVED;
            assert_ok(embedded_count(&db, tier, &list));
            assert_int_equal(list.count, MANY);
            sqlite3_stmt *statement = embedded_database(&db)->tiers[tier].statements[scan];
            assert_in_range(sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 0), MANY,
                            100 * MANY);
        }
    }
    embedded_close(&db);
}

enum {
    ROUNDS = 60,
    MODEL_SIZE = 4096,
    LIFE_MS = 100
};

/* The records of "ns" by number. Each lives for LIFE_MS. */
static struct {
    int64_t expires_ms;
    bool deleted;
    bool at_first; /* was live when the read began */
} model[MODEL_SIZE];
static unsigned model_count;

static unsigned below(unsigned bound)
{
    return (unsigned)(runtime_random(&db.runtime) % bound);
}

static bool is_live(unsigned number)
{
    return !model[number].deleted && model[number].expires_ms > db.runtime.stopped_clock_ms;
}

/* A put or a delete, a millisecond later. Its commit purges what has expired. */
static void change_something(enum tier_id tier)
{
    db.runtime.stopped_clock_ms++;
    if (model_count > 0 && below(4) == 0) {
        unsigned number = model_count - 1 - below((unsigned)min_size(model_count, LIFE_MS));
        assert_ok(embedded_delete(&db, tier, number, (struct span){0}));
        model[number].deleted = true;
        return;
    }
    assert_true(model_count < MODEL_SIZE);
    struct sample sample = {.number = model_count, .start_ms = below(10)};
    struct store_put put = embedded_new_put(&db, sample, NULL);
    put.ttl_ms = LIFE_MS;
    assert_ok(embedded_send_put(&db, tier, put));
    model[model_count++].expires_ms = db.runtime.stopped_clock_ms + LIFE_MS;
}

/* Returns how many of the records that were live at first did not last. */
static size_t read_among_changes(enum tier_id tier)
{
    for (unsigned i = 0; i < model_count; i++) {
        model[i].at_first = is_live(i);
    }
    struct query query = query_all("ns");
    query.detail = DETAIL_FULL;
    query.limit = MODEL_SIZE;
    query.arrived_from_ms = below(2);
    struct read list;
    struct read count;
    set_slice_rows(3 + below(8));
    start_read(&list, tier, query, false);
    start_read(&count, tier, query, true);
    while (!list.ending.done || !count.ending.done) {
        change_something(tier);
        loop_turn(db.runtime.loop, runtime_tick(&db.runtime) + 1);
    }
    assert_ok(list.ending.error);
    assert_ok(count.ending.error);

    bool listed[MODEL_SIZE] = {0};
    const struct rows *rows = &list.list.rows;
    for (size_t i = 0; i < rows->count; i++) {
        assert_true(i == 0 || sort_key_compare(&rows->items[i - 1].key, &rows->items[i].key) < 0);
        listed[strtoul(rows->items[i].record->id, NULL, 16)] = true;
    }
    size_t at_first = 0;
    size_t throughout = 0;
    for (unsigned i = 0; i < model_count; i++) {
        assert_true(listed[i] ? model[i].at_first : !(model[i].at_first && is_live(i)));
        at_first += model[i].at_first;
        throughout += model[i].at_first && is_live(i);
    }
    assert_in_range(count.list.count, throughout, at_first);
    rows_free(&list.list.rows);
    return at_first - throughout;
}

static void a_resumed_read_shows_all_that_lasts_and_nothing_newer(void **state)
{
    (void)state;
    for (enum tier_id tier = 0; tier < TIER_COUNT; tier++) {
        assert_ok(embedded_open(&db, ":memory:"));
        struct tier_setup setup = {.create = true, .ttl_ms = LIFE_MS};
        assert_ok(embedded_setup(&db, tier, &setup));
        memset(model, 0, sizeof model);
        model_count = 0;
        for (int i = 0; i < LIFE_MS; i++) {
            change_something(tier);
        }
        for (int round = 0; round < ROUNDS; round++) {
            assert_true(read_among_changes(tier) > 0);
        }
        assert_true(embedded_database(&db)->tiers[tier].state.purged_ms > 0);
        embedded_close(&db);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(small_reads_and_writes_overtake_slow_reads),
        cmocka_unit_test(an_ordinary_page_never_waits),
        cmocka_unit_test(a_list_stops_as_soon_as_it_passes_max_bytes),
        cmocka_unit_test(a_real_loop_serves_its_descriptors_between_slices),
        cmocka_unit_test(fifty_slow_reads_cost_another_namespace_what_one_does),
        cmocka_unit_test(fifty_ordinary_pages_take_turns_and_small_reads_do_not),
        cmocka_unit_test(slices_grow_while_other_work_keeps_the_loop_busy),
        cmocka_unit_test(a_deadline_ends_a_walk_and_leaves_its_position),
        cmocka_unit_test(a_slice_seeks_to_where_the_last_one_stopped),
        cmocka_unit_test(a_resumed_read_shows_all_that_lasts_and_nothing_newer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
