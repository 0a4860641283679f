/* Where threads wait between pieces of work, and for what. Those that never woke stand apart. */
#include "aggregate/views/latency/wait_stats.h"
#include "aggregate/views/view.h"

#define WAITS_SHOWN 8
#define DORMANT_SHOWN 5
#define LONGEST_CHAIN 4

static void gather(void *state, const struct observed_shot *shot)
{
    wait_stats_shot(state, shot);
}

static void take_event(void *state, const struct event *event)
{
    wait_stats_event(state, event);
}

/* clang-format off */
#define WAIT_COLUMNS                                                              \
    {.title = "waits for"}, {"site", .title = ""}, {.key = "purpose"},            \
    {.key = "category"}, {.key = "kind"}, {.key = "program"}, {.key = "pool"},    \
    {.key = "object"}
/* clang-format on */
#define WAIT_CELLS(wait, object)                                                   \
    TEXT_CELL(purpose_label((wait)->purpose)), PLACE_CELL((wait)->place),          \
        TEXT_CELL(purpose_name((wait)->purpose)), CATEGORY_CELL((wait)->category), \
        TEXT_CELL((wait)->kind), TEXT_CELL((wait)->pool->pool->program),           \
        TEXT_CELL(pool_label((wait)->pool->pool)), TEXT_CELL(object)

static void add_chain(struct row *row, const struct wait *wait)
{
    static const struct column columns[] = {
        {.title = ""}, {"site", .title = ""}, {.key = "purpose"}, {"object", .title = ""}};
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "holder_waits", "", columns);
    for (const struct wait *next = wait_of_holder(wait);
         next && next != wait && table->rows.count < LONGEST_CHAIN; next = wait_of_holder(next)) {
        AUTO_FREE char *object = wait_object_text(&next->object);
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL("its holder waits in"), PLACE_CELL(next->place),
                           TEXT_CELL(purpose_name(next->purpose)), TEXT_CELL(object));
    }
}

static void add_waking(struct view_table *table, const struct wait *wait,
                       const struct wait_stats *stats, const struct analysis *analysis)
{
    AUTO_FREE char *object = wait_object_text(&wait->object);
    double seconds = wait_waking_s(wait);
    struct estimate share = analysis_estimate_in_step(analysis, seconds, stats->waking_s);
    struct row *row = VIEW_TABLE_ADD_ROW(
        table, ESTIMATE_CELL(share), NUMBER_CELL(share.threads), WAIT_CELLS(wait, object),
        ESTIMATE_CELL(analysis_estimate_in_step(analysis, seconds, pool_waking_s(wait->pool))));
    view_table_add_note(view_tables_add(&row->nested, NULL, "", NULL, 0),
                        "      %.0f%% of the time of %s%s%s", 100 * wait_share_of_pool(wait),
                        pool_label(wait->pool->pool), object ? "; on " : "", object ? object : "");
    add_chain(row, wait);
}

static int most_dormant_first(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return time_compare(a->cells[0].number, b->cells[0].number);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column waking_columns[] = {
        {"share", "", .brief = true}, {.title = "threads"}, WAIT_COLUMNS, {.key = "share_of_pool"}};
    static const struct column dormant_columns[] = {{"threads", .title = "threads"}, WAIT_COLUMNS};
    struct wait_stats *stats = state;
    wait_stats_finish(stats);
    result->data->waits = stats;
    if (result->unprinted)
        return;
    struct view_table *waking =
        VIEW_TABLES_ADD(&result->tables, "waits",
                        "Waits, as shares of the time of threads that wake", waking_columns);
    struct view_table *dormant = VIEW_TABLES_ADD(
        &result->tables, "dormant_waits", "Left out, since they never woke", dormant_columns);
    waking->limit = WAITS_SHOWN;
    dormant->limit = DORMANT_SHOWN;
    VECTOR_FOR_EACH (each, &stats->ranked) {
        const struct wait *wait = *each;
        AUTO_FREE char *object = wait_object_text(&wait->object);
        if (wait_waking_s(wait) > 0)
            add_waking(waking, wait, stats, analysis);
        if (wait->dormant_s > 0)
            VIEW_TABLE_ADD_ROW(dormant, NUMBER_CELL(analysis_threads(analysis, wait->dormant_s)),
                               WAIT_CELLS(wait, object));
    }
    VECTOR_SORT(&dormant->rows, most_dormant_first);
    if (!waking->rows.count)
        view_table_add_note(waking, "No thread was seen to wait and wake.");
}

static void deinit(void *state)
{
    wait_stats_deinit(state);
}

const struct view waits_view = {
    .name = "waits",
    .timed = true,
    .state_size = sizeof(struct wait_stats),
    .shot = gather,
    .event = take_event,
    .finish = finish,
    .deinit = deinit,
};
