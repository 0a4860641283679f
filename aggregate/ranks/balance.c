#include "aggregate/ranks/balance.h"

#include "aggregate/analysis/window.h"

#include <math.h>
#include <string.h>

#define FALSE_ALARMS 0.01 /* the chance that any rank of a balanced world is named */
#define USUAL_CONFIDENCE 0.95
#define LEAST_GAP 0.1

void balance_deinit(struct balance *balance)
{
    VECTOR_DEINIT(&balance->accounts);
}

void balance_add(struct balance *balance, const struct glance *glance,
                 const struct observed_shot *shot)
{
    struct account *account = VECTOR_AT(&balance->accounts, glance->lead->process->id);
    int64_t now_ns = window_add(shot->run->start_unix_ns, shot->shot->time_ns);
    if (!account->scope.shot)
        account->first_ns = now_ns;
    account->first_ns = now_ns < account->first_ns ? now_ns : account->first_ns;
    account->last_ns = now_ns > account->last_ns ? now_ns : account->last_ns;
    struct scope *scope = &account->scope;
    scope_follow(scope, glance->lead->scope);
    scope_add(scope, true);
    if (glance->mpi)
        share_add(&account->shares[PASTIME_MPI], scope, true);
    else if (glance->lead->verdict.category == CATEGORY_USER)
        share_add(&account->shares[PASTIME_USER], scope, true);
    if (glance->waiting)
        share_add(&account->shares[PASTIME_WAIT], scope, true);
    if (glance->mpi && !strcmp(glance->mpi, "MPI_Finalize"))
        account->finalize_s += scope->weight;
}

const struct account *balance_account(const struct balance *balance,
                                      const struct known_process *process)
{
    static const struct account empty;
    return process->id < balance->accounts.count ? &balance->accounts.items[process->id] : &empty;
}

struct estimate account_share(const struct account *account, enum pastime pastime,
                              double confidence)
{
    return share_estimate(&account->shares[pastime], &account->scope, BASIS_ALL, confidence);
}

double account_fraction(const struct account *account, enum pastime pastime)
{
    double whole = account->scope.seconds;
    return whole > 0 ? fmin(share_sums(&account->shares[pastime], BASIS_ALL).sum / whole, 1) : 0;
}

struct spread balance_spread(const struct balance *balance, const struct world *world,
                             enum pastime pastime)
{
    struct spread spread = {.least = INFINITY, .most = -INFINITY};
    for (size_t i = 0; i < world->count; i++) {
        double share = account_fraction(balance_account(balance, world->members[i]), pastime);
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
    struct spread spread = balance_spread(balance, world, PASTIME_WAIT);
    double count = world->count, bounds = 0, sum = 0, members = 0;
    double halfway = (spread.mean + (side < 0 ? spread.least : spread.most)) / 2;
    for (size_t i = 0; i < world->count; i++) {
        const struct account *account = balance_account(balance, world->members[i]);
        bounds += bound(account_share(account, PASTIME_WAIT, USUAL_CONFIDENCE), side);
    }
    for (size_t i = 0; i < world->count; i++) {
        const struct account *account = balance_account(balance, world->members[i]);
        double own = account_fraction(account, PASTIME_WAIT);
        double others = (spread.mean * count - own) / (count - 1);
        if (side * (own - halfway) < 0 || side * (own - others) < LEAST_GAP)
            continue;
        double usual = bound(account_share(account, PASTIME_WAIT, USUAL_CONFIDENCE), side);
        double sure = bound(account_share(account, PASTIME_WAIT, 1 - FALSE_ALARMS / count), -side);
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

char *balance_blame(const struct balance *balance, const struct world *world)
{
    struct outliers slow = balance_outliers(balance, world, WAITED_FOR);
    if (!slow.ranks.count)
        return NULL;
    AUTO_FREE char *who = rank_set_phrase(&slow.ranks);
    char *text = xasprintf("The others wait for %s: they wait in MPI %.0f%% of their time, against "
                           "%.0f%%%s.",
                           who, 100 * slow.others_wait, 100 * slow.wait,
                           world->ranks_seen < world->ranks ? " (not all ranks were sampled)" : "");
    rank_set_deinit(&slow.ranks);
    return text;
}
