/* Reading in bulk costs a fraction of reading by key. So the view is first reduced to fingerprints,
 * the primary is held against those, and only what does not match is looked at by key.
 *
 * Readers trust the view for records that start recently. Through coverage/quiet_since.h they also
 * trust it for records that were written recently, whenever those started, and they may then see
 * any copy at all. So both sets of records are compared, and every copy. */
#include "mux/repair.h"

#include "backend/scan.h"
#include "io/coroutine.h"
#include "mux/view_reader.h"

#include <stdio.h>
#include <stdlib.h>

/* A namespace that cannot exist, and so is never paused or behind. */
#define ANY_NAMESPACE "|"

#define CHECK_EXAMPLES 20

enum pass {
    PASS_FINGERPRINT_VIEW,
    PASS_STARTED_RECENTLY,
    PASS_WRITTEN_RECENTLY,
    PASS_FIND_EXTRAS,
    PASS_COUNT
};

struct fingerprint {
    uint64_t key;
    uint64_t content; /* 0 once the primary has accounted for the key */
};

struct checking {
    struct coroutine co;
    struct mux *mux;
    struct mux_check *request;
    enum pass pass;
    struct scan scan;
    struct buffer fingerprints; /* an array, sorted by key after the first pass */
    size_t unmatched;
    uint64_t mismatches;
    struct buffer scratch;

    struct job step_job;
    struct call update;
    struct view_reader reader;
    struct mux_repair repair;
};

static struct call step_call(struct checking *self)
{
    self->step_job = job_child(self->co.job, self->mux->runtime->settings->timeout_ms);
    return co_call_in(&self->co, &self->step_job);
}

/* A local view has a change only after a round. `since_tick` is when that round must have begun. */
static void load(struct checking *self, const char *ns, int64_t since_tick)
{
    const struct local_view *local = self->mux->local;
    ns_release(self->reader.cache);
    self->reader = (struct view_reader){
        .cache = ns_hold(self->mux, ns),
        .insists = true,
        .wants_round = local && (local->round_tick < since_tick ||
                                 local->rounds_finished < local->rounds_begun)};
    if (self->reader.cache) {
        view_reader_load(&self->reader, step_call(self));
    } else {
        self->reader.call = step_call(self);
        call_finish(&self->reader.call, error_no_memory());
    }
}

static bool reads_primary(const struct checking *self)
{
    return self->pass == PASS_STARTED_RECENTLY || self->pass == PASS_WRITTEN_RECENTLY;
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t left = ((const struct fingerprint *)a)->key;
    uint64_t right = ((const struct fingerprint *)b)->key;
    return (left > right) - (left < right);
}

/* False if the pass has nothing to do. */
static bool begin_pass(struct checking *self)
{
    struct mux *mux = self->mux;
    scan_free(&self->scan);
    self->scan = (struct scan){.tier = reads_primary(self) ? mux->primary : mux_read_view(mux),
                               .query = query_all(NULL),
                               .generation = mux_facts(mux).policy.generation};
    /* Copies live a margin longer than readers rely on them, and need their records matched too. */
    int64_t since_ms = max_i64(self->request->since_ms - mux_facts(mux).timing.margin_ms, 0);
    if (self->pass == PASS_STARTED_RECENTLY) {
        self->scan.query.since_ms = since_ms;
        self->unmatched = self->fingerprints.length / sizeof(struct fingerprint);
        if (self->unmatched) {
            qsort(self->fingerprints.data, self->unmatched, sizeof(struct fingerprint),
                  compare_keys);
        }
    } else if (self->pass == PASS_WRITTEN_RECENTLY) {
        self->scan.query.upto_ms = since_ms - 1;
        self->scan.query.arrived_from_ms =
            max_i64(self->request->written_ms - mux_facts(mux).timing.margin_ms, 0);
    }
    return self->pass != PASS_FIND_EXTRAS || self->unmatched > 0;
}

