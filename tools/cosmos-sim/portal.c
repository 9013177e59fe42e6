/* What an operator does to a container behind its clients' backs. */
#include "gateway.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool define(sim *s, sim_container *c, const char *text, int64_t now_ms)
{
    sim_call call = {.sim = s, .now_ms = now_ms};
    return sim_container_define(&call, c, sim_json_parse(&s->json, text, strlen(text)), 200);
}

bool sim_delete_container(sim *s, const char *container)
{
    const sim_container *c = sim_container_named(s, container);
    if (c) {
        sim_containers_remove(s, c);
    }
    return c != NULL;
}

bool sim_recreate_container(sim *s, const char *container, int64_t now_ms)
{
    const sim_container *old = sim_container_named(s, container);
    if (!old) {
        return false;
    }
    sim_container *c = sim_container_new(s, old->database, strlen(old->database));
    c->name = sim_copy(container, strlen(container));
    c->throughput = old->throughput;
    define(s, c, old->definition, now_ms);
    sim_container_add(s, c, (int)old->ranges.count);
    sim_containers_remove(s, old);
    return true;
}

static bool has_member(sim_value object, sim_value wanted)
{
    for (sim_value name, item = {0}; sim_json_next(object, &name, &item);) {
        if (sim_json_compare(name, wanted) == 0) {
            return true;
        }
    }
    return false;
}

/* Adds the members of `object` that `overrides` lacks. */
static void add_members(sim_buf *out, sim_value object, sim_value overrides)
{
    for (sim_value name, item = {0}; sim_json_next(object, &name, &item);) {
        if (!has_member(overrides, name)) {
            sim_buf_comma(out);
            sim_buf_add(out, name.text, name.len + 1 + item.len);
        }
    }
}

bool sim_alter_container(sim *s, const char *container, const char *changes, int64_t now_ms)
{
    sim_container *c = sim_container_named(s, container);
    sim_value overrides = sim_json_parse(&s->json, changes, strlen(changes));
    if (!c || overrides.type != SIM_OBJECT || sim_json_get(overrides, "id").type) {
        return false;
    }
    sim_buf text = {0};
    sim_buf_text(&text, "{");
    add_members(&text, sim_json_at(c->definition), overrides);
    add_members(&text, overrides, (sim_value){0});
    sim_buf_text(&text, "}");
    bool altered = define(s, c, text.data, now_ms);
    free(text.data);
    return altered;
}

bool sim_set_ttl(sim *s, const char *container, int64_t ttl_s, int64_t now_ms)
{
    char changes[48] = "{\"defaultTtl\":null}";
    if (ttl_s != 0) {
        snprintf(changes, sizeof changes, "{\"defaultTtl\":%" PRId64 "}", ttl_s);
    }
    return sim_alter_container(s, container, changes, now_ms);
}
