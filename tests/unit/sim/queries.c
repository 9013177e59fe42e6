/* SQL, paging, splits and the change feed. */
#include "client.h"

static void put_samples(void)
{
    put("a", "1", 30, ",`name`:`x`,`_deleted`:true");
    put("a", "2", 10, ",`name`:`y`,`r`:{`code`:1}");
    put("a", "3", 20, ",`_deleted`:false");
    put("a", "4", 20, ",`name`:5");
    put("b", "5", 15, ",`name`:`x`");
}

static void sql_gives_the_right_rows(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"SELECT VALUE c.id FROM c ORDER BY c.start DESC", "[`1`,`4`,`3`,`2`]"},
        {"select top 2 value c.id from c order by c.start", "[`2`,`3`]"},
        {"SELECT VALUE c.id FROM c ORDER BY c.name", "[`3`,`4`,`1`,`2`]"},
        {"SELECT VALUE c.id FROM c ORDER BY c.ns DESC, c.start ASC", "[`2`,`4`,`3`,`1`]"},
        {"SELECT VALUE c.id FROM c WHERE c.ns = 'a' AND c.start > 10 AND c.start < 30 "
         "ORDER BY c.ns ASC, c.start DESC",
         "[`4`,`3`]"},
        {"SELECT VALUE c.id FROM c WHERE c.id >= '2' AND c.id <= '3' ORDER BY c.id DESC",
         "[`3`,`2`]"},
        {"SELECT VALUE c.id FROM c WHERE c.name != 'x'", "[`2`]"},
        {"SELECT VALUE c.id FROM c WHERE NOT (c.name = 'x')", "[`2`]"},
        {"SELECT VALUE c.id FROM c WHERE c.name = 'x' OR c.start = 20", "[`1`,`3`,`4`]"},
        {"SELECT VALUE c.id FROM c WHERE c.start NOT IN (10, 20) AND c._ts > -1", "[`1`]"},
        {"SELECT VALUE c.name FROM c", "[`x`,`y`,5]"},
        {"SELECT c.r.code, c['id'] AS n, 7 FROM c WHERE c.start = 10",
         "[{`code`:1,`n`:`2`,`$1`:7}]"},
        {"SELECT TOP 1 VALUE COUNT(r) FROM root r WHERE (r.start BETWEEN 10 AND 20)", "[3]"},
        {"SELECT VALUE COUNT(1) FROM c WHERE c.name = 'z'", "[0]"},
        {"SELECT TOP 2 {\\`name\\`:r['name'],\\`r\\`:{\\`code\\`:r['r']['code']}} AS view FROM "
         "root r WHERE (NOT(IS_DEFINED(r._deleted)) OR r._deleted = false) ORDER BY r.start",
         "[{`view`:{`name`:`y`,`r`:{`code`:1}}},{`view`:{`r`:{}}}]"},
    };
    put_samples();
    for (size_t i = 0; i < SIM_COUNT(cases); i++) {
        assert_int_equal(QUERY(cases[i][0], KEY("a")), 200);
        assert_string_equal(member("Documents"), cases[i][1]);
    }
    query_page("SELECT TOP @n c._rid, [{item: c.start}] AS orderByItems, c.id AS payload FROM c "
               "WHERE c.name = @v ORDER BY c.start",
               "[{`name`:`@v`,`value`:`x`},{`name`:`@n`,`value`:1}]",
               (const char *[]){CROSS, RANGE("0"), NULL});
    assert_non_null(strstr(member("Documents"), ",`orderByItems`:[{`item`:15}],`payload`:`5`}]"));
}

static void what_is_unknown_or_unservable_is_refused(void **state)
{
    (void)state;
    static const char *const wrong[] = {"",
                                        "SELECT",
                                        "SELECT DISTINCT c.id FROM c",
                                        "SELECT COUNT(1) FROM c",
                                        "SELECT x.id FROM c",
                                        "SELECT c.end, c.end FROM c",
                                        "SELECT c.value FROM c",
                                        "SELECT TOP 1.5 * FROM c",
                                        "SELECT * FROM c OFFSET 1 LIMIT 1",
                                        "SELECT * FROM c WHERE STARTSWITH(c.id, 'a')",
                                        "SELECT * FROM c WHERE c.id = 'open",
                                        "SELECT * FROM c WHERE c.id = @missing",
                                        "SELECT * FROM c ORDER BY c.unindexed",
                                        "SELECT * FROM c ORDER BY c.start DESC, c.id DESC",
                                        "SELECT * FROM c ORDER BY c.ns, c.start"};
    for (size_t i = 0; i < SIM_COUNT(wrong); i++) {
        assert_int_equal(QUERY(wrong[i], KEY("a")), 400);
    }
    assert_int_equal(QUERY("SELECT * FROM c", NULL), 400);
    assert_int_equal(QUERY("SELECT * FROM c", KEY("a"), "x-ms-continuation: AAAA"), 400);
    assert_int_equal(QUERY("SELECT * FROM c ORDER BY c.start", CROSS), 4001004);
    assert_int_equal(QUERY("SELECT * FROM c ORDER BY c.start", CROSS, RANGE("0")), 400);
    assert_int_equal(QUERY("SELECT TOP 1 * FROM c", CROSS), 4001004);
    assert_int_equal(QUERY("SELECT VALUE COUNT(1) FROM c", CROSS), 4001004);
}

enum {
    ROWS = 300
};

typedef struct {
    const char *sql; /* NULL reads the change feed */
    int seen[ROWS + 1];
    int pages;
} scan;

static void read_range(scan *s, int id, const char *resume);

