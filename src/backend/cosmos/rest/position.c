#include "backend/cosmos/rest/position.h"

#include "io/http_text.h"

#include <stdlib.h>

/* Merged ranges leave more segments than there are ranges. */
#define SEGMENTS_MAX ((size_t)4 * RANGES_MAX)

static actstore_error *damaged(void)
{
    return error_new(ACTSTORE_CORRUPT, "the stored position is damaged, or is another kind's");
}

/* Adds `segment` with copies of `max`, which must lie above the bound before it, and `token`. */
static actstore_error *add(struct position *position, struct span max, struct span token,
                           struct segment segment)
{
    if (position->count == SEGMENTS_MAX || !text_copy(max, segment.max, EPK_SIZE) ||
        strpbrk(segment.max, "\"\\") || !text_is_printable(token) ||
        strcmp(segment.max, position_min(position, position->count)) <= 0) {
        return damaged();
    }
    if (position->count == position->capacity) {
        size_t capacity = position->capacity ? 2 * position->capacity : 4;
        struct segment *items = realloc(position->items, capacity * sizeof *items);
        if (!items) {
            return error_no_memory();
        }
        position->items = items;
        position->capacity = capacity;
    }
    buffer_append_span(&segment.token, token);
    position->items[position->count++] = segment;
    return segment.token.failed ? error_no_memory() : NULL;
}

static actstore_error *read_segment(struct position *position, struct span object)
{
    struct buffer token = {0};
    int64_t progress = 0;
    bool sound = json_unquote(json_member(object, "token"), &token) &&
                 json_integer(json_member(object, "progress"), &progress) && progress >= 0 &&
                 progress <= FOREVER_MS;
    actstore_error *error = token.failed ? error_no_memory() : sound ? NULL : damaged();
    if (!error) {
        error = add(position, text_unwrap(json_member(object, "max")), buffer_span(&token),
                    (struct segment){.progress = progress});
    }
    buffer_free(&token);
    return error;
}

/* A missing member leaves `out` alone. */
static bool read_optional(struct span text, const char *name, int64_t *out)
{
    struct span value = json_member(text, name);
    return !value.data || (json_integer(value, out) && *out >= 0 && *out <= FOREVER_MS);
}

actstore_error *position_read(struct span text, const char *label, const char *first_token,
                              struct position *out)
{
    *out = (struct position){0};
    if (text.length == 0) {
        return add(out, span_of(EPK_END), span_of(first_token), (struct segment){0});
    }
    int64_t turn = 0;
    struct json_cursor cursor = json_cursor_of(json_member(text, label));
    if (!json_enter(&cursor, '[') || !json_integer(json_member(text, "turn"), &turn) || turn < 0) {
        return damaged();
    }
    struct span incarnation = json_member(text, "incarnation");
    if ((incarnation.data && !json_integer(incarnation, &out->incarnation)) ||
        !read_optional(text, "rows", &out->rows) || !read_optional(text, "slack", &out->slack_ms)) {
        return damaged();
    }
    while (json_next_element(&cursor)) {
        actstore_error *error = read_segment(out, json_take(&cursor));
        if (error) {
            return error;
        }
    }
    out->turn = (size_t)turn;
    return cursor.failed || strcmp(position_min(out, out->count), EPK_END) != 0 ? damaged() : NULL;
}

void position_write(const struct position *position, const char *label, struct buffer *out)
{
    buffer_printf(out, "{\"incarnation\":%lld,\"turn\":%zu,", (long long)position->incarnation,
                  position->turn);
    if (position->rows || position->slack_ms) {
        buffer_printf(out, "\"rows\":%lld,\"slack\":%lld,", (long long)position->rows,
                      (long long)position->slack_ms);
    }
    buffer_printf(out, "\"%s\":[", label);
    for (size_t i = 0; i < position->count; i++) {
        const struct segment *segment = &position->items[i];
        buffer_printf(out, "%s{\"max\":\"%s\",\"progress\":%lld,\"token\":", i ? "," : "",
                      segment->max, (long long)segment->progress);
        buffer_append_quoted(out, buffer_span(&segment->token));
        buffer_append_text(out, "}");
    }
    buffer_append_text(out, "]}");
}

actstore_error *position_fit(struct position *position, const struct range_map *map)
{
    struct position fitted = {.incarnation = position->incarnation,
                              .turn = position->turn,
                              .rows = position->rows,
                              .slack_ms = position->slack_ms};
    for (size_t s = 0, r = 0; s < position->count && r < map->count;) {
        const struct segment *segment = &position->items[s];
        const struct range *range = &map->items[r];
        int order = strcmp(segment->max, range->max);
        struct segment piece = {.progress = segment->progress};
        piece.partial = order < 0 || strcmp(position_min(&fitted, fitted.count), range->min) != 0;
        memcpy(piece.range_id, range->id, RANGE_ID_SIZE);
        actstore_error *error = add(&fitted, span_of(order < 0 ? segment->max : range->max),
                                    buffer_span(&segment->token), piece);
        if (error) {
            position_free(&fitted);
            return error;
        }
        s += order <= 0;
        r += order >= 0;
    }
    position_free(position);
    *position = fitted;
    return NULL;
}

void position_free(struct position *position)
{
    for (size_t i = 0; i < position->count; i++) {
        buffer_free(&position->items[i].token);
    }
    free(position->items);
    *position = (struct position){0};
}
