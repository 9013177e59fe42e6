/* Memory, buffers, lists and a hash map. All abort when memory runs out; all start as zeros. */
#ifndef SIM_UTIL_H
#define SIM_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

void *sim_alloc(size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *sim_resize(void *memory, size_t size) __attribute__((returns_nonnull));
char *sim_copy(const char *text, size_t len) __attribute__((returns_nonnull));
uint64_t sim_hash(const char *data, size_t len);

/* Once anything was added or it was cleared, data ends in a NUL. */
typedef struct {
    char *data;
    size_t len, capacity;
} sim_buf;

void sim_buf_add(sim_buf *buf, const char *data, size_t len);
void sim_buf_text(sim_buf *buf, const char *text);
void sim_buf_format(sim_buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
void sim_buf_base64(sim_buf *buf, const void *data, size_t len);
bool sim_buf_unbase64(sim_buf *buf, const char *text);
/* Adds a comma, unless the buffer ends in an opening bracket. */
void sim_buf_comma(sim_buf *buf);
void sim_buf_clear(sim_buf *buf);

typedef struct {
    void **items;
    size_t count, capacity;
} sim_list;

void sim_list_add(sim_list *list, void *item);
/* Leaves the list empty. free_item may be NULL. */
void sim_list_clear(sim_list *list, void (*free_item)(void *));

typedef struct {
    struct sim_map_entry **slots;
    size_t count, slot_count;
} sim_map;

void *sim_map_get(const sim_map *map, const char *key, size_t len);
/* Copies the key. A NULL value removes it. */
void sim_map_set(sim_map *map, const char *key, size_t len, void *value);
void sim_map_clear(sim_map *map, void (*free_value)(void *));

#endif
