#include "aggregate/ranks/balance.h"

#include "aggregate/analysis/window.h"
#include "aggregate/views/view.h"

#include <math.h>
#include <string.h>

#define FALSE_ALARMS 0.01 /* the chance that any rank of a balanced world is named */
#define USUAL_CONFIDENCE 0.95
#define LEAST_GAP 0.1

void balance_deinit(struct balance *balance)
{
    VECTOR_FOR_EACH (times, &balance->by_process)
        VECTOR_DEINIT(&times->outside_mpi);
    table_deinit(&balance->places);
    VECTOR_DEINIT(&balance->by_process);
}

void balance_add(struct balance *balance, const struct rank_sample *rank_sample,
                 const struct observed_shot *shot)
{
    struct rank_times *times = VECTOR_AT(&balance->by_process, rank_sample->lead->process->id);
    int64_t now_ns = window_add(shot->run->start_unix_ns, shot->shot->time_ns);
    if (!times->scope.shot)
        times->first_ns = now_ns;
    times->first_ns = now_ns < times->first_ns ? now_ns : times->first_ns;
    times->last_ns = now_ns > times->last_ns ? now_ns : times->last_ns;
    struct scope *scope = &times->scope;
    scope_follow(scope, rank_sample->lead->scope);
    scope_add(scope, true);
    if (rank_sample->routine)
        share_add(&times->shares[RANK_STATE_MPI], scope, true);
    else if (rank_sample->lead->verdict.category == CATEGORY_USER)
        share_add(&times->shares[RANK_STATE_USER], scope, true);
    balance->on_gpu |= rank_sample->on_gpu;
    balance->in_collective |= rank_sample->routine && !rank_sample->lead->verdict.site->mpi;
    if (rank_sample->waiting)
        share_add(&times->shares[RANK_STATE_WAIT], scope, true);
    if (!rank_sample->routine) {
        /* A rank that only waits for its child spends the time where that one does. */
        bool delegates = rank_sample->child && !purpose_is_work(rank_sample->lead->purpose);
        struct place place = working_place(delegates ? rank_sample->child : rank_sample->lead);
        compact_votes_add(&times->outside_mpi, &balance->places, &place, scope->weight);
    }
    if (rank_sample->routine && !strcmp(rank_sample->routine, "MPI_Finalize"))
        times->finalize_s += scope->weight;
}

const char *balance_medium(const struct balance *balance)
{
    return balance->in_collective ? "collectives" : "MPI";
}

const struct rank_times *balance_times(const struct balance *balance,
                                       const struct known_process *process)
{
    static const struct rank_times empty;
    return process->id < balance->by_process.count ? &balance->by_process.items[process->id]
                                                   : &empty;
}

struct estimate rank_times_share(const struct rank_times *times, enum rank_state rank_state,
                                 double confidence)
{
    return share_estimate(&times->shares[rank_state], &times->scope, BASIS_ALL, confidence);
}

double rank_times_fraction(const struct rank_times *times, enum rank_state rank_state)
{
    double whole = times->scope.seconds;
    return whole > 0 ? fmin(share_sums(&times->shares[rank_state], BASIS_ALL).sum / whole, 1) : 0;
}

struct spread balance_spread(const struct balance *balance, const struct world *world,
                             enum rank_state rank_state)
{
    struct spread spread = {.least = INFINITY, .most = -INFINITY};
    for (size_t i = 0; i < world->count; i++) {
        double share = rank_times_fraction(balance_times(balance, world->members[i]), rank_state);
        spread.mean += share / world->count;
        if (share < spread.least) {
            spread.least = share;
            spread.least_rank = world->members[i]->rank;
        }
        if (share > spread.most) {
            spread.most = share;
            spread.most_rank = world->members[i]->rank;
        }
    }
    return spread;
}

static double bound(struct estimate estimate, int side)
{
    return side < 0 ? estimate.low : estimate.high;
}

/*
 * Ranks move in step, so the others' mean is no surer than any one of them. An outlier also lies
 * nearer to the extreme than to the mean: one that waits a little less is not waited for.
 */
