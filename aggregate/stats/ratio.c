#include "aggregate/stats/ratio.h"

#include "aggregate/stats/normal.h"

#include <math.h>

/* Fewer units than this say too little about their own variance to stop on. */
#define FEWEST_UNITS_TO_STOP 30

void ratio_whole_merge(struct ratio_whole *into, const struct ratio_whole *from)
{
    into->units += from->units;
    into->sum += from->sum;
    into->squares += from->squares;
}

void ratio_part_merge(struct ratio_part *into, const struct ratio_part *from)
{
    into->sum += from->sum;
    into->squares += from->squares;
    into->products += from->products;
}

/* The number of independent yes-or-no draws that would tell as much as these units do. */
static double effective_size(const struct ratio_part *part, const struct ratio_whole *whole,
                             double share)
{
    double units = whole->sum * whole->sum / whole->squares;
    double residual = part->squares - 2 * share * part->products + share * share * whole->squares;
    double binomial = share * (1 - share) * whole->squares;
    /* Units that all agree may only have been lucky: add one in which the threads moved in step. */
    double prior = whole->squares / units / 4;
    return units * (binomial + prior) / (fmax(residual, 0) + prior);
}

struct estimate ratio_estimate(const struct ratio_part *part, const struct ratio_whole *whole,
                               double confidence)
{
    if (!(whole->sum > 0))
        return (struct estimate){.high = 1};
    double share = fmin(part->sum / whole->sum, 1);
    double z = normal_two_sided(confidence);
    double k = z * z / effective_size(part, whole, share);
    double centre = (share + k / 2) / (1 + k);
    double half = sqrt(k * share * (1 - share) + k * k / 4) / (1 + k);
    return (struct estimate){.fraction = share,
                             .low = share > 0 ? fmax(centre - half, 0) : 0,
                             .high = share < 1 ? fmin(centre + half, 1) : 1};
}

bool ratio_is_precise(const struct ratio_part *part, const struct ratio_whole *whole,
                      double confidence, double half_width)
{
    if (whole->units < FEWEST_UNITS_TO_STOP)
        return false;
    struct estimate estimate = ratio_estimate(part, whole, confidence);
    return estimate.high - estimate.low <= 2 * half_width;
}
