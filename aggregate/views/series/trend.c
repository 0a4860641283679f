/* Categories, functions, ranks and memory over time, and where behaviour changed. */
#include "aggregate/views/series/course.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define CLOCKED_SPAN_S 60 /* from which rows have the time of day */
#define FUNCTIONS_SHOWN 3
#define FUNCTIONS_WIDTH 38
#define LEAST_GROWTH 0.1 /* of memory */
#define LEAST_BYTES (16 << 20)
#define SMALLEST_SHOWN 0.005
#define WITH_INTERVALS 2 /* the categories for which a line of text has room */
#define SAME_SIZE 0.02   /* of two changes, the earlier category's says more */

enum {
    FIRST_CATEGORY = 6,
    MARK = FIRST_CATEGORY + CATEGORY_COUNT,
    WIDTH = MARK + 2,
};

struct trend {
    struct timeline timeline;
    struct column columns[WIDTH];
};

static void gather(void *state, const struct observed_shot *shot)
{
    timeline_add(&((struct trend *)state)->timeline, shot);
}

static void accept_event(void *state, const struct event *event)
{
    timeline_accept(&((struct trend *)state)->timeline, event);
}

/* The category whose share differs the most. */
static enum category most_changed(const struct analysis *analysis, const struct bucket *before,
                                  const struct bucket *after)
{
    enum category leader = CATEGORY_IDLE;
    double most = -1;
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        double from = bucket_whole(before, analysis, category);
        double to = bucket_whole(after, analysis, category);
        if (from <= 0 || to <= 0)
            continue;
        double size =
            fabs(bucket_part(after, category) / to - bucket_part(before, category) / from);
        if (size > most + SAME_SIZE) {
            most = size;
            leader = category;
        }
    }
    return leader;
}

static char *local_time(int64_t unix_ns, const char *layout)
{
    char text[64] = "";
    struct tm parts;
    if (localtime_r(&(time_t){unix_ns / SECOND}, &parts))
        strftime(text, sizeof text, layout, &parts);
    return xstrdup(text);
}

static double seconds_into(const struct course *rows, int64_t unix_ns)
{
    return (double)(unix_ns - rows->list.items[0].begin_ns) / SECOND;
}

/* A part of a run keeps the run's clock, which --from and --to go by. */
static int64_t clock_origin(const struct course *rows)
{
    const struct window *window = &rows->analysis->options.filter->window;
    int64_t first_ns = rows->list.items[0].begin_ns;
    return window_is_set(window) && window->origin_ns < first_ns ? window->origin_ns : first_ns;
}

/* The clock tells rows apart only when they are seconds apart. */
static char *time_text(const struct course *rows, int64_t unix_ns)
{
    double span_s = rows->analysis->snapshots.span_s;
    if (span_s < CLOCKED_SPAN_S)
        return xasprintf("+%.2f s", (double)(unix_ns - clock_origin(rows)) / SECOND);
    return local_time(unix_ns, span_s < 6 * 3600 ? "%H:%M:%S" : "%b %d %H:%M");
}

static void choose_columns(struct trend *trend, const struct course *rows)
{
    static const struct column fixed[FIRST_CATEGORY] = {
        {.title = "from"}, {.key = "unix_s"}, {.key = "after_s"},
        {.key = "span_s"}, {.key = "shots"},  {.key = "snapshots"},
    };
    for (size_t i = 0; i < FIRST_CATEGORY; i++)
        trend->columns[i] = fixed[i];
    double highest[CATEGORY_COUNT] = {0};
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        VECTOR_FOR_EACH (row, &rows->list)
            if (bucket_part(row, category) > 0)
                highest[category] =
                    fmax(highest[category],
                         bucket_part(row, category) / bucket_whole(row, rows->analysis, category));
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        int place = 0;
        for (enum category other = 0; other < CATEGORY_IDLE; other++)
            place += category == CATEGORY_IDLE
                         ? highest[other] >= SMALLEST_SHOWN
                         : highest[other] > highest[category] ||
                               (highest[other] == highest[category] && other < category);
        const char *name = category_name(category);
        trend->columns[FIRST_CATEGORY + category] =
            (struct column){name, highest[category] >= SMALLEST_SHOWN ? name : NULL, "categories",
                            .brief = place >= WITH_INTERVALS};
    }
    trend->columns[MARK] = (struct column){.title = ""};
    trend->columns[MARK + 1] = (struct column){.key = "changed"};
}

