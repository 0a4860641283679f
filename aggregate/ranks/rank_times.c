#include "aggregate/ranks/rank_times.h"

#include <math.h>

struct snapshot_waits {
    double seconds, wait_s;
    int64_t ranks, launched;
};

void rank_snapshots_deinit(struct rank_snapshots *snapshots)
{
    VECTOR_DEINIT(&snapshots->by_number);
}

static void close_snapshot(struct rank_times *times, const struct rank_snapshots *snapshots)
{
    double seconds = times->shots.sum - times->snapshots.sum;
    if (!times->shots.units || !(seconds > 0))
        return;
    ratio_whole_add(&times->snapshots, seconds);
    for (struct rank_part *part = times->parts; part < times->parts + RANK_STATES; part++) {
        double own = part->seconds - part->earlier_s;
        part->snapshot_squares += own * own;
        part->snapshot_products += own * seconds;
        part->earlier_s = part->seconds;
    }
    const struct snapshot_waits *all = &snapshots->by_number.items[times->snapshot];
    if (all->launched && 2 * all->ranks > all->launched) {
        times->compared_s += seconds;
        times->usual_wait_s += seconds * all->wait_s / all->seconds;
    }
}

void rank_times_add(struct rank_times *times, struct rank_snapshots *snapshots,
                    const struct observation *lead, unsigned states)
{
    double weight = lead->scope->weight;
    snapshots->series = lead->scope->series;
    struct snapshot_waits *all = VECTOR_AT(&snapshots->by_number, snapshots->series->latest);
    if (times->snapshot != snapshots->series->latest) {
        close_snapshot(times, snapshots);
        times->snapshot = snapshots->series->latest;
        all->ranks++;
        all->launched = lead->process->ranks > all->launched ? lead->process->ranks : all->launched;
    }
    all->seconds += weight;
    all->wait_s += states >> RANK_STATE_WAIT & 1 ? weight : 0;
    ratio_whole_add(&times->shots, weight);
    for (enum rank_state state = 0; state < RANK_STATES; state++) {
        if (!(states >> state & 1))
            continue;
        times->parts[state].seconds += weight;
        times->parts[state].squares += weight * weight;
        times->parts[state].samples++;
    }
}

struct rank_times rank_times_closed(const struct rank_times *times,
                                    const struct rank_snapshots *snapshots)
{
    struct rank_times closed = *times;
    close_snapshot(&closed, snapshots);
    return closed;
}

double rank_times_fraction(const struct rank_times *times, enum rank_state state)
{
    return times->shots.sum > 0 ? fmin(times->parts[state].seconds / times->shots.sum, 1) : 0;
}

struct estimate rank_times_watched(const struct rank_times *times, enum rank_state state,
                                   double confidence)
{
    const struct rank_part *part = &times->parts[state];
    struct estimate estimate =
        ratio_estimate(&(struct ratio_part){part->seconds, part->squares, part->squares},
                       &times->shots, confidence);
    estimate.samples = part->samples;
    estimate.threads = estimate.fraction;
    return estimate;
}

struct estimate rank_times_share(const struct rank_times *times,
                                 const struct rank_snapshots *snapshots, enum rank_state state,
                                 double confidence)
{
    struct estimate estimate = rank_times_watched(times, state, confidence);
    if (!times->snapshots.units || snapshots->series->count < 2)
        return estimate;
    struct rank_times closed = rank_times_closed(times, snapshots);
    const struct rank_part *part = &closed.parts[state];
    struct ratio_part sums = {part->seconds, part->snapshot_squares, part->snapshot_products};
    estimate_widen(&estimate,
                   snapshot_estimate(snapshots->series, sums, closed.snapshots, confidence));
    return estimate;
}
