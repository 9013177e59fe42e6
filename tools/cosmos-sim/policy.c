/* Indexing policies: which paths are indexed, and which composites exist. */
#include "store.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    bool included;
    bool subtree; /* it ends in a star, not a question mark */
    size_t len;
    char path[];
} rule;

static bool always_indexed(const char *path)
{
    return strcmp(path, "\"id\"") == 0 || strcmp(path, "\"_ts\"") == 0;
}

bool sim_policy_path(sim_buf *path, const char *text, size_t len)
{
    sim_buf_clear(path);
    for (const char *end = text + len; text < end;) {
        const char *name = text + 1;
        const char *next = memchr(name, '/', (size_t)(end - name));
        size_t name_len = (size_t)((next ? next : end) - name);
        if (*text != '/' || name_len == 0 || *name == '*' || *name == '?') {
            return false;
        }
        if (*name == '[' || (*name == '"' && name_len > 2 && name[name_len - 1] == '"')) {
            sim_buf_add(path, name, name_len);
        } else {
            sim_json_quote(path, name, name_len);
        }
        text = name + name_len;
    }
    return true;
}

/* `text` and `path` are working space. */
typedef struct {
    sim_container *container;
    sim_policy policy;
    bool covers_root;
    sim_buf text, path;
} reader;

static bool read_path_text(reader *r, sim_value entry)
{
    sim_value path = sim_json_get(entry, "path");
    sim_buf_clear(&r->text);
    if (path.type == SIM_STRING) {
        sim_json_unquote(&r->text, path);
    }
    return r->text.len >= 2;
}

static const char *read_rules(reader *r, sim_value list, bool included)
{
    for (sim_value entry = {0}; sim_json_next(list, NULL, &entry);) {
        const char *ending = read_path_text(r, entry) ? r->text.data + r->text.len - 2 : "";
        bool subtree = strcmp(ending, "/*") == 0;
        if ((!subtree && strcmp(ending, "/?") != 0) ||
            !sim_policy_path(&r->path, r->text.data, r->text.len - 2)) {
            return "an index path must begin with a slash, and end in a wildcard";
        }
        if (always_indexed(r->path.data)) {
            return "id and _ts are always indexed, and cannot be named in a policy";
        }
        rule *added = sim_alloc(sizeof *added + r->path.len + 1);
        *added = (rule){.included = included, .subtree = subtree, .len = r->path.len};
        memcpy(added->path, r->path.data, r->path.len);
        sim_list_add(&r->policy.rules, added);
        r->covers_root |= subtree && r->path.len == 0;
    }
    return NULL;
}

static bool read_composite(reader *r, sim_value list)
{
    sim_sort *sort = sim_alloc(sizeof *sort);
    sim_list_add(&r->policy.composites, sort);
    for (sim_value entry = {0}; sim_json_next(list, NULL, &entry); sort->count++) {
        sim_value direction = sim_json_get(entry, "order");
        bool descending = sim_json_is(direction, "descending");
        if (sort->count == SIM_MAX_SORT_KEYS || !read_path_text(r, entry) ||
            !sim_policy_path(&r->path, r->text.data, r->text.len) ||
            (direction.type && !descending && !sim_json_is(direction, "ascending"))) {
            return false;
        }
        sort->columns[sort->count] = sim_column_of(r->container, r->path.data);
        sort->reversed[sort->count] = descending;
    }
    return sort->count >= 2;
}

