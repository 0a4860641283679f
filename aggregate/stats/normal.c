#include "aggregate/stats/normal.h"

#include <math.h>

double normal_two_sided(double confidence)
{
    /* A report asks for the same level once for each of its many shares. */
    static _Thread_local double last_confidence, last_z;
    if (confidence == last_confidence)
        return last_z;
    double low = 0, high = 40;
    for (int step = 0; step < 60; step++) {
        double middle = (low + high) / 2;
        if (erf(middle / M_SQRT2) < confidence)
            low = middle;
        else
            high = middle;
    }
    last_confidence = confidence;
    last_z = high;
    return high;
}
