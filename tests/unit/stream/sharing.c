/* Short tokens, and when one follower can stand for another. */
#include "support/sample.h"
#include "support/world.h"

#include <stdlib.h>

enum {
    MOST_RECORDS = 600
};

static const char *const kinds_of_store[] = {DIRECT, "writers=any",
                                             "view.connection=:memory:", "connection=:memory:"};

struct reader {
    actstore_stream *stream;
    int times[MOST_RECORDS]; /* that it has been given each record */
};

static actstore_stream *follow(actstore_store *store, const char *terms, const char *token)
{
    actstore_query *query = query_of("guest", terms);
    actstore_stream *stream = NULL;
    assert_int_equal(actstore_follow(store, query, token, &stream, NULL), ACTSTORE_OK);
    actstore_query_free(query);
    return stream;
}

static void read_round(struct reader *reader)
{
    struct answer round = ask_to_the_end(reader->stream);
    for (char *at = round.numbers; *at;) {
        reader->times[strtoul(at, &at, 10)]++;
    }
}

static void a_short_token_is_exact_while_the_ids_fit(void **state)
{
    struct world *world = *state;
    actstore_store *store = world_init(world, DIRECT);
    actstore_stream *stream = follow(store, "limit=1", NULL);
    for (uint64_t number = 1; number <= 100; number++) {
        world_put(world, store, number, 0);
    }
    for (uint64_t taken = 1; taken <= 100; taken++) {
        assert_int_equal(ask_stream(stream).count, 1);
        const char *token = NULL;
        assert_int_equal(actstore_stream_short_token(stream, &token, NULL), ACTSTORE_OK);
        assert_in_range(strlen(token), 1, 1024);
        actstore_stream *resumed = follow(store, "", token);
        assert_in_range(ask_to_the_end(resumed).count, 100 - taken,
                        taken <= 30 ? 100 - taken : 100);
        actstore_stream_free(resumed);
    }
    actstore_stream_free(stream);
}

/* A client takes 60 records at a time from a backlog, and resumes from its short token. */
static void take_backlog_in_parts(struct world *world, actstore_store *store, const char *terms,
                                  uint64_t seed)
{
    struct reader reader = {follow(store, terms, NULL), {0}};
    if (!strstr(terms, "since")) {
        read_round(&reader);
    }
    for (uint64_t number = 0; number < MOST_RECORDS; number++) {
        world_put(world, store, number, (int64_t)random_below(&seed, 3000));
        world_run(world, SECOND_MS);
    }
    world_run(world, 20 * SECOND_MS);
    int connections = 0;
    for (bool more = true; more; connections++) {
        assert_true(connections < 30);
        for (int taken = 0; taken < 60 && more;) {
            struct answer batch = ask_stream(reader.stream);
            reader.times[strtoul(batch.numbers, NULL, 10)] += (int)batch.count;
            taken += (int)batch.count;
            more = batch.more != ACTSTORE_MORE_NO;
        }
        const char *token = NULL;
        assert_int_equal(actstore_stream_short_token(reader.stream, &token, NULL), ACTSTORE_OK);
        actstore_stream *resumed = follow(store, "limit=1", token);
        actstore_stream_free(reader.stream);
        reader.stream = resumed;
    }
    for (uint64_t number = 0; number < MOST_RECORDS; number++) {
        assert_in_range(reader.times[number], 1, 3);
    }
    actstore_stream_free(reader.stream);
}

static void a_short_token_moves_on_within_a_backlog(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(kinds_of_store); i++) {
        struct world *world = world_new(i + 1, 2);
        take_backlog_in_parts(world, world_init(world, kinds_of_store[i / 2]),
                              i % 2 ? "limit=1" : "limit=1 since=0", i);
        world_free(world);
    }
}

/* Two followers read at random times. Whenever one can replace the other, the other's reader goes
 * on with a copy of it. Each must end up with every record once. */
static void run_replacements(struct world *world, actstore_store *store, uint64_t seed)
{
    struct reader readers[2] = {{follow(store, "", NULL), {0}}, {follow(store, "", NULL), {0}}};
    uint64_t records = 0;
    int replaced = 0;
    int refused = 0;
    while (records < MOST_RECORDS - 3) {
        for (size_t left = random_below(&seed, 3); left > 0; left--) {
            world_put(world, store, records++, 0);
        }
        world_run(world, (int64_t)random_below(&seed, random_below(&seed, 20) ? 3000 : 100000));
        size_t one = random_below(&seed, 2);
        read_round(&readers[one]);
        if (random_below(&seed, 2)) {
            read_round(&readers[!one]);
        }
        one = random_below(&seed, 2);
        if (!actstore_stream_can_replace(readers[one].stream, readers[!one].stream)) {
            refused++;
            continue;
        }
        const char *token = NULL;
        assert_int_equal(actstore_stream_token(readers[one].stream, &token, NULL), ACTSTORE_OK);
        actstore_stream_free(readers[!one].stream);
        readers[!one].stream = follow(store, "", token);
        replaced++;
    }
    world_run(world, 20 * SECOND_MS);
    for (size_t i = 0; i < 2; i++) {
        read_round(&readers[i]);
        for (uint64_t number = 0; number < records; number++) {
            assert_int_equal(readers[i].times[number], 1);
        }
        actstore_stream_free(readers[i].stream);
    }
    assert_true(replaced > 50 && refused > 50);
}

static void a_replacement_loses_and_repeats_nothing(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kinds_of_store); i++) {
        struct world *world = world_new(i + 1, 2);
        run_replacements(world, world_init(world, kinds_of_store[i]), i + 1);
        world_free(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_short_token_is_exact_while_the_ids_fit),
        cmocka_unit_test(a_short_token_moves_on_within_a_backlog),
        cmocka_unit_test(a_replacement_loses_and_repeats_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
