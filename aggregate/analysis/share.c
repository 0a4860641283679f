#include "aggregate/analysis/share.h"

#include "base/clock.h"
#include "base/memory.h"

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

void snapshot_series_deinit(struct snapshot_series *series)
{
    while (series->made) {
        struct snapshot_whole *whole = series->made;
        series->made = whole->next_made;
        free(whole);
    }
}

static struct snapshot_whole *begin_snapshot(struct snapshot_series *series)
{
    struct snapshot_whole *whole = series->spare;
    if (whole) {
        series->spare = whole->next_spare;
    } else {
        whole = NEW(struct snapshot_whole);
        whole->next_made = series->made;
        series->made = whole;
    }
    *whole =
        (struct snapshot_whole){series->latest, .references = 1, .next_made = whole->next_made};
    return whole;
}

static void let_go(struct snapshot_series *series, struct snapshot_whole *whole)
{
    if (whole && !--whole->references) {
        whole->next_spare = series->spare;
        series->spare = whole;
    }
}

static struct shot_time plus(struct shot_time one, struct shot_time other)
{
    return (struct shot_time){one.active + other.active, one.all + other.all};
}

static struct ratio_whole scope_snapshot_sums(const struct scope *scope, enum basis basis)
{
    struct ratio_whole sums = scope->by_snapshot[basis];
    if (scope->snapshot)
        ratio_whole_add(&sums, shot_time_on(plus(scope->snapshot->time, scope->latest), basis));
    return sums;
}

static struct ratio_part share_snapshot_sums(const struct share *share, const struct scope *scope,
                                             enum basis basis)
{
    struct ratio_part sums = share->by_snapshot[basis];
    if (!share->snapshot)
        return sums;
    struct shot_time whole = share->snapshot->time;
    if (share->snapshot == scope->snapshot)
        whole = plus(whole, scope->latest);
    ratio_part_add(&sums, shot_time_on(plus(share->in_snapshot, share->latest), basis),
                   shot_time_on(whole, basis));
    return sums;
}

static void scope_enter_snapshot(struct scope *scope)
{
    struct snapshot_whole *old = scope->snapshot;
    bool moves = !old || old->number != scope->series->latest;
    for (enum basis basis = 0; moves && basis < BASES; basis++)
        scope->by_snapshot[basis] = scope_snapshot_sums(scope, basis);
    if (old)
        old->time = plus(old->time, scope->latest);
    if (moves) {
        let_go(scope->series, old);
        scope->snapshot = begin_snapshot(scope->series);
    }
}

void scope_enter_shot(struct scope *scope, uint64_t shot, double weight)
{
    if (scope->shot == shot)
        return;
    if (scope->series)
        scope_enter_snapshot(scope);
    scope->active = scope_sums(scope, BASIS_ACTIVE);
    scope->all = scope_sums(scope, BASIS_ALL);
    scope->shot = shot;
    scope->weight = weight;
    scope->latest = (struct shot_time){0};
    scope->seconds += weight;
}

void scope_follow(struct scope *scope, const struct scope *outer)
{
    scope->series = outer->series;
    scope_enter_shot(scope, outer->shot, outer->weight);
}

static void share_enter_snapshot(struct share *share, const struct scope *scope)
{
    if (share->snapshot == scope->snapshot) {
        share->in_snapshot = plus(share->in_snapshot, share->latest);
        return;
    }
    for (enum basis basis = 0; basis < BASES; basis++)
        share->by_snapshot[basis] = share_snapshot_sums(share, scope, basis);
    let_go(scope->series, share->snapshot);
    share->snapshot = scope->snapshot;
    share->snapshot->references++;
    share->in_snapshot = (struct shot_time){0};
}

void share_enter_shot(struct share *share, const struct scope *scope)
{
    if (scope->snapshot)
        share_enter_snapshot(share, scope);
    share->active = share_sums(share, BASIS_ACTIVE);
    share->all = share_sums(share, BASIS_ALL);
    share->shot = scope->shot;
    share->latest = (struct shot_time){0};
    share->latest_whole = scope->latest;
}

/* The pieces of a snapshot that came apart are taken to have moved in step. */
static void join_pieces(const struct snapshot_series *series, struct ratio_part *part,
                        struct ratio_whole *whole)
{
    double pieces = fmax((double)series->latest / series->count, 1);
    if (whole->squares > 0)
        pieces = fmin(pieces, whole->sum * whole->sum / whole->squares);
    part->squares *= pieces;
    part->products *= pieces;
    whole->squares *= pieces;
}

struct scatter snapshot_scatter(const struct snapshot_series *series, struct ratio_part part,
                                struct ratio_whole whole)
{
    if (series->count < 2)
        return (struct scatter){0};
    join_pieces(series, &part, &whole);
    return scatter_of(&part, &whole);
}

struct estimate snapshot_estimate(const struct snapshot_series *series, struct ratio_part part,
                                  struct ratio_whole whole, double confidence)
{
    join_pieces(series, &part, &whole);
    struct estimate estimate = ratio_estimate(&part, &whole, confidence);
    if (!(whole.sum > 0))
        return estimate;
    /* However well they agree, so few may all have missed a stretch that takes this much time. */
    double unseen = 1 - pow(1 - confidence, whole.squares / (whole.sum * whole.sum));
    double seen = estimate.fraction * (1 - unseen);
    estimate_widen(&estimate, (struct estimate){.low = seen, .high = fmin(seen + unseen, 1)});
    return estimate;
}

static bool spans_snapshots(const struct scope *scope)
{
    return scope->series && scope->series->count > 1 &&
           scope_snapshot_sums(scope, BASIS_ALL).units > 1;
}

struct estimate share_estimate_watched(const struct share *share, const struct scope *scope,
                                       enum basis basis, double confidence)
{
    struct ratio_part part = share_sums(share, basis);
    struct ratio_whole whole = scope_sums(scope, basis);
    struct estimate estimate = ratio_estimate(&part, &whole, confidence);
    estimate.samples = basis == BASIS_ALL ? share->samples : share->active_samples;
    estimate.threads = scope->seconds > 0 ? part.sum / scope->seconds : 0;
    return estimate;
}

struct scatter share_scatter(const struct share *share, const struct scope *scope, enum basis basis)
{
    if (!spans_snapshots(scope))
        return (struct scatter){0};
    return snapshot_scatter(scope->series, share_snapshot_sums(share, scope, basis),
                            scope_snapshot_sums(scope, basis));
}

struct estimate share_estimate(const struct share *share, const struct scope *scope,
                               enum basis basis, double confidence)
{
    struct estimate estimate = share_estimate_watched(share, scope, basis, confidence);
    if (spans_snapshots(scope))
        estimate_widen(&estimate,
                       snapshot_estimate(scope->series, share_snapshot_sums(share, scope, basis),
                                         scope_snapshot_sums(scope, basis), confidence));
    return estimate;
}
