/* The difference between two independent estimates of a share. */
#pragma once

#include "aggregate/stats/ratio.h"

#include <stddef.h>

/* The later share less the earlier, from -1 to 1. */
struct difference {
    double fraction, low, high;
    bool beyond_noise; /* the interval leaves out 0, and it is large enough to matter */
};

/* How a share varies from one snapshot to the next. A zeroed one is of a single snapshot. */
struct scatter {
    double snapshots; /* of equal weight, after Kish */
    double variance;  /* of the share over all of them */
};

/* From sums whose unit is the snapshot. */
struct scatter scatter_of(const struct ratio_part *part, const struct ratio_whole *whole);

/* Newcombe's square-and-add interval, which has the level of the two that it is made from. */
struct difference difference_between(struct estimate before, struct estimate after);
/* Widens one that holds for the watched seconds, so that it holds for the time between them too. */
struct difference difference_over_snapshots(struct difference watched, struct scatter before,
                                            struct scatter after, double level);

/* Bonferroni's level for each of `count` intervals that together may err with chance `risk`. */
double difference_level(double risk, size_t count);
