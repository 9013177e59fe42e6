/* The embedded store against bare SQLite, and against itself at a larger size; or, with --slow,
 * what one namespace's slow reads cost the others. docs/reference/performance.md gives the method.
 * Each phase runs in a process of its own, so that it has its own peak memory. */
#include "backend/sqlite/database.h"
#include "base/buffer.h"
#include "base/timestamp.h"
#include "support/client.h"

#include <err.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STORE_PATH "store.db"
#define BARE_PATH "bare.db"

enum {
    NAMESPACES = 100,
    ACTIONS = 10,
    IN_FLIGHT = 1024,
    PAGE = 200,
    LISTS = 20 * NAMESPACES,
    COLUMNS = 10
};

/* CPU time, of all threads, still means something on a busy machine. */
struct timing {
    double wall_ms;
    double cpu_ms;
};

struct commit {
    int rows[TIER_COUNT];
};

/* Shared with the phases. */
struct run {
    int64_t records;
    struct commit *commits; /* the library's, for the bare loop to repeat */
    int64_t commit_count;
    struct timing puts, bare_puts;
    struct timing full_list, summary_list, bare_list;
    double put_peak_mb, list_peak_mb;
};

static sem_t window;
static struct commit pending;
static struct run *_Atomic recording; /* NULL until the puts begin */
static const char *const tables[TIER_COUNT] = {"primary_rows", "view_rows"};

static double clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* A timing is begun by adding the clocks with a sign of -1, and ended with 1. */
static void add_clocks(struct timing *timing, int sign)
{
    timing->wall_ms += sign * clock_ms(CLOCK_MONOTONIC);
    timing->cpu_ms += sign * clock_ms(CLOCK_PROCESS_CPUTIME_ID);
}

static void must(actstore_status status, actstore_error **error)
{
    if (status != ACTSTORE_OK) {
        errx(1, "%s", actstore_error_message(*error));
    }
}

static void must_sql(int code)
{
    if (code != SQLITE_OK && code != SQLITE_DONE) {
        errx(1, "%s", sqlite3_errstr(code));
    }
}

static actstore_store *open_bench_store(void)
{
    actstore_config *config = NULL;
    actstore_store *store = NULL;
    actstore_error *error = NULL;
    must(actstore_config_new(&config, &error), &error);
    must(actstore_config_set(config, "connection", STORE_PATH, &error), &error);
    must(actstore_config_set(config, "view.fill", "all", &error), &error);
    must(actstore_open(config, &store, &error), &error);
    must(actstore_init(store, NULL, &error), &error);
    actstore_config_free(config);
    return store;
}

/* With the library's own durability, cache and checkpoint interval. */
static sqlite3 *open_bare(const char *path)
{
    sqlite3 *db = NULL;
    must_sql(sqlite3_open_v2(
        path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL));
    must_sql(sqlite3_exec(db, "PRAGMA journal_mode = WAL;" CONNECTION_SQL, NULL, NULL, NULL));
    must_sql(sqlite3_wal_autocheckpoint(db, CHECKPOINT_PAGES));
    return db;
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *format, const char *table)
{
    sqlite3_stmt *statement = NULL;
    char *sql = sqlite3_mprintf(format, table);
    must_sql(sqlite3_prepare_v2(db, sql, -1, &statement, NULL));
    sqlite3_free(sql);
    return statement;
}

