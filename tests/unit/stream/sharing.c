/* Short tokens, and when one follower can stand for another. */
#include "support/sample.h"
#include "support/world.h"

#include <stdlib.h>

enum {
    MOST_RECORDS = 600
};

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
    static const char *const settings[] = {DIRECT, "writers=any",
                                           "view.connection=:memory:", "connection=:memory:"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct world *world = world_new(i + 1, 2);
        run_replacements(world, world_init(world, settings[i]), i + 1);
        world_free(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        world_test(a_short_token_is_exact_while_the_ids_fit),
        cmocka_unit_test(a_replacement_loses_and_repeats_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
