/* The bytes of a file or pipe, gunzipped if need be, as soon as they arrive.
 *
 * gzread will not do: it waits until its buffer is full, which holds back a slow pipe's records,
 * and it ignores whatever follows the last gzip member. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <zlib.h>

enum {
    INPUT_CHUNK_BYTES = 64 << 10
};

enum input_state {
    INPUT_FRESH,
    INPUT_PLAIN,
    INPUT_IN_MEMBER,
    INPUT_BETWEEN_MEMBERS
};

/* Starts as all zeros but for `descriptor`, which stays the caller's. */
struct input {
    int descriptor;
    bool ended;
    const char *failure; /* why it ended early, or NULL */

    enum input_state state;
    z_stream gzip;
    unsigned char raw[INPUT_CHUNK_BYTES];
    unsigned char inflated[INPUT_CHUNK_BYTES];
};

/* Whether input_read would read the descriptor, and so might block. */
bool input_is_drained(const struct input *input);
/* Lends the next bytes, and returns how many. There may be none although it has not ended. */
size_t input_read(struct input *input, const char **bytes);
void input_release(struct input *input);
