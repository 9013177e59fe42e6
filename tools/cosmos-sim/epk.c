/* Effective partition keys: where in the key space a partition key value lies. */
#include "store.h"

#include <inttypes.h>
#include <murmurhash.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STRING_MARKER = 0x08,
    V1_CHARACTERS = 100,
};

static char *add_hex(char *hex, uint64_t byte)
{
    *hex++ = "0123456789ABCDEF"[(byte >> 4) & 15];
    *hex++ = "0123456789ABCDEF"[byte & 15];
    *hex = '\0';
    return hex;
}

static char *add_v1_number(char *hex, uint32_t hash)
{
    double number = hash;
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    hex = add_hex(add_hex(hex, 0x05), bits >> 56 | 0x80);
    bits <<= 8;
    do {
        uint64_t group = (bits >> 56) & 0xFE;
        bits <<= 7;
        hex = add_hex(hex, group | (bits != 0));
    } while (bits != 0);
    return hex;
}

static size_t v1_length(const char *key, size_t key_len)
{
    size_t len = 0;
    for (int characters = 0; len < key_len && len < 4 * V1_CHARACTERS; len++) {
        characters += (key[len] & 0xC0) != 0x80;
        if (characters > V1_CHARACTERS) {
            break;
        }
    }
    return len;
}

void sim_epk(const char *key, size_t key_len, int version, char hex[SIM_EPK_SIZE])
{
    size_t len = version == 1 ? v1_length(key, key_len) : key_len;
    unsigned char *framed = sim_alloc(len + 2);
    framed[0] = STRING_MARKER;
    memcpy(framed + 1, key, len);
    if (version == 1) {
        uint32_t hash;
        lmmh_x86_32(framed, (unsigned)len + 2, 0, &hash);
        hex = add_hex(add_v1_number(hex, hash), STRING_MARKER);
        for (size_t i = 1; i <= len; i++) {
            hex = add_hex(hex, framed[i] + 1U);
        }
        add_hex(hex, 0);
    } else {
        uint64_t hash[2];
        framed[len + 1] = 0xFF;
        lmmh_x64_128(framed, (unsigned)len + 2, 0, hash);
        snprintf(hex, SIM_EPK_SIZE, "%016" PRIX64 "%016" PRIX64, hash[1] << 2 >> 2, hash[0]);
    }
    free(framed);
}

void sim_epk_bound(uint64_t position, int version, char quoted[SIM_BOUND_SIZE])
{
    char hex[SIM_BOUND_SIZE - 2] = "";
    if (position == SIM_KEY_SPACE) {
        add_hex(hex, 0xFF);
    } else if (position > 0 && version == 1) {
        add_v1_number(hex, (uint32_t)position);
    } else if (position > 0) {
        snprintf(hex, sizeof hex, "%016" PRIX64 "%016d", position << 30, 0);
    }
    snprintf(quoted, SIM_BOUND_SIZE, "\"%s\"", hex);
}