static void add_row(struct view_table *table, const struct course *rows, size_t index)
{
    const struct bucket *row = &rows->list.items[index];
    AUTO_FREE char *from = time_text(rows, row->begin_ns);
    struct cell cells[WIDTH] = {
        TEXT_CELL(from),
        COUNT_CELL(row->begin_ns / SECOND),
        DURATION_CELL(seconds_into(rows, row->begin_ns)),
        DURATION_CELL((double)(row->end_ns - row->begin_ns) / SECOND),
        COUNT_CELL(row->shots),
        row->snapshots ? COUNT_CELL(row->snapshots) : NO_CELL,
        [MARK] = TEXT_CELL(rows->changed.items[index] ? "*" : NULL),
        FLAG_CELL(rows->changed.items[index]),
    };
    const struct analysis *analysis = rows->analysis;
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        cells[FIRST_CATEGORY + category] =
            ESTIMATE_CELL(bucket_estimate(row, analysis, category, analysis->options.confidence));
    view_table_add_row(table, cells, WIDTH);
}

static int longest_first(const void *left, const void *right)
{
    const struct function_time *a = left, *b = right;
    int order = time_compare(a->seconds, b->seconds);
    return order ? order : strcmp(a->name, b->name);
}

/* Returns a line of those that fit, or NULL. */
static char *add_functions(struct view_tables *tables, const struct bucket *bucket,
                           const struct analysis *analysis)
{
    static const struct column columns[] = {{.key = "function"}, {.key = "fraction"}};
    struct view_table *table = VIEW_TABLES_ADD(tables, "functions", NULL, columns);
    struct details details = bucket->details;
    qsort(details.functions, details.function_count, sizeof *details.functions, longest_first);
    char *line = NULL;
    for (uint32_t i = 0; i < details.function_count; i++) {
        const struct function_time *time = &details.functions[i];
        double share = time->seconds / bucket_whole(bucket, analysis, CATEGORY_USER);
        if (share < SMALLEST_CHANGE / 2 && i)
            break;
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(time->name), NUMBER_CELL(share));
        AUTO_FREE char *text = xasprintf("%.0f%% %s", 100 * share, time->name);
        if (!line || (i < FUNCTIONS_SHOWN && strlen(line) + strlen(text) < FUNCTIONS_WIDTH))
            text_append(&line, ", ", text);
    }
    return line;
}

static void add_details(struct view_tables *tables, const struct course *rows)
{
#define COLUMNS(ranks_title, straggler_title)                                                      \
    {                                                                                              \
        {.title = "from"}, {.key = "unix_s"}, {.key = "after_s"},                                  \
            {"resident_bytes", .title = "memory"}, {.key = "rank_wait"}, {.title = (ranks_title)}, \
            {"waited_for", .title = (straggler_title)}, {.title = "leading functions"},            \
    }
    static const struct column with_ranks[] = COLUMNS("ranks wait", "for");
    static const struct column without[] = COLUMNS(NULL, NULL);
    bool ranks = false;
    VECTOR_FOR_EACH (measure, &rows->measures)
        ranks |= measure->kind == MEASURE_RANKS;
    struct view_table *table = view_tables_add(tables, "trend_details", "",
                                               ranks ? with_ranks : without, ARRAY_LENGTH(without));
    VECTOR_FOR_EACH (bucket, &rows->list) {
        const struct details *details = &bucket->details;
        struct view_tables nested = {0};
        AUTO_FREE char *from = time_text(rows, bucket->begin_ns);
        AUTO_FREE char *functions = add_functions(&nested, bucket, rows->analysis);
        double wait = details->rank_s > 0 ? details->rank_wait_s / details->rank_s : 0;
        AUTO_FREE char *percent = xasprintf("%9.0f%%", 100 * wait);
        double resident = bucket_resident(bucket, rows->analysis);
        int32_t straggler = bucket_straggler(bucket, rows->analysis);
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(from), COUNT_CELL(bucket->begin_ns / SECOND),
                           DURATION_CELL(seconds_into(rows, bucket->begin_ns)),
                           resident > 0 ? BYTES_CELL(fmin(resident, 0x1p62)) : NO_CELL,
                           details->rank_s > 0 ? NUMBER_CELL(wait) : NO_CELL, TEXT_CELL(percent),
                           straggler == NO_RANK ? NO_CELL : COUNT_CELL(straggler),
                           TEXT_CELL(functions))
            ->nested = nested;
    }
}

