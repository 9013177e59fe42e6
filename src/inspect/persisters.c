/* Who is persisting, by the positions that persisters store: in the watermark document, or with an
 * archive. A standby stores nothing, and so does not show. */
#include "inspect/parts.h"

#include "base/timestamp.h"
#include "io/coroutine.h"
#include "persist/sinks/archive/storage.h"
#include "persist/sources/changes/leader_lease.h"
#include "persist/sources/kafka/progress.h"

#include <inttypes.h>

static void write_lag(struct inspection *inspection, int64_t at_ms)
{
    if (at_ms) {
        buffer_printf(&inspection->persisters, ",\"lag_ms\":%" PRId64,
                      max_i64(mux_now_ms(inspection->mux) - at_ms, 0));
    }
}

/* `state` is as sources/changes/feed.c stores it. Returns whether it has a leader. */
static bool add_feed(struct inspection *inspection, const char *sink, struct span state)
{
    struct buffer *out = next_element(&inspection->persisters);
    int64_t now_ms = mux_now_ms(inspection->mux);
    bool active = leader_lease_is_held(state, now_ms);
    buffer_printf(out, "{\"source\":\"changes\",\"sink\":\"%s\",\"active\":%s", sink,
                  active ? "true" : "false");
    struct span process = json_member(state, "process");
    if (json_begins(process, '"')) {
        buffer_append_text(out, ",\"process\":");
        buffer_append_span(out, process);
    }
    write_lag(inspection, doc_number(state, "at"));
    if (doc_number(state, "fill_to")) {
        int64_t to_ms = max_i64(doc_number(state, "fill_to"),
                                now_ms - mux_facts(inspection->mux).policy.view_ttl_ms);
        buffer_printf(out, ",\"backfill_ms\":%" PRId64,
                      max_i64(filled_from_decode(state).starts_from_ms - to_ms, 0));
    }
    buffer_append_text(out, "}");
    return active;
}

/* `key` is "TOPIC PARTITION CLUSTER". Leaves the object open. */
static void begin_partition(struct inspection *inspection, struct span key, const char *sink,
                            bool active)
{
    struct buffer *out = next_element(&inspection->persisters);
    const char *cluster = memrchr(key.data, ' ', key.length);
    buffer_printf(out, "{\"source\":\"kafka %.*s\",\"sink\":\"%s\",\"active\":%s",
                  (int)(cluster ? (size_t)(cluster - key.data) : key.length), key.data, sink,
                  active ? "true" : "false");
}

/* Returns whether somebody fills the view from this partition. Only its watermark shows that. */
static bool add_partition(struct inspection *inspection, struct span key, struct span json)
{
    struct progress progress;
    progress_decode(json, &progress);
    int64_t now_ms = mux_now_ms(inspection->mux);
    bool fills = progress.copied && now_ms - progress.watermark.at_ms < WORRYING_LAG_MS;
    if (progress.lease_until_ms) {
        begin_partition(inspection, key, "primary", progress.lease_until_ms > now_ms);
        buffer_printf(&inspection->persisters, ",\"offset\":%" PRId64 "}", progress.stored);
    }
    if (progress.copied) {
        begin_partition(inspection, key, "view", fills);
        write_lag(inspection, progress.watermark.at_ms);
        buffer_printf(&inspection->persisters, ",\"offset\":%" PRId64 "}", progress.viewed);
    }
    return fills;
}

bool inspect_view_persisters(struct inspection *inspection)
{
    struct span changes = mux_published_state(inspection->mux, WATERMARK_CHANGES);
    bool is_filled = changes.data && add_feed(inspection, "view", changes);
    struct json_cursor cursor = json_cursor_of(
        json_member(mux_published_state(inspection->mux, WATERMARK_KAFKA), "partitions"));
    struct span key;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &key);) {
        is_filled |= add_partition(inspection, key, json_take(&cursor));
    }
    return is_filled;
}

/* ---- An archive ---- */

struct reading {
    struct coroutine co;
    struct inspection *inspection;
    struct storage *storage;
    struct storage_file file;
};

/* Of the primaries that it has followed, the one that it followed last. */
static struct span latest_feed(struct span file)
{
    struct span latest = {0};
    struct json_cursor cursor = json_cursor_of(file);
    struct span name;
    for (bool entered = json_enter(&cursor, '{'); entered && json_next_member(&cursor, &name);) {
        struct span state = json_take(&cursor);
        if (span_starts_with(name, "changes ") &&
            doc_number(state, "renewed") >= doc_number(latest, "renewed")) {
            latest = state;
        }
    }
    return latest;
}

/* An archive may be filled by a daily job, so only the danger of a loss is a problem. */
static void add_archive(struct inspection *inspection, struct span state)
{
    add_feed(inspection, "archive", state);
    int64_t ttl_ms = doc_number(state, "ttl");
    int64_t at_ms = max_i64(doc_number(state, "at"), doc_number(state, "began"));
    int64_t lag_ms = mux_now_ms(inspection->mux) - at_ms;
    char lag[TIMESTAMP_SIZE];
    char ttl[TIMESTAMP_SIZE];
    if (ttl_ms && lag_ms > ttl_ms / 2) {
        inspection_add_problem(inspection, "archive_behind",
                               "the archive is %s behind, and the primary keeps records for %s; "
                               "run its persister",
                               format_duration(lag_ms / SECOND_MS * SECOND_MS, lag),
                               format_duration(ttl_ms, ttl));
    }
}

static actstore_error *read_archive(struct coroutine *co, actstore_error *error)
{
    struct reading *self = (struct reading *)co;
    struct inspection *inspection = self->inspection;
    struct storage_options options = {
        .runtime = co->job->runtime, .use = STORAGE_READ, .threaded = inspection->threaded};

    CO_BEGIN(co);
    if ((error = storage_new(inspection->archive, options, &self->storage))) {
        return error;
    }
    self->file.call = co_call(co);
    CO_TRY(co, self->storage->ops->open(self->storage, &self->file.call));
    self->file = (struct storage_file){.call = co_call(co), .name = STORAGE_STATE_FILE};
    CO_TRY(co, self->storage->ops->read(self->storage, &self->file));
    struct span file = buffer_span(&self->file.content);
    if ((error = json_validate(file, NULL))) {
        return error_context(error, "%s/" STORAGE_STATE_FILE " is missing or damaged",
                             self->storage->location);
    }
    if (latest_feed(file).data) {
        add_archive(inspection, latest_feed(file));
    }
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct reading *self = (struct reading *)co;
    if (self->storage) {
        self->storage->ops->close(self->storage);
    }
    buffer_free(&self->file.content);
}

void inspect_archive(struct inspection *inspection, struct call *call)
{
    struct reading *self = co_new(sizeof *self, call, read_archive, clean_up);
    if (self) {
        self->inspection = inspection;
        co_run(&self->co);
    }
}
