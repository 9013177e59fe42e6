/* The parts of the Cosmos DB client that do no I/O. */
#include "backend/cosmos/rest/client.h"
#include "cosmos-sim/sim.h"
#include "support/check.h"

#include <openssl/evp.h>

static void assert_buffer(struct buffer *buffer, const char *expected)
{
    assert_string_equal(buffer_text(buffer), expected);
    buffer_free(buffer);
}

static void signs_the_known_vectors(void **state)
{
    (void)state;
    static const char *const vectors[][4] = {
        {"get", "dbs", "dbs/ToDoList", "c09PEVJrgp2uQRkr934kFbTqhByc7TVr3OHyqlu%2Bc%2Bc%3D"},
        {"post", "docs", "dbs/Whisk/colls/activations",
         "3RU0p9E6C92HM1dhxbb1Yp1ysEOloDTqxgy%2BMlXpj2k%3D"},
        {"get", "docs", "dbs/Whisk/colls/activations/docs/Zoë a@b|01",
         "8fS1I5tkwxCoke5w0xL9emU3HVFkeRG7QY%2BBPtjOIVI%3D"}};
    EVP_MAC_CTX *key = NULL;
    /* The sample key of Microsoft's REST reference. */
    assert_ok(master_key_load(span_of("dsZQi3KtZmCv1ljt3VNWNm7sQUF1y5rJfC6kv5JiwvW0EndXdDku/"
                                      "dkKBp8/ufDToSxLzR4y+O/0H/t4bQtVNw=="),
                              &key));
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        struct signed_parts parts = {vectors[i][0], vectors[i][1], span_of(vectors[i][2]),
                                     "thu, 27 apr 2017 00:51:12 gmt"};
        struct buffer header = {0};
        struct buffer expected = {0};
        assert_ok(master_key_sign(key, &parts, &header));
        buffer_printf(&expected, "type%%3Dmaster%%26ver%%3D1.0%%26sig%%3D%s", vectors[i][3]);
        assert_buffer(&header, expected.data);
        buffer_free(&expected);
    }
    EVP_MAC_CTX_free(key);
    static const char *const bad[] = {"", "abc", "ab=d", "a!cd", "====", "abcd efg"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_fails(master_key_load(span_of(bad[i]), &key), ACTSTORE_INVALID, "not base64");
    }
}

static void writes_text_for_the_wire(void **state)
{
    (void)state;
    struct buffer out = {0};
    append_url_encoded(&out, span_of("docs/Zoë a@b|01"), true);
    assert_buffer(&out, "docs/Zo%C3%AB%20a%40b%7C01");
    append_ascii_quoted(&out, span_of("ë\"\r\n😀\x7f\xffz"));
    assert_buffer(&out, "\"\\u00eb\\u0022\\u000d\\u000a\\ud83d\\ude00\\u007f\\ufffdz\"");
    char date[HTTP_DATE_SIZE];
    format_http_date(1493254272, date);
    assert_string_equal(date, "Thu, 27 Apr 2017 00:51:12 GMT");
}

static void hashes_keys_as_the_service_does(void **state)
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
    char epk[EPK_SIZE];
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        assert_true(epk_of(span_of(vectors[i].key), vectors[i].version, epk));
        assert_string_equal(epk, vectors[i].epk);
    }
    /* The simulator hashes with libmurmurhash. */
    char key[300];
    for (size_t length = 0; length < sizeof key; length++) {
        key[length] = (char)('a' + length * 7 % 26);
        for (int version = 1; version <= 2; version++) {
            char expected[SIM_EPK_SIZE];
            sim_epk(key, length, version, expected);
            assert_true(epk_of((struct span){key, length}, version, epk));
            assert_string_equal(epk, expected);
        }
    }
}

