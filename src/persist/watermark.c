#include "persist/watermark.h"

#include "persist/note.h"

#include <inttypes.h>
#include <stdio.h>

/* Cosmos DB dates a write a moment before every replica can show it. */
#define COMMIT_ALLOWANCE_MS SECOND_MS

int64_t watermark_settled_ms(struct mux *mux, int64_t read_ms)
{
    if (mux->primary->has.replicated) {
        /* The replica that was read may trail, and so may one that a reader asks. */
        int64_t allowance_ms = max_i64(COMMIT_ALLOWANCE_MS, mux->timing.lag_ms);
        return max_i64(read_ms - allowance_ms, 0) / SECOND_MS * SECOND_MS;
    }
    /* A stopped clock never gets past the present. Readers take a watermark from the future as
     * none, so they ask the primary until the clock is moved. */
    return read_ms + (read_ms == mux->runtime->stopped_clock_ms);
}

int64_t watermark_goal_ms(struct mux *mux)
{
    return mux_now_ms(mux) + max_i64(mux->primary->clock_error_ms, 1);
}

void frontier_hold(struct frontier *frontier, const char *ns, int64_t at_ms)
{
    if (at_ms >= frontier->at_ms) {
        return;
    }
    struct laggard *slot = frontier->behind;
    for (size_t i = 0; i < frontier->behind_count; i++) {
        struct laggard *laggard = &frontier->behind[i];
        if (strcmp(laggard->ns, ns) == 0) {
            laggard->at_ms = min_i64(laggard->at_ms, at_ms);
            return;
        }
        slot = laggard->at_ms > slot->at_ms ? laggard : slot;
    }
    if (frontier->behind_count < BEHIND_MAX) {
        slot = &frontier->behind[frontier->behind_count++];
    } else {
        /* The one that is least behind loses its place, and holds back everyone. */
        frontier->at_ms = min_i64(frontier->at_ms, max_i64(slot->at_ms, at_ms));
        if (at_ms >= slot->at_ms) {
            return;
        }
    }
    slot->at_ms = at_ms;
    snprintf(slot->ns, sizeof slot->ns, "%s", ns);
}

void frontier_hold_all(struct frontier *frontier, const struct frontier *other)
{
    frontier->at_ms = min_i64(frontier->at_ms, other->at_ms);
    for (size_t i = 0; i < other->behind_count; i++) {
        frontier_hold(frontier, other->behind[i].ns, other->behind[i].at_ms);
    }
}

void frontier_hold_strand(struct frontier *frontier, const struct strand *strand)
{
    for (const struct item *item = TAILQ_FIRST(&strand->items); item;
         item = TAILQ_NEXT(item, strand_link)) {
        if (item_namespace(item)) {
            frontier_hold(frontier, item_namespace(item), item->floor_ms);
        }
    }
}

void frontier_hold_json(struct frontier *frontier, struct span json)
{
    frontier->at_ms = min_i64(frontier->at_ms, note_number(json, "at"));
    struct json_cursor cursor = json_cursor_of(note_member(json, "behind"));
    struct span name;
    bool entered = json_enter(&cursor, '{');
    while (entered && json_next_member(&cursor, &name)) {
        char ns[NAME_SIZE];
        int64_t at_ms = 0;
        if (json_integer(json_take(&cursor), &at_ms) && json_decode(name, ns, sizeof ns).data) {
            frontier_hold(frontier, ns, at_ms);
        } else {
            frontier->at_ms = 0;
        }
    }
}

int64_t frontier_lowest_ms(const struct frontier *frontier)
{
    int64_t lowest_ms = frontier->at_ms;
    for (size_t i = 0; i < frontier->behind_count; i++) {
        lowest_ms = min_i64(lowest_ms, frontier->behind[i].at_ms);
    }
    return lowest_ms;
}

void frontier_encode(const struct frontier *frontier, struct buffer *out)
{
    buffer_printf(out, "\"at\":%" PRId64, frontier->at_ms);
    for (size_t i = 0; i < frontier->behind_count; i++) {
        buffer_append_text(out, i == 0 ? ",\"behind\":{" : ",");
        buffer_append_quoted(out, span_of(frontier->behind[i].ns));
        buffer_printf(out, ":%" PRId64 "%s", frontier->behind[i].at_ms,
                      i + 1 == frontier->behind_count ? "}" : "");
    }
}

void reach_encode(struct reach reach, struct buffer *out)
{
    buffer_printf(out, "\"starts_from\":%" PRId64 ",\"writes_from\":%" PRId64, reach.starts_from_ms,
                  reach.writes_from_ms);
    if (reach.generation) {
        buffer_printf(out, ",\"generation\":%" PRId64, reach.generation);
    }
}

struct reach reach_decode(struct span json)
{
    return (struct reach){note_number(json, "starts_from"), note_number(json, "writes_from"),
                          note_number(json, "generation")};
}

static bool is_readers_member(struct span name)
{
    return span_is(name, "at") || span_is(name, "behind") || span_is(name, "starts_from") ||
           span_is(name, "writes_from") || span_is(name, "generation") || span_is(name, "session");
}

void watermark_begin(struct mux *mux, const struct frontier *frontier, struct reach reach,
                     const char *own, struct buffer *body)
{
    struct span old = buffer_span(&mux->watermark_doc.body);
    struct frontier kept = {.at_ms = FOREVER_MS};
    frontier_hold_json(&kept, old);
    if (kept.at_ms > watermark_goal_ms(mux)) {
        kept = (struct frontier){0}; /* the clock was set back */
    }
    bool newer = frontier && frontier->at_ms >= kept.at_ms;
    buffer_append_text(body, "{");
    frontier_encode(newer ? frontier : &kept, body);
    buffer_append_text(body, ",");
    reach_encode(newer ? reach : reach_decode(old), body);
    /* Reading the note imported its session, so this one covers everybody's copies. */
    buffer_append_text(body, ",\"session\":");
    note_append_session(mux->view, body);

    struct json_cursor cursor = json_cursor_of(old);
    struct span name;
    bool entered = json_enter(&cursor, '{');
    while (entered && json_next_member(&cursor, &name)) {
        struct span value = json_take(&cursor);
        if (!is_readers_member(name) && !span_is(name, own)) {
            buffer_append_text(body, ",");
            note_append_member(name, value, body);
        }
    }
    buffer_printf(body, ",\"%s\":", own);
}
