/* Looks at 16 bytes of text at once. In each mask, bit N stands for byte N. */
#pragma once

#include <stddef.h>
#include <string.h>

#define BLOCK_SIZE 16

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef signed char text_block __attribute__((vector_size(BLOCK_SIZE)));

/* Reads nothing from `end` on, and pads with a letter, which means nothing to JSON. */
static inline text_block block_load(const char *at, const char *end)
{
    text_block block;
    if (__builtin_expect(end - at >= BLOCK_SIZE, 1)) {
        memcpy(&block, at, BLOCK_SIZE);
        return block;
    }
    char padded[BLOCK_SIZE];
    memset(padded, 'a', BLOCK_SIZE);
    memcpy(padded, at, (size_t)(end - at));
    memcpy(&block, padded, BLOCK_SIZE);
    return block;
}

/* Turns the outcome of a comparison into a mask. */
static inline unsigned block_mask(text_block matches)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)matches);
#else
    /* Each byte keeps its own bit, and a multiplication sums eight of them. */
    matches &= (text_block){1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128};
    unsigned long long halves[2];
    memcpy(halves, &matches, sizeof halves);
    return (unsigned)(halves[0] * 0x0101010101010101ULL >> 56) |
           (unsigned)(halves[1] * 0x0101010101010101ULL >> 56) << 8;
#endif
}

/* The first byte that a string cannot simply hold: a quote, a backslash, a control character or,
 * if `ascii_only`, a byte past ASCII. `end` if there is none. */
static inline const char *skip_plain_text(const char *at, const char *end, int ascii_only)
{
    for (; at < end; at += BLOCK_SIZE) {
        text_block block = block_load(at, end);
        text_block unusual = ascii_only ? block < ' ' : (block & ~0x1f) == 0;
        unsigned stops = block_mask((block == '"') | (block == '\\') | unusual);
        if (stops) {
            return at + __builtin_ctz(stops);
        }
        if (end - at <= BLOCK_SIZE) {
            break;
        }
    }
    return end;
}