/* About 1 KB, with a random id. */
static void render_record(int64_t number, struct buffer *out)
{
    uint64_t random = hash_bytes((const char *)&number, sizeof number);
    int64_t start_ms = time(NULL) * SECOND_MS;
    buffer_clear(out);
    buffer_printf(
        out,
        "{\"namespace\":\"tenant-%d\",\"name\":\"action-%d\",\"activationId\":\"%016" PRIx64
        "%016" PRIx64 "\",\"subject\":\"tester\",\"version\":\"0.0.1\",\"publish\":false,"
        "\"start\":%" PRId64 ",\"end\":%" PRId64 ",\"duration\":40,\"annotations\":["
        "{\"key\":\"waitTime\",\"value\":12},{\"key\":\"kind\",\"value\":\"nodejs:20\"},"
        "{\"key\":\"timeout\",\"value\":false},{\"key\":\"limits\",\"value\":"
        "{\"concurrency\":1,\"logs\":10,\"memory\":256,\"timeout\":60000}}],"
        "\"response\":{\"statusCode\":0,\"result\":{\"body\":\"%0200d\"}},"
        "\"logs\":[\"%0120d\",\"%0120d\",\"%0120d\"]}",
        (int)(number % NAMESPACES), (int)(random % ACTIONS), random, (uint64_t)number, start_ms,
        start_ms + 40, 0, 1, 2, 3);
}

static void on_row(void *user, int change, const char *db, const char *table, sqlite3_int64 row)
{
    (void)user, (void)db, (void)row;
    if (recording && change == SQLITE_INSERT) {
        pending.rows[strcmp(table, tables[TIER_VIEW]) == 0 ? TIER_VIEW : TIER_PRIMARY]++;
    }
}

static int on_commit(void *user)
{
    (void)user;
    if (pending.rows[TIER_PRIMARY] + pending.rows[TIER_VIEW] > 0) {
        recording->commits[recording->commit_count++] = pending;
        pending = (struct commit){0};
    }
    return 0;
}

/* SQLite runs this for each new connection. */
static int watch_commits(sqlite3 *db, char **message, const sqlite3_api_routines *api)
{
    (void)message, (void)api;
    sqlite3_update_hook(db, on_row, NULL);
    sqlite3_commit_hook(db, on_commit, NULL);
    return SQLITE_OK;
}

static void on_put(actstore_status status, actstore_result *result, actstore_error *error,
                   void *user)
{
    (void)user;
    must(status, &error);
    actstore_result_free(result);
    sem_post(&window);
}

static void put_through_library(struct run *run)
{
    must_sql(sqlite3_auto_extension((void (*)(void))watch_commits));
    actstore_store *store = open_bench_store();
    struct buffer json = {0};
    actstore_error *error = NULL;
    sem_init(&window, 0, IN_FLIGHT);
    recording = run;
    add_clocks(&run->puts, -1);
    for (int64_t i = 0; i < run->records; i++) {
        render_record(i, &json);
        sem_wait(&window);
        must(actstore_put_async(store, json.data, json.length, 0, on_put, NULL, NULL, &error),
             &error);
    }
    for (int i = 0; i < IN_FLIGHT; i++) {
        sem_wait(&window);
    }
    add_clocks(&run->puts, 1);
    actstore_close(store);
    buffer_free(&json);
}

/* Returns the next `count` rows, column by column. */
static sqlite3_value **read_rows(sqlite3_stmt *select, int count)
{
    sqlite3_value **values = calloc((size_t)count * COLUMNS + 1, sizeof *values);
    for (int i = 0; i < count * COLUMNS; i++) {
        if (!values || (i % COLUMNS == 0 && sqlite3_step(select) != SQLITE_ROW)) {
            errx(1, "cannot read the store's rows back");
        }
        values[i] = sqlite3_value_dup(sqlite3_column_value(select, i % COLUMNS));
    }
    return values;
}

