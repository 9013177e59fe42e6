/* Which session token a read carries, given the tokens that replies have brought. */
#include "backend/cosmos/rest/session.h"

#include "support/check.h"

#include <stdio.h>

static void a_read_carries_the_highest_token_of_its_range_and_its_ancestors(void **state)
{
    (void)state;
    static const struct {
        const char *seen;
        const char *range;
        const char *parents;
        const char *sent; /* NULL for none */
    } cases[] = {
        {"0:1#30", "1", "", NULL},
        /* Replies come in any order. */
        {"0:1#30, 0:1#20", "0", "", "0:1#30"},
        /* A later version wins, whatever the counts. */
        {"0:1#30,0:2#5", "0", "", "0:2#5"},
        {"0:1#30,0:0#99", "0", "", "0:1#30"},
        /* Each region has a count of its own. */
        {"0:1#30#1=7#2=9,0:1#20#2=11#3=1", "0", "", "0:1#30#1=7#2=11#3=1"},
        /* After a split, and after a merge. */
        {"0:1#30", "1", "0,", "1:1#30"},
        {"0:1#30,1:1#25", "1", "9,0,", "1:1#30"},
        {"0:1#30,1:1#31", "1", "0,", "1:1#31"},
        {"1:1#30,2:1#40", "3", "1,2,", "3:1#40"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct session session = {0};
        struct buffer header = {0};
        char expected[64] = "";
        if (cases[i].sent) {
            snprintf(expected, sizeof expected, "x-ms-session-token: %s\r\n", cases[i].sent);
        }
        assert_ok(session_merge(&session, span_of(cases[i].seen)));
        bool sent =
            session_append_header(&session, cases[i].range, span_of(cases[i].parents), &header);
        assert_string_equal(buffer_text(&header), expected);
        assert_int_equal(sent, cases[i].sent != NULL);
        buffer_free(&header);
        session_clear(&session);
    }
}

static void a_reply_shows_whether_its_replica_was_behind(void **state)
{
    (void)state;
    static const struct {
        const char *token;
        bool behind;
    } cases[] = {{"0:2#29", true}, {"0:2#30", false}, {"0:2#31", false}, {"0:1#99", true},
                 {"0:3#1", false}, {"1:2#1", false}, /* another range's count says nothing */
                 {"0:x", false}};
    struct span header = span_of("x-ms-session-token: 0:2#30\r\nx-ms-date: today\r\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (session_falls_short(span_of(cases[i].token), header) != cases[i].behind) {
            fail_msg("wrong for %s", cases[i].token);
        }
    }
}

static void an_export_holds_every_token_and_damage_is_refused(void **state)
{
    (void)state;
    struct session session = {0};
    struct buffer text = {0};
    assert_ok(session_merge(&session, span_of("0:1#30#1=7,0:1#31,1:2#3")));
    assert_fails(session_merge(&session, span_of("0:x#1")), ACTSTORE_CORRUPT, "session token");
    assert_fails(session_merge(&session, span_of("0\r\nx:1#1")), ACTSTORE_CORRUPT, "session token");
    session_export(&session, &text);
    assert_string_equal(buffer_text(&text), "0:1#31#1=7,1:2#3");
    buffer_free(&text);
    session_clear(&session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_carries_the_highest_token_of_its_range_and_its_ancestors),
        cmocka_unit_test(a_reply_shows_whether_its_replica_was_behind),
        cmocka_unit_test(an_export_holds_every_token_and_damage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
