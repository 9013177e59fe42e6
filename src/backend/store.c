#include "backend/store.h"

#include "base/timestamp.h"

#include <inttypes.h>
#include <stdio.h>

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

void query_key(const struct query *query, char out[QUERY_KEY_SIZE])
{
    const struct sort_key *after = query->after;
    int length =
        snprintf(out, QUERY_KEY_SIZE - FILTER_KEY_SIZE,
                 "%" PRIx64 ".%" PRIx64 ".%zx.%zx.%zx.%d.%" PRIx64 ".%s.",
                 (uint64_t)query->since_ms, (uint64_t)query->upto_ms, query->skip, query->limit,
                 query->max_bytes, (int)query->detail * 2 + query->has_had_round,
                 after ? (uint64_t)after->start_ms : 0, after ? after->id : "");
    filter_key(query->filter, query->ns, out + length);
}