static const char *read_policy(reader *r, sim_value json, bool ttl_on)
{
    sim_value mode = sim_json_get(json, "indexingMode");
    if (sim_json_is(mode, "none") || sim_json_is(mode, "None")) {
        return ttl_on ? "TTL needs an index" : NULL;
    }
    if (mode.type && !sim_json_is(mode, "consistent") && !sim_json_is(mode, "Consistent")) {
        return "indexingMode must be consistent or none";
    }
    r->policy.enabled = true;
    const char *error = read_rules(r, sim_json_get(json, "includedPaths"), true);
    error = error ? error : read_rules(r, sim_json_get(json, "excludedPaths"), false);
    if (!error && r->policy.rules.count > 0 && !r->covers_root) {
        return "the root path must be either included or excluded";
    }
    sim_value composites = sim_json_get(json, "compositeIndexes");
    for (sim_value list = {0}; !error && sim_json_next(composites, NULL, &list);) {
        if (!read_composite(r, list)) {
            error = "a composite index has 2 to 8 plain paths, each ascending or descending";
        }
    }
    return error;
}

const char *sim_policy_set(sim_container *c, sim_value json, bool ttl_on)
{
    reader r = {.container = c};
    const char *error = read_policy(&r, json, ttl_on);
    free(r.text.data);
    free(r.path.data);
    if (error) {
        sim_policy_clear(&r.policy);
        return error;
    }
    sim_policy_clear(&c->policy);
    c->policy = r.policy;
    for (size_t i = 0; i < c->columns.count; i++) {
        sim_column *column = c->columns.items[i];
        column->indexed = sim_policy_indexes(&c->policy, column->path);
    }
    return NULL;
}

void sim_policy_clear(sim_policy *policy)
{
    sim_list_clear(&policy->rules, free);
    sim_list_clear(&policy->composites, free);
}

/* The most precise rule decides. With no rules, everything is indexed. */
static bool rules_include(const sim_policy *policy, const char *path, size_t len)
{
    const rule *best = NULL;
    for (size_t i = 0; i < policy->rules.count; i++) {
        const rule *r = policy->rules.items[i];
        if ((r->subtree ? r->len <= len : r->len == len) && memcmp(r->path, path, r->len) == 0 &&
            (!best || r->len + !r->subtree > best->len + !best->subtree)) {
            best = r;
        }
    }
    return policy->enabled && (!best || best->included);
}

bool sim_policy_indexes(const sim_policy *policy, const char *path)
{
    return always_indexed(path) ? policy->enabled : rules_include(policy, path, strlen(path));
}

bool sim_policy_has_composite(const sim_policy *policy, const sim_sort *sort)
{
    for (size_t i = 0; i < policy->composites.count; i++) {
        const sim_sort *composite = policy->composites.items[i];
        bool flipped = composite->reversed[0] != sort->reversed[0];
        bool serves = composite->count == sort->count;
        for (size_t k = 0; serves && k < sort->count; k++) {
            serves = composite->columns[k] == sort->columns[k] &&
                     (composite->reversed[k] != sort->reversed[k]) == flipped;
        }
        if (serves) {
            return true;
        }
    }
    return false;
}

static size_t count_leaves(const sim_policy *policy, sim_buf *path, sim_value value)
{
    if (value.type < SIM_ARRAY) {
        return rules_include(policy, path->data, path->len) && !always_indexed(path->data);
    }
    size_t count = 0;
    size_t parent_len = path->len;
    for (sim_value name, item = {0}; sim_json_next(value, &name, &item);) {
        path->len = parent_len;
        sim_buf_add(path, name.type ? name.text : "[]", name.type ? name.len : 2);
        count += count_leaves(policy, path, item);
    }
    return count;
}

/* A path that the policy includes by name is indexed as undefined in a document that lacks it. */
static size_t count_absent(sim_container *c, sim_value document)
{
    size_t count = 0;
    for (size_t i = 0; i < c->policy.rules.count; i++) {
        const rule *r = c->policy.rules.items[i];
        count += r->included && r->len > 0 && !strchr(r->path, '[') &&
                 !sim_json_follow(document, r->path).type;
    }
    return count;
}

size_t sim_policy_entries(sim_container *c, sim_value document)
{
    sim_buf_clear(&c->scratch);
    return count_leaves(&c->policy, &c->scratch, document) + count_absent(c, document) +
           c->policy.composites.count;
}
