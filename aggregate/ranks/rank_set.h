/* A set of ranks, kept and written as ranges. */
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct rank_span {
    int32_t first, last;
};

/* A zeroed set is empty. */
struct rank_set {
    VECTOR(struct rank_span) spans;
    size_t count;
};

void rank_set_deinit(struct rank_set *set);
/* Ranks come in rising order; the latest may come again. */
void rank_set_add(struct rank_set *set, int32_t rank);
/* The same for those from `first` to `last`, which lie above all that it has. */
void rank_set_add_range(struct rank_set *set, int32_t first, int32_t last);

/* The caller frees these. "[0-510,512-1023]", however long. */
char *rank_set_text(const struct rank_set *set);
/* For a sentence: "rank 3", "ranks [0-2]", or "900 ranks [0,2,4,...]". */
char *rank_set_phrase(const struct rank_set *set);