/* Only the writing is timed. */
static void repeat_commit(struct commit commit, sqlite3_stmt *selects[TIER_COUNT],
                          sqlite3_stmt *inserts[TIER_COUNT], struct timing *timing)
{
    sqlite3 *db = sqlite3_db_handle(inserts[0]);
    sqlite3_value **values[TIER_COUNT] = {read_rows(selects[0], commit.rows[0]),
                                          read_rows(selects[1], commit.rows[1])};
    add_clocks(timing, -1);
    must_sql(sqlite3_exec(db, "BEGIN IMMEDIATE", NULL, NULL, NULL));
    for (int tier = 0; tier < TIER_COUNT; tier++) {
        for (int i = 0; i < commit.rows[tier] * COLUMNS; i++) {
            must_sql(sqlite3_bind_value(inserts[tier], i % COLUMNS + 1, values[tier][i]));
            if (i % COLUMNS == COLUMNS - 1) {
                must_sql(sqlite3_step(inserts[tier]));
                sqlite3_reset(inserts[tier]);
            }
        }
    }
    must_sql(sqlite3_exec(db, "COMMIT", NULL, NULL, NULL));
    add_clocks(timing, 1);
    for (int tier = 0; tier < TIER_COUNT; tier++) {
        for (int i = 0; i < commit.rows[tier] * COLUMNS; i++) {
            sqlite3_value_free(values[tier][i]);
        }
        free(values[tier]);
    }
}

static void put_bare(struct run *run)
{
    sqlite3 *from = open_bare(STORE_PATH);
    sqlite3 *to = open_bare(BARE_PATH);
    must_sql(sqlite3_exec(to, schema_sql, NULL, NULL, NULL));
    sqlite3_stmt *selects[TIER_COUNT];
    sqlite3_stmt *inserts[TIER_COUNT];
    for (int i = 0; i < TIER_COUNT; i++) {
        selects[i] = prepare(from, "SELECT * FROM %s ORDER BY sequence", tables[i]);
        inserts[i] = prepare(to, "INSERT INTO %s VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", tables[i]);
    }
    for (int64_t i = 0; i < run->commit_count; i++) {
        repeat_commit(run->commits[i], selects, inserts, &run->bare_puts);
    }
    for (int i = 0; i < TIER_COUNT; i++) {
        sqlite3_finalize(selects[i]);
        sqlite3_finalize(inserts[i]);
    }
    sqlite3_close(from);
    sqlite3_close(to);
    unlink(BARE_PATH);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double values[LISTS])
{
    qsort(values, LISTS, sizeof *values, compare_doubles);
    return values[LISTS / 2];
}

/* One way of listing, and how long each of its lists took. */
struct lister {
    uint64_t (*list)(void *source, const char *ns); /* returns how many records it got */
    void *source;
    int count;
    double wall_ms[LISTS];
    double cpu_ms[LISTS];
};

static void list_every_namespace(struct lister *lister)
{
    for (int i = 0; i < NAMESPACES; i++) {
        char ns[32];
        snprintf(ns, sizeof ns, "tenant-%d", i);
        struct timing timing = {0};
        add_clocks(&timing, -1);
        if (lister->list(lister->source, ns) != PAGE) {
            errx(1, "a list of %s came back short", ns);
        }
        add_clocks(&timing, 1);
        lister->wall_ms[lister->count] = timing.wall_ms;
        lister->cpu_ms[lister->count++] = timing.cpu_ms;
    }
}

static struct timing medians(struct lister *lister)
{
    return (struct timing){median(lister->wall_ms), median(lister->cpu_ms)};
}

static uint64_t list_page(actstore_store *store, const char *ns, const char *docs)
{
    actstore_query *query = NULL;
    actstore_result *result = NULL;
    actstore_error *error = NULL;
    must(actstore_query_new(ns, &query, &error), &error);
    must(actstore_query_set(query, "limit", "0", &error), &error);
    must(actstore_query_set(query, "docs", docs, &error), &error);
    must(actstore_list(store, query, &result, &error), &error);
    uint64_t count = actstore_result_count(result);
    actstore_result_free(result);
    actstore_query_free(query);
    return count;
}

static uint64_t list_full(void *store, const char *ns)
{
    return list_page(store, ns, "true");
}

static uint64_t list_summaries(void *store, const char *ns)
{
    return list_page(store, ns, "false");
}

static void list_for_memory(struct run *run)
{
    (void)run;
    struct lister full = {.list = list_full, .source = open_bench_store()};
    list_every_namespace(&full);
    actstore_close(full.source);
}

