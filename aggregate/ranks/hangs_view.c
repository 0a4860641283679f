/* Whether each launch of a parallel job hangs, has hung or makes progress, in any report. */
#include "aggregate/ranks/hang_text.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#define SHORTEST_SUSPICIOUS (SECOND / 2)
#define MOST_TOLD 4 /* of the launches that do not hang now */

struct hangs {
    struct rank_samples rank_samples;
    struct stall_watch watch;
};

static void gather(void *state, const struct observed_shot *shot)
{
    struct hangs *hangs = state;
    rank_samples_take(&hangs->rank_samples, shot);
    stall_watch_add_shot(&hangs->watch, &hangs->rank_samples, shot);
}

static void accept_event(void *state, const struct event *event)
{
    stall_watch_accept(&((struct hangs *)state)->watch, event);
}

static const struct column hang_columns[] = {{.key = "name"},         {.key = "job"},
                                             {.key = "since_unix_s"}, {.key = "until_unix_s"},
                                             {.key = "onset_seen"},   {.key = "duration_s"}};

static void add_hang(struct view_table *table, const struct standstill *still,
                     const struct known_process *any)
{
    static const struct column columns[] = {{.key = "ranks"}, {.key = "count"}, {.key = "state"},
                                            {.key = "site"},  {.key = "host"},  {.key = "pid"},
                                            {.key = "frames"}};
    struct row *row = VIEW_TABLE_ADD_ROW(
        table, TEXT_CELL(any->name), TEXT_CELL(any->job), COUNT_CELL(still->since_ns / SECOND),
        COUNT_CELL(still->until_ns / SECOND), FLAG_CELL(still->onset_seen),
        DURATION_CELL((double)(still->until_ns - still->since_ns) / SECOND));
    struct view_table *classes = VIEW_TABLES_ADD(&row->nested, "classes", NULL, columns);
    AUTO_FREE char *dead = rank_set_text(&still->dead);
    if (still->dead.count)
        VIEW_TABLE_ADD_ROW(classes, TEXT_CELL(dead), COUNT_CELL(still->dead.count),
                           TEXT_CELL("exited"), PLACE_CELL((struct place){0}), NO_CELL, NO_CELL,
                           STACK_CELL(NULL));
    VECTOR_FOR_EACH (each, &still->classes) {
        const struct rank_class *kin = *each;
        AUTO_FREE char *ranks = rank_set_text(&kin->ranks);
        VIEW_TABLE_ADD_ROW(classes, TEXT_CELL(ranks), COUNT_CELL(kin->ranks.count),
                           TEXT_CELL(stall_state_name(&kin->stall)), PLACE_CELL(*kin->stall.place),
                           TEXT_CELL(kin->first->host), COUNT_CELL(kin->first->pid),
                           STACK_CELL(kin->stall.stack));
    }
}

/* Whether someone who has not asked about hangs should hear of it. */
static bool is_news(const struct progress *progress)
{
    const struct standstill *still = &progress->now;
    return progress->state == PROGRESS_WAS_HUNG ||
           (progress->state == PROGRESS_UNKNOWN && !progress->ended &&
            (still->waiting || still->obstacle == OBSTACLE_SUSPENDED) &&
            still->until_ns - still->since_ns >= SHORTEST_SUSPICIOUS);
}

struct hang_tables {
    struct view_table *launches, *hangs, *past_hangs;
    size_t told;
};

static void add_world(struct hang_tables *tables, const struct hangs *hangs,
                      const struct world *world, bool asked, struct findings *findings)
{
    struct progress progress;
    progress_init(&progress, &hangs->watch, world);
    const struct known_process *any = world->members[0];
    char *text = progress_text(&progress, world);
    AUTO_FREE char *next = progress_next(&progress, world);
    bool hung = progress.state == PROGRESS_HUNG, was_hung = progress.state == PROGRESS_WAS_HUNG;
    VIEW_TABLE_ADD_ROW(
        tables->launches, TEXT_CELL(any->name), TEXT_CELL(any->job),
        world->ranks ? COUNT_CELL(world->ranks) : NO_CELL, COUNT_CELL(world->ranks_seen),
        COUNT_CELL(world->first_ns / SECOND), COUNT_CELL(world->last_ns / SECOND),
        TEXT_CELL(progress_state_name(progress.state)), TEXT_CELL(text), TEXT_CELL(next));
    if (hung || was_hung)
        add_hang(hung ? tables->hangs : tables->past_hangs, hung ? &progress.now : &progress.past,
                 any);
    if (next)
        text_append(&text, " ", next);
    bool wanted = was_hung || (!world->superseded && (asked || is_news(&progress)));
    if (hung || (wanted && tables->told++ < MOST_TOLD))
        VECTOR_PUSH(findings, (struct finding){text, CATEGORY_SPIN, .alarm = hung, .always = !hung,
                                               .leads = !hung});
    else
        free(text);
    progress_deinit(&progress);
}

static bool was_seen_after(const struct world *world, uint64_t shots)
{
    for (size_t i = 0; i < world->count; i++)
        if (world->members[i]->scope.shot > shots)
            return true;
    return false;
}

static int latest_first(const void *left, const void *right)
{
    const struct world *a = left, *b = right;
    if (a->last_ns != b->last_ns)
        return a->last_ns > b->last_ns ? -1 : 1;
    return (a->members > b->members) - (a->members < b->members);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "name"},          {.key = "job"},          {.key = "ranks"},
        {.key = "ranks_sampled"}, {.key = "first_unix_s"}, {.key = "last_unix_s"},
        {.key = "state"},         {.key = "text"},         {.key = "next"}};
    struct hang_tables tables = {.launches =
                                     VIEW_TABLES_ADD(&result->tables, "launches", NULL, columns)};
    tables.hangs = VIEW_TABLES_ADD(&result->tables, "hangs", NULL, hang_columns);
    tables.past_hangs = VIEW_TABLES_ADD(&result->tables, "past_hangs", NULL, hang_columns);
    const struct filter *filter = analysis->options.filter;
    if (filter_hides_activity(filter) || filter->given[FILTER_PHASE] || analysis->sampling.dumped)
        return;
    struct worlds worlds;
    worlds_init(&worlds, analysis);
    VECTOR_SORT(&worlds.all, latest_first);
    VECTOR_FOR_EACH (world, &worlds.all)
        if (was_seen_after(world, analysis->options.past_shots))
            add_world(&tables, state, world, analysis->options.asks_of_hangs, &result->findings);
    worlds_deinit(&worlds);
}

static void deinit(void *state)
{
    struct hangs *hangs = state;
    rank_samples_deinit(&hangs->rank_samples);
    stall_watch_deinit(&hangs->watch);
}

const struct view hangs_view = {
    .name = "hangs",
    .hidden = true,
    .finds = true,
    .alarms = true,
    .state_size = sizeof(struct hangs),
    .shot = gather,
    .event = accept_event,
    .finish = finish,
    .deinit = deinit,
};
