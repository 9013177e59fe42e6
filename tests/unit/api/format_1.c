/* What 0.1.0 stored opens whole. tests/format-1/README.md describes the stores. Each test runs on
 * each of them, on the virtual clock, from the moment at which 0.1.0 stopped writing. */
#include "support/embedded.h"
#include "support/fake_kafka.h"
#include "support/openwhisk.h"
#include "support/persisting.h"
#include "support/sample.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <zlib.h>

#define FIXTURES TESTS_DIR "/format-1/"
#define CONTAINERS "/dbs/whisks/colls"
#define RANGES 8
#define HIGHEST_NUMBER 31
#define LIVE_RECORDS 14
/* Reaches all but record 10, which started two hours before the others. */
#define RECENT "since=30m limit=0"

static const char *const store_names[] = {"sqlite-direct", "sqlite-changes", "cosmos-direct",
                                          "cosmos-changes", "cosmos-kafka"};

static const struct {
    const char *ns;
    const char *numbers;
    uint64_t count;
} namespaces[] = {
    {"guest", "11 9 8 7 4 3 2 1 10", 9}, {"hot", "24 23 22 21", 4}, {"idle", "31", 1}};

/* By number, as they were given to 0.1.0. */
static struct buffer given[HIGHEST_NUMBER + 1];

/* The store under test. */
static const char *name;
static struct world *world;
static struct buffer facts;
static struct fake_topic topic;
/* Persisters that run until the test ends, however it ends. */
static struct persisting feed;
static struct member consumer;

static bool is(const char *word)
{
    return strstr(name, word);
}

static bool is_deleted(uint64_t number)
{
    return number == 5 || number == 6;
}

/* ---- Restoring ---- */

/* Plain or gzipped. */
static struct buffer read_file(const char *path)
{
    struct buffer text = {0};
    char chunk[4096];
    gzFile file = gzopen(path, "rb");
    assert_non_null(file);
    for (int count; (count = gzread(file, chunk, sizeof chunk)) > 0;) {
        buffer_append(&text, chunk, (size_t)count);
    }
    assert_int_equal(gzclose(file), Z_OK);
    return text;
}

static struct buffer read_fixture(const char *file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, FIXTURES "%s/%s", name, file);
    return read_file(path);
}

static bool next_line(struct span *rest, struct span *line)
{
    const char *end = memchr(rest->data, '\n', rest->length);
    if (end) {
        *line = (struct span){rest->data, (size_t)(end - rest->data)};
        *rest = (struct span){end + 1, rest->length - line->length - 1};
    }
    return end;
}

static int64_t number_in(struct span object, const char *member)
{
    int64_t number = 0;
    assert_true(json_integer(json_member(object, member), &number));
    return number;
}

#define TEXT_SIZE 1024

static const char *text_in(struct span object, const char *member, char out[TEXT_SIZE])
{
    assert_non_null(json_decode(json_inside(json_member(object, member)), out, TEXT_SIZE).data);
    return out;
}

/* Until the next call. */
static const char *fact(const char *member)
{
    static char text[TEXT_SIZE];
    return text_in(buffer_span(&facts), member, text);
}

static void run_until(int64_t epoch_ms)
{
    world_run(world, max_i64(epoch_ms - world_now_ms(world), 0));
}

/* 0.1.0 named an archive's document after the folder's real path, which is another one here. */
static void name_archive_docs(char then[TEXT_SIZE], char now[TEXT_SIZE])
{
    const char *path = fact("archive");
    snprintf(then, TEXT_SIZE, "|persist|archive-%016" PRIx64, hash_bytes(path, strlen(path)));
    char *here = realpath("archive", NULL);
    snprintf(now, TEXT_SIZE, "|persist|archive-%016" PRIx64, hash_bytes(here, strlen(here)));
    free(here);
}

static void write_file(const char *path, struct buffer content)
{
    FILE *file = fopen(path, "wb");
    assert_int_equal(fwrite(content.data, content.length, 1, file), 1);
    fclose(file);
    buffer_free(&content);
}

