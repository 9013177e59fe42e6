#include "backend/store.h"

#include "base/timestamp.h"

int64_t partition_generation(struct span partition)
{
    const char *mark = partition.length == 0 ? NULL
                                             : memmem(partition.data, partition.length,
                                                      GENERATION_MARK, strlen(GENERATION_MARK));
    if (!mark) {
        return 0;
    }
    const char *end = partition.data + partition.length;
    const char *digits = mark + strlen(GENERATION_MARK);
    const char *route = memchr(digits, '|', (size_t)(end - digits));
    int64_t generation = 0;
    parse_count((struct span){digits, (size_t)((route ? route : end) - digits)}, &generation);
    return generation;
}