/* Where the changes go. */
struct change_tables {
    struct view_table *notes, *of_categories, *of_details;
};

/* The rows on either side of a change. */
struct step {
    const struct course *rows;
    struct bucket before, after;
    bool certain;
};

struct movement {
    const struct measure *measure;
    double from, to;
};

static struct movement movement_of(const struct step *step, const struct measure *measure)
{
    double from = measure_whole(measure, &step->before, step->rows->analysis);
    double to = measure_whole(measure, &step->after, step->rows->analysis);
    return from > 0 && to > 0
               ? (struct movement){measure, measure_part(measure, &step->before) / from,
                                   measure_part(measure, &step->after) / to}
               : (struct movement){.measure = measure};
}

static void tell(char **text, const char *what, struct movement movement)
{
    AUTO_FREE char *more =
        xasprintf("%s went from %.0f%% to %.0f%%", what, 100 * movement.from, 100 * movement.to);
    text_append(text, "; ", more);
}

static void add_detail(struct view_table *table, const struct step *step, const char *kind,
                       struct cell subject, double from, double to)
{
    VIEW_TABLE_ADD_ROW(table, COUNT_CELL(step->after.begin_ns / SECOND),
                       DURATION_CELL(seconds_into(step->rows, step->after.begin_ns)),
                       TEXT_CELL(kind), subject.type == CELL_TEXT ? subject : NO_CELL,
                       subject.type == CELL_COUNT ? subject : NO_CELL, NUMBER_CELL(from),
                       NUMBER_CELL(to), FLAG_CELL(step->certain));
}

/* The functions that rose, since the others only make room for them; or else those that fell. */
static void tell_functions(char **text, struct view_table *table, const struct step *step)
{
    size_t told = 0;
    for (int sign = 1; sign >= -1; sign -= 2) {
        bool tells = !told;
        VECTOR_FOR_EACH (measure, &step->rows->measures) {
            struct movement moved = movement_of(step, measure);
            if (measure->kind != MEASURE_FUNCTION ||
                sign * (moved.to - moved.from) < SMALLEST_CHANGE)
                continue;
            add_detail(table, step, "function", TEXT_CELL(measure->function), moved.from, moved.to);
            if (tells && told++ < FUNCTIONS_SHOWN)
                tell(text, measure->function, moved);
        }
    }
}

static void tell_ranks(char **text, struct view_table *table, const struct step *step)
{
    struct movement moved = movement_of(step, &(struct measure){.kind = MEASURE_RANKS});
    int32_t straggler = bucket_straggler(&step->after, step->rows->analysis);
    bool fresh =
        straggler != NO_RANK && straggler != bucket_straggler(&step->before, step->rows->analysis);
    if (fabs(moved.to - moved.from) < SMALLEST_CHANGE && !fresh)
        return;
    add_detail(table, step, "ranks", straggler == NO_RANK ? NO_CELL : COUNT_CELL(straggler),
               moved.from, moved.to);
    AUTO_FREE char *who = xasprintf("the others now wait for rank %d", straggler);
    if (fresh)
        text_append(text, "; ", who);
    else if (!*text)
        tell(text, "waiting for other ranks", moved);
}

