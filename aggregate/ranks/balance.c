#include "aggregate/ranks/balance.h"

#include "aggregate/views/view.h"

#include <math.h>
#include <string.h>

#define FALSE_ALARMS 0.01 /* the chance that any rank of a balanced world is named */
#define USUAL_CONFIDENCE 0.95
#define LEAST_GAP 0.1

void balance_deinit(struct balance *balance)
{
    VECTOR_FOR_EACH (account, &balance->by_process)
        VECTOR_DEINIT(&account->outside_mpi);
    rank_snapshots_deinit(&balance->snapshots);
    table_deinit(&balance->places);
    VECTOR_DEINIT(&balance->by_process);
}

void balance_add(struct balance *balance, const struct rank_sample *rank_sample)
{
    const struct observation *lead = rank_sample->lead;
    struct rank_account *account = VECTOR_AT(&balance->by_process, lead->process->id);
    unsigned states = rank_sample->routine                      ? 1U << RANK_STATE_MPI
                      : lead->verdict.category == CATEGORY_USER ? 1U << RANK_STATE_USER
                                                                : 0;
    rank_times_add(&account->times, &balance->snapshots, lead,
                   states | (unsigned)rank_sample->waiting << RANK_STATE_WAIT);
    balance->on_gpu |= rank_sample->on_gpu;
    balance->in_collective |= rank_sample->routine && !rank_sample->lead->verdict.site->mpi;
    if (!rank_sample->routine) {
        /* A rank that only waits for its child spends the time where that one does. */
        bool delegates = rank_sample->child && !purpose_is_work(rank_sample->lead->purpose);
        struct place place = working_place(delegates ? rank_sample->child : rank_sample->lead);
        compact_votes_add(&account->outside_mpi, &balance->places, &place, lead->scope->weight);
    }
    if (rank_sample->routine && !strcmp(rank_sample->routine, "MPI_Finalize"))
        account->finalize_s += lead->scope->weight;
}

const char *balance_medium(const struct balance *balance)
{
    return balance->in_collective ? "collectives" : "MPI";
}

const struct rank_account *balance_account(const struct balance *balance,
                                           const struct known_process *process)
{
    static const struct rank_account empty;
    return process->id < balance->by_process.count ? &balance->by_process.items[process->id]
                                                   : &empty;
}

static const struct rank_times *times_of(const struct balance *balance, const struct world *world,
                                         size_t index)
{
    return &balance_account(balance, world->members[index])->times;
}

struct spread balance_spread(const struct balance *balance, const struct world *world,
                             enum rank_state rank_state)
{
    struct spread spread = {.least = INFINITY, .most = -INFINITY};
    for (size_t i = 0; i < world->count; i++) {
        double share = rank_times_fraction(times_of(balance, world, i), rank_state);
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
 * A rank that was seen only in some snapshots may have met the job in other phases than the rest.
 * Returns what to add to each one's share of waiting to allow for that. The caller frees it.
 */
static double *allow_for_phases(const struct balance *balance, const struct world *world)
{
    double *shifts = xcalloc(world->count, sizeof *shifts), compared_s = 0, usual_wait_s = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < world->count; i++) {
            struct rank_times times =
                rank_times_closed(times_of(balance, world, i), &balance->snapshots);
            if (!pass) {
                compared_s += times.compared_s;
                usual_wait_s += times.usual_wait_s;
            } else if (times.compared_s > 0) {
                shifts[i] = (times.compared_s * usual_wait_s / compared_s - times.usual_wait_s) /
                            times.shots.sum;
            }
        }
    }
    return shifts;
}

/*
 * Ranks are compared within snapshots, so what the job did between those is no doubt here.
 * Ranks move in step, so the others' mean is no surer than any one of them. An outlier also lies
 * nearer to the extreme than to the mean: one that waits a little less is not waited for.
 */
struct outliers balance_outliers(const struct balance *balance, const struct world *world,
                                 enum side side)
{
    struct outliers found = {0};
    if (world->ranks_seen < 2)
        return found;
    AUTO_FREE double *shifts = allow_for_phases(balance, world);
    double count = world->count, all = 0, extreme = -INFINITY, bounds = 0, sum = 0, members = 0;
    for (size_t i = 0; i < world->count; i++) {
        struct estimate own =
            rank_times_watched(times_of(balance, world, i), RANK_STATE_WAIT, USUAL_CONFIDENCE);
        all += own.fraction + shifts[i];
        extreme = fmax(extreme, side * (own.fraction + shifts[i]));
        bounds += bound(own, side) + shifts[i];
    }
    double halfway = (all / count + side * extreme) / 2;
    /* Each level in a pass of its own, since the quantile of the latest one is remembered. */
    VECTOR(size_t) suspects = {0};
    AUTO_FREE double *limits = xcalloc(world->count, sizeof *limits);
    for (size_t i = 0; i < world->count; i++) {
        const struct rank_times *times = times_of(balance, world, i);
        double own = rank_times_fraction(times, RANK_STATE_WAIT) + shifts[i];
        if (side * (own - halfway) < 0 || side * (own - (all - own) / (count - 1)) < LEAST_GAP)
            continue;
        double usual = bound(rank_times_watched(times, RANK_STATE_WAIT, USUAL_CONFIDENCE), side);
        limits[i] = (bounds - usual - shifts[i]) / (count - 1);
        VECTOR_PUSH(&suspects, i);
    }
    VECTOR_FOR_EACH (i, &suspects) {
        struct estimate own = rank_times_watched(times_of(balance, world, *i), RANK_STATE_WAIT,
                                                 1 - FALSE_ALARMS / count);
        if (side * (bound(own, -side) + shifts[*i] - limits[*i]) <= 0)
            continue;
        rank_set_add(&found.ranks, world->members[*i]->rank);
        sum += own.fraction;
        members++;
    }
    VECTOR_DEINIT(&suspects);
    if (members > 0 && members < count) {
        found.wait = sum / members;
        found.others_wait = (balance_spread(balance, world, RANK_STATE_WAIT).mean * count - sum) /
                            (count - members);
    }
    return found;
}

static double share_in(const struct rank_account *account, const char *function)
{
    double whole = account->times.shots.sum;
    return whole > 0 ? compact_votes_in(&account->outside_mpi, function) / whole : 0;
}

/* A script may do all in one function, and its busiest line may be so on every rank. */
static struct place line_of_excess(const struct balance *balance, const struct world *world,
                                   const struct rank_account *own, const char *function)
{
    struct place_vote best = {.seconds = -INFINITY};
    VECTOR_FOR_EACH (vote, &own->outside_mpi) {
        if (vote->place->function != function)
            continue;
        struct place_vote excess = {*vote->place, vote->seconds / own->times.shots.sum};
        for (size_t i = 0; i < world->count; i++) {
            const struct rank_account *other = balance_account(balance, world->members[i]);
            VECTOR_FOR_EACH (same, &other->outside_mpi)
                if (other != own && same->place == vote->place)
                    excess.seconds -=
                        same->seconds / other->times.shots.sum / (double)(world->count - 1);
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
        const struct rank_account *own = balance_account(balance, world->members[i]);
        struct place_votes votes = compact_votes_expand(&own->outside_mpi);
        VECTOR_FOR_EACH (vote, &votes.votes) {
            const char *function = vote->place.function;
            double others = 0;
            for (size_t j = 0; j < world->count; j++)
                others +=
                    j == i ? 0 : share_in(balance_account(balance, world->members[j]), function);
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
