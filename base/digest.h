/* A quick hash that is the same on every host. It tells values apart, and hides nothing well. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define DIGEST_START UINT64_C(1)

static inline uint64_t digest_word(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ digest >> 32;
}

static inline uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        digest = digest_word(digest, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *at++;
    return digest_word(digest_word(digest, word), 0);
}
