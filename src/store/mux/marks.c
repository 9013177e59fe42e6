#include "store/mux/marks.h"

#include <stdio.h>
#include <stdlib.h>

struct mark {
    int64_t asked_ms;
    int64_t quiet_from_ms;
};

/* Two, so that readers with different `since` do not keep taking each other's mark away. */
struct filter_marks {
    struct table_entry entry;
    struct mark deepest;
    struct mark latest;
    int64_t answered_ms;
    char key[];
};

#define KEY_SIZE (NSPATH_SIZE + 2)

static struct filter_marks *find(struct table *marks, const struct query *query, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%x%s", query->status_codes, query->nspath ? query->nspath : query->ns);
    struct table_entry *entry = table_find(marks, key);
    return entry ? CONTAINER_OF(entry, struct filter_marks, entry) : NULL;
}

static void release(struct table_entry *entry)
{
    free(CONTAINER_OF(entry, struct filter_marks, entry));
}

static struct filter_marks *add(struct table *marks, const char *key)
{
    if (marks->count == MARKS_MAX) {
        struct table_entry *oldest = marks->oldest;
        table_remove(marks, oldest);
        release(oldest);
    }
    size_t size = strlen(key) + 1;
    struct filter_marks *added = malloc(sizeof *added + size);
    if (!added) {
        return NULL;
    }
    added->deepest = added->latest = (struct mark){.quiet_from_ms = FOREVER_MS};
    added->answered_ms = 0;
    memcpy(added->key, key, size);
    if (!table_add(marks, &added->entry, added->key)) {
        free(added);
        return NULL;
    }
    return added;
}

/* NULL without memory, which costs requests but no answer. */
static struct filter_marks *find_or_add(struct table *marks, const struct query *query)
{
    char key[KEY_SIZE];
    struct filter_marks *known = find(marks, query, key);
    return known ? known : add(marks, key);
}

static int64_t proves(const struct mark *mark, int64_t usable_from_ms)
{
    return mark->asked_ms >= usable_from_ms ? mark->quiet_from_ms : FOREVER_MS;
}

int64_t marks_lookup(struct table *marks, const struct query *query, int64_t usable_from_ms)
{
    char key[KEY_SIZE];
    const struct filter_marks *known = find(marks, query, key);
    return known ? min_i64(proves(&known->deepest, usable_from_ms),
                           proves(&known->latest, usable_from_ms))
                 : FOREVER_MS;
}

void marks_learn(struct table *marks, const struct query *query, const struct rows *rows,
                 int64_t asked_ms, int64_t usable_from_ms)
{
    struct filter_marks *known = query_is_open_ended(query) ? find_or_add(marks, query) : NULL;
    if (!known) {
        return;
    }
    struct mark mark = {asked_ms, quiet_from_ms(query, rows)};
    /* One that nobody has renewed for half its life makes way early. Otherwise it could lapse just
     * after the latest has been replaced, and leave a second poller without any. */
    if (known->deepest.asked_ms < usable_from_ms + (asked_ms - usable_from_ms) / 2) {
        known->deepest = known->latest;
    }
    if (mark.quiet_from_ms <= proves(&known->deepest, usable_from_ms)) {
        known->deepest = mark;
    }
    if (rows->count || mark.quiet_from_ms <= proves(&known->latest, usable_from_ms)) {
        known->latest = mark;
    }
} // NOLINT(clang-analyzer-unix.Malloc): the table owns `known`

struct filter_history marks_history(struct table *marks, const struct query *query)
{
    char key[KEY_SIZE];
    const struct filter_marks *known = find(marks, query, key);
    return known ? (struct filter_history){known->answered_ms, known->latest.quiet_from_ms == 0}
                 : (struct filter_history){0};
}

void marks_note_answer(struct table *marks, const struct query *query, int64_t answered_ms)
{
    struct filter_marks *known = find_or_add(marks, query);
    if (known) {
        known->answered_ms = answered_ms;
    }
} // NOLINT(clang-analyzer-unix.Malloc): the table owns `known`

void marks_clear(struct table *marks)
{
    table_free(marks, release);
}
