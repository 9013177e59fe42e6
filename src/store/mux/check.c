/* Reading in bulk costs a fraction of reading by key. So the view is first reduced to fingerprints,
 * the primary is held against those, and only what does not match is looked at by key. */
#include "store/mux/check.h"

#include "store/mux/assess.h"
#include "store/scan.h"

#include <stdio.h>
#include <stdlib.h>

/* A namespace that cannot exist, and so is never paused or behind. */
#define ANY_NAMESPACE "|"

enum pass {
    PASS_FINGERPRINT_VIEW,
    PASS_MATCH_PRIMARY,
    PASS_FIND_EXTRAS
};

struct fingerprint {
    uint64_t key;
    uint64_t content; /* 0 once the primary has accounted for the key */
};

struct checking {
    struct mux *mux;
    struct mux_check *request;
    enum pass pass;
    struct scan scan;
    struct buffer fingerprints; /* an array, sorted by key after the first pass */
    size_t unmatched;
    uint64_t flaws;
    struct buffer scratch;

    struct job step_job;
    struct mux_assess assess;
    struct mux_mend mend;
    struct call rest;
};

static void next_row(struct checking *checking);

static void finish(struct checking *checking, actstore_error *error)
{
    scan_free(&checking->scan);
    buffer_free(&checking->fingerprints);
    buffer_free(&checking->scratch);
    call_finish(&checking->request->call, error);
    free(checking);
}

static struct call step(struct checking *checking, void (*done)(struct call *, actstore_error *))
{
    checking->step_job =
        job_child(checking->request->call.job, checking->mux->runtime->settings->timeout_ms);
    return call_new(&checking->step_job, done, checking);
}

static void assess(struct checking *checking, const char *ns,
                   void (*done)(struct call *, actstore_error *))
{
    checking->assess = (struct mux_assess){
        .call = step(checking, done), .tenant = tenant_hold(checking->mux, ns), .insist = true};
    if (checking->assess.tenant) {
        mux_assess(&checking->assess);
    } else {
        call_finish(&checking->assess.call, error_no_memory());
    }
}

static void on_mended(struct call *call, actstore_error *error)
{
    static const char *const names[FLAW_COUNT] = {"", "missing", "different", "extra"};
    struct checking *checking = call->user;
    const struct mux_mend *mend = &checking->mend;
    struct buffer *examples = &checking->request->examples;
    if (error) {
        finish(checking, error_context(error, "checking %s/%s", mend->ns, mend->id));
        return;
    }
    checking->request->flaws[mend->flaw]++;
    if (mend->flaw != FLAW_NONE && checking->flaws++ < CHECK_EXAMPLES) {
        buffer_printf(examples, "%s{\"namespace\":", examples->length ? "," : "");
        buffer_append_quoted(examples, span_of(mend->ns));
        buffer_printf(examples, ",\"activationId\":\"%s\",\"flaw\":\"%s\"}", mend->id,
                      names[mend->flaw]);
    }
    next_row(checking);
}

static void on_rested(struct call *call, actstore_error *error)
{
    struct checking *checking = call->user;
    if (error) {
        finish(checking, error);
        return;
    }
    const struct record *record = checking->scan.row->record;
    checking->mend = (struct mux_mend){.call = step(checking, on_mended),
                                       .ns = record->ns,
                                       .id = record->id,
                                       .repair = checking->request->repair};
    mux_mend(checking->mux, &checking->mend);
}

static void on_suspect_assessed(struct call *call, actstore_error *error)
{
    struct checking *checking = call->user;
    struct mux *mux = checking->mux;
    const struct coverage *coverage = &checking->assess.coverage;
    const struct row *row = checking->scan.row;
    tenant_release(checking->assess.tenant);
    if (error) {
        finish(checking, error);
    } else if (coverage->distrust != REASON_DIRECT ||
               row->key.start_ms < coverage->starts_from_ms ||
               (coverage->watermark_ms && row->written_ms >= coverage->watermark_ms)) {
        next_row(checking);
    } else {
        /* A put or delete may be between its two writes, and a replica may trail. */
        checking->rest = call_new(checking->request->call.job, on_rested, checking);
        call_sleep(&checking->rest, checking->scan.read_ms + mux->timing.lag_ms + SECOND_MS / 4 -
                                        runtime_now_ms(mux->runtime));
    }
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t left = ((const struct fingerprint *)a)->key;
    uint64_t right = ((const struct fingerprint *)b)->key;
    return (left > right) - (left < right);
}

