#include "aggregate/analysis/tally.h"

void *tally_add(struct tally *tally, const void *key, size_t key_size, size_t entry_size,
                const struct observation *observation)
{
    struct share *share = table_get(&tally->entries, key, key_size, entry_size, NULL);
    share_add(share, observation->scope, observation->active);
    return share;
}

struct standing {
    struct share *share;
    double active, all;
    size_t order;
};

static int compare_standings(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;
    if (a->active != b->active)
        return a->active > b->active ? -1 : 1;
    if (a->all != b->all)
        return a->all > b->all ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void tally_rank(struct tally *tally)
{
    VECTOR(struct standing) standings = {0};
    TABLE_FOR_EACH (struct share, share, &tally->entries)
        VECTOR_PUSH(&standings,
                    (struct standing){share, share_sums(share, BASIS_ACTIVE).sum,
                                      share_sums(share, BASIS_ALL).sum, standings.count});
    VECTOR_SORT(&standings, compare_standings);
    tally->ranked.count = 0;
    VECTOR_FOR_EACH (standing, &standings)
        VECTOR_PUSH(&tally->ranked, standing->share);
    VECTOR_DEINIT(&standings);
}

size_t tally_count_notable(const struct tally *tally, double part, size_t most)
{
    size_t count = 0;
    while (count < most && count < tally->ranked.count &&
           share_sums(tally->ranked.items[count], BASIS_ACTIVE).sum >=
               part * share_sums(tally->ranked.items[0], BASIS_ACTIVE).sum)
        count++;
    return count;
}

void tally_deinit(struct tally *tally)
{
    table_deinit(&tally->entries);
    VECTOR_DEINIT(&tally->ranked);
}