static uint64_t select_page(void *select, const char *ns)
{
    static struct buffer page;
    buffer_clear(&page);
    uint64_t count = 0;
    must_sql(sqlite3_bind_text(select, 1, ns, -1, SQLITE_STATIC));
    for (; count < PAGE && sqlite3_step(select) == SQLITE_ROW; count++) {
        const void *body = sqlite3_column_blob(select, 0);
        buffer_append(&page, body, (size_t)sqlite3_column_bytes(select, 0));
    }
    sqlite3_reset(select);
    return count;
}

/* The three take turns, so that a change in the machine's speed affects them alike. */
static void time_lists(struct run *run)
{
    sqlite3 *db = open_bare(STORE_PATH);
    sqlite3_stmt *select = prepare(db,
                                   "SELECT body FROM %s WHERE part = ? AND status IS NOT NULL "
                                   "ORDER BY start_ms DESC, id DESC",
                                   "view_rows");
    actstore_store *store = open_bench_store();
    struct lister full = {.list = list_full, .source = store};
    struct lister summaries = {.list = list_summaries, .source = store};
    struct lister bare = {.list = select_page, .source = select};
    while (bare.count < LISTS) {
        list_every_namespace(&full);
        list_every_namespace(&summaries);
        list_every_namespace(&bare);
    }
    run->full_list = medians(&full);
    run->summary_list = medians(&summaries);
    run->bare_list = medians(&bare);
    actstore_close(store);
    sqlite3_finalize(select);
    sqlite3_close(db);
}

static void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        err(1, "mmap");
    }
    return memory;
}

/* Returns the phase's peak resident memory in MB. */
static double in_child(void (*phase)(struct run *), struct run *run)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        phase(run);
        _exit(0);
    }
    int status = -1;
    struct rusage usage = {0};
    if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0) {
        errx(1, "a phase failed");
    }
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

static double per_second(const struct run *run, struct timing timing)
{
    return (double)run->records * 1e3 / timing.wall_ms;
}

static void print_ratio(const char *what, struct timing a, struct timing b)
{
    printf("  %-32s %5.2f  (by CPU time %.2f)\n", what, a.wall_ms / b.wall_ms, a.cpu_ms / b.cpu_ms);
}

static void measure(struct run *run, bool against_bare_puts)
{
    /* Each commit has a row; the store's own few are the reason for the spare room. */
    run->commits = shared_memory((size_t)run->records * 2 * TIER_COUNT * sizeof *run->commits);
    run->put_peak_mb = in_child(put_through_library, run);
    struct stat file = {0};
    stat(STORE_PATH, &file);
    printf("%" PRId64 " records, a file of %.0f MB\n", run->records, (double)file.st_size / 1e6);
    printf("  put: %.0f/s, %.0f us of CPU each, %" PRId64 " rows a commit, peak %.1f MB\n",
           per_second(run, run->puts), run->puts.cpu_ms * 1e3 / (double)run->records,
           TIER_COUNT * run->records / run->commit_count, run->put_peak_mb);
    if (against_bare_puts) {
        in_child(put_bare, run);
        printf("  bare loop: %.0f/s\n", per_second(run, run->bare_puts));
        print_ratio("put throughput / bare loop", run->bare_puts, run->puts);
    }
    run->list_peak_mb = in_child(list_for_memory, run);
    in_child(time_lists, run);
    printf("  newest %d: %.3f ms in full, %.3f ms as summaries, peak %.1f MB; bare query %.3f ms\n",
           PAGE, run->full_list.wall_ms, run->summary_list.wall_ms, run->list_peak_mb,
           run->bare_list.wall_ms);
    print_ratio("full list / bare query", run->full_list, run->bare_list);
    print_ratio("summary list / bare query", run->summary_list, run->bare_list);
    unlink(STORE_PATH);
}

/* ---- Slow reads ---- */

enum {
    LARGE_BYTES = 1000000,
    HOGS = 50,
    SAMPLES = 3000,
    SAMPLING_MS = 5000
};

