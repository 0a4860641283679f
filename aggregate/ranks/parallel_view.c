/* What any report says of a parallel job: who is waited for, and what was left out. */
#include "aggregate/ranks/balance.h"
#include "aggregate/views/view.h"

struct job {
    struct rank_samples rank_samples;
    struct balance balance;
};

static void gather(void *state, const struct observed_shot *shot)
{
    struct job *job = state;
    rank_samples_take(&job->rank_samples, shot);
    VECTOR_FOR_EACH (rank_sample, &job->rank_samples.all)
        balance_add(&job->balance, rank_sample);
}

static void add_left_out(struct view_result *result, const struct roles *roles)
{
    static const struct column columns[] = {{.key = "name"}, {.key = "role"}, {.key = "processes"}};
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "left_out", NULL, columns);
    TABLE_FOR_EACH (const struct left_out, group, &roles->left_out)
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(group->name), TEXT_CELL(group->role),
                           COUNT_CELL(group->processes));
}

static void add_stragglers(struct view_result *result, struct view_table *table,
                           const struct job *job, const struct world *world)
{
    struct outliers slow = balance_outliers(&job->balance, world, WAITED_FOR);
    if (!slow.ranks.count)
        return;
    AUTO_FREE char *blame = balance_blame(&job->balance, world);
    AUTO_FREE char *ranks = rank_set_text(&slow.ranks);
    int32_t first = slow.ranks.spans.items[0].first;
    struct place_vote excess = balance_excess(&job->balance, world, first);
    VIEW_TABLE_ADD_ROW(table, TEXT_CELL(ranks), COUNT_CELL(slow.ranks.count),
                       COUNT_CELL(world->ranks_seen), NUMBER_CELL(slow.wait),
                       NUMBER_CELL(slow.others_wait), COUNT_CELL(first),
                       excess.place.function ? PLACE_CELL(excess.place) : NO_CELL,
                       NUMBER_CELL(excess.seconds), TEXT_CELL(blame));
    VECTOR_PUSH(&result->findings, (struct finding){xstrdup(blame), .category = CATEGORY_IDLE});
    rank_set_deinit(&slow.ranks);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "ranks"}, {.key = "count"},       {.key = "of"},
        {.key = "wait"},  {.key = "others_wait"}, {.key = "rank"},
        {.key = "site"},  {.key = "excess"},      {.key = "text"}};
    struct job *job = state;
    struct worlds worlds = {0};
    if (!filter_hides_activity(analysis->options.filter))
        worlds_init(&worlds, analysis);
    struct view_table *stragglers = VIEW_TABLES_ADD(&result->tables, "stragglers", NULL, columns);
    const struct world *current = worlds_current(&worlds);
    if (current)
        add_stragglers(result, stragglers, job, current);
    add_left_out(result, &analysis->roles);
    worlds_deinit(&worlds);
}

static void deinit(void *state)
{
    struct job *job = state;
    rank_samples_deinit(&job->rank_samples);
    balance_deinit(&job->balance);
}

const struct view parallel_view = {
    .name = "parallel",
    .hidden = true,
    .finds = true,
    .state_size = sizeof(struct job),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
