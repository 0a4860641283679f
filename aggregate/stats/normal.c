#include "aggregate/stats/normal.h"

#include <math.h>

double normal_two_sided(double confidence)
{
    double low = 0, high = 40;
    for (int step = 0; step < 60; step++) {
        double middle = (low + high) / 2;
        if (erf(middle / M_SQRT2) < confidence)
            low = middle;
        else
            high = middle;
    }
    return high;
}
