#include "util.h"

#include <murmurhash.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *sim_resize(void *memory, size_t size)
{
    void *resized = realloc(memory, size ? size : 1);
    if (!resized) {
        abort();
    }
    return resized;
}

void *sim_alloc(size_t size)
{
    return memset(sim_resize(NULL, size), 0, size);
}

char *sim_copy(const char *text, size_t len)
{
    return memcpy(sim_alloc(len + 1), text, len);
}

uint64_t sim_hash(const char *data, size_t len)
{
    uint64_t halves[2];
    lmmh_x64_128(data, (unsigned)len, 0, halves);
    return halves[0];
}

/* Returns room for `len` more bytes and a NUL. */
static char *reserve(sim_buf *buf, size_t len)
{
    if (!buf->data || buf->len + len >= buf->capacity) {
        buf->capacity = 2 * (buf->len + len) + 64;
        buf->data = sim_resize(buf->data, buf->capacity);
    }
    return buf->data + buf->len;
}

void sim_buf_add(sim_buf *buf, const char *data, size_t len)
{
    char *end = reserve(buf, len);
    if (len > 0) {
        memcpy(end, data, len);
    }
    end[len] = '\0';
    buf->len += len;
}

void sim_buf_text(sim_buf *buf, const char *text)
{
    sim_buf_add(buf, text, strlen(text));
}

void sim_buf_format(sim_buf *buf, const char *format, ...)
{
    size_t room = 128;
    for (;;) {
        va_list args;
        va_start(args, format);
        size_t len = (size_t)vsnprintf(reserve(buf, room), room + 1, format, args);
        va_end(args);
        if (len <= room) {
            buf->len += len;
            return;
        }
        room = len;
    }
}

void sim_buf_base64(sim_buf *buf, const void *data, size_t len)
{
    unsigned char *end = (unsigned char *)reserve(buf, 4 * (len / 3 + 1));
    buf->len += (size_t)EVP_EncodeBlock(end, data, (int)len);
}

bool sim_buf_unbase64(sim_buf *buf, const char *text)
{
    size_t len = strlen(text);
    unsigned char *end = (unsigned char *)reserve(buf, len);
    int decoded = EVP_DecodeBlock(end, (const unsigned char *)text, (int)len);
    if (decoded <= 0) {
        return false;
    }
    decoded -= (text[len - 1] == '=') + (text[len - 2] == '=');
    end[decoded] = '\0';
    buf->len += (size_t)decoded;
    return true;
}

void sim_buf_comma(sim_buf *buf)
{
    char last = buf->data[buf->len - 1];
    if (last != '[' && last != '{') {
        sim_buf_add(buf, ",", 1);
    }
}

void sim_buf_clear(sim_buf *buf)
{
    buf->len = 0;
    *reserve(buf, 0) = '\0';
}

void sim_list_add(sim_list *list, void *item)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 2;
        list->items = sim_resize(list->items, list->capacity * sizeof(void *));
    }
    list->items[list->count++] = item;
}

void sim_list_clear(sim_list *list, void (*free_item)(void *))
{
    for (size_t i = 0; free_item && i < list->count; i++) {
        free_item(list->items[i]);
    }
    free(list->items);
    *list = (sim_list){0};
}

typedef struct sim_map_entry {
    struct sim_map_entry *next;
    void *value;
    uint64_t hash;
    size_t len;
    char key[];
} entry;

/* The link that points to the key's entry, or the empty one at the end of its chain. */
static entry **find_link(const sim_map *map, const char *key, size_t len, uint64_t hash)
{
    entry **link = &map->slots[hash & (map->slot_count - 1)];
    while (*link &&
           ((*link)->hash != hash || (*link)->len != len || memcmp((*link)->key, key, len) != 0)) {
        link = &(*link)->next;
    }
    return link;
}

static void grow(sim_map *map)
{
    size_t slot_count = map->slot_count ? 2 * map->slot_count : 8;
    entry **slots = sim_alloc(slot_count * sizeof(entry *));
    for (size_t i = 0; i < map->slot_count; i++) {
        for (entry *e = map->slots[i], *next; e; e = next) {
            next = e->next;
            e->next = slots[e->hash & (slot_count - 1)];
            slots[e->hash & (slot_count - 1)] = e;
        }
    }
    free(map->slots);
    map->slots = slots;
    map->slot_count = slot_count;
}

void *sim_map_get(const sim_map *map, const char *key, size_t len)
{
    const entry *e = map->count ? *find_link(map, key, len, sim_hash(key, len)) : NULL;
    return e ? e->value : NULL;
}

void sim_map_set(sim_map *map, const char *key, size_t len, void *value)
{
    if (map->count == map->slot_count) {
        grow(map);
    }
    uint64_t hash = sim_hash(key, len);
    entry **link = find_link(map, key, len, hash);
    entry *e = *link;
    if (e && value) {
        e->value = value;
    } else if (e) {
        *link = e->next;
        free(e);
        map->count--;
    } else if (value) {
        e = sim_alloc(sizeof *e + len);
        *e = (entry){.value = value, .hash = hash, .len = len};
        memcpy(e->key, key, len);
        *link = e;
        map->count++;
    }
}

void sim_map_clear(sim_map *map, void (*free_value)(void *))
{
    for (size_t i = 0; i < map->slot_count; i++) {
        for (entry *e = map->slots[i], *next; e; e = next) {
            next = e->next;
            if (free_value) {
                free_value(e->value);
            }
            free(e);
        }
    }
    free(map->slots);
    *map = (sim_map){0};
}
