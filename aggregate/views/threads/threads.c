/* How each thread and each pool of threads spent its time, by the samples and by the kernel. */
#include "aggregate/views/threads/thread_stats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define ROWS_SHOWN 12

struct pools {
    const struct pool **items;
    size_t count, capacity;
};

static struct estimate own_share(const struct analysis *analysis, const struct thread_sums *sums,
                                 enum category category)
{
    return analysis_category_on(analysis, &sums->categories[category], &sums->scope, category,
                                BASIS_ALL);
}

/* clang-format off */
#define ACTIVITY_COLUMNS                                                                   \
    CATEGORY_COLUMNS("categories"), {.key = "sampled_s"}, {.key = "wall_s"},               \
    {.key = "cpu_s"}, {.key = "user_s"}, {.key = "system_s"}, {.key = "preempted_s"},      \
    {.key = "voluntary_switches"}, {.key = "involuntary_switches"}, {.key = "migrations"}, \
    {.key = "minor_faults"}, {.key = "major_faults"}
/* clang-format on */
#define ACTIVITY_WIDTH ARRAY_LENGTH(((struct column[]){ACTIVITY_COLUMNS}))

#define TIME_CELLS(counters)                                                \
    DURATION_CELL((counters)->wall), DURATION_CELL((counters)->cpu),        \
        DURATION_CELL((counters)->user), DURATION_CELL((counters)->system), \
        DURATION_CELL((counters)->queued)
#define EVENT_CELLS(counters)                                                                 \
    COUNT_CELL((counters)->voluntary_switches), COUNT_CELL((counters)->involuntary_switches), \
        COUNT_CELL((counters)->migrations), COUNT_CELL((counters)->minor_faults),             \
        COUNT_CELL((counters)->major_faults)

/* Fills the ACTIVITY_COLUMNS, which end the row. */
static void fill_activity(const struct view_table *table, struct row *row,
                          const struct thread_sums *sums, const struct analysis *analysis)
{
    struct cell *cell = &row->cells[table->width - ACTIVITY_WIDTH];
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        *cell++ = ESTIMATE_CELL(own_share(analysis, sums, category));
    *cell++ = DURATION_CELL(scope_sums(&sums->scope, BASIS_ALL).sum);
    struct cell counters[] = {TIME_CELLS(&sums->counters), EVENT_CELLS(&sums->counters)};
    if (sums->counters.wall > 0)
        memcpy(cell, counters, sizeof counters);
}

static void add_data(struct view_tables *tables, const struct thread_stats *stats,
                     const struct pools *pools, const struct analysis *analysis)
{
    static const struct column thread_columns[] = {
        {.key = "host"}, {.key = "pid"},   {.key = "rank"},  {.key = "tid"},
        {.key = "name"}, {.key = "entry"}, ACTIVITY_COLUMNS,
    };
    static const struct column pool_columns[] = {
        {.key = "program"}, {.key = "name"}, {.key = "entry"}, {.key = "members"}, ACTIVITY_COLUMNS,
    };
    struct view_table *table = VIEW_TABLES_ADD(tables, "threads", NULL, thread_columns);
    VECTOR_FOR_EACH (each, &stats->threads) {
        const struct known_process *process = (*each)->process;
        const struct thread_sums *own = &(*each)->sums;
        struct row *row = VIEW_TABLE_ADD_ROW(
            table, TEXT_CELL(process->host), COUNT_CELL((*each)->pid),
            process->rank == NO_RANK ? NO_CELL : COUNT_CELL(process->rank),
            COUNT_CELL((*each)->sums.tid), TEXT_CELL(own->name), TEXT_CELL(own->entry));
        fill_activity(table, row, own, analysis);
    }
    table = VIEW_TABLES_ADD(tables, "pools", NULL, pool_columns);
    VECTOR_FOR_EACH (pool, pools) {
        const struct thread_sums *own = &(*pool)->sums;
        struct row *row =
            VIEW_TABLE_ADD_ROW(table, TEXT_CELL((*pool)->program), TEXT_CELL(own->name),
                               TEXT_CELL(own->entry), COUNT_CELL((*pool)->threads));
        fill_activity(table, row, own, analysis);
    }
}

static const char *label_of(const struct thread_sums *sums, const char *program)
{
    return sums->name ? thread_name_or_entry(program, sums->name, sums->entry) : "[other pools]";
}

static char *thread_label(const struct counted_thread *thread)
{
    const char *label = label_of(&thread->sums, thread->process->name);
    int rank = thread->process->rank;
    return rank == NO_RANK ? xstrdup(label) : xasprintf("rank %d %s", rank, label);
}

/* Five intervals do not fit on a line, so it has the one margin that covers them all. */
static void add_shares(struct view_table *table, struct cell first, const char *label,
                       const struct thread_sums *sums, const struct analysis *analysis)
{
    struct cell cells[CATEGORY_COUNT + 3] = {first};
    double margin = 0;
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        struct estimate share = own_share(analysis, sums, category);
        margin = fmax(margin, fmax(share.high - share.fraction, share.fraction - share.low));
        cells[1 + category] = share.samples ? ESTIMATE_CELL(share) : NO_CELL;
    }
    cells[CATEGORY_COUNT + 1] = NUMBER_CELL(ceil(1000 * margin) / 10);
    cells[CATEGORY_COUNT + 2] = TEXT_CELL(label);
    view_table_add_row(table, cells, ARRAY_LENGTH(cells));
}

