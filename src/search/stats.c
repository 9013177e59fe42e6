#include "search/stats.h"

#include "backend/rows.h"
#include "search/quantiles.h"

#include <inttypes.h>
#include <stdlib.h>

struct tally {
    uint64_t count;
    uint64_t failures;
};

struct group {
    struct table_entry entry;
    struct tally total;
    uint64_t cold_starts;
    struct quantiles durations;
    struct tally steps[TIMELINE_STEPS]; /* a ring; see step_at */
    char name[];
};

static struct group *group_of(const struct table_entry *entry)
{
    return CONTAINER_OF(entry, struct group, entry);
}

static void add_tally(struct tally *to, struct tally more)
{
    to->count += more.count;
    to->failures += more.failures;
}

/* ---- The time line ---- */

static size_t step_at(int64_t time_ms, int64_t step_ms)
{
    return (size_t)(time_ms / step_ms % TIMELINE_STEPS);
}

static int64_t step_count(const struct stats *stats, int64_t step_ms)
{
    return stats->latest_ms / step_ms - stats->earliest_ms / step_ms + 1;
}

/* Lengths that people know, each a multiple of the last. */
static int64_t longer_step(int64_t step_ms)
{
    static const int64_t seconds[] = {5, 10, 30, 60, 120, 600, 1800, 3600, 7200, 21600};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        if (seconds[i] * SECOND_MS > step_ms) {
            return seconds[i] * SECOND_MS;
        }
    }
    return 2 * step_ms;
}

static void merge_steps(const struct stats *old, struct group *group, int64_t step_ms)
{
    struct tally merged[TIMELINE_STEPS] = {0};
    for (int64_t i = 0; i < step_count(old, old->step_ms); i++) {
        int64_t time_ms = old->earliest_ms + i * old->step_ms;
        add_tally(&merged[step_at(time_ms, step_ms)], group->steps[step_at(time_ms, old->step_ms)]);
    }
    memcpy(group->steps, merged, sizeof merged);
}

static void extend_timeline(struct stats *stats, int64_t time_ms)
{
    if (stats->step_ms == 0) {
        stats->step_ms = SECOND_MS;
        stats->earliest_ms = stats->latest_ms = time_ms;
    }
    const struct stats old = *stats;
    stats->earliest_ms = min_i64(stats->earliest_ms, time_ms);
    stats->latest_ms = max_i64(stats->latest_ms, time_ms);
    while (step_count(stats, stats->step_ms) > TIMELINE_STEPS) {
        stats->step_ms = longer_step(stats->step_ms);
    }
    for (struct table_entry *entry = stats->groups.newest; entry && stats->step_ms != old.step_ms;
         entry = entry->older) {
        merge_steps(&old, group_of(entry), stats->step_ms);
    }
}

/* ---- Adding ---- */

static struct group *find_or_add(struct stats *stats, const char *name)
{
    struct table_entry *entry = table_find(&stats->groups, name);
    if (entry) {
        return group_of(entry);
    }
    size_t name_size = strlen(name) + 1;
    struct group *group = calloc(1, sizeof *group + name_size);
    if (!group || !table_add(&stats->groups, &group->entry, memcpy(group->name, name, name_size))) {
        free(group);
        return NULL;
    }
    stats->bytes += sizeof *group + name_size;
    return group;
}

actstore_error *stats_add(struct stats *stats, const struct record *record)
{
    extend_timeline(stats, record->start_ms);
    struct group *group =
        find_or_add(stats, stats->by_namespace ? record->ns : record_action(record));
    if (!group) {
        return error_no_memory();
    }
    size_t buckets = group->durations.length;
    int64_t duration_ms = record_duration_ms(record);
    if (duration_ms >= 0 && !quantiles_add(&group->durations, duration_ms)) {
        return error_no_memory();
    }
    stats->bytes += (group->durations.length - buckets) * sizeof *group->durations.buckets;

    struct tally run = {1, record->status_code != 0};
    add_tally(&group->total, run);
    add_tally(&group->steps[step_at(record->start_ms, stats->step_ms)], run);
    group->cold_starts += record_annotation(record, "initTime").data != NULL;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the table owns `group`
    return check_max_bytes(stats->bytes, stats->max_bytes ? stats->max_bytes : ROWS_MAX_BYTES);
}

static void release(struct table_entry *entry)
{
    quantiles_free(&group_of(entry)->durations);
    free(group_of(entry));
}

void stats_clear(struct stats *stats)
{
    table_free(&stats->groups, release);
    *stats = (struct stats){.by_namespace = stats->by_namespace, .max_bytes = stats->max_bytes};
}

/* ---- Rendering ---- */

static void render_steps(const struct stats *stats, const struct group *group, bool failures,
                         struct buffer *out)
{
    for (int64_t i = 0; i < step_count(stats, stats->step_ms); i++) {
        const struct tally *step =
            &group->steps[step_at(stats->earliest_ms + i * stats->step_ms, stats->step_ms)];
        buffer_append_text(out, i ? "," : "[");
        buffer_append_int(out, (int64_t)(failures ? step->failures : step->count));
    }
    buffer_append_text(out, "]");
}

static void render_group(const struct stats *stats, const struct group *group, struct buffer *out)
{
    static const unsigned percents[] = {50, 95, 99};
    buffer_append_text(out, "{\"name\":");
    buffer_append_quoted(out, span_of(group->name));
    buffer_printf(out, ",\"count\":%" PRIu64 ",\"failures\":%" PRIu64 ",\"coldStarts\":%" PRIu64,
                  group->total.count, group->total.failures, group->cold_starts);
    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        buffer_printf(out, ",\"p%u\":", percents[i]);
        if (group->durations.count) {
            buffer_append_int(out, quantiles_at(&group->durations, percents[i]));
        } else {
            buffer_append_text(out, "null");
        }
    }
    buffer_printf(out, ",\"timeline\":{\"start\":%" PRId64 ",\"step\":%" PRId64 ",\"count\":",
                  stats->earliest_ms / stats->step_ms * stats->step_ms, stats->step_ms);
    render_steps(stats, group, false, out);
    buffer_append_text(out, ",\"failures\":");
    render_steps(stats, group, true, out);
    buffer_append_text(out, "}}");
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = *(const struct group *const *)left;
    const struct group *b = *(const struct group *const *)right;
    if (a->total.failures != b->total.failures) {
        return a->total.failures > b->total.failures ? -1 : 1;
    }
    if (a->total.count != b->total.count) {
        return a->total.count > b->total.count ? -1 : 1;
    }
    return strcmp(a->name, b->name);
}

actstore_error *stats_render(const struct stats *stats, void (*take)(void *user, struct span json),
                             void *user)
{
    const struct group **order = calloc(stats->groups.count + 1, sizeof(const struct group *));
    if (!order) {
        return error_no_memory();
    }
    size_t count = 0;
    for (const struct table_entry *entry = stats->groups.newest; entry; entry = entry->older) {
        order[count++] = group_of(entry);
    }
    qsort((void *)order, count, sizeof(const struct group *), compare_groups);
    struct buffer json = {0};
    for (size_t i = 0; i < count && !json.failed; i++) {
        buffer_clear(&json);
        render_group(stats, order[i], &json);
        take(user, buffer_span(&json));
    }
    actstore_error *error = json.failed ? error_no_memory() : NULL;
    buffer_free(&json);
    free((void *)order);
    return error;
}
