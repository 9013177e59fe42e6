/* Authorisation, resources, documents and batches. */
#include "client.h"

#define BATCH "x-ms-cosmos-is-batch-request: True"

static void hashes_match_the_published_vectors(void **state)
{
    (void)state;
    static const struct {
        const char *key;
        int version;
        const char *epk;
    } vectors[] = {{"", 2, "32E9366E637A71B4E710384B2F4970A0"},
                   {"partitionKey", 2, "013AEFCF77FA271571CF665A58C933F1"},
                   {"redmond", 2, "22E342F38A486A088463DFF7838A5963"},
                   {"", 1, "05C1CF33970FF80800"},
                   {"partitionKey", 1, "05C1E1B3D9CD2608716273756A756A706F4C667A00"}};
    for (size_t i = 0; i < SIM_COUNT(vectors); i++) {
        char epk[SIM_EPK_SIZE];
        sim_epk(vectors[i].key, strlen(vectors[i].key), vectors[i].version, epk);
        assert_string_equal(epk, vectors[i].epk);
    }
}

static void signatures_match_the_vectors(void **state)
{
    (void)state;
    /* The sample key in Microsoft's documentation. */
    static const char key[] = "dsZQi3KtZmCv1ljt3VNWNm7sQUF1y5rJfC6kv5JiwvW0EndXdDku/dkKBp8/"
                              "ufDToSxLzR4y+O/0H/t4bQtVNw==";
    static const char *const vectors[][3] = {
        {"GET", "/dbs/ToDoList", "c09PEVJrgp2uQRkr934kFbTqhByc7TVr3OHyqlu%2Bc%2Bc%3D"},
        {"POST", "/dbs/Whisk/colls/activations/docs",
         "3RU0p9E6C92HM1dhxbb1Yp1ysEOloDTqxgy%2BMlXpj2k%3D"},
        {"GET", "/dbs/Whisk/colls/activations/docs/Zo%C3%AB%20a%40b%7C01",
         "8fS1I5tkwxCoke5w0xL9emU3HVFkeRG7QY%2BBPtjOIVI%3D"}};
    for (size_t i = 0; i < SIM_COUNT(vectors); i++) {
        char line[SIM_AUTHORIZATION_SIZE];
        sim_sign(key, vectors[i][0], vectors[i][1], "Thu, 27 Apr 2017 00:51:12 GMT", line);
        assert_string_equal(strstr(line, "sig%3D") + 6, vectors[i][2]);
    }
}

static int get_account_signed_at(int64_t offset_ms)
{
    char date[SIM_DATE_SIZE];
    char line[SIM_AUTHORIZATION_SIZE];
    sim_format_date(now_ms + offset_ms, date);
    sim_sign(SIM_TEST_KEY, "GET", "/", date, line);
    return SEND("GET", "/", "", line, text("x-ms-date: %s", date));
}

static void keys_dates_and_tokens_are_checked(void **state)
{
    (void)state;
    assert_int_equal(get_account_signed_at(-900000), 200);
    assert_string_equal(sim_response_header(reply, "date"), "Tue, 14 Nov 2023 22:13:20 GMT");
    assert_int_equal(get_account_signed_at(-901000), 403);
    assert_int_equal(get_account_signed_at(301000), 403);
    assert_int_equal(SEND("GET", "/", "", "x-ms-version: 2099-01-01"), 400);

    assert_false(sim_set_key(account, SIM_PRIMARY_KEY, "not base64"));
    assert_true(sim_set_key(account, SIM_PRIMARY_KEY, "b3RoZXI="));
    assert_int_equal(get_account_signed_at(0), 401);
    assert_true(sim_set_key(account, SIM_SECONDARY_KEY, SIM_TEST_KEY));
    assert_int_equal(get_account_signed_at(0), 200);

    const char *bearer = "authorization: type%3Daad%26ver%3D1.0%26sig%3Dt";
    sim_set_token(account, "t", now_ms + 1);
    assert_int_equal(SEND("GET", "/", "", "authorization: type=aad&ver=1.0&sig=t"), 401);
    assert_int_equal(SEND("POST", DOCS, "{`id`:`1`,`ns`:`a`}", KEY("a"), bearer), 201);
    assert_int_equal(SEND("POST", "/dbs", "{`id`:`e`}", bearer), 4035300);
    sim_account_of(account)->keys_disabled = true;
    assert_int_equal(get_account_signed_at(0), 4015202);
    assert_int_equal(SEND("GET", "/", "", bearer), 200);
    now_ms++;
    assert_int_equal(SEND("GET", "/", "", bearer), 401);
}

