/* The namespaces that have lately written most.
 *
 * Nothing keeps such counts, so recent records are read. To bound the price, the last five minutes
 * are counted first, which an index answers. If that is many, only the end of that time is read. */
#include "inspect/parts.h"

#include "backend/scan.h"
#include "base/table.h"
#include "io/coroutine.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LONGEST_WINDOW_MS = 300000,
    SHORTEST_WINDOW_MS = 2000,
    WANTED_RECORDS = 2000,
    MOST_RECORDS = 10 * WANTED_RECORDS, /* writes come in bursts */
    SHOWN = 10
};

struct writer {
    struct table_entry entry;
    uint64_t records;
    uint64_t bytes;
    char *ns;
};

struct sampling {
    struct coroutine co;
    struct inspection *inspection;
    struct tier_describe describe;
    struct store_list count;
    struct tier_locate locate;
    struct scan scan;
    int64_t window_ms;
    uint64_t records;
    struct table writers;
};

static struct writer *writer_of(struct table_entry *entry)
{
    return CONTAINER_OF(entry, struct writer, entry);
}

static void free_writer(struct table_entry *entry)
{
    free(writer_of(entry)->ns);
    free(writer_of(entry));
}

static bool count_record(struct sampling *self, const struct record *record)
{
    struct table_entry *entry = table_find(&self->writers, record->ns);
    if (!entry) {
        struct writer *added = calloc(1, sizeof *added);
        if (!added) {
            return false;
        }
        added->ns = strdup(record->ns);
        if (!added->ns || !table_add(&self->writers, &added->entry, added->ns)) {
            free_writer(&added->entry);
            return false;
        }
        entry = &added->entry;
    }
    writer_of(entry)->records++;
    writer_of(entry)->bytes += record->size;
    self->records++;
    return true;
}

static struct table_entry *find_busiest(const struct table *writers)
{
    struct table_entry *busiest = writers->oldest;
    for (struct table_entry *entry = busiest; entry; entry = entry->newer) {
        busiest = writer_of(entry)->records > writer_of(busiest)->records ? entry : busiest;
    }
    return busiest;
}

static void write_busiest(struct sampling *self)
{
    struct buffer *out = &self->inspection->busiest;
    buffer_printf(
        out, "\"window_ms\":%" PRId64 ",\"records\":%" PRIu64 ",\"complete\":%s,\"namespaces\":[",
        self->window_ms, self->records, self->scan.finished ? "true" : "false");
    for (int i = 0; i < SHOWN && self->writers.oldest; i++) {
        struct writer *writer = writer_of(find_busiest(&self->writers));
        buffer_printf(out, "%s{\"namespace\":", i ? "," : "");
        buffer_append_quoted(out, span_of(writer->ns));
        buffer_printf(out, ",\"records\":%" PRIu64 ",\"bytes\":%" PRIu64 "}", writer->records,
                      writer->bytes);
        table_remove(&self->writers, &writer->entry);
        free_writer(&writer->entry);
    }
    buffer_append_text(out, "]");
}

static struct query written_within(struct tier *primary, int64_t window_ms)
{
    struct query query = query_all(NULL);
    query.arrived_from_ms = max_i64(primary->ops->now_ms(primary) - window_ms, 1);
    return query;
}

static actstore_error *sample(struct coroutine *co, actstore_error *error)
{
    struct sampling *self = (struct sampling *)co;
    struct tier *primary = self->inspection->tiers[TIER_PRIMARY];

    CO_BEGIN(co);
    self->describe.call = co_call(co); /* its reply sets the store's clock */
    CO_TRY(co, primary->ops->describe(primary, &self->describe));
    self->count = (struct store_list){.call = co_call(co),
                                      .query = written_within(primary, LONGEST_WINDOW_MS)};
    CO_TRY(co, primary->store.ops->count(&primary->store, &self->count));
    self->window_ms = (int64_t)LONGEST_WINDOW_MS * WANTED_RECORDS /
                      max_i64((int64_t)self->count.count, WANTED_RECORDS);
    self->window_ms = max_i64(self->window_ms / SECOND_MS * SECOND_MS, SHORTEST_WINDOW_MS);

    self->scan = (struct scan){.tier = primary,
                               .query = written_within(primary, self->window_ms),
                               .finished = self->count.count == 0};
    if (primary->ops->locate) {
        self->locate = (struct tier_locate){.call = co_call(co),
                                            .after_ms = self->scan.query.arrived_from_ms - 1};
        CO_TRY(co, primary->ops->locate(primary, &self->locate));
        self->scan.query.sequence_from = self->locate.first;
    }
    while (!self->scan.finished && self->records < MOST_RECORDS) {
        CO_TRY(co, scan_read_page(&self->scan, co_call(co)));
        for (size_t i = 0; i < self->scan.page.count; i++) {
            if (!count_record(self, self->scan.page.items[i].record)) {
                return error_no_memory();
            }
        }
    }
    write_busiest(self);
    CO_END();
}

static void clean_up(struct coroutine *co)
{
    struct sampling *self = (struct sampling *)co;
    scan_free(&self->scan);
    table_free(&self->writers, free_writer);
}

void inspect_busiest(struct inspection *inspection, struct call *call)
{
    struct sampling *self = co_new(sizeof *self, call, sample, clean_up);
    if (self) {
        self->inspection = inspection;
        co_run(&self->co);
    }
}
