/* The difference between two independent estimates of a share. */
#pragma once

#include "aggregate/stats/ratio.h"

#include <stddef.h>

/* The later share less the earlier, from -1 to 1. */
struct difference {
    double fraction, low, high;
    bool beyond_noise; /* the interval leaves out 0, and it is large enough to matter */
};

/* Newcombe's square-and-add interval, which has the level of the two that it is made from. */
struct difference difference_between(struct estimate before, struct estimate after);

/* Bonferroni's level for each of `count` intervals that together may err with chance `risk`. */
double difference_level(double risk, size_t count);
