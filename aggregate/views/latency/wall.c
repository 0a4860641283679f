/* Functions by their share of the wall clock, serial code, and the balance of parallel regions. */
#include "aggregate/views/latency/wall_clock.h"
#include "aggregate/views/view.h"

#define FUNCTIONS_SHOWN 8
#define SERIAL_SHOWN 3
#define REGIONS_SHOWN 5
#define EXACT_COUNTS 4 /* above this, numbers of threads are grouped by powers of two */

static void gather(void *state, const struct observed_shot *shot)
{
    wall_clock_shot(state, shot);
}

static struct cell share_cell(const struct wall_clock *wall, const struct analysis *analysis,
                              double seconds)
{
    return ESTIMATE_CELL(analysis_estimate_in_step(analysis, seconds, wall->seconds));
}

static void add_functions(struct view_tables *tables, const struct wall_clock *wall,
                          const struct analysis *analysis)
{
    static const struct column columns[] = {
        {"share", .title = "wall clock"}, {"at_once", .title = "at once"}, {"site", .title = ""}};
    struct view_table *table = VIEW_TABLES_ADD(
        tables, "wall", "Functions by the wall clock, and how many threads worked at once",
        columns);
    table->limit = FUNCTIONS_SHOWN;
    VECTOR_FOR_EACH (each, &wall->ranked)
        if ((*each)->wall_s > 0)
            VIEW_TABLE_ADD_ROW(table, share_cell(wall, analysis, (*each)->wall_s),
                               NUMBER_CELL((*each)->working_s / (*each)->wall_s),
                               PLACE_CELL(wall_function_place(*each, wall->seconds)));
    if (!table->rows.count)
        view_table_add_note(table, "No thread was seen to work. Next: stackshot --show waits");
}

static void add_concurrency(struct view_tables *tables, const struct wall_clock *wall,
                            const struct analysis *analysis)
{
    static const struct column columns[] = {{"share", .title = "wall clock"},
                                            {.title = "threads at work"},
                                            {.key = "from"},
                                            {.key = "to"}};
    struct view_table *table = VIEW_TABLES_ADD(tables, "concurrency", "", columns);
    for (size_t from = 0, to; from < wall->by_workers.count; from = to + 1) {
        to = from <= EXACT_COUNTS ? from : 2 * (from - 1);
        double seconds = 0;
        for (size_t i = from; i <= to && i < wall->by_workers.count; i++)
            seconds += wall->by_workers.items[i];
        AUTO_FREE char *range =
            from == to ? xasprintf("%zu", to) : xasprintf("%zu to %zu", from, to);
        if (seconds > 0)
            VIEW_TABLE_ADD_ROW(table, share_cell(wall, analysis, seconds), TEXT_CELL(range),
                               COUNT_CELL(from), COUNT_CELL(to));
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return time_compare(a->cells[0].estimate.fraction, b->cells[0].estimate.fraction);
}

static void add_serial(struct view_tables *tables, const struct wall_clock *wall,
                       const struct analysis *analysis)
{
    static const struct column columns[] = {{"share", .title = ""}, {"site", .title = ""}};
    AUTO_FREE char *title = xasprintf("Serial code: %.1f%% of the wall clock",
                                      wall->seconds > 0 ? 100 * wall->serial_s / wall->seconds : 0);
    struct view_table *table = VIEW_TABLES_ADD(tables, "serial", title, columns);
    table->limit = SERIAL_SHOWN;
    VECTOR_FOR_EACH (each, &wall->ranked)
        if ((*each)->serial_s > 0)
            VIEW_TABLE_ADD_ROW(table, share_cell(wall, analysis, (*each)->serial_s),
                               PLACE_CELL(wall_function_serial_place(*each, wall->seconds)));
    VECTOR_SORT(&table->rows, largest_first);
}

static void add_regions(struct view_tables *tables, const struct wall_clock *wall,
                        const struct analysis *analysis)
{
    static const struct column columns[] = {{"share", "wall", .brief = true},
                                            {"team", .title = "team"},
                                            {"imbalance", .title = "at the barrier"},
                                            {"site", .title = ""},
                                            {.key = "openmp"}};
    struct view_table *table = VIEW_TABLES_ADD(
        tables, "regions", "Parallel regions, and their team's time at the barrier", columns);
    table->limit = REGIONS_SHOWN;
    TABLE_FOR_EACH (const struct region, region, &wall->regions)
        if (region->parallel.wall_s > 0)
            VIEW_TABLE_ADD_ROW(table, share_cell(wall, analysis, region->parallel.wall_s),
                               COUNT_CELL(region->team),
                               ESTIMATE_CELL(analysis_estimate_in_step(
                                   analysis, region->imbalance * region->parallel.wall_s,
                                   region->parallel.wall_s)),
                               PLACE_CELL(region->place), FLAG_CELL(region->openmp));
    VECTOR_SORT(&table->rows, largest_first);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    struct wall_clock *wall = state;
    wall_clock_finish(wall);
    result->data->wall = wall;
    add_functions(&result->tables, wall, analysis);
    add_concurrency(&result->tables, wall, analysis);
    add_serial(&result->tables, wall, analysis);
    add_regions(&result->tables, wall, analysis);
}

static void deinit(void *state)
{
    wall_clock_deinit(state);
}

const struct view wall_view = {
    .name = "wall",
    .timed = true,
    .applies = analysis_saw_activity,
    .state_size = sizeof(struct wall_clock),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
