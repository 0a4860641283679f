/*
 * Shares of time with their intervals, from sums that are updated as the units go by.
 *
 * A unit is a shot, or a snapshot of a job that is seen in bursts: threads within one are not
 * independent. In each unit the whole is y and a part of it is x, with 0 <= x <= y, both a number
 * of threads times the shot's weight. Many parts share one whole. Zeroed sums are empty.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A share of time, 0 to 1, with its interval. */
struct estimate {
    double fraction, low, high;
    uint64_t samples;
    double threads; /* the mean number */
};

static inline void estimate_widen(struct estimate *estimate, struct estimate other)
{
    estimate->low = other.low < estimate->low ? other.low : estimate->low;
    estimate->high = other.high > estimate->high ? other.high : estimate->high;
}

struct ratio_whole {
    uint64_t units; /* in which y was not 0 */
    double sum, squares;
};

struct ratio_part {
    double sum, squares, products;
};

/* Once for each unit. */
static inline void ratio_whole_add(struct ratio_whole *whole, double y)
{
    whole->units += y > 0;
    whole->sum += y;
    whole->squares += y * y;
}

/* Once for each unit, with all of that unit's x. A unit in which x is 0 may be left out. */
static inline void ratio_part_add(struct ratio_part *part, double x, double y)
{
    part->sum += x;
    part->squares += x * x;
    part->products += x * y;
}

/* These join sums over different units. Two parts of the same units cannot be joined. */
void ratio_whole_merge(struct ratio_whole *into, const struct ratio_whole *from);
void ratio_part_merge(struct ratio_part *into, const struct ratio_part *from);

/*
 * `samples` and `threads` are left 0 for the caller. An empty whole gives 0 within [0, 1].
 * `confidence` lies between 0 and 1.
 */
struct estimate ratio_estimate(const struct ratio_part *part, const struct ratio_whole *whole,
                               double confidence);

/* Whether sampling may stop: the interval is at most twice `half_width` wide, and can be trusted.
 */
bool ratio_is_precise(const struct ratio_part *part, const struct ratio_whole *whole,
                      double confidence, double half_width);