static struct fingerprint fingerprint_of(struct checking *self, const struct record *record)
{
    char key[NAME_SIZE + ACTIVATION_ID_SIZE];
    snprintf(key, sizeof key, "%s/%s", record->ns, record->id);
    self->scratch.length = 0;
    record_render(record, FORM_STORED, &self->scratch);
    return (struct fingerprint){hash_bytes(key, strlen(key)),
                                hash_bytes(self->scratch.data, self->scratch.length) | 1};
}

/* Crosses off the view's copies under this key, and says whether the row needs a closer look. */
static bool is_suspect(struct checking *self, const struct record *record)
{
    struct fingerprint own = fingerprint_of(self, record);
    struct fingerprint *all = (void *)self->fingerprints.data;
    size_t count = self->fingerprints.length / sizeof own;
    struct fingerprint *copy = count ? bsearch(&own, all, count, sizeof own, compare_keys) : NULL;
    bool suspect = reads_primary(self) && !copy;
    while (copy && copy > all && copy[-1].key == own.key) {
        copy--;
    }
    for (; copy && copy < all + count && copy->key == own.key; copy++) {
        suspect |= reads_primary(self) ? copy->content != own.content : copy->content != 0;
        self->unmatched -= copy->content != 0;
        copy->content = 0;
    }
    return suspect;
}

static bool is_past_watermark(const struct coverage *coverage, const struct row *row)
{
    return coverage->watermark_ms && row->written_ms >= coverage->watermark_ms;
}

/* Whether readers rely on the view for this row, by the last coverage of its namespace. */
static bool is_relied_on(const struct checking *self, const struct row *row)
{
    const struct coverage *coverage = &self->reader.coverage;
    bool in_reach =
        row->key.start_ms >= coverage->starts_from_ms ||
        row->written_ms >= coverage->writes_from_ms - mux_facts(self->mux).timing.lag_ms;
    return coverage->trusted && !is_past_watermark(coverage, row) &&
           row->written_ms > coverage->expired_ms &&
           (reads_primary(self) ? in_reach : row->written_ms >= coverage->exact_from_ms);
}

/* A record that has only grown too old since the check began counts as none of these. */
static void count_suspect(struct checking *self, const struct row *row)
{
    const struct coverage *coverage = &self->reader.coverage;
    const struct ns_state *state = &self->reader.cache->state;
    struct mux_check *report = self->request;
    if (!reads_primary(self)) {
        return;
    }
    if (is_relied_on(self, row)) {
        report->records++;
    } else if (state->paused || row->written_ms < state->writes_from_ms) {
        report->paused++;
    } else if (!coverage->trusted || is_past_watermark(coverage, row)) {
        report->too_new++;
    }
}

static void report_mismatch(struct checking *self)
{
    static const char *const names[MISMATCH_COUNT] = {"", "missing", "different", "extra"};
    const struct mux_repair *repair = &self->repair;
    struct buffer *examples = &self->request->examples;
    if (repair->mismatch == MISMATCH_MISSING && !reads_primary(self)) {
        return; /* the copy that was under suspicion has expired since */
    }
    self->request->mismatches[repair->mismatch]++;
    if (repair->mismatch != MISMATCH_NONE && self->mismatches++ < CHECK_EXAMPLES) {
        buffer_printf(examples, "%s{\"namespace\":", examples->length ? "," : "");
        buffer_append_quoted(examples, span_of(repair->ns));
        buffer_printf(examples, ",\"activationId\":\"%s\",\"flaw\":\"%s\"}", repair->id,
                      names[repair->mismatch]);
    }
}

/* A put or delete may be between its two writes, and a replica may trail. */
static int64_t settles_tick(const struct checking *self)
{
    return self->scan.read_tick + mux_facts(self->mux).timing.lag_ms + SECOND_MS / 4;
}