static void restore_file(void)
{
    char then[TEXT_SIZE];
    char now[TEXT_SIZE];
    struct buffer sql = {0};
    write_file("store.db", read_fixture("store.db.gz"));
    name_archive_docs(then, now);
    buffer_printf(&sql, "UPDATE view_rows SET id = '%s' WHERE id = '%s'; SELECT changes()", now,
                  then);
    assert_int_equal(run_sql("store.db", sql.data), 1);
    buffer_free(&sql);
}

/* The original stays, since the copy may fall in another range and so miscount that one's writes.
 */
static void copy_archive_doc(struct span document)
{
    char then[TEXT_SIZE];
    char now[TEXT_SIZE];
    struct buffer copy = {0};
    name_archive_docs(then, now);
    if (span_is(json_inside(json_member(document, "id")), then)) {
        buffer_append_span(&copy, document);
        for (char *at = copy.data; (at = strstr(at, then)); at++) {
            memcpy(at, now, strlen(then)); /* NOLINT(bugprone-not-null-terminated-result) */
        }
        stranger_upsert(world, CONTAINERS "/" VIEW "/docs", now, buffer_span(&copy));
    }
    buffer_free(&copy);
}

/* Each document is written at its own second, and as often as gives it its place in the feed. */
static void restore_containers(void)
{
    stranger_create(world, "/dbs", span_of("{\"id\":\"whisks\"}"));
    static const char *const definitions[] = {PRIMARY ".json", VIEW ".json"};
    for (size_t i = 0; i < COUNT_OF(definitions); i++) {
        struct buffer definition = read_fixture(definitions[i]);
        stranger_create(world, CONTAINERS, buffer_span(&definition));
        buffer_free(&definition);
    }
    struct buffer documents = read_fixture("documents.jsonl.gz");
    for (struct span rest = buffer_span(&documents), line; next_line(&rest, &line);) {
        char text[TEXT_SIZE];
        char path[2 * TEXT_SIZE];
        struct span document = json_member(line, "document");
        snprintf(path, sizeof path, CONTAINERS "/%s/docs", text_in(line, "container", text));
        run_until(number_in(document, "_ts") * SECOND_MS);
        for (int64_t i = number_in(line, "writes"); i > 0; i--) {
            stranger_upsert(world, path, text_in(line, "key", text), document);
        }
        copy_archive_doc(document);
    }
    buffer_free(&documents);
}

/* As 0.1.0 left it: the primary's persister has read all, and the view's the first two. */
static void restore_topic(void)
{
    static char cluster[TEXT_SIZE];
    topic.cluster = text_in(buffer_span(&facts), "cluster", cluster);
    for (uint64_t number = 7; number <= 11; number++) {
        fake_produce_text(&topic, 0, given[number].data);
    }
    struct fake_partition *partition = &topic.partitions[0];
    partition->committed[SINK_PRIMARY] = 5;
    partition->committed[SINK_VIEW] = 2;
    partition->has_committed[SINK_PRIMARY] = partition->has_committed[SINK_VIEW] = true;
}

static int set_up(void **state)
{
    name = *state;
    enter_scratch_folder(state);
    assert_int_equal(mkdir("archive", 0700), 0);
    facts = read_fixture("facts.json");
    world = world_new(1, RANGES);
    topic = (struct fake_topic){.name = "activations"};
    (is("sqlite") ? restore_file : restore_containers)();
    if (is("kafka")) {
        restore_topic();
    }
    run_until(number_in(buffer_span(&facts), "now"));
    return 0;
}

static int tear_down(void **state)
{
    if (consumer.store) {
        member_stop(&consumer);
        consumer.store = NULL;
    }
    world_free(world);
    fake_topic_free(&topic);
    buffer_free(&facts);
    return leave_scratch_folder(state);
}

static actstore_store *open_fixture(void)
{
    return world_open(world, is("sqlite") ? "connection=store.db" : "");
}