/* Gives each child of a retired range its parent's place. */
static void read_children(scan *s, int parent, const char *resume)
{
    int children[64];
    size_t count = 0;
    SEND("GET", "/dbs/d/colls/c/pkranges", "", NULL);
    sim_value ranges = sim_json_get(sim_json_at(reply->body), "PartitionKeyRanges");
    for (sim_value range = {0}; sim_json_next(ranges, NULL, &range);) {
        for (sim_value id = {0}; sim_json_next(sim_json_get(range, "parents"), NULL, &id);) {
            if (sim_json_is(id, text("%d", parent))) {
                children[count++] = (int)strtol(sim_json_get(range, "id").text + 1, NULL, 10);
            }
        }
    }
    assert_true(count >= 2);
    for (size_t i = 0; i < count; i++) {
        read_range(s, children[i], resume);
    }
}

/* Counts each number returned; a feed's documents count by their start. -1 is every range. */
static void read_range(scan *s, int id, const char *resume)
{
    char place[256];
    for (bool more = true; more; s->pages++) {
        snprintf(place, sizeof place, "%s", resume);
        const char *scope = id < 0 ? CROSS : text(RANGE("%d"), id);
        const char *size = s->pages % 2 ? "x-ms-max-item-count: 7" : "x-ms-max-item-count: 19";
        int status = s->sql ? QUERY(s->sql, CROSS, scope, size, place)
                            : SEND("GET", DOCS, "", FEED, scope, size, place);
        if (status == 4101002) {
            read_children(s, id, place);
            return;
        }
        assert_true(status == 200 || status == 304);
        sim_value rows = sim_json_get(sim_json_at(reply->body), "Documents");
        for (sim_value row = {0}; sim_json_next(rows, NULL, &row);) {
            sim_value wrapped = sim_json_get(row, s->sql ? "payload" : "start");
            s->seen[(int)(wrapped.type ? wrapped : row).number]++;
        }
        resume =
            s->sql ? echo("x-ms-continuation", "x-ms-continuation") : echo("etag", "If-None-Match");
        more = resume && status == 200;
    }
}

static scan scan_under_faults(const char *sql, int id)
{
    for (int i = 0; i < 2 * ROWS; i++) {
        int n = i * 7 % ROWS;
        char ns[16];
        snprintf(ns, sizeof ns, "ns%d", n % 40);
        put(ns, text("%d", n), n, n % 2 ? ",`name`:`x`" : ",`name`:`y`");
    }
    sim_controls *controls = sim_controls_of(account, "c");
    controls->faults = (sim_faults){.split_rate = 0.3,
                                    .empty_page_rate = 0.4,
                                    .short_page_rate = 0.3,
                                    .partial_count_rate = 0.8};
    scan s = {.sql = sql};
    read_range(&s, id, "");
    assert_true(sim_range_count(account, "c") > 1);
    return s;
}

static void assert_each_once(scan s)
{
    for (int i = 0; i < ROWS; i++) {
        assert_int_equal(s.seen[i], 1);
    }
}

static void sorted_pages_survive_splits(void **state)
{
    (void)state;
    assert_each_once(
        scan_under_faults("SELECT c._rid, [{item: c.name}] AS orderByItems, c.start AS payload "
                          "FROM c ORDER BY c.name DESC",
                          0));
    assert_int_equal(QUERY("SELECT * FROM c", CROSS, RANGE("0")), 4101002);
}

static void the_gateway_walks_every_range(void **state)
{
    (void)state;
    assert_true(sim_split(account, "c", 0) && sim_split(account, "c", 2));
    assert_each_once(scan_under_faults("SELECT VALUE c.start FROM c", -1));
}

static void partial_counts_add_up(void **state)
{
    (void)state;
    scan s = scan_under_faults("SELECT VALUE COUNT(1) FROM c WHERE c.start >= 50", 0);
    int total = 0;
    for (int i = 0; i <= ROWS; i++) {
        total += i * s.seen[i];
    }
    assert_int_equal(total, ROWS - 50);
    assert_int_equal(s.seen[ROWS - 50], 0);
}

static void the_feed_survives_splits(void **state)
{
    (void)state;
    assert_each_once(scan_under_faults(NULL, 0));
}

static void the_feed_starts_where_it_is_told(void **state)
{
    (void)state;
    put("a", "early", 0, "");
    assert_int_equal(SEND("GET", DOCS, "", FEED, RANGE("0"), "If-None-Match: *"), 304);
    const char *etag = echo("etag", "If-None-Match");
    now_ms += 2000;
    put("a", "gone", 0, "");
    SEND("DELETE", DOCS "/gone", "", KEY("a"));
    assert_int_equal(SEND("GET", DOCS, "", FEED, RANGE("0"), etag), 304);
    put("a", "late", 0, "");
    assert_int_equal(SEND("GET", DOCS, "", FEED, KEY("b")), 304);
    SEND("GET", DOCS, "", FEED, RANGE("0"), "If-Modified-Since: Tue, 14 Nov 2023 22:13:21 GMT");
    assert_string_equal(member("_count"), "1");
    assert_non_null(strstr(reply->body, "\"_lsn\":4"));
    assert_int_equal(SEND("GET", DOCS, "", FEED, RANGE("0"), "If-None-Match: `99`"), 304);
    assert_int_equal(SEND("GET", DOCS, "", FEED, RANGE("0"), "If-None-Match: `x`"), 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(sql_gives_the_right_rows),
        TEST(what_is_unknown_or_unservable_is_refused),
        TEST(sorted_pages_survive_splits),
        TEST(the_gateway_walks_every_range),
        TEST(partial_counts_add_up),
        TEST(the_feed_survives_splits),
        TEST(the_feed_starts_where_it_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