struct outliers balance_outliers(const struct balance *balance, const struct world *world,
                                 enum side side)
{
    struct outliers found = {0};
    if (world->ranks_seen < 2)
        return found;
    struct spread spread = balance_spread(balance, world, RANK_STATE_WAIT);
    double count = world->count, bounds = 0, sum = 0, members = 0;
    double halfway = (spread.mean + (side < 0 ? spread.least : spread.most)) / 2;
    for (size_t i = 0; i < world->count; i++) {
        const struct rank_times *times = balance_times(balance, world->members[i]);
        bounds += bound(rank_times_share(times, RANK_STATE_WAIT, USUAL_CONFIDENCE), side);
    }
    for (size_t i = 0; i < world->count; i++) {
        const struct rank_times *times = balance_times(balance, world->members[i]);
        double own = rank_times_fraction(times, RANK_STATE_WAIT);
        double others = (spread.mean * count - own) / (count - 1);
        if (side * (own - halfway) < 0 || side * (own - others) < LEAST_GAP)
            continue;
        double usual = bound(rank_times_share(times, RANK_STATE_WAIT, USUAL_CONFIDENCE), side);
        double sure =
            bound(rank_times_share(times, RANK_STATE_WAIT, 1 - FALSE_ALARMS / count), -side);
        if (side * (sure - (bounds - usual) / (count - 1)) <= 0)
            continue;
        rank_set_add(&found.ranks, world->members[i]->rank);
        sum += own;
        members++;
    }
    if (members > 0 && members < count) {
        found.wait = sum / members;
        found.others_wait = (spread.mean * count - sum) / (count - members);
    }
    return found;
}

static double share_in(const struct rank_times *times, const char *function)
{
    double whole = times->scope.seconds;
    return whole > 0 ? compact_votes_in(&times->outside_mpi, function) / whole : 0;
}

/* A script may do all in one function, and its busiest line may be so on every rank. */
static struct place line_of_excess(const struct balance *balance, const struct world *world,
                                   const struct rank_times *own, const char *function)
{
    struct place_vote best = {.seconds = -INFINITY};
    VECTOR_FOR_EACH (vote, &own->outside_mpi) {
        if (vote->place->function != function)
            continue;
        struct place_vote excess = {*vote->place, vote->seconds / own->scope.seconds};
        for (size_t i = 0; i < world->count; i++) {
            const struct rank_times *other = balance_times(balance, world->members[i]);
            VECTOR_FOR_EACH (same, &other->outside_mpi)
                if (other != own && same->place == vote->place)
                    excess.seconds -=
                        same->seconds / other->scope.seconds / (double)(world->count - 1);
        }
        best = place_vote_beats(&excess, &best) ? excess : best;
    }
    return best.place;
}

struct place_vote balance_excess(const struct balance *balance, const struct world *world,
                                 int32_t rank)
{
    struct place_vote best = {0};
    for (size_t i = 0; i < world->count && world->count > 1; i++) {
        if (world->members[i]->rank != rank)
            continue;
        const struct rank_times *own = balance_times(balance, world->members[i]);
        struct place_votes votes = compact_votes_expand(&own->outside_mpi);
        VECTOR_FOR_EACH (vote, &votes.votes) {
            const char *function = vote->place.function;
            double others = 0;
            for (size_t j = 0; j < world->count; j++)
                others +=
                    j == i ? 0 : share_in(balance_times(balance, world->members[j]), function);
            double excess = share_in(own, function) - others / (double)(world->count - 1);
            if (excess > best.seconds)
                best = (struct place_vote){line_of_excess(balance, world, own, function), excess};
        }
        place_votes_deinit(&votes);
    }
    return best;
}

char *balance_blame(const struct balance *balance, const struct world *world)
{
    struct outliers slow = balance_outliers(balance, world, WAITED_FOR);
    if (!slow.ranks.count)
        return NULL;
    AUTO_FREE char *who = rank_set_phrase(&slow.ranks);
    char *text =
        xasprintf("The others wait for %s: they wait in %s%s %.0f%% of their time, "
                  "against %.0f%%%s.",
                  who, balance_medium(balance), balance->on_gpu ? " or for their GPUs" : "",
                  100 * slow.others_wait, 100 * slow.wait,
                  world->ranks_seen < world->ranks ? " (not all ranks were sampled)" : "");
    rank_set_deinit(&slow.ranks);
    return text;
}
