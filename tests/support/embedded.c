#include "support/embedded.h"

#include "backend/sqlite/database.h"

#include <ftw.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void sample_render(struct sample sample, struct buffer *out)
{
    const char *ns = sample.ns ? sample.ns : "ns";
    char path[NSPATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", ns, sample.name ? sample.name : "action");
    buffer_clear(out);
    activation_render((struct activation){.ns = ns,
                                          .path = path,
                                          .number = sample.number,
                                          .start_ms = sample.start_ms,
                                          .status_code = sample.status_code,
                                          .log_bytes = (size_t)sample.padding},
                      out);
}

int enter_scratch_folder(void **state)
{
    char *folder = strdup("/tmp/actstore-test-XXXXXX");
    *state = folder;
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file;
    (void)type;
    (void)place;
    return remove(path);
}

int leave_scratch_folder(void **state)
{
    int failed = chdir(BUILD_DIR) || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return -failed;
}

int64_t file_size(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_size : 0;
}

static int keep_first_value(void *user, int count, char **values, char **names)
{
    (void)count;
    (void)names;
    *(int64_t *)user = values[0] ? strtoll(values[0], NULL, 10) : 0;
    return 0;
}

int64_t run_sql(const char *path, const char *sql)
{
    sqlite3 *connection = NULL;
    int64_t value = 0;
    assert_int_equal(sqlite3_open(path, &connection), SQLITE_OK);
    assert_int_equal(sqlite3_exec(connection, sql, keep_first_value, &value, NULL), SQLITE_OK);
    sqlite3_close(connection);
    return value;
}

actstore_error *embedded_open(struct embedded *embedded, const char *path)
{
    struct loop *loop = NULL;
    assert_ok(loop_new_virtual(&loop));
    return embedded_open_on(embedded, path, loop);
}

actstore_error *embedded_open_on(struct embedded *embedded, const char *path, struct loop *loop)
{
    embedded->settings = (struct settings){
        .connection = (char *)path, .timeout_ms = MINUTE_MS, .clock_now_ms = EMBEDDED_EPOCH_MS};
    runtime_init(&embedded->runtime, loop, &embedded->settings, 1);
    embedded->job = job_new(&embedded->runtime, MINUTE_MS);
    actstore_error *error = sqlite_tiers_open(&embedded->runtime, embedded->tiers);
    if (error) {
        loop_free(loop);
    }
    return error;
}

static struct store *store_of(struct embedded *embedded, enum tier_id tier)
{
    return &embedded->tiers[tier]->store;
}

struct database *embedded_database(struct embedded *embedded)
{
    return sqlite_tier_of(store_of(embedded, TIER_PRIMARY))->database;
}

void embedded_close(struct embedded *embedded)
{
    store_of(embedded, TIER_VIEW)->ops->close(store_of(embedded, TIER_VIEW));
    store_of(embedded, TIER_PRIMARY)->ops->close(store_of(embedded, TIER_PRIMARY));
    loop_free(embedded->runtime.loop);
}

static void on_done(struct call *call, actstore_error *error)
{
    struct ending *ending = call->user;
    assert_false(ending->done);
    *ending = (struct ending){.done = true, .error = error};
}

struct call embedded_call(struct embedded *embedded, struct ending *ending)
{
    *ending = (struct ending){0};
    return call_new(&embedded->job, on_done, ending);
}

actstore_error *embedded_await(struct embedded *embedded, struct ending *ending)
{
    while (!ending->done) {
        loop_turn(embedded->runtime.loop, FOREVER_MS);
    }
    return ending->error;
}

struct store_put embedded_new_put(struct embedded *embedded, struct sample sample,
                                  struct ending *ending)
{
    struct store_put put = {.partition = sample.ns ? sample.ns : "ns",
                            .ttl_ms = HOUR_MS,
                            .written_ms = embedded->runtime.stopped_clock_ms};
    if (ending) {
        put.call = embedded_call(embedded, ending);
    }
    struct buffer json = {0};
    sample_render(sample, &json);
    assert_ok(record_import(buffer_span(&json), &put.record));
    buffer_free(&json);
    return put;
}

struct store_list embedded_new_list(void)
{
    return (struct store_list){
        .partition = "ns",
        .query = {.ns = "ns", .upto_ms = FOREVER_MS, .limit = 1000, .detail = DETAIL_FULL}};
}

actstore_error *embedded_send_put(struct embedded *embedded, enum tier_id tier,
                                  struct store_put put)
{
    struct ending ending;
    put.call = embedded_call(embedded, &ending);
    store_of(embedded, tier)->ops->put(store_of(embedded, tier), &put);
    assert_false(ending.done);
    actstore_error *error = embedded_await(embedded, &ending);
    record_release(put.record);
    return error;
}

actstore_error *embedded_put(struct embedded *embedded, enum tier_id tier, struct sample sample)
{
    return embedded_send_put(embedded, tier, embedded_new_put(embedded, sample, NULL));
}

void embedded_put_many(struct embedded *embedded, enum tier_id tier, struct sample first,
                       unsigned count)
{
    struct {
        struct store_put put;
        struct ending ending;
    } *puts = test_calloc(count, sizeof *puts);
    for (unsigned i = 0; i < count; i++, first.number++, first.start_ms++) {
        puts[i].put = embedded_new_put(embedded, first, &puts[i].ending);
        store_of(embedded, tier)->ops->put(store_of(embedded, tier), &puts[i].put);
    }
    for (unsigned i = 0; i < count; i++) {
        assert_ok(embedded_await(embedded, &puts[i].ending));
        record_release(puts[i].put.record);
    }
    test_free(puts);
}

actstore_error *embedded_get(struct embedded *embedded, enum tier_id tier, unsigned number,
                             struct store_get *get)
{
    struct ending ending;
    char id[ACTIVATION_ID_SIZE];
    activation_id(number, id);
    struct store_get request = {
        .call = embedded_call(embedded, &ending), .ns = "ns", .id = id, .partition = "ns"};
    store_of(embedded, tier)->ops->get(store_of(embedded, tier), &request);
    assert_false(ending.done);
    actstore_error *error = embedded_await(embedded, &ending);
    *get = (struct store_get){
        .row = request.row, .deleted = request.deleted, .remains = request.remains};
    return error;
}

actstore_error *embedded_delete(struct embedded *embedded, enum tier_id tier, unsigned number,
                                struct span remains)
{
    struct ending ending;
    char id[ACTIVATION_ID_SIZE];
    activation_id(number, id);
    struct store_delete request = {.call = embedded_call(embedded, &ending),
                                   .ns = "ns",
                                   .id = id,
                                   .partition = "ns",
                                   .ttl_ms = HOUR_MS,
                                   .remains = remains};
    store_of(embedded, tier)->ops->del(store_of(embedded, tier), &request);
    return embedded_await(embedded, &ending);
}

/* Waits for a call that embedded_call made, and leaves no pointer to `ending` in it. */
static actstore_error *settle(struct embedded *embedded, struct call *call)
{
    actstore_error *error = embedded_await(embedded, call->user);
    *call = (struct call){0};
    return error;
}

actstore_error *embedded_list(struct embedded *embedded, enum tier_id tier, struct store_list *list)
{
    struct ending ending;
    list->call = embedded_call(embedded, &ending);
    store_of(embedded, tier)->ops->list(store_of(embedded, tier), list);
    return settle(embedded, &list->call);
}

actstore_error *embedded_count(struct embedded *embedded, enum tier_id tier,
                               struct store_list *list)
{
    struct ending ending;
    list->call = embedded_call(embedded, &ending);
    store_of(embedded, tier)->ops->count(store_of(embedded, tier), list);
    return settle(embedded, &list->call);
}

actstore_error *embedded_doc(struct embedded *embedded, enum tier_id tier,
                             void (*operation)(struct tier *, struct tier_doc *),
                             struct tier_doc *doc)
{
    struct ending ending;
    doc->call = embedded_call(embedded, &ending);
    operation(embedded->tiers[tier], doc);
    return settle(embedded, &doc->call);
}

actstore_error *embedded_walk(struct embedded *embedded, enum tier_id tier, struct tier_walk *walk)
{
    struct ending ending;
    walk->call = embedded_call(embedded, &ending);
    embedded->tiers[tier]->ops->walk(embedded->tiers[tier], walk);
    return settle(embedded, &walk->call);
}

actstore_error *embedded_setup(struct embedded *embedded, enum tier_id tier,
                               struct tier_setup *setup)
{
    struct ending ending;
    setup->call = embedded_call(embedded, &ending);
    embedded->tiers[tier]->ops->setup(embedded->tiers[tier], setup);
    return settle(embedded, &setup->call);
}

uint64_t embedded_total(struct embedded *embedded, enum tier_id tier)
{
    struct store_list list = embedded_new_list();
    assert_ok(embedded_count(embedded, tier, &list));
    return list.count;
}
