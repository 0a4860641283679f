#include "aggregate/analysis/share.h"

#include "base/clock.h"

#include <math.h>

int time_compare(double a, double b)
{
    double a_ns = round(a * SECOND), b_ns = round(b * SECOND);
    return (a_ns < b_ns) - (a_ns > b_ns);
}

struct ratio_whole scope_sums(const struct scope *scope, enum basis basis)
{
    struct ratio_whole sums = basis == BASIS_ALL ? scope->all : scope->active;
    ratio_whole_add(&sums, shot_time_on(scope->latest, basis));
    return sums;
}

struct ratio_part share_sums(const struct share *share, enum basis basis)
{
    struct ratio_part sums = basis == BASIS_ALL ? share->all : share->active;
    ratio_part_add(&sums, shot_time_on(share->latest, basis),
                   shot_time_on(share->latest_whole, basis));
    return sums;
}

void scope_enter_shot(struct scope *scope, uint64_t shot, double weight)
{
    if (scope->shot == shot)
        return;
    *scope = (struct scope){
        .active = scope_sums(scope, BASIS_ACTIVE),
        .all = scope_sums(scope, BASIS_ALL),
        .shot = shot,
        .weight = weight,
        .seconds = scope->seconds + weight,
    };
}

void share_enter_shot(struct share *share, const struct scope *scope)
{
    share->active = share_sums(share, BASIS_ACTIVE);
    share->all = share_sums(share, BASIS_ALL);
    share->shot = scope->shot;
    share->latest = (struct shot_time){0};
    share->latest_whole = scope->latest;
}

struct estimate share_estimate(const struct share *share, const struct scope *scope,
                               enum basis basis, double confidence)
{
    struct ratio_part part = share_sums(share, basis);
    struct ratio_whole whole = scope_sums(scope, basis);
    struct estimate estimate = ratio_estimate(&part, &whole, confidence);
    estimate.samples = basis == BASIS_ALL ? share->samples : share->active_samples;
    estimate.threads = scope->seconds > 0 ? part.sum / scope->seconds : 0;
    return estimate;
}
