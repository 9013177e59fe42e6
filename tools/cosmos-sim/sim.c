/* The simulator's life, its controls and its inspection. */
#include "gateway.h"

#include <stdlib.h>
#include <string.h>

sim *sim_new(uint64_t seed)
{
    sim *s = sim_alloc(sizeof *s);
    s->random = seed;
    s->account = (sim_account){.consistency = SIM_SESSION,
                               .sort_surcharge = true,
                               .charge_factor = 1,
                               .feed_charge_factor = 1};
    sim_set_key(s, SIM_PRIMARY_KEY, SIM_TEST_KEY);
    return s;
}

static void free_profile(void *profile)
{
    sim_map_clear(&((sim_profile *)profile)->partition_limits, free);
    free(profile);
}

void sim_free(sim *s)
{
    if (!s) {
        return;
    }
    sim_set_key(s, SIM_PRIMARY_KEY, NULL);
    sim_set_key(s, SIM_SECONDARY_KEY, NULL);
    sim_map_clear(&s->tokens, free);
    sim_list_clear(&s->regions, free);
    sim_map_clear(&s->databases, free);
    sim_list_clear(&s->containers, sim_container_free);
    sim_map_clear(&s->profiles, NULL);
    sim_list_clear(&s->profile_list, free_profile);
    sim_buf *buffers[] = {&s->path.text, &s->json,        &s->key, &s->continuation,
                          &s->scratch,   &s->header_text, &s->body};
    for (size_t i = 0; i < SIM_COUNT(buffers); i++) {
        free(buffers[i]->data);
    }
    free(s);
}

/* SplitMix64. */
uint64_t sim_random(sim *s, uint64_t below)
{
    s->random += UINT64_C(0x9E3779B97F4A7C15);
    uint64_t z = s->random;
    z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
    return (z ^ (z >> 31)) % below;
}

bool sim_chance(sim *s, double probability)
{
    return probability > 0 && (double)sim_random(s, UINT32_MAX) < probability * UINT32_MAX;
}

sim_account *sim_account_of(sim *s)
{
    return &s->account;
}

/* Stores a number in a map, where 0 stands for no entry. */
static void set_number(sim_map *map, const char *key, size_t len, int64_t number)
{
    free(sim_map_get(map, key, len));
    sim_map_set(map, key, len,
                number ? memcpy(sim_alloc(sizeof number), &number, sizeof number) : NULL);
}

void sim_set_token(sim *s, const char *token, int64_t expires_ms)
{
    set_number(&s->tokens, token, strlen(token), expires_ms);
}

void sim_add_region(sim *s, const char *endpoint)
{
    sim_list_add(&s->regions, sim_copy(endpoint, strlen(endpoint)));
}

sim_profile *sim_profile_of(sim *s, const char *container)
{
    sim_profile *profile = sim_map_get(&s->profiles, container, strlen(container));
    if (!profile) {
        profile = sim_alloc(sizeof *profile);
        sim_map_set(&s->profiles, container, strlen(container), profile);
        sim_list_add(&s->profile_list, profile);
    }
    return profile;
}

sim_controls *sim_controls_of(sim *s, const char *container)
{
    return &sim_profile_of(s, container)->controls;
}

static sim_value quoted(sim_buf *buf, const char *text)
{
    sim_buf_clear(buf);
    sim_json_quote(buf, text, strlen(text));
    return sim_json_at(buf->data);
}

void sim_limit_partition(sim *s, const char *container, const char *key, int64_t bytes)
{
    sim_value json = quoted(&s->key, key);
    set_number(&sim_profile_of(s, container)->partition_limits, json.text, json.len, bytes);
}

sim_container *sim_container_named(const sim *s, const char *name)
{
    for (size_t i = s->containers.count; i > 0; i--) {
        sim_container *c = s->containers.items[i - 1];
        if (strcmp(c->name, name) == 0) {
            return c;
        }
    }
    return NULL;
}

bool sim_split(sim *s, const char *container, int range_id)
{
    sim_container *c = sim_container_named(s, container);
    sim_range *range = c ? sim_range_by_id(c, range_id) : NULL;
    return range && sim_range_split(c, range);
}

const sim_meters *sim_meters_of(sim *s, const char *container)
{
    return &sim_profile_of(s, container)->meters;
}

void sim_reset_meters(sim *s)
{
    for (size_t i = 0; i < s->profile_list.count; i++) {
        ((sim_profile *)s->profile_list.items[i])->meters = (sim_meters){0};
    }
}

void sim_observe(sim *s, sim_observer observer)
{
    s->observer = observer;
}

size_t sim_document_count(sim *s, const char *container, int64_t now_ms)
{
    const sim_container *c = sim_container_named(s, container);
    size_t count = 0;
    for (size_t i = 0; c && i < c->ranges.count; i++) {
        const sim_range *range = c->ranges.items[i];
        for (size_t k = 0; k < range->log.rows.count; k++) {
            count += sim_row_visible(c, range->log.rows.items[k], range->lsn, now_ms);
        }
    }
    return count;
}

const char *sim_document(sim *s, const char *container, const char *key, const char *id,
                         int64_t now_ms)
{
    sim_container *c = sim_container_named(s, container);
    const sim_row *row =
        c ? sim_row_find(c, quoted(&s->key, key), quoted(&s->scratch, id), UINT64_MAX, now_ms)
          : NULL;
    return row ? row->text : NULL;
}

size_t sim_range_count(sim *s, const char *container)
{
    const sim_container *c = sim_container_named(s, container);
    return c ? c->ranges.count : 0;
}

int sim_range_at(sim *s, const char *container, size_t position)
{
    const sim_container *c = sim_container_named(s, container);
    return c && position < c->ranges.count ? ((sim_range *)c->ranges.items[position])->id : -1;
}

int sim_range_of(sim *s, const char *container, const char *key)
{
    sim_container *c = sim_container_named(s, container);
    return c ? sim_range_by_key(c, quoted(&s->key, key))->id : -1;
}