static struct fingerprint fingerprint_of(struct checking *checking, const struct record *record)
{
    char key[NAME_SIZE + ACTIVATION_ID_SIZE];
    snprintf(key, sizeof key, "%s/%s", record->ns, record->id);
    checking->scratch.length = 0;
    record_render(record, FORM_STORED, &checking->scratch);
    return (struct fingerprint){hash_bytes(key, strlen(key)),
                                hash_bytes(checking->scratch.data, checking->scratch.length) | 1};
}

/* Crosses off the view's copies under this key, and says whether the row needs a closer look. */
static bool is_suspect(struct checking *checking, struct fingerprint own)
{
    struct fingerprint *all = (void *)checking->fingerprints.data;
    size_t count = checking->fingerprints.length / sizeof own;
    struct fingerprint *copy = count ? bsearch(&own, all, count, sizeof own, compare_keys) : NULL;
    bool matching = checking->pass == PASS_MATCH_PRIMARY;
    bool suspect = matching && !copy;
    while (copy && copy > all && copy[-1].key == own.key) {
        copy--;
    }
    for (; copy && copy < all + count && copy->key == own.key; copy++) {
        suspect |= matching ? copy->content != own.content : copy->content != 0;
        checking->unmatched -= copy->content != 0;
        copy->content = 0;
    }
    return suspect;
}

static void begin_pass(struct checking *checking, enum pass pass)
{
    struct mux *mux = checking->mux;
    scan_free(&checking->scan);
    checking->pass = pass;
    checking->scan = (struct scan){.tier = pass == PASS_MATCH_PRIMARY ? mux->primary : mux->view,
                                   .since_ms = checking->request->since_ms};
    next_row(checking);
}

static void end_pass(struct checking *checking)
{
    if (checking->pass == PASS_FINGERPRINT_VIEW) {
        checking->unmatched = checking->fingerprints.length / sizeof(struct fingerprint);
        if (checking->unmatched) {
            qsort(checking->fingerprints.data, checking->unmatched, sizeof(struct fingerprint),
                  compare_keys);
        }
        begin_pass(checking, PASS_MATCH_PRIMARY);
    } else if (checking->pass == PASS_MATCH_PRIMARY && checking->unmatched > 0) {
        begin_pass(checking, PASS_FIND_EXTRAS);
    } else {
        finish(checking, checking->request->examples.failed ? error_no_memory() : NULL);
    }
}

static void on_row(struct call *call, actstore_error *error)
{
    struct checking *checking = call->user;
    if (error) {
        finish(checking, error);
        return;
    }
    if (!checking->scan.row) {
        end_pass(checking);
        return;
    }
    const struct record *record = checking->scan.row->record;
    struct fingerprint own = fingerprint_of(checking, record);
    checking->request->records += checking->pass == PASS_MATCH_PRIMARY;
    if (checking->pass == PASS_FINGERPRINT_VIEW) {
        buffer_append(&checking->fingerprints, &own, sizeof own);
    }
    if (checking->scratch.failed || checking->fingerprints.failed) {
        finish(checking, error_no_memory());
    } else if (checking->pass != PASS_FINGERPRINT_VIEW && is_suspect(checking, own)) {
        assess(checking, record->ns, on_suspect_assessed);
    } else {
        next_row(checking);
    }
}

static void next_row(struct checking *checking)
{
    scan_next(&checking->scan, call_new(checking->request->call.job, on_row, checking));
}

static void on_store_assessed(struct call *call, actstore_error *error)
{
    struct checking *checking = call->user;
    tenant_release(checking->assess.tenant);
    checking->request->distrust = checking->assess.coverage.distrust;
    if (error || checking->request->distrust != REASON_DIRECT) {
        finish(checking, error);
        return;
    }
    checking->request->since_ms = max_i64(checking->assess.coverage.starts_from_ms, 0);
    begin_pass(checking, PASS_FINGERPRINT_VIEW);
}

void mux_check(struct mux *mux, struct mux_check *check)
{
    struct checking *checking = calloc(1, sizeof *checking);
    if (!checking) {
        call_finish(&check->call, error_no_memory());
        return;
    }
    checking->mux = mux;
    checking->request = check;
    assess(checking, ANY_NAMESPACE, on_store_assessed);
}