static void add_change(const struct change_tables *tables, const struct step *step)
{
    const struct course *rows = step->rows;
    enum category category = most_changed(rows->analysis, &step->before, &step->after);
    struct movement moved = {
        .from = bucket_estimate(&step->before, rows->analysis, category, CHANGE_CERTAINTY).fraction,
        .to = bucket_estimate(&step->after, rows->analysis, category, CHANGE_CERTAINTY).fraction};
    AUTO_FREE char *text = NULL, *details = NULL;
    tell_functions(&details, tables->of_details, step);
    tell_ranks(&details, tables->of_details, step);
    bool of_category = !details || fabs(moved.to - moved.from) >= SMALLEST_CHANGE / 2;
    if (of_category)
        tell(&text, analysis_label(rows->analysis, category), moved);
    if (details)
        text_append(&text, "; ", details);
    if (of_category && step->certain)
        VIEW_TABLE_ADD_ROW(tables->of_categories, COUNT_CELL(step->after.begin_ns / SECOND),
                           DURATION_CELL(seconds_into(rows, step->after.begin_ns)),
                           CATEGORY_CELL(category), NUMBER_CELL(moved.from), NUMBER_CELL(moved.to));
    AUTO_FREE char *when = time_text(rows, step->after.begin_ns);
    view_table_add_note(tables->notes, "%s %s: %s", step->certain ? "*" : "Not yet certain, at",
                        when, text);
}

static void add_growth(const struct change_tables *tables, const struct course *rows)
{
    const struct bucket *first = NULL, *last = NULL;
    VECTOR_FOR_EACH (bucket, &rows->list) {
        last = bucket->details.resident_s > 0 ? bucket : last;
        first = first ? first : last;
    }
    if (first == last)
        return;
    double from = bucket_resident(first, rows->analysis),
           to = bucket_resident(last, rows->analysis);
    if (fabs(to - from) < fmax(LEAST_GROWTH * from, LEAST_BYTES))
        return;
    AUTO_FREE char *before = bytes_text(from), *after = bytes_text(to);
    AUTO_FREE char *length = duration_text((double)(last->begin_ns - first->begin_ns) / SECOND);
    view_table_add_note(tables->notes, "Resident memory %s from %s to %s in %s.",
                        to > from ? "grew" : "fell", before, after, length);
    add_detail(tables->of_details, &(struct step){rows, .after = *last, true}, "memory", NO_CELL,
               from, to);
}

static void add_changes(const struct change_tables *tables, const struct course *rows)
{
    size_t count = rows->list.count;
    for (size_t first = 0, at; (at = course_next_change(rows, first)) < count; first = at)
        add_change(tables,
                   &(struct step){rows, course_join(rows, first, at),
                                  course_join(rows, at, course_next_change(rows, at)), true});
    size_t likely = tables->notes->notes.count ? 0 : course_likely_change(rows);
    if (likely)
        add_change(tables, &(struct step){rows, course_join(rows, 0, likely),
                                          course_join(rows, likely, count), false});
    if (count && !tables->notes->notes.count)
        view_table_add_note(tables->notes, "No change stands out from chance.");
    add_growth(tables, rows);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column change_columns[] = {
        {.key = "unix_s"}, {.key = "after_s"}, {.key = "category"}, {.key = "from"}, {.key = "to"},
    };
    static const struct column detail_columns[] = {
        {.key = "unix_s"}, {.key = "after_s"}, {.key = "kind"}, {.key = "function"},
        {.key = "rank"},   {.key = "from"},    {.key = "to"},   {.key = "certain"},
    };
    struct trend *trend = state;
    struct course rows;
    course_init(&rows, &trend->timeline, analysis);
    choose_columns(trend, &rows);

    AUTO_FREE char *title = xstrdup("Trend");
    if (rows.list.count) {
        AUTO_FREE char *since =
            local_time(analysis->snapshots.span_s < CLOCKED_SPAN_S ? clock_origin(&rows)
                                                                   : rows.list.items[0].begin_ns,
                       "%F %T %Z");
        text_append(&title, " since ", since);
    }
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "trend", title, trend->columns);
    for (size_t i = 0; i < rows.list.count; i++)
        add_row(table, &rows, i);
    struct change_tables tables = {.notes = table};
    tables.of_categories = VIEW_TABLES_ADD(&result->tables, "changes", NULL, change_columns);
    tables.of_details = VIEW_TABLES_ADD(&result->tables, "detail_changes", NULL, detail_columns);
    add_changes(&tables, &rows);
    add_details(&result->tables, &rows);
    course_deinit(&rows);
}

static void deinit(void *state)
{
    timeline_deinit(&((struct trend *)state)->timeline);
}

const struct view trend_view = {
    .name = "trend",
    .timed = true,
    .state_size = sizeof(struct trend),
    .shot = gather,
    .event = accept_event,
    .finish = finish,
    .deinit = deinit,
};
