#include "backend/cosmos/rest/epk.h"

#include "base/util.h"

#include <endian.h>

enum {
    STRING_MARK = 0x08,
    NUMBER_MARK = 0x05,
    V1_KEY_BYTES = 100,
    V2_KEY_BYTES = 2048
};

static uint32_t rotate32(uint32_t value, int by)
{
    return value << by | value >> (32 - by);
}

static uint64_t rotate64(uint64_t value, int by)
{
    return value << by | value >> (64 - by);
}

/* Little-endian, with zeros for what lies past the end. */
static uint64_t word_at(const uint8_t *bytes, size_t length, size_t at, size_t width)
{
    uint64_t word = 0;
    if (at < length) {
        memcpy(&word, bytes + at, min_size(width, length - at));
    }
    return le64toh(word);
}

/* MurmurHash3, x86 32-bit, with seed 0. */
static uint32_t murmur32(const uint8_t *bytes, size_t length)
{
    uint32_t hash = 0;
    for (size_t at = 0; at < length; at += 4) {
        hash ^= rotate32((uint32_t)word_at(bytes, length, at, 4) * 0xcc9e2d51U, 15) * 0x1b873593U;
        if (at + 4 <= length) {
            hash = rotate32(hash, 13) * 5 + 0xe6546b64U;
        }
    }
    hash ^= (uint32_t)length;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    return hash ^ hash >> 16;
}

static uint64_t avalanche(uint64_t hash)
{
    hash = (hash ^ hash >> 33) * UINT64_C(0xff51afd7ed558ccd);
    hash = (hash ^ hash >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
    return hash ^ hash >> 33;
}

/* MurmurHash3, x64 128-bit, with seed 0. */
static void murmur128(const uint8_t *bytes, size_t length, uint64_t *high, uint64_t *low)
{
    const uint64_t c1 = UINT64_C(0x87c37b91114253d5);
    const uint64_t c2 = UINT64_C(0x4cf5ad432745937f);
    uint64_t h1 = 0;
    uint64_t h2 = 0;
    for (size_t at = 0; at < length; at += 16) {
        bool whole = at + 16 <= length;
        h1 ^= rotate64(word_at(bytes, length, at, 8) * c1, 31) * c2;
        h1 = whole ? (rotate64(h1, 27) + h2) * 5 + 0x52dce729 : h1;
        h2 ^= rotate64(word_at(bytes, length, at + 8, 8) * c2, 33) * c1;
        h2 = whole ? (rotate64(h2, 31) + h1) * 5 + 0x38495ab5 : h2;
    }
    h2 ^= length;
    h1 = (h1 ^ length) + h2;
    h2 = avalanche(h2 + h1);
    *low = avalanche(h1) + h2;
    *high = h2 + *low;
}

static char *put_hex(char *out, uint64_t value, int bytes)
{
    for (int shift = 8 * bytes - 4; shift >= 0; shift -= 4) {
        *out++ = "0123456789ABCDEF"[value >> shift & 15];
    }
    *out = '\0';
    return out;
}

/* A positive number, in the encoding that keeps the order of doubles. */
static char *put_number(char *out, double number)
{
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    out = put_hex(out, NUMBER_MARK, 1);
    out = put_hex(out, bits >> 56 | 0x80, 1);
    bits <<= 8;
    do {
        uint64_t group = bits >> 56 & 0xfe;
        bits <<= 7;
        out = put_hex(out, group | (bits != 0), 1);
    } while (bits != 0);
    return out;
}

bool epk_of(struct span key, int version, char out[EPK_SIZE])
{
    if (key.length > V2_KEY_BYTES) {
        return false;
    }
    size_t length = version == 1 ? min_size(key.length, V1_KEY_BYTES) : key.length;
    uint8_t marked[V2_KEY_BYTES + 2];
    marked[0] = STRING_MARK;
    memcpy(marked + 1, key.data, length);
    marked[length + 1] = version == 1 ? 0x00 : 0xff;
    if (version == 1) {
        out = put_hex(put_number(out, murmur32(marked, length + 2)), STRING_MARK, 1);
        for (size_t i = 1; i <= length; i++) {
            out = put_hex(out, marked[i] + 1U, 1);
        }
        put_hex(out, 0, 1);
    } else {
        uint64_t high = 0;
        uint64_t low = 0;
        murmur128(marked, length + 2, &high, &low);
        put_hex(put_hex(out, high & UINT64_MAX >> 2, 8), low, 8);
    }
    return true;
}
