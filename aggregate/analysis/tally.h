/* Shares of all threads' time by key: the heart of most views. */
#pragma once

#include "aggregate/analysis/observation.h"

/* A zeroed tally is empty. Its entries are structs of the caller's that begin with a share. */
struct tally {
    struct table entries;
    VECTOR(void *) ranked;
};

/* Counts the sample under `key`. Returns the entry, which starts zeroed and never moves. */
NEVER_NULL void *tally_add(struct tally *tally, const void *key, size_t key_size, size_t entry_size,
                           const struct observation *observation);

/* The key is the values listed, which are numbers or lasting pointers. */
#define TALLY_ADD(tally, type, observation, ...)                                                \
    ((type *)tally_add((tally), (uintptr_t[]){__VA_ARGS__}, sizeof((uintptr_t[]){__VA_ARGS__}), \
                       sizeof(type), (observation)))

/* Fills `ranked`: most active time first, then most idle time. Ties keep the order first seen. */
void tally_rank(struct tally *tally);
/* The same on BASIS_ACTIVE; on BASIS_ALL, by all time alone. */
void tally_rank_on(struct tally *tally, enum basis basis);
/* How many of the first `most` ranked entries have at least `part` of the leader's active time. */
size_t tally_count_notable(const struct tally *tally, double part, size_t most);
void tally_deinit(struct tally *tally);
