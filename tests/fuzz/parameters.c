/* The target of a request to `actstore serve`. */
#include "serve/parameters.h"

#include <stdlib.h>
#include <string.h>

enum {
    LIMIT_MAX = 200
};

static void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

static void check_complaint(const struct complaint *complaint)
{
    require(complaint->text[0]);
    for (const char *at = complaint->text; *at; at++) {
        require(*at == '\n' || (*at >= ' ' && *at <= '~'));
    }
}

static void check_path(const char *path)
{
    struct resource resource;
    struct complaint complaint;
    enum path_verdict verdict = parse_path(path, &resource, &complaint);
    if (verdict == PATH_MALFORMED) {
        check_complaint(&complaint);
    } else if (verdict == PATH_FOUND) {
        size_t digits = strspn(resource.id, "0123456789abcdef");
        require(resource.ns[0] && !strpbrk(resource.ns, "/|%\"\\"));
        require(!resource.id[digits] && (digits == 0 || digits == ID_BYTES));
        require(digits || resource.part == ACTSTORE_GET_RECORD);
    }
}

static void check_query(const char *query)
{
    struct parameters given;
    struct complaint complaint;
    if (!parse_parameters(query, LIMIT_MAX, &given, &complaint)) {
        check_complaint(&complaint);
        return;
    }
    require(given.limit >= -1 && given.limit <= LIMIT_MAX);
    require(given.skip >= -1 && given.skip <= SKIP_MAX);
    require(given.since_ms >= -1 && given.upto_ms >= -1 && !(given.count && given.docs));
    char *slash = strchr(given.name, '/');
    if (slash) {
        *slash = '\0';
        require(is_entity_name(given.name) && is_entity_name(slash + 1));
    }
    require(!given.name[0] || is_entity_name(given.name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *target = strndup((const char *)data, size);
    char *query = target;
    if (target) {
        check_path(strsep(&query, "?"));
        check_query(query ? query : target);
    }
    free(target);
    return 0;
}