static void reads_connection_strings_as_people_have_them(void **state)
{
    (void)state;
    static const char *const good[][2] = {
        {"AccountEndpoint=https://a.example:443/;AccountKey=c2VjcmV0==;", "https://a.example:443"},
        {" accountkey = c2VjcmV0== ; ACCOUNTENDPOINT = HTTPS://a.example \r\n",
         "https://a.example"},
        {"AccountEndpoint=http://localhost:1/;;Database=d;AccountKey=c2VjcmV0==",
         "http://localhost:1"},
        {"AccountEndpoint=http://[::1]:8081;AccountKey=c2VjcmV0==", "http://[::1]:8081"},
        {"AccountEndpoint=http://127.0.0.2/;AccountKey=c2VjcmV0==", "http://127.0.0.2"}};
    struct connection connection;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(connection_parse(span_of(good[i][0]), "", &connection));
        assert_string_equal(connection.endpoint.url, good[i][1]);
        assert_true(span_is(connection.key, "c2VjcmV0=="));
    }
    static const char *const bad[][2] = {
        {"AccountKey=c2VjcmV0", "no AccountEndpoint"},
        {"AccountEndpoint=https://a.example;c2VjcmV0", "part 2"},
        {"AccountEndpoint=https://a.example;AccountKey=c2VjcmV0;AccountKey=c2VjcmV0", "twice"},
        {"AccountEndpoint=https://a.example/AccountKey=c2VjcmV0", "must look like"},
        {"AccountEndpoint=http://a.example", "must use https"},
        {"AccountEndpoint=http://127.0.0.1.example", "must use https"},
        {"AccountEndpoint=http://[::2]", "must use https"},
        {"AccountEndpoint=http://localhost@a.example", "must look like"},
        {"AccountEndpoint=http://localhost:1@a.example", "must look like"},
        {"AccountEndpoint=http://[::1", "must look like"},
        {"AccountEndpoint=https://a.example:65536", "must look like"},
        {"AccountEndpoint=ftp://a.example", "must look like"},
        {"AccountEndpoint=", "must look like"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        actstore_error *error = connection_parse(span_of(bad[i][0]), "", &connection);
        assert_true(error && !strstr(error->message, "c2VjcmV0"));
        assert_fails(error, ACTSTORE_INVALID, bad[i][1]);
    }
}

static void allows_plain_http_to_named_hosts_alone(void **state)
{
    (void)state;
    struct endpoint endpoint;
    assert_ok(endpoint_parse(span_of("http://Cosmos:8081/"), "azurite, cosmos", &endpoint));
    assert_true(endpoint_is_direct(&endpoint));
    assert_ok(endpoint_parse(span_of("https://cosmos/"), "cosmos", &endpoint));
    assert_false(endpoint_is_direct(&endpoint));
    static const char *const others[] = {"", ",", "cosmos2", "cosmo", "cosmos.example", "*"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_fails(endpoint_parse(span_of("http://cosmos:8081/"), others[i], &endpoint),
                     ACTSTORE_INVALID, "http.hosts");
    }
}

static void reads_headers_in_any_case(void **state)
{
    (void)state;
    struct reply reply;
    assert_ok(reply_parse(429,
                          span_of("HTTP/1.1 429 Busy\r\nX-MS-SubStatus: 3200\r\nETag:\"7\"\r\n"
                                  "x-ms-request-charge: 12.38\r\nx-ms-retry-after-ms: 286\r\n\r\n"),
                          span_of(""), &reply));
    assert_int_equal(reply.substatus, 3200);
    assert_int_equal(reply.retry_after_ms, 286);
    assert_true(reply.charge > 12.379 && reply.charge < 12.381 && span_is(reply.etag, "\"7\""));
}

#define RANGE(id, min, max, parents)                                                               \
    "{\"id\":" id ",\"minInclusive\":\"" min "\",\"maxExclusive\":\"" max                          \
    "\",\"parents\":[" parents "]}"
#define LISTING(ranges) "{\"PartitionKeyRanges\":[" ranges "]}"

static bool load(struct range_map *map, const char *listing)
{
    range_map_free(map);
    assert_ok(range_map_add(map, &(struct reply){.body = span_of(listing)}));
    return range_map_seal(map);
}

static void keeps_only_a_whole_map_of_live_ranges(void **state)
{
    (void)state;
    struct range_map map = {0};
    assert_true(load(&map, LISTING(RANGE("\"2\"", "20", "FF", "\"0\"") "," RANGE(
                               "\"0\"", "", "FF", "") "," RANGE("1", "", "20", "0"))));
    assert_int_equal(map.count, 2);
    assert_string_equal(range_map_holding(&map, "1FFF")->id, "1");
    assert_string_equal(range_map_holding(&map, "20")->id, "2");
    assert_null(range_map_find(&map, "0"));
    assert_false(load(&map, LISTING(RANGE("0", "", "FF", "") "," RANGE("1", "", "20", "0"))));
    assert_false(load(&map, LISTING(RANGE("1", "", "20", "") "," RANGE("2", "21", "FF", ""))));
    assert_false(load(&map, LISTING("")));
    range_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signs_the_known_vectors),
        cmocka_unit_test(writes_text_for_the_wire),
        cmocka_unit_test(hashes_keys_as_the_service_does),
        cmocka_unit_test(reads_connection_strings_as_people_have_them),
        cmocka_unit_test(allows_plain_http_to_named_hosts_alone),
        cmocka_unit_test(reads_headers_in_any_case),
        cmocka_unit_test(keeps_only_a_whole_map_of_live_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