static int create_container(const char *extra, const char *header)
{
    return SEND("POST", "/dbs/d/colls",
                text("{`id`:`v1`,`partitionKey`:{`paths`:[`/ns`]}%s}", extra), header);
}

static void container_definitions_are_checked(void **state)
{
    (void)state;
    static const char *const wrong[] = {
        ",`defaultTtl`:0", ",`defaultTtl`:5,`indexingPolicy`:{`indexingMode`:`none`}",
        ",`indexingPolicy`:{`includedPaths`:[{`path`:`/a/?`}]}",
        ",`indexingPolicy`:{`includedPaths`:[{`path`:`/*`},{`path`:`/id/?`}]}",
        ",`indexingPolicy`:{`compositeIndexes`:[[{`path`:`/a`}]]}"};
    for (size_t i = 0; i < SIM_COUNT(wrong); i++) {
        assert_int_equal(create_container(wrong[i], NULL), 400);
    }
    assert_int_equal(create_container("", "x-ms-offer-throughput: 399"), 400);
    sim_account_of(account)->serverless = true;
    assert_int_equal(create_container("", "x-ms-offer-throughput: 400"), 400);
    sim_account_of(account)->serverless = false;
    assert_int_equal(create_container("", "x-ms-offer-throughput: 18000"), 201);
    assert_int_equal(create_container("", NULL), 409);
    assert_int_equal(sim_range_count(account, "v1"), 3);

    int keys_in_range[3] = {0};
    for (int i = 0; i < 300; i++) {
        keys_in_range[sim_range_of(account, "v1", text("key%d", i))]++;
    }
    for (int i = 0; i < 3; i++) {
        assert_in_range(keys_in_range[i], 70, 130);
    }
    assert_int_equal(
        SEND("PUT", "/dbs/d/colls/v1", "{`id`:`v1`,`partitionKey`:{`paths`:[`/id`]}}", NULL), 400);
    assert_int_equal(SEND("DELETE", "/dbs/d", "", NULL), 204);
    assert_int_equal(put("a", "1", 0, ""), 404);
}

static void a_missing_container_differs_from_a_missing_document_by_the_range(void **state)
{
    (void)state;
    assert_int_equal(SEND("GET", DOCS "/1", "", KEY("a")), 404);
    assert_non_null(sim_response_header(reply, "x-ms-documentdb-partitionkeyrangeid"));
    assert_true(sim_delete_container(account, "c"));
    assert_false(sim_delete_container(account, "c"));
    assert_int_equal(SEND("GET", DOCS "/1", "", KEY("a")), 404);
    assert_null(sim_response_header(reply, "x-ms-documentdb-partitionkeyrangeid"));
    assert_non_null(sim_response_header(reply, "x-ms-session-token"));
}

static void a_container_created_anew_refuses_those_who_expect_the_old_one(void **state)
{
    (void)state;
    put("a", "1", 0, "");
    const char *intended = echo("x-ms-content-path", "x-ms-cosmos-intended-collection-rid");
    assert_int_equal(SEND("GET", DOCS "/1", "", KEY("a"), intended), 200);
    assert_true(sim_recreate_container(account, "c", now_ms));
    assert_int_equal(SEND("GET", DOCS "/1", "", KEY("a"), intended), 4001024);
    sim_account_of(account)->hides_rids = true;
    assert_int_equal(SEND("GET", DOCS "/1", "", KEY("a"), intended), 404);
    assert_int_equal(put("a", "1", 0, ""), 201);
    assert_null(sim_response_header(reply, "x-ms-content-path"));
    assert_int_equal(sim_document_count(account, "c", now_ms + 100000), 0);
}

