/* A local view's file on its own, fed with made-up changes: what a record costs as the file grows,
 * and for how long the loop is held up. bench/local_view.py measures whole processes. */
#include "support/embedded.h"
#include "support/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum {
    NAMESPACES = 1000,
    ACTIONS = 5,
    PER_S = 10000,
    BATCH = PER_S / 4,
    LOG_BYTES = 720
};

static struct embedded rig;
static int64_t clock_ms = EMBEDDED_EPOCH_MS;
static double longest_cpu_ms;

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int64_t now_ms(struct tier *tier)
{
    (void)tier;
    return clock_ms;
}

static enum ingest_action edit(struct tier_ingest *ingest, struct span stored, struct buffer *next)
{
    (void)stored;
    buffer_append_text(next, "{}");
    return ingest->changes ? INGEST_APPLY : INGEST_CLEAR;
}

static int64_t expires_ms(struct tier_ingest *ingest, const struct row *row)
{
    (void)ingest;
    return row->written_ms + HOUR_MS;
}

/* Returns the CPU time that it took. */
static double ingest(struct tier *view, const struct rows *changes, int64_t max_bytes)
{
    struct ending ending;
    rig.job = job_new(&rig.runtime, HOUR_MS);
    struct tier_ingest request = {.call = embedded_call(&rig, &ending),
                                  .doc_id = "|local",
                                  .edit = edit,
                                  .changes = changes,
                                  .expires_ms = expires_ms,
                                  .max_bytes = max_bytes,
                                  .margin_ms = MINUTE_MS};
    double began_ms = cpu_ms();
    view->ops->ingest(view, &request);
    while (!ending.done) {
        double turn_ms = cpu_ms();
        loop_turn(rig.runtime.loop, FOREVER_MS);
        turn_ms = cpu_ms() - turn_ms;
        longest_cpu_ms = turn_ms > longest_cpu_ms ? turn_ms : longest_cpu_ms;
    }
    assert_ok(ending.error);
    return cpu_ms() - began_ms;
}

static struct row made_up_change(void)
{
    char ns[32];
    char path[64];
    snprintf(ns, sizeof ns, "tenant%04" PRIu64, runtime_random(&rig.runtime) % NAMESPACES);
    snprintf(path, sizeof path, "%s/action%" PRIu64, ns, runtime_random(&rig.runtime) % ACTIONS);
    struct buffer text = {0};
    activation_render((struct activation){.ns = ns,
                                          .path = path,
                                          .number = runtime_random(&rig.runtime),
                                          .start_ms = clock_ms,
                                          .log_bytes = LOG_BYTES},
                      &text);
    struct row row = {.key.start_ms = clock_ms,
                      .written_ms = clock_ms / SECOND_MS * SECOND_MS,
                      .record = sample_import(buffer_span(&text))};
    memcpy(row.key.id, row.record->id, sizeof row.key.id);
    buffer_free(&text);
    return row;
}

static void feed(struct tier *view, const char *label, int64_t records, int64_t max_bytes)
{
    double used_ms = longest_cpu_ms = 0;
    for (int64_t done = 0; done < records; done += BATCH) {
        struct rows changes = {0};
        while (changes.count < BATCH) {
            assert_ok(rows_add(&changes, made_up_change()));
        }
        used_ms += ingest(view, &changes, max_bytes);
        rows_free(&changes);
        clock_ms += BATCH * SECOND_MS / PER_S;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%-24s %3.0f us a record, longest turn %3.0f ms, file %4" PRId64 " MB, peak %ld MB\n",
           label, used_ms * 1e3 / (double)records, longest_cpu_ms, file_size("view.db") / 1000000,
           usage.ru_maxrss * 1024 / 1000000);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int64_t records = argc == 2 ? strtoll(argv[1], NULL, 10) : 0;
    if (records < INT64_C(10) * BATCH) {
        fprintf(stderr, "usage: bench_local_file RECORDS, at least %d. Times are CPU times.\n",
                10 * BATCH);
        return 2;
    }
    void *folder = NULL;
    struct loop *loop = NULL;
    struct tier *view = NULL;
    struct tier primary = {.ops = &(struct tier_ops){.now_ms = now_ms}};
    enter_scratch_folder(&folder);
    assert_ok(loop_new(&loop));
    assert_ok(embedded_open_on(&rig, ":memory:", loop));
    rig.settings.view_connection = "view.db";
    assert_ok(sqlite_local_view_open(&rig.runtime, &primary, &view));

    feed(view, "the first tenth:", records / 10, FOREVER_MS);
    feed(view, "the next eight tenths:", records / 10 * 8, FOREVER_MS);
    feed(view, "the last tenth:", records / 10, FOREVER_MS);
    int64_t full_bytes = file_size("view.db") / 15 * 16;
    feed(view, "a tenth more, evicting:", records / 10, full_bytes);
    int64_t began_tick = loop_tick(loop);
    double used_ms = ingest(view, NULL, full_bytes);
    printf("clearing: %.0f ms, and %" PRId64 " ms of wall time\n", used_ms,
           loop_tick(loop) - began_tick);

    view->store.ops->close(&view->store);
    embedded_close(&rig);
    return leave_scratch_folder(&folder);
}
