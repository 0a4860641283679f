#include "aggregate/stats/ratio.h"

#include "aggregate/stats/normal.h"

#include <math.h>

/* Fewer units than this say too little about their own variance to stop on. */
#define FEWEST_UNITS_TO_STOP 30
/* Counts are whole, so Wilson's coverage dips to 92%. This much of a draw either way prevents it.
 */
#define CONTINUITY 0.3
/* As much as the simulations allow while intervals stay within 1.3 times the width they need. */
#define UNSEEN_UNITS 0.75
#define MOST_ALLOWANCE(units) (1 + 0.6 * (units) / ((units) + 45))
/* A share this near to 0 or 1 differs from it only by the rounding of the sums. */
#define ROUNDING 1e-12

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

/*
 * The variance of the share, over what it would be if the threads of each unit moved in step:
 * about 1/N for N independent threads.
 */
static double design_effect(const struct ratio_part *part, const struct ratio_whole *whole,
                            double share, double units, double z)
{
    double in_step = share * (1 - share) * whole->squares;
    if (units < 2 || in_step < ROUNDING * whole->squares)
        return 1;
    double residual = part->squares - 2 * share * part->products + share * share * whole->squares;
    double seen = fmax(residual / in_step, 0);
    /* It is itself estimated: Bessel's correction, and Student's t to first order. */
    double doubt = units / (units - 1) * (1 + (z * z + 1) / (2 * (units - 1)));
    /* Units that all agree may only have been lucky: allow for one more that does not. */
    return fmin(fmax(seen * doubt, 1 / units), fmax(seen * sqrt(doubt), 1));
}

/*
 * A rare unit that is heavy, or whose threads move in step, may have been missed so far. This is
 * the design effect with a part of one added on the side of the upper bound.
 */
static double allow_for_unseen(double effect, double share, double units)
{
    double seen = share * units, unseen = UNSEEN_UNITS * (1 - share);
    double mixed = (effect * seen + unseen) / (seen + unseen);
    return fmin(fmax(mixed, effect), MOST_ALLOWANCE(units) * effect);
}

/* Wilson's. The lower bound of a share is 1 less the upper bound of the rest. */
static double upper_bound(double share, double units, double effect, double z)
{
    double size = units / allow_for_unseen(effect, share, units);
    /* At 0% the bound is wide enough as it is. */
    if (share > ROUNDING)
        share += CONTINUITY / size;
    if (share >= 1)
        return 1;
    double k = z * z / size;
    return fmin((share + k / 2 + sqrt(k * share * (1 - share) + k * k / 4)) / (1 + k), 1);
}

struct estimate ratio_estimate(const struct ratio_part *part, const struct ratio_whole *whole,
                               double confidence)
{
    if (!(whole->sum > 0))
        return (struct estimate){.high = 1};
    double share = fmin(part->sum / whole->sum, 1);
    double z = normal_two_sided(confidence);
    double units = whole->sum * whole->sum / whole->squares; /* of equal weight, after Kish */
    double effect = design_effect(part, whole, share, units, z);
    return (struct estimate){
        .fraction = share,
        .low = fmin(1 - upper_bound(1 - share, units, effect, z), share),
        .high = fmax(upper_bound(share, units, effect, z), share),
    };
}

bool ratio_is_precise(const struct ratio_part *part, const struct ratio_whole *whole,
                      double confidence, double half_width)
{
    if (whole->units < FEWEST_UNITS_TO_STOP)
        return false;
    struct estimate estimate = ratio_estimate(part, whole, confidence);
    return estimate.high - estimate.low <= 2 * half_width;
}
