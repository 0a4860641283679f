#include "aggregate/stats/difference.h"

#include "aggregate/stats/normal.h"

#include <math.h>

/* Enough shots tell any two runs apart, since the machine is never quite the same. */
#define SMALLEST 0.01

struct difference difference_between(struct estimate before, struct estimate after)
{
    double fraction = after.fraction - before.fraction;
    double low = fraction - hypot(after.fraction - after.low, before.high - before.fraction);
    double high = fraction + hypot(after.high - after.fraction, before.fraction - before.low);
    return (struct difference){fraction, low, high,
                               (low > 0 || high < 0) && fabs(fraction) >= SMALLEST};
}

struct scatter scatter_of(const struct ratio_part *part, const struct ratio_whole *whole)
{
    if (whole->units < 2 || !(whole->squares > 0))
        return (struct scatter){0};
    double share = part->sum / whole->sum, square = whole->sum * whole->sum;
    double count = fmax(square / whole->squares, 2);
    double residual = part->squares - 2 * share * part->products + share * share * whole->squares;
    return (struct scatter){count, fmax(residual, 0) / square * count / (count - 1)};
}

/* Snapshots that all agree may only have been lucky, so one more is taken to be like the others. */
static double variance_of(struct scatter scatter, double difference)
{
    double count = scatter.snapshots;
    return count > 1 ? scatter.variance + difference * difference / (count * (count - 1)) : 0;
}

/* Fisher's expansion. Where it is too low, with 1 or 2 degrees, the variance above rules. */
static double student(double level, double degrees)
{
    double z = normal_two_sided(level), zz = z * z;
    return z * (1 + (zz + 1) / (4 * degrees) + ((5 * zz + 16) * zz + 3) / (96 * pow(degrees, 2)) +
                (((3 * zz + 19) * zz + 17) * zz - 15) / (384 * pow(degrees, 3)));
}

/* Welch's interval. */
struct difference difference_over_snapshots(struct difference watched, struct scatter before,
                                            struct scatter after, double level)
{
    double one = variance_of(before, watched.fraction),
           other = variance_of(after, watched.fraction);
    if (!(one + other > 0))
        return watched;
    double degrees = pow(one + other, 2) / (one * one / fmax(before.snapshots - 1, 1) +
                                            other * other / fmax(after.snapshots - 1, 1));
    double margin = student(level, degrees) * sqrt(one + other);
    watched.low = fmax(fmin(watched.low, watched.fraction - margin), -1);
    watched.high = fmin(fmax(watched.high, watched.fraction + margin), 1);
    watched.beyond_noise &= watched.low > 0 || watched.high < 0;
    return watched;
}

double difference_level(double risk, size_t count)
{
    return 1 - risk / (double)(count ? count : 1);
}
