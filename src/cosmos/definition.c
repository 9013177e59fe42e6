#include "cosmos/container.h"

#include "cosmos/failure.h"

static bool is_text(struct span value, const char *text)
{
    char decoded[64];
    return span_is(json_decode(json_inside(value), decoded, sizeof decoded), text);
}

/* False unless `array` has exactly `count` elements. */
static bool take_elements(struct span array, struct span *elements, size_t count)
{
    struct json_cursor cursor = json_cursor_of(array);
    if (!json_enter(&cursor, '[')) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!json_next_element(&cursor)) {
            return false;
        }
        elements[i] = json_take(&cursor);
    }
    return !json_next_element(&cursor) && !cursor.failed;
}

static bool is_descending(struct span part)
{
    return text_is_nocase(text_unwrap(json_member(part, "order")), "descending");
}

/* An index also serves the order that reverses all of its directions. */
static bool serves(struct span index, const struct container_plan *plan)
{
    struct span parts[2];
    return take_elements(index, parts, 2) &&
           is_text(json_member(parts[0], "path"), plan->composite[0]) &&
           is_text(json_member(parts[1], "path"), plan->composite[1]) &&
           is_descending(parts[0]) != is_descending(parts[1]);
}

static bool has_composite(struct span json, const struct container_plan *plan)
{
    struct span indexes = json_member(json_member(json, "indexingPolicy"), "compositeIndexes");
    struct json_cursor cursor = json_cursor_of(indexes);
    if (!plan->composite[0] || !json_enter(&cursor, '[')) {
        return false;
    }
    while (json_next_element(&cursor)) {
        if (serves(json_take(&cursor), plan)) {
            return true;
        }
    }
    return false;
}

actstore_error *definition_read(struct span json, const struct container_plan *plan,
                                struct definition *out)
{
    *out = (struct definition){.has_composite = has_composite(json, plan)};
    struct span resource_id = json_decode(json_inside(json_member(json, "_rid")), out->resource_id,
                                          sizeof out->resource_id);
    if (resource_id.length == 0 || !text_is_printable(resource_id)) {
        return reply_damaged("the container's definition");
    }
    out->incarnation = incarnation_of(resource_id);
    struct span key = json_member(json, "partitionKey");
    struct span path = {0};
    if (!take_elements(json_member(key, "paths"), &path, 1) || !is_text(path, plan->key_path)) {
        return failure_wrong_partition_key(plan);
    }
    out->hash_version = span_is(json_member(key, "version"), "2") ? 2 : 1;
    int64_t ttl_s = 0;
    if (json_integer(json_member(json, "defaultTtl"), &ttl_s) && ttl_s > 0) {
        out->ttl_s = min_i64(ttl_s, INT32_MAX);
    }
    return NULL;
}
