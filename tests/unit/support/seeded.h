/* Random numbers that are the same on every machine, for simulations and property tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct seeded {
    uint64_t state; /* any value is a good seed */
};

/* SplitMix64. */
static inline uint64_t seeded_next(struct seeded *random)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint32_t seeded_below(struct seeded *random, uint32_t bound)
{
    return (seeded_next(random) >> 32) * bound >> 32;
}

/* In [0, 1). */
static inline double seeded_uniform(struct seeded *random)
{
    return (int64_t)(seeded_next(random) >> 11) * 0x1p-53;
}

static inline bool seeded_chance(struct seeded *random, double probability)
{
    return seeded_uniform(random) < probability;
}