/* A request that one namespace repeats on several connections. */
struct slow_request {
    const char *title;
    const char *ns;
    int connections;
    bool counts;
    const char *key, *value;
};

static const struct slow_request slow_requests[] = {
    {"nothing", NULL, 0, false, NULL, NULL},
    {"a count", "many", HOGS, true, "skip", "0"},
    {"skip=100000", "many", HOGS, false, "skip", "100000"},
    {"a filter without matches", "many", HOGS, false, "status", "application error"},
    {"200 summaries of 1 MB", "large", HOGS, false, "docs", "false"},
    {"200 records of 1 MB", "large", 4, false, "docs", "true"},
};

struct hog {
    actstore_store *store;
    actstore_query *query;
    bool counts;
};

static const struct slow_request *slow_request; /* of the phase that is about to run */
static _Atomic bool hogs_stop;
static _Atomic int hog_answers;

static void put_activation(actstore_store *store, const char *ns, uint64_t number, size_t log_bytes)
{
    static struct buffer json;
    char path[NSPATH_SIZE];
    snprintf(path, sizeof path, "%s/action", ns);
    buffer_clear(&json);
    activation_render((struct activation){.ns = ns,
                                          .path = path,
                                          .number = number,
                                          .start_ms = time(NULL) * SECOND_MS,
                                          .log_bytes = log_bytes},
                      &json);
    actstore_error *error = NULL;
    sem_wait(&window);
    must(actstore_put_async(store, json.data, json.length, 0, on_put, NULL, NULL, &error), &error);
}

static void fill_for_slow_reads(struct run *run)
{
    actstore_store *store = open_bench_store();
    sem_init(&window, 0, IN_FLIGHT);
    for (uint64_t i = 0; i < (uint64_t)run->records; i++) {
        put_activation(store, "many", i, 0);
    }
    for (uint64_t i = 0; i < PAGE; i++) {
        put_activation(store, "small", i, 500);
        put_activation(store, "large", i, LARGE_BYTES);
    }
    for (int i = 0; i < IN_FLIGHT; i++) {
        sem_wait(&window);
    }
    actstore_close(store);
}

static void hog_ask(struct hog *hog);

static void on_hog_answered(actstore_status status, actstore_result *result, actstore_error *error,
                            void *user)
{
    actstore_result_free(result);
    if (hogs_stop) {
        actstore_error_free(error);
        return;
    }
    must(status, &error);
    hog_answers++;
    hog_ask(user);
}

static void hog_ask(struct hog *hog)
{
    (hog->counts ? actstore_count_async : actstore_list_async)(hog->store, hog->query,
                                                               on_hog_answered, hog, NULL, NULL);
}

/* Each has a `since` of its own, since identical questions would share one read. */
static void hog_start(struct hog *hog, actstore_store *store, int number)
{
    *hog = (struct hog){.store = store, .counts = slow_request->counts};
    char since[32];
    snprintf(since, sizeof since, "%" PRId64, INT64_C(1600000000000) + number);
    actstore_error *error = NULL;
    must(actstore_query_new(slow_request->ns, &hog->query, &error), &error);
    must(actstore_query_set(hog->query, "since", since, &error), &error);
    must(actstore_query_set(hog->query, "limit", "0", &error), &error);
    must(actstore_query_set(hog->query, slow_request->key, slow_request->value, &error), &error);
    hog_ask(hog);
}

