#include "aggregate/stats/difference.h"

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

double difference_level(double risk, size_t count)
{
    return 1 - risk / (double)(count ? count : 1);
}