static void a_container_is_found_by_its_self_link(void **state)
{
    (void)state;
    char self[64];
    assert_int_equal(SEND("GET", "/dbs/d/colls/c", "", NULL), 200);
    assert_string_equal(sim_response_header(reply, "x-ms-alt-content-path"), "dbs/d");
    assert_int_equal(sscanf(member("_self"), "`%63[^`]", self), 1);
    assert_int_equal(strlen(self), strlen("dbs/AAAAAA==/colls/AAAAAAAAAAA=/"));
    assert_int_equal(SEND("GET", text("/%spkranges", self), "", NULL), 200);
    assert_true(sim_recreate_container(account, "c", now_ms));
    assert_int_equal(SEND("GET", text("/%spkranges", self), "", NULL), 404);
}

static void what_has_expired_stays_gone_under_a_longer_ttl(void **state)
{
    (void)state;
    put("a", "old", 0, "");
    now_ms += 60000;
    put("a", "young", 0, "");
    assert_true(sim_set_ttl(account, "c", 50, now_ms));
    assert_true(sim_set_ttl(account, "c", -1, now_ms));
    assert_int_equal(sim_document_count(account, "c", now_ms + 1000000), 1);
    assert_false(sim_set_ttl(account, "c", -2, now_ms));
    assert_false(sim_alter_container(account, "c", "{\"partitionKey\":null}", now_ms));
}

static void documents_follow_the_rules_for_keys_and_etags(void **state)
{
    (void)state;
    const char *body = "{`id`:`a|1`,`ns`:`a`}";
    const char *path = DOCS "/a%7C1";
    assert_int_equal(SEND("POST", DOCS, body, NULL), 4001001);
    assert_int_equal(SEND("POST", DOCS, body, KEY("b")), 4001001);
    assert_int_equal(put("é", "1", 0, ""), 4001001);
    assert_int_equal(put("\\u00e9", "1", 0, ""), 201);
    assert_int_equal(SEND("PUT", path, body, KEY("a")), 404);
    assert_int_equal(SEND("POST", DOCS, body, KEY("a"), "Prefer: return=minimal"), 201);
    assert_int_equal(reply->body_len, 0);
    assert_int_equal(SEND("GET", path, "", KEY("a"), echo("etag", "If-None-Match")), 304);
    const char *match = echo("etag", "If-Match");
    assert_int_equal(SEND("POST", DOCS, body, KEY("a")), 409);
    assert_int_equal(SEND("GET", path, "", KEY("b")), 404);
    assert_int_equal(SEND("PUT", path, body, KEY("a"), match), 200);
    assert_int_equal(SEND("DELETE", path, "", KEY("a"), match), 412);
    assert_int_equal(SEND("DELETE", path, "", KEY("a")), 204);
    assert_null(sim_document(account, "c", "a", "a|1", now_ms));
    assert_int_equal(put("a", "x#y", 0, ""), 201);
    assert_int_equal(SEND("GET", DOCS "/x%23y", "", KEY("a")), 401);
}

static int put_nested(size_t depth, size_t padding)
{
    sim_buf body = {0};
    sim_buf_format(&body, "{`id`:`deep`,`ns`:`a`,`pad`:`%*s`,`v`:", (int)padding, "");
    for (size_t i = 0; i < 2 * depth; i++) {
        sim_buf_text(&body, i < depth ? "[" : "]");
    }
    sim_buf_text(&body, "}");
    int status = SEND("POST", DOCS, body.data, KEY("a"));
    free(body.data);
    return status;
}

static void json_is_kept_as_the_service_keeps_it(void **state)
{
    (void)state;
    assert_int_equal(put("a", "1", 0,
                         ",`v`: [1.0, -0.0, 0.1, 0.3333333333333333, 5e-324, 1e19, "
                         "9007199254740993, `\\u0000\\ud800\\/`,"
                         " `\\ud83d\\ude00`], `_ts`: 7"),
                     201);
    assert_string_equal(member("v"), "[1,0,0.1,0.33333333333333331,4.94065645841247e-324,1e+019,"
                                     "9007199254740993,`\\u0000\uFFFD/`,`😀`]");
    assert_string_equal(member("_ts"), "1700000000");
    static const char *const wrong[] = {",`v`:1e400",  ",`v`:01", ",`v`:`\xff`", ",", ",`ttl`:0",
                                        ",`ttl`:null", "}"};
    for (size_t i = 0; i < SIM_COUNT(wrong); i++) {
        assert_int_equal(put("a", "2", 0, wrong[i]), 400);
    }
    assert_int_equal(put_nested(129, 0), 400);
    assert_int_equal(put_nested(1, SIM_MAX_REQUEST_BYTES), 413);
    assert_int_equal(put_nested(128, 0), 201);
}