/* Lists another namespace about once a millisecond. */
static void list_beside_hogs(struct run *run)
{
    (void)run;
    static struct hog hogs[HOGS];
    static double waits_ms[SAMPLES];
    actstore_store *store = open_bench_store();
    list_summaries(store, "small");
    for (int i = 0; i < slow_request->connections; i++) {
        hog_start(&hogs[i], store, i);
    }
    size_t count = 0;
    double began_ms = clock_ms(CLOCK_MONOTONIC);
    double now_ms = began_ms;
    while (count < SAMPLES && now_ms - began_ms < SAMPLING_MS) {
        usleep(1000);
        double asked_ms = clock_ms(CLOCK_MONOTONIC);
        list_summaries(store, "small");
        now_ms = clock_ms(CLOCK_MONOTONIC);
        waits_ms[count++] = now_ms - asked_ms;
    }
    hogs_stop = true;
    actstore_close(store);
    qsort(waits_ms, count, sizeof *waits_ms, compare_doubles);
    printf("  beside %2d x %-26s p50 %8.2f ms, p99 %8.2f ms; %6.1f slow answers/s\n",
           slow_request->connections, slow_request->title, waits_ms[count / 2],
           waits_ms[count * 99 / 100], hog_answers * 1e3 / (now_ms - began_ms));
    fflush(stdout);
}

static void time_summaries(struct run *run, const char *ns)
{
    enum {
        REPEATS = 21
    };
    actstore_store *store = open_bench_store();
    double cpu_ms[REPEATS];
    for (int i = 0; i < REPEATS; i++) {
        struct timing timing = {0};
        add_clocks(&timing, -1);
        list_summaries(store, ns);
        add_clocks(&timing, 1);
        cpu_ms[i] = timing.cpu_ms;
    }
    qsort(cpu_ms, REPEATS, sizeof *cpu_ms, compare_doubles);
    run->summary_list.cpu_ms = cpu_ms[REPEATS / 2];
    actstore_close(store);
}

static void time_small_summaries(struct run *run)
{
    time_summaries(run, "small");
}

static void time_large_summaries(struct run *run)
{
    time_summaries(run, "large");
}

static void measure_slow_reads(struct run *run)
{
    in_child(fill_for_slow_reads, run);
    double peak_mb = in_child(time_small_summaries, run);
    printf("%d summaries of 1 KB records: %.2f ms of CPU, peak %.1f MB\n", PAGE,
           run->summary_list.cpu_ms, peak_mb);
    peak_mb = in_child(time_large_summaries, run);
    printf("%d summaries of 1 MB records: %.2f ms of CPU, peak %.1f MB\n", PAGE,
           run->summary_list.cpu_ms, peak_mb);
    printf("a list of %d small summaries, while a namespace of %" PRId64 " records loops:\n", PAGE,
           run->records);
    for (size_t i = 0; i < COUNT_OF(slow_requests); i++) {
        slow_request = &slow_requests[i];
        in_child(list_beside_hogs, run);
    }
    unlink(STORE_PATH);
}

int main(int argc, char **argv)
{
    struct run *runs = shared_memory(2 * sizeof *runs);
    bool slow = argc == 3 && strcmp(argv[1], "--slow") == 0;
    argc -= slow;
    argv += slow;
    bool usable = argc == 2 || argc == 3;
    for (int i = 1; usable && i < argc; i++) {
        usable = parse_count(span_of(argv[i]), &runs[i - 1].records) &&
                 runs[i - 1].records >= NAMESPACES * PAGE;
    }
    if (!usable) {
        errx(2,
             "usage: bench_embedded RECORDS [MORE_RECORDS], or --slow RECORDS; each at least %d. "
             "It works in a "
             "new folder under the current one.",
             NAMESPACES * PAGE);
    }
    char folder[] = "bench-embedded-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) {
        err(1, "%s", folder);
    }
    if (slow) {
        measure_slow_reads(&runs[0]);
    } else {
        measure(&runs[0], true);
    }
    if (argc == 3) {
        measure(&runs[1], false);
        printf("larger / smaller\n");
        print_ratio("full list", runs[1].full_list, runs[0].full_list);
        printf("  peak memory: %.2f for lists, %.2f for puts\n",
               runs[1].list_peak_mb / runs[0].list_peak_mb,
               runs[1].put_peak_mb / runs[0].put_peak_mb);
    }
    return chdir("..") != 0 || rmdir(folder) != 0;
}
