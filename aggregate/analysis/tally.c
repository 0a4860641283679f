#include "aggregate/analysis/tally.h"

void *tally_add(struct tally *tally, const void *key, size_t key_size, size_t entry_size,
                const struct observation *observation)
{
    struct share *share = table_get(&tally->entries, key, key_size, entry_size, NULL);
    share_add(share, observation->scope, observation->active);
    return share;
}

struct ranked_share {
    struct share *share;
    double active, all;
    size_t order;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_share *a = left, *b = right;
    if (a->active != b->active)
        return a->active > b->active ? -1 : 1;
    if (a->all != b->all)
        return a->all > b->all ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void tally_rank(struct tally *tally)
{
    tally_rank_on(tally, BASIS_ACTIVE);
}

void tally_rank_on(struct tally *tally, enum basis basis)
{
    VECTOR(struct ranked_share) ranking = {0};
    TABLE_FOR_EACH (struct share, share, &tally->entries)
        VECTOR_PUSH(&ranking,
                    (struct ranked_share){share, share_sums(share, basis).sum,
                                          share_sums(share, BASIS_ALL).sum, ranking.count});
    VECTOR_SORT(&ranking, compare_ranked);
    tally->ranked.count = 0;
    VECTOR_FOR_EACH (ranked, &ranking)
        VECTOR_PUSH(&tally->ranked, ranked->share);
    VECTOR_DEINIT(&ranking);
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