/* A walk cannot go on in a file that any process has emptied or replaced since. */
static actstore_error *explain_scan(const struct checking *self, actstore_error *error)
{
    if (!self->mux->local || reads_primary(self) || !error_is(error, ACTSTORE_INVALID)) {
        return error;
    }
    actstore_error_free(error);
    return error_new(ACTSTORE_UNAVAILABLE,
                     "the local view started over while it was being checked; check it again");
}

static actstore_error *check(struct coroutine *co, actstore_error *error)
{
    struct checking *self = (struct checking *)co;
    struct mux_check *report = self->request;
    const struct coverage *coverage = &self->reader.coverage;
    const struct row *row = self->scan.row;

    CO_BEGIN(co);
    if (self->mux->local) {
        self->update = co_call(co);
        CO_TRY(co, mux_update_local_view(self->mux, &self->update));
    }
    CO_TRY(co, load(self, ANY_NAMESPACE, -FOREVER_MS));
    report->trusted = coverage->trusted;
    report->reason = coverage->reason;
    if (!report->trusted) {
        return NULL;
    }
    report->since_ms = max_i64(coverage->starts_from_ms, 0);
    report->written_ms = max_i64(coverage->writes_from_ms - mux_facts(self->mux).timing.lag_ms, 0);

    for (; self->pass < PASS_COUNT && begin_pass(self); self->pass++) {
        for (;;) {
            CO_AWAIT(co, scan_next(&self->scan, co_call(co)));
            if (error) {
                return explain_scan(self, error);
            }
            if (!row) {
                break;
            }
            if (self->pass == PASS_FINGERPRINT_VIEW) {
                struct fingerprint own = fingerprint_of(self, row->record);
                buffer_append(&self->fingerprints, &own, sizeof own);
                continue;
            }
            if (!is_suspect(self, row->record)) {
                report->records += reads_primary(self);
                continue;
            }
            CO_TRY(co, load(self, row->record->ns, -FOREVER_MS));
            if (is_relied_on(self, row)) {
                CO_TRY(co, co_sleep(co, max_i64(settles_tick(self) - runtime_tick(co->job->runtime),
                                                0)));
                CO_TRY(co, load(self, row->record->ns, settles_tick(self)));
            }
            count_suspect(self, row);
            if (!is_relied_on(self, row)) {
                continue;
            }
            self->repair = (struct mux_repair){.call = step_call(self),
                                               .ns = row->record->ns,
                                               .id = row->record->id,
                                               .in_local_view = self->mux->local != NULL,
                                               .repair = report->repair && !self->mux->local};
            CO_AWAIT(co, mux_repair(self->mux, &self->repair));
            if (error) {
                return error_context(error, "checking %s/%s", self->repair.ns, self->repair.id);
            }
            report_mismatch(self);
        }
        if (self->scratch.failed || self->fingerprints.failed || report->examples.failed) {
            return error_no_memory();
        }
    }
    if (report->records + self->mismatches == 0 && report->since_ms > coverage->now_ms) {
        /* The view has only just begun, so finding nothing shows nothing. */
        report->trusted = false;
        report->reason = REASON_BEFORE_VIEW;
    }
    if (self->mux->local && report->repair && self->mismatches > 0) {
        /* It is a cache, and filling it anew cannot race with the feed. */
        self->mux->local->doomed_generation = self->mux->local->state.generation;
        self->update = co_call(co);
        CO_TRY(co, mux_update_local_view(self->mux, &self->update));
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct checking *self = (struct checking *)co;
    ns_release(self->reader.cache);
    scan_free(&self->scan);
    buffer_free(&self->fingerprints);
    buffer_free(&self->scratch);
}

void mux_check(struct mux *mux, struct mux_check *request)
{
    struct checking *self = co_new(sizeof *self, &request->call, check, clean_up);
    if (self) {
        self->mux = mux;
        self->request = request;
        co_run(&self->co);
    }
}
