/* Walks JSON that is known to be in normal form. */
#include "json.h"

#include <stdlib.h>
#include <string.h>

static const char *skip_string(const char *at)
{
    for (at++;; at += 2) {
        at += strcspn(at, "\"\\");
        if (*at == '"') {
            return at + 1;
        }
    }
}

static const char *skip_value(const char *at)
{
    if (*at != '"' && *at != '{' && *at != '[') {
        return at + strcspn(at, ",]}");
    }
    int depth = 0;
    do {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at) : at + 1;
    } while (depth > 0);
    return at;
}

sim_value sim_json_at(const char *text)
{
    sim_value value = {.text = text, .len = (uint32_t)(skip_value(text) - text)};
    switch (*text) {
    case '{':
        value.type = SIM_OBJECT;
        break;
    case '[':
        value.type = SIM_ARRAY;
        break;
    case '"':
        value.type = SIM_STRING;
        break;
    case 'n':
        value.type = SIM_NULL;
        break;
    case 't':
    case 'f':
        value.type = SIM_BOOLEAN;
        value.number = *text == 't';
        break;
    default:
        value.type = SIM_NUMBER;
        value.number = strtod(text, NULL);
    }
    return value;
}

bool sim_json_next(sim_value parent, sim_value *name, sim_value *item)
{
    if (parent.type < SIM_ARRAY) {
        return false;
    }
    const char *at = item->text ? item->text + item->len + 1 : parent.text + 1;
    if (at >= parent.text + parent.len - 1) {
        return false;
    }
    sim_value found_name = {0};
    if (parent.type == SIM_OBJECT) {
        found_name = sim_json_at(at);
        at += found_name.len + 1;
    }
    if (name) {
        *name = found_name;
    }
    *item = sim_json_at(at);
    return true;
}

static sim_value member(sim_value object, const char *name, size_t len)
{
    if (object.type != SIM_OBJECT) {
        return (sim_value){0};
    }
    for (const char *at = object.text + 1; *at == '"';) {
        const char *colon = skip_string(at);
        if ((size_t)(colon - at) == len + 2 && memcmp(at + 1, name, len) == 0) {
            return sim_json_at(colon + 1);
        }
        at = skip_value(colon + 1);
        at += *at == ',';
    }
    return (sim_value){0};
}

sim_value sim_json_get(sim_value object, const char *name)
{
    return member(object, name, strlen(name));
}

sim_value sim_json_follow(sim_value root, const char *path)
{
    while (*path == '"') {
        const char *next = skip_string(path);
        root = member(root, path + 1, (size_t)(next - path) - 2);
        path = next;
    }
    return root;
}

bool sim_json_is(sim_value value, const char *string)
{
    return value.type == SIM_STRING && value.len == strlen(string) + 2 &&
           memcmp(value.text + 1, string, value.len - 2) == 0;
}
