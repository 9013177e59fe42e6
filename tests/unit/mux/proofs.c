/* What earlier answers prove, and which lists look for news, as tables of cases. */
#include "mux/coverage/lateness.h"
#include "mux/coverage/quiet_since.h"
#include "support/check.h"

static const struct filter failures = {.terms[TERM_STATUS] = "14"};
static const struct sort_key some_key = {.start_ms = 900};

/* `newest_ms` is 0 for an empty answer. */
static struct rows answer_with(struct row *row, int64_t newest_ms)
{
    row->key.start_ms = newest_ms;
    return (struct rows){.items = row, .count = newest_ms > 0};
}

static struct query complete(struct query query)
{
    query.ns = query.ns ? query.ns : "guest";
    query.upto_ms = query.upto_ms ? query.upto_ms : FOREVER_MS;
    return query;
}

/* Each answer was asked at 1000. */
static void an_answer_shows_the_namespace_quiet_since(void **state)
{
    (void)state;
    static const struct {
        const char *what;
        struct query asked;
        int64_t newest_ms;
        struct query next;
        int64_t usable_from_ms;
        int64_t quiet_ms;
    } cases[] = {
        {"its newest row", {0}, 500, {0}, 1000, 501},
        {"its since, if it is empty", {.since_ms = 300}, 0, {0}, 1000, 300},
        {"ever, if it had none", {0}, 0, {0}, 1000, 0},
        {"nothing once the view lacks later writes", {0}, 500, {0}, 1001, FOREVER_MS},
        {"nothing if it had upto", {.upto_ms = 900}, 500, {0}, 1000, FOREVER_MS},
        {"or a cursor", {.after = &some_key}, 500, {0}, 1000, FOREVER_MS},
        {"nothing of a wider filter", {.filter = &failures}, 500, {0}, 1000, FOREVER_MS},
        {"or another namespace", {0}, 500, {.ns = "other"}, 1000, FOREVER_MS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].what);
        struct table quiet = {0};
        struct row row;
        struct rows rows = answer_with(&row, cases[i].newest_ms);
        struct query asked = complete(cases[i].asked);
        struct query next = complete(cases[i].next);
        quiet_record_ask(&quiet, &asked, 1);
        quiet_learn(&quiet, &asked, &rows, 1000, 0);
        assert_int_equal(quiet_lookup(&quiet, &next, cases[i].usable_from_ms), cases[i].quiet_ms);
        quiet_clear(&quiet);
    }
}

static void a_shallow_answer_does_not_replace_a_deep_one(void **state)
{
    (void)state;
    struct table quiet = {0};
    struct rows none = {0};
    struct query deep = complete((struct query){.since_ms = 100});
    struct query shallow = complete((struct query){.since_ms = 990});
    quiet_record_ask(&quiet, &deep, 1);
    quiet_learn(&quiet, &deep, &none, 1000, 0);
    quiet_learn(&quiet, &shallow, &none, 1002, 0);
    assert_int_equal(quiet_lookup(&quiet, &deep, 1000), 100);
    quiet_clear(&quiet);
}

static void a_deep_answer_that_nobody_renews_leaves_no_poller_without_proof(void **state)
{
    (void)state;
    struct table quiet = {0};
    struct rows none = {0};
    struct query deep = complete((struct query){.since_ms = 100});
    struct query poll = complete((struct query){.since_ms = 990});
    quiet_record_ask(&quiet, &deep, 1);
    quiet_learn(&quiet, &deep, &none, 1000, 900);
    for (int64_t now_ms = 1002; now_ms < 1300; now_ms += 2) {
        assert_in_range(quiet_lookup(&quiet, &poll, now_ms - 100), 100, 990);
        quiet_learn(&quiet, &poll, &none, now_ms, now_ms - 100);
    }
    quiet_clear(&quiet);
}

static void a_list_looks_for_news(void **state)
{
    (void)state;
    static const struct {
        struct query query;
        bool known_empty;
        bool seeks_news;
    } cases[] = {
        {{.since_ms = 1}, false, true},
        {{0}, false, false},
        {{.since_ms = 1, .upto_ms = 900}, false, false},
        {{.since_ms = 1, .skip = 1}, false, false},
        {{.since_ms = 1, .after = &some_key}, false, false},
        /* `wsk activation poll`, before and after a namespace's first record. */
        {{.asks_for_most = true, .detail = DETAIL_FULL}, true, true},
        {{.asks_for_most = true, .detail = DETAIL_FULL}, false, false},
        /* `wsk activation logs --last`. */
        {{.limit = 1, .detail = DETAIL_FULL}, true, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct query query = complete(cases[i].query);
        assert_int_equal(query_seeks_news(&query, cases[i].known_empty), cases[i].seeks_news);
    }
}

/* The last answer was asked at 1000, and its newest row started at 500. */
static void the_last_answer_shows_that_there_is_no_news(void **state)
{
    (void)state;
    static const struct {
        const char *what;
        struct query poll;
        int64_t usable_from_ms;
        bool overlapped;
        bool no_news;
    } cases[] = {
        {"for a poller that has seen it", {.since_ms = 501}, 1000, false, true},
        {"not for one that has not", {.since_ms = 500}, 1000, false, false},
        {"not for another filter", {.since_ms = 501, .filter = &failures}, 1000, false, false},
        {"not after view.max_lag", {.since_ms = 501}, 1001, false, false},
        {"not if another answer came meanwhile", {.since_ms = 501}, 1000, true, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        print_message("%s\n", cases[i].what);
        struct shown shown = {0};
        struct row row;
        struct rows rows = answer_with(&row, 500);
        struct query asked = complete((struct query){0});
        struct query poll = complete(cases[i].poll);
        if (cases[i].overlapped) {
            shown_add(&shown, 1001);
        }
        shown_add(&shown, 1002);
        shown_keep(&shown, 0, &asked, &rows, 1000);
        assert_int_equal(shown_has_no_news(&shown, &poll, cases[i].usable_from_ms),
                         cases[i].no_news);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_shows_the_namespace_quiet_since),
        cmocka_unit_test(a_shallow_answer_does_not_replace_a_deep_one),
        cmocka_unit_test(a_deep_answer_that_nobody_renews_leaves_no_poller_without_proof),
        cmocka_unit_test(a_list_looks_for_news),
        cmocka_unit_test(the_last_answer_shows_that_there_is_no_news),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
