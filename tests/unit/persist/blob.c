/* What Azurite cannot show of Blob storage: Azure's own URLs, Data Lake's listings, and faults.
 * Replies are scripted, and nothing leaves the process. */
#include "persist/sinks/archive/blob/request.h"
#include "persist/sinks/archive/storage.h"
#include "support/cosmos_rig.h"

#define PAGE(entries, marker)                                                                      \
    "\xef\xbb\xbf<?xml version=\"1.0\" encoding=\"utf-8\"?><EnumerationResults><Blobs>" entries    \
    "</Blobs>" marker "</EnumerationResults>"
#define ENTRY(kind, name, bytes)                                                                   \
    "<" kind "><Name>" name "</Name><Properties><Content-Length>" bytes                            \
    "</Content-Length></Properties></" kind ">"

static void urls_name_a_container_and_a_prefix(void **state)
{
    (void)state;
    struct settings settings = {.archive_sas = "sig=x", .http_hosts = "azurite"};
    static const char *const good[][4] = {
        {"https://a.blob.example/c", "https://a.blob.example", "c", ""},
        {"https://a.dfs.example/c/x%20y/z/", "https://a.blob.example", "c", "x y/z/"},
        {"http://azurite:10000/a/c/x", "http://azurite:10000", "a/c", "x/"}};
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        struct blob_container container = {0};
        assert_ok(blob_container_parse(good[i][0], &settings, &container));
        assert_string_equal(container.endpoint.url, good[i][1]);
        assert_string_equal(buffer_text(&container.path), good[i][2]);
        assert_string_equal(buffer_text(&container.prefix), good[i][3]);
        blob_container_free(&container);
    }
    static const char *const bad[][2] = {{"https://a.blob.example/", "must look like"},
                                         {"https://a.blob.example/c/../d", "must look like"},
                                         {"https://a.blob.example/c/a%00b", "must look like"},
                                         {"s3://bucket/c", "must look like"},
                                         {"http://a.blob.example/a/c", "must use https"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct blob_container container = {0};
        assert_fails(blob_container_parse(bad[i][0], &settings, &container), ACTSTORE_INVALID,
                     bad[i][1]);
        blob_container_free(&container);
    }
}

/* Runs one call of a storage on the rig's script. */
static actstore_error *run(struct rig *rig, char verb, struct storage_file *file)
{
    struct runtime *runtime = &rig->base.runtime;
    struct storage *storage = NULL;
    struct ending ending = {0};
    assert_ok(storage_new("http://127.0.0.1:8081/a/c/p",
                          (struct storage_options){.runtime = runtime}, &storage));
    file->call = embedded_call(&rig->base, &ending);
    (verb == 'l'   ? storage->ops->list
     : verb == 'r' ? storage->ops->read
                   : storage->ops->write)(storage, file);
    actstore_error *error = embedded_await(&rig->base, &ending);
    storage->ops->close(storage);
    assert_int_equal(rig_script_left(rig), 0);
    return error;
}

static struct rig *scripted(void **state, const struct scripted *replies)
{
    struct rig *rig = *state;
    if (!rig->base.settings.archive_sas) {
        rig->base.settings.archive_sas = "sig=x";
        assert_ok(rig_open(rig));
    }
    rig_script(rig, replies);
    return rig;
}

static void a_listing_goes_on_through_empty_pages(void **state)
{
    struct storage_file file = {.name = ""};
    struct rig *rig = scripted(
        state,
        (struct scripted[]){
            {200, "", PAGE(ENTRY("BlobPrefix", "p/d/", "0"), "<NextMarker>2!a</NextMarker>"), NULL},
            {200, "", PAGE("", "<NextMarker>b</NextMarker>"), "marker=2%21a&"},
            {200, "",
             PAGE(ENTRY("Blob", "p/d", "0") ENTRY("Blob", "p/&amp;", "1"), "<NextMarker/>"),
             "marker=b&"},
            {0}});
    assert_ok(run(rig, 'l', &file));
    assert_int_equal(file.content.length, 5);
    assert_memory_equal(file.content.data, "d/\0&", 5);

    scripted(state, (struct scripted[]){{200, "", "<html/>", NULL}, {0}});
    assert_fails(run(rig, 'l', &file), ACTSTORE_SETUP, "not a listing");
    buffer_free(&file.content);
}

static void a_blob_that_changes_under_a_read_is_read_anew(void **state)
{
    struct storage_file file = {.name = "f"};
    struct rig *rig = scripted(
        state, (struct scripted[]){
                   {206, "etag: \"1\"\r\ncontent-range: bytes 0-2/6\r\n", "old", "bytes=0-"},
                   {412, "x-ms-error-code: ConditionNotMet\r\n", "", "if-match: \"1\""},
                   {206, "etag: \"2\"\r\ncontent-range: bytes 0-2/5\r\n", "new", "bytes=0-"},
                   {REPLY_LOST, "", "", NULL},
                   {206, "etag: \"2\"\r\ncontent-range: bytes 3-4/5\r\n", "er", "bytes=3-"},
                   {0}});
    assert_ok(run(rig, 'r', &file));
    assert_string_equal(file.content.data, "newer");
    assert_string_equal(file.version, "\"2\"");
    buffer_free(&file.content);
}

static void only_a_change_is_a_conflict_and_an_outage_can_be_retried(void **state)
{
    struct storage_file file = {.name = "f", .conditional = true};
    struct scripted busy = {503, "x-ms-error-code: ServerBusy\r\n", "", NULL};
    struct rig *rig = scripted(
        state,
        (struct scripted[]){
            busy, {409, "x-ms-error-code: BlobAlreadyExists\r\n", "", "if-none-match: *"}, {0}});
    assert_fails(run(rig, 'w', &file), ACTSTORE_CONFLICT, "");
    scripted(state, (struct scripted[]){
                        {409, "x-ms-error-code: BlobImmutableDueToPolicy\r\n", "", NULL}, {0}});
    assert_fails(run(rig, 'w', &file), ACTSTORE_SETUP, "Immutable");
    scripted(state, (struct scripted[]){busy, busy, busy, busy, {0}});
    assert_fails(run(rig, 'w', &file), ACTSTORE_UNAVAILABLE, "503 ServerBusy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_name_a_container_and_a_prefix),
        rig_test(a_listing_goes_on_through_empty_pages),
        rig_test(a_blob_that_changes_under_a_read_is_read_anew),
        rig_test(only_a_change_is_a_conflict_and_an_outage_can_be_retried)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