static void add_pools(struct view_tables *tables, const struct pools *pools,
                      const struct analysis *analysis)
{
    static const struct column columns[] = {
        {.title = "threads"}, CATEGORY_COLUMNS(NULL), {.title = "+/-"}, {.title = ""}};
    struct view_table *table =
        VIEW_TABLES_ADD(tables, NULL, "Pools, as shares of their own time", columns);
    table->limit = ROWS_SHOWN;
    VECTOR_FOR_EACH (pool, pools) {
        const struct thread_sums *own = &(*pool)->sums;
        const char *label = label_of(own, (*pool)->program);
        AUTO_FREE char *both =
            own->entry && label != own->entry ? xasprintf("%s (%s)", label, own->entry) : NULL;
        add_shares(table, COUNT_CELL((*pool)->threads), both ? both : label, own, analysis);
    }
}

static void add_threads(struct view_tables *tables, const struct thread_stats *stats,
                        const struct analysis *analysis)
{
    static const struct column columns[] = {
        {.title = "tid"}, CATEGORY_COLUMNS(NULL), {.title = "+/-"}, {.title = ""}};
    struct view_table *table =
        VIEW_TABLES_ADD(tables, NULL, "Threads, as shares of their own time", columns);
    table->limit = ROWS_SHOWN;
    VECTOR_FOR_EACH (thread, &stats->threads) {
        AUTO_FREE char *label = thread_label(*thread);
        add_shares(table, COUNT_CELL((*thread)->sums.tid), label, &(*thread)->sums, analysis);
    }
    if (table->rows.count)
        view_table_add_note(table, "Each share's %g%% interval lies within +/- that many points.",
                            100 * analysis->options.confidence);
}

static void add_counter_table(struct view_tables *tables, const struct thread_stats *stats,
                              const struct analysis *analysis)
{
    static const struct column time_columns[] = {
        {.title = "tid"},    {.title = "wall"},      {.title = "CPU"}, {.title = "user"},
        {.title = "system"}, {.title = "preempted"}, {.title = ""},
    };
    static const struct column event_columns[] = {
        {.title = "tid"},        {.title = "waits"},  {.title = "preemptions"},
        {.title = "migrations"}, {.title = "faults"}, {.title = "major"},
        {.title = ""},
    };
    struct view_table *times = VIEW_TABLES_ADD(tables, NULL, "By the kernel's count", time_columns);
    struct view_table *events = VIEW_TABLES_ADD(tables, NULL, "", event_columns);
    times->limit = events->limit = ROWS_SHOWN;
    VECTOR_FOR_EACH (thread, &stats->threads) {
        const struct kernel_counters *counters = &(*thread)->sums.counters;
        if (counters->wall <= 0)
            continue;
        AUTO_FREE char *label = thread_label(*thread);
        VIEW_TABLE_ADD_ROW(times, COUNT_CELL((*thread)->sums.tid), TIME_CELLS(counters),
                           TEXT_CELL(label));
        VIEW_TABLE_ADD_ROW(events, COUNT_CELL((*thread)->sums.tid), EVENT_CELLS(counters),
                           TEXT_CELL(label));
    }
    if (events->rows.count && analysis->sampling.interrupts)
        view_table_add_note(events,
                            "A shot that interrupts a thread adds to its waits and preemptions.");
    char *const *given = analysis->options.filter->given;
    if (events->rows.count && (given[FILTER_WITHIN] || given[FILTER_CATEGORY]))
        view_table_add_note(events,
                            "The kernel's counts also cover what --within and --category omit.");
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    struct thread_stats *stats = state;
    struct pools pools = {0};
    TABLE_FOR_EACH (struct pool, pool, &stats->pools)
        VECTOR_PUSH(&pools, pool);
    VECTOR_SORT(&pools, thread_sums_compare);
    VECTOR_SORT(&stats->threads, thread_sums_compare);
    add_data(&result->tables, stats, &pools, analysis);
    if (pools.count < stats->seen)
        add_pools(&result->tables, &pools, analysis);
    add_threads(&result->tables, stats, analysis);
    add_counter_table(&result->tables, stats, analysis);
    if (stats->dropped)
        warnings_add(&result->warnings,
                     "%" PRIu64 " of the least active threads count only in their pools",
                     stats->dropped);
    VECTOR_DEINIT(&pools);
}

static void gather(void *state, const struct observed_shot *shot)
{
    thread_stats_add_shot(state, shot);
}

static void accept_event(void *state, const struct event *event)
{
    thread_stats_accept(state, event);
}

static void deinit(void *state)
{
    thread_stats_deinit(state);
}

const struct view threads_view = {
    .name = "threads",
    .state_size = sizeof(struct thread_stats),
    .shot = gather,
    .event = accept_event,
    .finish = finish,
    .deinit = deinit,
};