static void documents_expire(void **state)
{
    (void)state;
    put("a", "default", 0, "");
    put("a", "short", 0, ",`ttl`:5");
    put("a", "never", 0, ",`ttl`:-1");
    assert_int_equal(sim_document_count(account, "c", now_ms + 4999), 3);
    now_ms += 5000;
    assert_int_equal(SEND("GET", DOCS "/short", "", KEY("a")), 404);
    assert_int_equal(put("a", "short", 0, ""), 201);
    now_ms += 95000;
    QUERY("SELECT VALUE c.id FROM c", KEY("a"));
    assert_string_equal(member("Documents"), "[`never`,`short`]");
    assert_int_equal(SEND("PUT", "/dbs/d/colls/c",
                          "{`id`:`c`,`partitionKey`:{`paths`:[`/ns`],`version`:2}}", NULL),
                     200);
    assert_int_equal(sim_document_count(account, "c", now_ms), 3);
}

static void a_batch_is_atomic_and_bulk_is_not(void **state)
{
    (void)state;
    const char *operations =
        "[{`operationType`:`Upsert`,`partitionKey`:`[\\`a\\`]`,`resourceBody`:{`id`:`1`,`ns`:`a`}},"
        "{`operationType`:`Delete`,`partitionKey`:`[\\`a\\`]`,`id`:`3`},"
        "{`operationType`:`Create`,`partitionKey`:`[\\`a\\`]`,`resourceBody`:{`id`:`2`,`ns`:`a`}}]";
    put("a", "1", 7, "");
    assert_int_equal(SEND("POST", DOCS, operations, BATCH, KEY("a")), 207);
    assert_non_null(strstr(reply->body, "[{\"statusCode\":424"));
    assert_non_null(strstr(sim_document(account, "c", "a", "1", now_ms), "\"start\":7"));
    assert_int_equal(sim_document_count(account, "c", now_ms), 1);
    const char *range_0 = RANGE("0");
    const char *bulk[] = {"x-ms-cosmos-batch-atomic: False",
                          "x-ms-cosmos-batch-continue-on-error: True"};
    assert_int_equal(SEND("POST", DOCS, operations, BATCH, range_0, bulk[0], bulk[1]), 207);
    assert_int_equal(sim_document_count(account, "c", now_ms), 2);
    assert_int_equal(SEND("POST", DOCS, "[]", BATCH, KEY("a")), 400);
}

static void only_the_write_region_takes_writes(void **state)
{
    (void)state;
    sim_add_region(account, "http://east/");
    sim_add_region(account, "http://west/");
    assert_int_equal(put("a", "1", 0, ""), 201);
    sim_account_of(account)->write_region = 1;
    assert_int_equal(put("a", "2", 0, ""), 4030003);
    assert_int_equal(SEND("GET", DOCS "/1", "", KEY("a")), 200);
    SEND("GET", "/", "", NULL);
    assert_string_equal(member("writableLocations"),
                        "[{`name`:`Region 1`,`databaseAccountEndpoint`:`http://west/`}]");

    sim_account_of(account)->multi_write = true;
    sim_account_of(account)->replication_ms = 30000;
    assert_int_equal(put("a", "2", 0, ""), 4030003);
    assert_int_equal(SEND("POST", DOCS, "{`id`:`2`,`ns`:`a`}", KEY("a"),
                          "x-ms-cosmos-allow-tentative-writes: true"),
                     201);
    assert_string_equal(member("_ts"), "1699999970");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(hashes_match_the_published_vectors),
        TEST(signatures_match_the_vectors),
        TEST(keys_dates_and_tokens_are_checked),
        TEST(container_definitions_are_checked),
        TEST(a_missing_container_differs_from_a_missing_document_by_the_range),
        TEST(a_container_created_anew_refuses_those_who_expect_the_old_one),
        TEST(a_container_is_found_by_its_self_link),
        TEST(what_has_expired_stays_gone_under_a_longer_ttl),
        TEST(documents_follow_the_rules_for_keys_and_etags),
        TEST(json_is_kept_as_the_service_keeps_it),
        TEST(documents_expire),
        TEST(a_batch_is_atomic_and_bulk_is_not),
        TEST(only_the_write_region_takes_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
