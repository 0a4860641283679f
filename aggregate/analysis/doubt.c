#include "aggregate/analysis/doubt.h"

#include <math.h>

#define NOTABLE_UNTOLD 0.1

static bool may_be(unsigned flags, enum category category)
{
    if (category == CATEGORY_USER)
        return flags & (SAMPLE_MODE_UNKNOWN | SAMPLE_WORK_UNSEEN);
    return flags & (category == CATEGORY_IDLE ? SAMPLE_STATE_UNSEEN : SAMPLE_DOUBTS);
}

void doubt_add(struct doubt *doubt, unsigned flags, enum category category, double seconds)
{
    doubt->assigned[category] += seconds;
    for (enum category other = 0; other < CATEGORY_COUNT; other++) {
        if (other != category && may_be(flags, other))
            doubt->elsewhere[other] += seconds;
        if (may_be(flags & ~SAMPLE_STATE_UNSEEN, other))
            doubt->untold[other] += seconds;
    }
}

struct estimate doubt_widen(const struct doubt *doubt, struct estimate estimate,
                            enum category category, bool of_active, double whole)
{
    if (whole <= 0)
        return estimate;
    /* Active time itself is in doubt by what may or may not be idle. */
    double more = of_active ? doubt->assigned[CATEGORY_IDLE] : 0;
    double less = of_active ? doubt->elsewhere[CATEGORY_IDLE] : 0;
    double below = (doubt->assigned[category] + estimate.fraction * more) / (whole + more);
    double above =
        less < whole ? (doubt->elsewhere[category] + estimate.fraction * less) / (whole - less) : 1;
    estimate.low = fmax(estimate.low - below, 0);
    estimate.high = fmin(estimate.high + above, 1);
    return estimate;
}

double doubt_untold(const struct doubt *doubt, enum category category, double whole)
{
    double part = whole > 0 ? fmin(doubt->untold[category] / whole, 1) : 0;
    return part >= NOTABLE_UNTOLD ? part : 0;
}