/* ---- Checking ---- */

/* Returns its number. */
static uint64_t assert_as_given(struct span json)
{
    struct record *found = sample_import(json);
    uint64_t number = strtoull(found->id, NULL, 16);
    assert_in_range(number, 1, HIGHEST_NUMBER);
    struct record *expected = sample_import(buffer_span(&given[number]));
    bool equal = false;
    assert_ok(record_equal(found, expected, &equal));
    if (!equal) {
        fail_msg("record %" PRIu64 " came back as %.500s", number, json.data);
    }
    record_release(found);
    record_release(expected);
    return number;
}

/* Counts in `times` how often each record is among the result's. */
static void assert_items_as_given(const actstore_result *result, unsigned times[])
{
    struct span item;
    for (size_t i = 0; (item.data = actstore_result_item(result, i, &item.length)); i++) {
        times[assert_as_given(item)]++;
    }
}

static void assert_each_live_record_once(const unsigned times[])
{
    size_t total = 0;
    for (uint64_t number = 0; number <= HIGHEST_NUMBER; number++) {
        assert_int_equal(times[number], given[number].length > 0 && !is_deleted(number));
        total += times[number];
    }
    assert_int_equal(total, LIVE_RECORDS);
}

static const char *namespace_of(uint64_t number)
{
    return number > 30 ? "idle" : number > 20 ? "hot" : "guest";
}

/* Runs the persister that 0.1.0 ran, if any, and returns how many records it dealt with. */
static uint64_t fill_view(void)
{
    if (is("changes")) {
        struct span counts = span_of(persist_until_idle(open_fixture(), "view"));
        return (uint64_t)(number_in(counts, "stored") + number_in(counts, "skipped"));
    }
    if (is("direct")) {
        return 0;
    }
    struct member member = {
        .world = world, .topic = &topic, .sink = "view", .partitions = 1, .until_idle = true};
    member_start(&member);
    member_await(&member);
    assert_string_equal(member.group, fact("group"));
    return member.persist.tally.stored + member.persist.tally.skipped;
}

/* ---- Tests ---- */

static void get_gives_each_record(void **state)
{
    (void)state;
    actstore_store *store = open_fixture();
    unsigned times[HIGHEST_NUMBER + 1] = {0};
    for (uint64_t number = 0; number <= HIGHEST_NUMBER; number++) {
        char id[ACTIVATION_ID_SIZE];
        actstore_result *result = NULL;
        actstore_status status =
            actstore_get(store, namespace_of(number), activation_id(number, id),
                         ACTSTORE_GET_RECORD, &result, NULL);
        if (status != ACTSTORE_NOT_FOUND) {
            assert_int_equal(status, ACTSTORE_OK);
            times[assert_as_given(span_of(actstore_result_json(result, NULL)))]++;
        }
        actstore_result_free(result);
    }
    assert_each_live_record_once(times);
}

static void list_and_count_give_each_record(void **state)
{
    (void)state;
    actstore_store *store = open_fixture();
    unsigned times[HIGHEST_NUMBER + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
        const char *ns = namespaces[i].ns;
        actstore_query *query = query_of(ns, "docs=true");
        actstore_result *result = NULL;
        assert_int_equal(actstore_list(store, query, &result, NULL), ACTSTORE_OK);
        assert_items_as_given(result, times);
        assert_numbers(answer_of(result), namespaces[i].numbers);
        assert_numbers(ask_list(store, ns, "limit=0"), namespaces[i].numbers);
        assert_int_equal(ask_count(store, ns, "limit=0").count, namespaces[i].count);
        actstore_query_free(query);
    }
    assert_each_live_record_once(times);
    assert_numbers(ask_list(store, "idle", RECENT), "31"); /* on Cosmos DB, it has no copy */
    assert_numbers(ask_list(store, "guest", "name=shop/charge"), "11 8 2");
    assert_numbers(ask_list(store, "guest", "status=application_error"), "11 2");
}

