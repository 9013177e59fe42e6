/* How a position in a container outlives splits and merges. */
#include "backend/cosmos/rest/position.h"

#include "support/check.h"

#include <stdio.h>

#define SEGMENT(max, token) "{\"max\":\"" max "\",\"progress\":5,\"token\":\"" token "\"}"
#define POSITION(segments) "{\"incarnation\":9,\"turn\":1,\"w\":[" segments "]}"
#define ONE_SEGMENT POSITION(SEGMENT("FF", "a"))
#define TWO_SEGMENTS POSITION(SEGMENT("20", "a") "," SEGMENT("FF", "b"))

/* Ranges "0", "1" and so on, which end at these bounds. */
static struct range_map map_of(const char *const bounds[3], struct range ranges[3])
{
    size_t count = 0;
    for (; count < 3 && bounds[count]; count++) {
        snprintf(ranges[count].id, RANGE_ID_SIZE, "%zu", count);
        snprintf(ranges[count].min, EPK_SIZE, "%s", count ? bounds[count - 1] : "");
        snprintf(ranges[count].max, EPK_SIZE, "%s", bounds[count]);
    }
    return (struct range_map){.items = ranges, .count = count};
}

static void each_piece_goes_on_from_its_segments_token(void **state)
{
    (void)state;
    /* A piece is shown as RANGE<MAX=TOKEN, with a question mark if it is partial. */
    static const struct {
        const char *stored;
        const char *bounds[3];
        const char *pieces;
    } cases[] = {
        {"", {"20", "FF"}, "0<20=* 1<FF=* "},                       /* a new position */
        {TWO_SEGMENTS, {"20", "FF"}, "0<20=a 1<FF=b "},             /* no change */
        {ONE_SEGMENT, {"10", "20", "FF"}, "0<10=a 1<20=a 2<FF=a "}, /* two splits */
        {TWO_SEGMENTS, {"FF"}, "0<20=a? 0<FF=b? "},                 /* a merge */
        {TWO_SEGMENTS, {"10", "FF"}, "0<10=a 1<20=a? 1<FF=b? "},    /* a split, then a merge */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct range ranges[3] = {0};
        struct range_map map = map_of(cases[i].bounds, ranges);
        struct position position;
        struct buffer pieces = {0};
        assert_ok(position_read(span_of(cases[i].stored), "w", "*", &position));
        assert_ok(position_fit(&position, &map));
        for (size_t p = 0; p < position.count; p++) {
            const struct segment *piece = &position.items[p];
            buffer_printf(&pieces, "%s<%s=%s%s ", piece->range_id, piece->max, piece->token.data,
                          piece->partial ? "?" : "");
            assert_int_equal(piece->progress, *cases[i].stored ? 5 : 0);
        }
        assert_string_equal(buffer_text(&pieces), cases[i].pieces);
        buffer_free(&pieces);
        position_free(&position);
    }
}

static void a_position_is_written_as_it_was_read(void **state)
{
    (void)state;
    struct position position;
    struct buffer text = {0};
    assert_ok(position_read(span_of(TWO_SEGMENTS), "w", "", &position));
    position_write(&position, "w", &text);
    assert_string_equal(buffer_text(&text), TWO_SEGMENTS);
    buffer_free(&text);
    position_free(&position);
}

static void a_damaged_position_is_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "7",
        "{\"turn\":0,\"other\":[]}",
        POSITION(""),
        POSITION(SEGMENT("20", "a")), /* some keys are in no segment */
        POSITION(SEGMENT("20", "a") "," SEGMENT("10", "b") "," SEGMENT("FF", "c")),
        POSITION(SEGMENT("FF", "a\\r\\nb: c")), /* the token would add a header */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct position position;
        assert_fails(position_read(span_of(cases[i]), "w", "", &position), ACTSTORE_CORRUPT,
                     "position");
        position_free(&position);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_piece_goes_on_from_its_segments_token),
        cmocka_unit_test(a_position_is_written_as_it_was_read),
        cmocka_unit_test(a_damaged_position_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
