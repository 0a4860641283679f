/* The shares over time, and where behaviour changed. */
#include "aggregate/views/series/timeline.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#include <math.h>

#define ROWS 20
#define FEWEST_SHOTS 25 /* in a row that is a slice of a run */
#define MOST_CHANGES 10
#define HALVINGS 2
#define SMALLEST_CHANGE 0.1
/* Of the intervals that must lie apart between two rows: there are many pairs to compare. */
#define CERTAINTY 0.999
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

/* Buckets, each flagged if behaviour changed as it began. */
struct course {
    const struct analysis *analysis;
    bucket_list list;
    VECTOR(bool) changed;
};

static void gather(void *state, const struct observed_shot *shot)
{
    timeline_add(&((struct trend *)state)->timeline, shot);
}

static struct bucket joined(const struct course *course, size_t first, size_t end)
{
    struct bucket all = {0};
    for (size_t i = first; i < end; i++)
        bucket_join(&all, &course->list.items[i]);
    return all;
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

/* The detector works in batches, so it is off by up to one. This finds the bucket itself. */
static size_t pinpoint(const struct course *course, enum category category, size_t first,
                       size_t end, size_t near, double before, double after)
{
    size_t reach = 2 * (end - first) / CHANGE_BATCHES + 1, best = near;
    double gain = 0, most = -INFINITY, middle = (before + after) / 2;
    for (size_t i = near > first + reach ? near - reach : first + 1; i <= near + reach && i < end;
         i++) {
        if (gain > most) {
            most = gain;
            best = i;
        }
        const struct bucket *bucket = &course->list.items[i];
        gain += (before - after) * (bucket_part(bucket, category) -
                                    middle * bucket_whole(bucket, course->analysis, category));
    }
    return best;
}

/* Where the clearest change between `first` and `end` is, or 0. */
static size_t find_change(const struct course *course, size_t first, size_t end)
{
    size_t at = 0;
    double largest = 0;
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        struct change_detector detector = {0};
        for (size_t i = first; i < end; i++)
            change_add(&detector, (int64_t)i, bucket_part(&course->list.items[i], category),
                       bucket_whole(&course->list.items[i], course->analysis, category));
        struct change change;
        if (!change_find(&detector, &change) || fabs(change.after - change.before) <= largest)
            continue;
        largest = fabs(change.after - change.before);
        at = pinpoint(course, category, first, end, (size_t)change.time_ns, change.before,
                      change.after);
    }
    return at;
}

/* To the detector a second change looks like noise, which hides the first; a part may hold one. */
static size_t search(const struct course *course, size_t first, size_t end, int depth)
{
    size_t at = find_change(course, first, end), quarter = (end - first) / 4;
    for (size_t i = 0; i < 3 && depth && !at; i++)
        at = search(course, first + i * quarter, end - (2 - i) * quarter, depth - 1);
    return at;
}

static void mark_changes(struct course *course, size_t first, size_t end, int *allowed)
{
    size_t at = *allowed ? search(course, first, end, HALVINGS) : 0;
    if (!at)
        return;
    --*allowed;
    course->changed.items[at] = true;
    mark_changes(course, first, at, allowed);
    mark_changes(course, at, end, allowed);
}

static size_t next_change(const struct course *course, size_t after)
{
    while (++after < course->list.count && !course->changed.items[after])
        continue;
    return after;
}

static bool lie_apart(const struct analysis *analysis, const struct bucket *one,
                      const struct bucket *other)
{
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        struct estimate a = bucket_estimate(one, analysis, category, CERTAINTY);
        struct estimate b = bucket_estimate(other, analysis, category, CERTAINTY);
        if (fabs(a.fraction - b.fraction) >= SMALLEST_CHANGE && (a.low > b.high || b.low > a.high))
            return true;
    }
    return false;
}

/* No row spans a change. Neighbours that plainly differ are one too, however few the buckets. */
static void make_rows(const struct course *fine, struct course *rows)
{
    size_t count = fine->list.count;
    struct bucket all = joined(fine, 0, count);
    double wanted = all.snapshots ? ROWS : fmin(ROWS, (double)all.shots / FEWEST_SHOTS);
    for (size_t first = 0, end; first < count; first = end) {
        end = next_change(fine, first);
        size_t length = end - first;
        size_t parts = (size_t)fmin(fmax(round(wanted * length / count), 1), length);
        for (size_t i = 0; i < parts; i++) {
            struct bucket row =
                joined(fine, first + length * i / parts, first + length * (i + 1) / parts);
            const struct bucket *previous = i ? &rows->list.items[rows->list.count - 1] : NULL;
            VECTOR_PUSH(&rows->changed,
                        previous ? lie_apart(fine->analysis, previous, &row) : first > 0);
            VECTOR_PUSH(&rows->list, row);
        }
    }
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

/* The clock tells rows apart only when they are seconds apart. */
static char *time_text(const struct course *rows, int64_t unix_ns)
{
    double span_s = rows->analysis->snapshots.span_s;
    if (span_s < 60)
        return xasprintf("+%.2f s", seconds_into(rows, unix_ns));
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

static void add_changes(struct view_table *trend, struct view_table *changes,
                        const struct course *rows)
{
    const struct analysis *analysis = rows->analysis;
    for (size_t first = 0, at; (at = next_change(rows, first)) < rows->list.count; first = at) {
        struct bucket before = joined(rows, first, at);
        struct bucket after = joined(rows, at, next_change(rows, at));
        enum category category = most_changed(analysis, &before, &after);
        double from = bucket_estimate(&before, analysis, category, CERTAINTY).fraction;
        double to = bucket_estimate(&after, analysis, category, CERTAINTY).fraction;
        AUTO_FREE char *when = time_text(rows, after.begin_ns);
        view_table_add_note(trend, "* %s: %s went from %.0f%% to %.0f%%", when,
                            category_label(category), 100 * from, 100 * to);
        VIEW_TABLE_ADD_ROW(changes, COUNT_CELL(after.begin_ns / SECOND),
                           DURATION_CELL(seconds_into(rows, after.begin_ns)),
                           CATEGORY_CELL(category), NUMBER_CELL(from), NUMBER_CELL(to));
    }
    if (rows->list.count && !changes->rows.count)
        view_table_add_note(trend, "No change stands out from chance.");
}

static void course_deinit(struct course *course)
{
    VECTOR_DEINIT(&course->list);
    VECTOR_DEINIT(&course->changed);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column change_columns[] = {
        {.key = "unix_s"}, {.key = "after_s"}, {.key = "category"}, {.key = "from"}, {.key = "to"},
    };
    struct trend *trend = state;
    struct course fine = {.analysis = analysis}, rows = {.analysis = analysis};
    timeline_list(&trend->timeline, analysis, &fine.list);
    VECTOR_AT(&fine.changed, fine.list.count);
    mark_changes(&fine, 0, fine.list.count, &(int){MOST_CHANGES});
    make_rows(&fine, &rows);
    choose_columns(trend, &rows);

    AUTO_FREE char *title = xstrdup("Trend");
    if (rows.list.count) {
        AUTO_FREE char *since = local_time(rows.list.items[0].begin_ns, "%F %T %Z");
        text_append(&title, " since ", since);
    }
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "trend", title, trend->columns);
    for (size_t i = 0; i < rows.list.count; i++)
        add_row(table, &rows, i);
    add_changes(table, VIEW_TABLES_ADD(&result->tables, "changes", NULL, change_columns), &rows);
    course_deinit(&fine);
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
    .finish = finish,
    .deinit = deinit,
};
