#include "backend/cosmos/rest/definition.h"

#include "backend/cosmos/rest/failure.h"

#define RULE_PATH_SIZE 64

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

/* The path of an index rule, without the quotes that may stand around its parts. */
static void read_rule(struct span rule, char path[RULE_PATH_SIZE])
{
    struct span text = json_decode(json_inside(json_member(rule, "path")), path, RULE_PATH_SIZE);
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (path[i] != '"') {
            path[length++] = path[i];
        }
    }
    path[length] = '\0';
}

static bool has_rule(struct span rules, const char *wanted)
{
    struct json_cursor cursor = json_cursor_of(rules);
    json_enter(&cursor, '[');
    while (json_next_element(&cursor)) {
        char path[RULE_PATH_SIZE];
        read_rule(json_take(&cursor), path);
        if (strcmp(path, wanted) == 0) {
            return true;
        }
    }
    return false;
}

/* How closely the best of the rules fits a path: 0 if none applies. "/a/?" names one value, and a
 * rule that ends in a star, or in a slash as older ones do, all that lies below. */
static size_t closest_fit(struct span rules, const char *path)
{
    struct json_cursor cursor = json_cursor_of(rules);
    size_t closest = 0;
    json_enter(&cursor, '[');
    while (json_next_element(&cursor)) {
        char rule[RULE_PATH_SIZE];
        read_rule(json_take(&cursor), rule);
        const char *ending = strrchr(rule, '/');
        size_t length = ending ? (size_t)(ending - rule) : 0;
        if (!ending || strncmp(rule, path, length) != 0) {
            continue;
        }
        bool exact = ending[1] == '?';
        bool fits = path[length] == '\0' || (!exact && path[length] == '/');
        size_t fit = 1 + 2 * length + exact;
        closest = fits && fit > closest ? fit : closest;
    }
    return closest;
}

bool definition_indexes(struct span json, const char *path)
{
    struct span policy = json_member(json, "indexingPolicy");
    return !policy.data || closest_fit(json_member(policy, "includedPaths"), path) >
                               closest_fit(json_member(policy, "excludedPaths"), path);
}

/* The service adds a rule for "_etag" to every policy. */
static bool has_rules_of(struct span rules, struct span others)
{
    struct json_cursor cursor = json_cursor_of(others);
    json_enter(&cursor, '[');
    while (json_next_element(&cursor)) {
        char path[RULE_PATH_SIZE];
        read_rule(json_take(&cursor), path);
        if (strcmp(path, "/_etag/?") != 0 && !has_rule(rules, path)) {
            return false;
        }
    }
    return true;
}

static bool has_same_rules(struct span policy, struct span planned)
{
    static const char *const lists[] = {"includedPaths", "excludedPaths", "compositeIndexes"};
    bool same = true;
    for (size_t i = 0; same && i < COUNT_OF(lists); i++) {
        struct span found = json_member(policy, lists[i]);
        struct span wanted = json_member(planned, lists[i]);
        same = has_rules_of(found, wanted) && has_rules_of(wanted, found);
    }
    return same;
}

static void read_indexes(struct span json, const struct container_plan *plan,
                         struct definition *out)
{
    struct span policy = json_member(json, "indexingPolicy");
    struct span mode = json_inside(json_member(policy, "indexingMode"));
    out->indexes_at_once = (!mode.data || text_is_nocase(mode, "consistent")) &&
                           !json_begins(json_member(policy, "automatic"), 'f');
    out->indexes_as_planned = plan->owned && out->indexes_at_once &&
                              has_same_rules(policy, span_of(plan->indexing_policy));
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
    out->expires = json_integer(json_member(json, "defaultTtl"), &ttl_s);
    out->ttl_s = min_i64(max_i64(ttl_s, 0), INT32_MAX);
    int64_t modified_s = 0;
    json_integer(json_member(json, "_ts"), &modified_s);
    out->modified_s = min_i64(max_i64(modified_s, 0), FOREVER_MS / SECOND_MS);
    read_indexes(json, plan, out);
    return NULL;
}
