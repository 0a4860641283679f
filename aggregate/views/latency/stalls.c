/* The longest stretches in which work stopped: when, and behind what. */
#include "aggregate/views/latency/stall_log.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#define STALLS_SHOWN 5
#define STALLS_LISTED 100

static void gather(void *state, const struct observed_shot *shot)
{
    stall_log_shot(state, shot);
}

static void take_event(void *state, const struct event *event)
{
    stall_log_event(state, event);
}

static struct cell place_cell(struct place place)
{
    return place.function ? PLACE_CELL(place) : NO_CELL;
}

static char *heading_of(const struct work_stall *stall)
{
    AUTO_FREE char *length = duration_text(stall->seconds);
    AUTO_FREE char *clock = window_clock_text(stall->begin_ns);
    AUTO_FREE char *what =
        stall->collection
            ? xstrdup("a pause for garbage collection")
            : xasprintf("%s waited for %s", pool_label(stall->pool), purpose_label(stall->purpose));
    return xasprintf("%s%s, at %s (%.1f s in): %s", length, stall->ongoing ? " or more" : "", clock,
                     (double)stall->offset_ns / SECOND, what);
}

static void add_stall(struct view_table *table, const struct work_stall *stall)
{
    static const struct column columns[] = {{.title = ""}, {.title = ""}};
    struct row *row = VIEW_TABLE_ADD_ROW(
        table, DURATION_CELL(stall->seconds), COUNT_CELL(stall->begin_ns / SECOND),
        DURATION_CELL((double)stall->offset_ns / SECOND), FLAG_CELL(stall->ongoing),
        TEXT_CELL(stall->collection ? "garbage-collection" : purpose_name(stall->purpose)),
        TEXT_CELL(stall->pool ? pool_label(stall->pool) : NULL),
        stall->pool ? NUMBER_CELL(stall->waiting_s / stall->seconds) : NO_CELL,
        place_cell(stall->site), place_cell(stall->behind));
    row->heading = heading_of(stall);
    struct view_table *places = VIEW_TABLES_ADD(&row->nested, NULL, "", columns);
    if (stall->site.function)
        VIEW_TABLE_ADD_ROW(places, TEXT_CELL("in"), PLACE_CELL(stall->site));
    if (stall->behind.function)
        VIEW_TABLE_ADD_ROW(places, TEXT_CELL(stall->holder ? "holder" : "meanwhile"),
                           PLACE_CELL(stall->behind));
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "duration_s"}, {.key = "since_unix_s"}, {.key = "offset_s"},
        {.key = "ongoing"},    {.key = "purpose"},      {.key = "pool"},
        {.key = "threads"},    {.key = "site"},         {.key = "behind"},
    };
    struct stall_log *log = state;
    stall_log_finish(log);
    result->data->stalls = log;
    struct view_table *table =
        VIEW_TABLES_ADD(&result->tables, "stalls", "Stalls, the longest first", columns);
    table->limit = STALLS_SHOWN;
    for (size_t i = 0; i < log->stalls.count && i < STALLS_LISTED; i++)
        add_stall(table, &log->stalls.items[i]);
    if (!table->rows.count)
        view_table_add_note(table,
                            "Work was not seen to stop for longer than is usual in this run.");
    if (log->collection_s > 0)
        view_table_add_note(table, "Pauses for garbage collection took %.1f%% of the wall clock.",
                            100 * log->collection_s / analysis->scope.seconds);
}

static void deinit(void *state)
{
    stall_log_deinit(state);
}

const struct view stalls_view = {
    .name = "stalls",
    .timed = true,
    .applies = analysis_saw_activity,
    .state_size = sizeof(struct stall_log),
    .shot = gather,
    .event = take_event,
    .finish = finish,
    .deinit = deinit,
};
