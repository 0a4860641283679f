#include "aggregate/analysis/doubt.h"

#include <math.h>

static bool may_be(unsigned flags, enum category category)
{
    if (category == CATEGORY_USER)
        return flags & (SAMPLE_MODE_UNKNOWN | SAMPLE_WORK_UNSEEN);
    return flags & (category == CATEGORY_IDLE ? SAMPLE_WAIT_UNSEEN : SAMPLE_DOUBTS);
}

void doubt_add(struct doubt *doubt, unsigned flags, enum category category, double seconds)
{
    if (!(flags & SAMPLE_DOUBTS))
        return;
    doubt->booked[category] += seconds;
    for (enum category other = 0; other < CATEGORY_COUNT; other++)
        if (other != category && may_be(flags, other))
            doubt->elsewhere[other] += seconds;
}

struct estimate doubt_widen(const struct doubt *doubt, struct estimate estimate,
                            enum category category, enum basis basis, double whole)
{
    /* Active time itself is in doubt by what may or may not be idle. */
    double most = whole, least = whole;
    if (basis == BASIS_ACTIVE) {
        most += doubt->booked[CATEGORY_IDLE];
        least -= doubt->elsewhere[CATEGORY_IDLE];
    }
    double gained = estimate.high * whole + doubt->elsewhere[category];
    estimate.low = fmax(estimate.low * (whole / most) - doubt->booked[category] / most, 0);
    if (least < whole || doubt->elsewhere[category] > 0)
        estimate.high = gained < least ? gained / least : 1;
    return estimate;
}
