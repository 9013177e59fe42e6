#include "cli/put/fingerprint.h"

#include "base/json.h"

enum {
    MOST_WRAPPERS = 8 /* more than the library unwraps */
};

/* The first id that stands inside exactly `wrappers` objects besides its own. */
static struct span find_id(struct span object, int wrappers)
{
    if (wrappers == 0) {
        return json_inside(json_member(object, "activationId"));
    }
    struct span id = {0};
    struct json_cursor cursor = json_cursor_of(object);
    json_enter(&cursor, '{');
    for (struct span name; !id.data && json_next_member(&cursor, &name);) {
        id = find_id(json_take(&cursor), wrappers - 1);
    }
    return id;
}

uint64_t fingerprint_of(const char *json, size_t length)
{
    for (int wrappers = 0; wrappers <= MOST_WRAPPERS; wrappers++) {
        struct span id = find_id((struct span){json, length}, wrappers);
        if (id.data) {
            return hash_bytes(id.data, id.length);
        }
    }
    return 0;
}