static void export_gives_each_record(void **state)
{
    (void)state;
    unsigned times[HIGHEST_NUMBER + 1] = {0};
    actstore_stream *stream = NULL;
    assert_int_equal(actstore_export(open_fixture(), NULL, &stream, NULL), ACTSTORE_OK);
    for (bool more = true; more;) {
        actstore_result *result = NULL;
        assert_int_equal(actstore_stream_next(stream, &result, NULL), ACTSTORE_OK);
        assert_items_as_given(result, times);
        more = answer_of(result).more;
    }
    actstore_stream_free(stream);
    assert_each_live_record_once(times);
}

static void a_repeated_put_is_the_same_record_and_deleted_stays_deleted(void **state)
{
    (void)state;
    actstore_store *store = open_fixture();
    for (uint64_t number = 0; number <= HIGHEST_NUMBER; number++) {
        if (given[number].length > 0) {
            assert_int_equal(
                actstore_put(store, given[number].data, given[number].length, 0, NULL, NULL),
                is_deleted(number) ? ACTSTORE_CONFLICT : ACTSTORE_OK);
        }
    }
    assert_ok(try_delete(store, "guest", 4));
    assert_ok(try_delete(store, "hot", 24));
    assert_numbers(ask_list(open_fixture(), "guest", RECENT), "11 9 8 7 3 2 1");
    assert_numbers(ask_list(open_fixture(), "hot", RECENT), "23 22 21");
}

/* A persister that filled the view afresh would deal with more than the three late records. */
static void the_persister_goes_on_and_polls_come_from_the_view(void **state)
{
    (void)state;
    static const char *const polls[][3] = {{"guest", RECENT, "11 9 8 7 4 3 2 1"},
                                           {"guest", RECENT " name=shop/charge", "11 8 2"},
                                           {"hot", RECENT, "24 23 22 21"}};
    actstore_store *store = open_fixture();
    for (size_t i = 0; i < COUNT_OF(polls); i++) {
        assert_numbers(ask_list(store, polls[i][0], "%s", polls[i][1]), polls[i][2]);
    }
    world_run(world, 2 * SECOND_MS);
    assert_int_equal(fill_view(), is("direct") ? 0 : 3);
    world_run(world, SECOND_MS);
    for (size_t i = 0; i < COUNT_OF(polls); i++) {
        struct answer answer = ask_list(store, polls[i][0], "%s", polls[i][1]);
        assert_string_equal(answer.numbers, polls[i][2]);
        assert_true(answer.view_queries > 0);
        assert_int_equal(answer.primary_queries, 0);
    }
    actstore_result *result = NULL;
    assert_int_equal(actstore_check(store, 0, &result, NULL), ACTSTORE_OK);
    assert_int_equal(answer_of(result).count, 0);
}

