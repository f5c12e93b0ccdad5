/* A 64-bit hash, for telling calls apart and seeding their random draws. Not for adversaries. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stdint.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U + 1;
    hash = (hash ^ hash >> 32) * 0xd1342543de82ef95U;
    return hash ^ hash >> 29;
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = hash_word(hash, (unsigned char)*text);
    return hash_word(hash, 0);
}

#endif