static void count_archived(const char *folder, unsigned times[])
{
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/date=*/hour=*/*.jsonl.gz", folder);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct buffer lines = read_file(found.gl_pathv[i]);
        for (struct span rest = buffer_span(&lines), line; next_line(&rest, &line);) {
            times[assert_as_given(line)]++;
        }
        buffer_free(&lines);
    }
    globfree(&found);
}

static void the_archive_goes_on_from_its_position_in_the_view(void **state)
{
    (void)state;
    assert_contains(persist_until_idle(open_fixture(), "archive:archive"),
                    "\"stored\":3,\"skipped\":0,\"set_aside\":0,\"lost\":0,");
    assert_int_equal(rename("archive", "moved"), 0);
    assert_true(is("sqlite") || sim_delete_container(world->sim, VIEW));
    assert_contains(persist_until_idle(open_fixture(), "archive:moved"), "\"stored\":0,");

    char earlier[PATH_MAX];
    unsigned times[HIGHEST_NUMBER + 1] = {0};
    snprintf(earlier, sizeof earlier, FIXTURES "%s/archive", name);
    count_archived(earlier, times);
    count_archived("moved", times);
    assert_each_live_record_once(times);
}

/* Follows for half a minute. `expected` has the numbers that come, in rising order. */
static void assert_resumes(const char *terms, const char *token, const char *expected,
                           struct buffer *next_token)
{
    unsigned times[HIGHEST_NUMBER + 1] = {0};
    actstore_query *query = query_of("guest", terms);
    actstore_stream *stream = NULL;
    actstore_error *error = NULL;
    actstore_follow(open_fixture(), query, token, &stream, &error);
    assert_ok(error);
    for (int rounds = 0; rounds < 15;) {
        actstore_result *result = NULL;
        actstore_stream_next(stream, &result, &error);
        assert_ok(error);
        assert_items_as_given(result, times);
        if (!answer_of(result).more) {
            rounds++;
            world_run(world, 2 * SECOND_MS);
        }
    }
    struct buffer numbers = {0};
    for (size_t number = 0; number <= HIGHEST_NUMBER; number++) {
        for (unsigned i = 0; i < times[number]; i++) {
            buffer_printf(&numbers, "%s%zu", numbers.length ? " " : "", number);
        }
    }
    assert_string_equal(buffer_text(&numbers), expected);
    assert_int_equal(actstore_stream_token(stream, &token, NULL), ACTSTORE_OK);
    buffer_clear(next_token);
    buffer_append_text(next_token, token);
    buffer_free(&numbers);
    actstore_stream_free(stream);
    actstore_query_free(query);
}

static void assert_tokens_resume(void)
{
    static const char *const followers[][3] = {
        {"all", "since=0", "9 10 11"},
        {"failures", "since=0 name=shop/charge status=failure", "11"},
        {"unstarted", "", "7 8 9 10 11"}};
    struct buffer token = {0};
    for (size_t i = 0; i < COUNT_OF(followers); i++) {
        assert_resumes(followers[i][1], fact(followers[i][0]), followers[i][2], &token);
        assert_resumes(followers[i][1], token.data, "", &token);
    }
    buffer_free(&token);
}

static void a_token_delivers_what_came_after_it(void **state)
{
    (void)state;
    assert_tokens_resume();
}

static void a_token_does_so_after_the_copies_have_expired(void **state)
{
    (void)state;
    world_run(world, DAY_MS);
    assert_tokens_resume();
}

static void a_token_does_so_beside_a_persister(void **state)
{
    (void)state;
    if (is("kafka")) {
        consumer =
            (struct member){.world = world, .topic = &topic, .sink = "view", .partitions = 1};
        member_start(&consumer);
    } else {
        persisting_start(&feed, open_fixture(), "view");
    }
    world_run(world, 10 * SECOND_MS);
    assert_tokens_resume();
}

static void read_given(void)
{
    struct buffer records = read_file(FIXTURES "records.jsonl.gz");
    for (struct span rest = buffer_span(&records), line; next_line(&rest, &line);) {
        char id[TEXT_SIZE];
        buffer_append_span(&given[strtoull(text_in(line, "activationId", id), NULL, 16)], line);
    }
    buffer_free(&records);
}

int main(void)
{
    int failures = 0;
    read_given();
    for (size_t i = 0; i < COUNT_OF(store_names); i++) {
#define store_test(test)                                                                           \
    cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, (void *)store_names[i])
        const struct CMUnitTest tests[] = {
            store_test(get_gives_each_record),
            store_test(list_and_count_give_each_record),
            store_test(export_gives_each_record),
            store_test(a_repeated_put_is_the_same_record_and_deleted_stays_deleted),
            store_test(the_persister_goes_on_and_polls_come_from_the_view),
            store_test(the_archive_goes_on_from_its_position_in_the_view),
            store_test(a_token_delivers_what_came_after_it),
            store_test(a_token_does_so_after_the_copies_have_expired),
            store_test(a_token_does_so_beside_a_persister),
        };
        print_message("%s\n", store_names[i]);
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures;
}
