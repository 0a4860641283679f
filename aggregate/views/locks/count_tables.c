#include "aggregate/views/locks/count_tables.h"

#include "aggregate/views/locks/count_misuses.h"
#include "aggregate/views/locks/count_totals.h"
#include "aggregate/views/locks/label.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

#define LOCKS_SHOWN 10
#define OTHERS_SHOWN 5
#define SITES_SHOWN 4

static const char *const kind_names[] = {
    [COUNTED_MUTEX] = "mutex",
    [COUNTED_RWLOCK] = "rwlock",
    [COUNTED_SPINLOCK] = "spinlock",
    [COUNTED_CONDITION] = "condition",
};

/* A row's cells: those that say what it is of, and then its figures. */
typedef VECTOR(struct cell) cell_list;

static struct row *add_row(struct view_table *table, cell_list *cells)
{
    struct row *row = view_table_add_row(table, cells->items, cells->count);
    VECTOR_DEINIT(cells);
    return row;
}

static void push_cells(cell_list *list, const struct cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(list, cells[i]);
}
#define PUSH_CELLS(list, ...)                        \
    push_cells((list), (struct cell[]){__VA_ARGS__}, \
               sizeof((struct cell[]){__VA_ARGS__}) / sizeof(struct cell))

/* A table that is read while it changes, or an estimate, can give a little over the whole. */
static struct cell share_cell(double part, double whole, double scale)
{
    return whole > 0 ? NUMBER_CELL(scale * fmin(part / whole, 1)) : NO_CELL;
}

static struct cell mean_cell(double total_s, double count)
{
    return count > 0 ? DURATION_CELL(total_s / count) : NO_CELL;
}

static void push_times(cell_list *cells, double total_s, double longest_s, double count)
{
    PUSH_CELLS(cells, mean_cell(total_s, count), count > 0 ? DURATION_CELL(longest_s) : NO_CELL);
}

/* `period_s` is 0 where utilisation means nothing. Shares are multiplied by `scale`. */
static void push_lock_figures(cell_list *cells, const struct count_sums *sums, double period_s,
                              double scale)
{
    PUSH_CELLS(cells, COUNT_CELL(sums->acquisitions),
               share_cell(sums->contended, sums->acquisitions, scale),
               COUNT_CELL(sums->failed_tries), share_cell(sums->busy_s, period_s, scale));
    push_times(cells, sums->hold_s, sums->longest_hold_s, sums->holds);
    push_times(cells, sums->wait_s, sums->longest_wait_s, sums->waits);
    PUSH_CELLS(cells, COUNT_CELL(sums->owner_changes), COUNT_CELL(sums->contended),
               COUNT_CELL(sums->timeouts), COUNT_CELL(sums->reacquisitions),
               DURATION_CELL(sums->wait_s), FLAG_CELL(sums->estimated_holds != 0));
}

static void push_condition_figures(cell_list *cells, const struct count_sums *sums)
{
    PUSH_CELLS(cells, COUNT_CELL(sums->waits), COUNT_CELL(sums->timeouts));
    push_times(cells, sums->wait_s, sums->longest_wait_s, sums->waits);
    PUSH_CELLS(cells, COUNT_CELL(sums->signals), COUNT_CELL(sums->broadcasts),
               COUNT_CELL(sums->unheard));
}

/* clang-format off */
#define LOCK_FIGURES(COLUMN)                                                                   \
    COLUMN("acquisitions", "taken"), COLUMN("contended_share", "cont.%"),                      \
    COLUMN("failed_tries", "failed"), COLUMN("utilisation", "held%"),                          \
    COLUMN("mean_hold_s", "hold"), COLUMN("longest_hold_s", "longest"),                        \
    COLUMN("mean_wait_s", "wait"), COLUMN("longest_wait_s", "longest"),                        \
    COLUMN("owner_changes", "changes"), COLUMN("contended", NULL), COLUMN("timeouts", NULL),   \
    COLUMN("reacquisitions", NULL), COLUMN("total_wait_s", NULL), COLUMN("holds_sampled", NULL)
#define CONDITION_FIGURES(COLUMN)                                                              \
    COLUMN("waits", "waits"), COLUMN("timeouts", "timeouts"), COLUMN("mean_wait_s", "wait"),   \
    COLUMN("longest_wait_s", "longest"), COLUMN("signals", "signals"),                         \
    COLUMN("broadcasts", "broadcasts"), COLUMN("signals_without_waiter", "no waiter")
#define KEYED(name, label) {.key = (name)}
#define TITLED(name, label) {.title = (label)}
#define SUBJECT_COLUMNS                                                                        \
    {.key = "name"}, {.key = "kind"}, {.key = "pid"}, {.key = "host"}, {.key = "address"},     \
    {.key = "made"}, {.key = "locks"}
#define SITE_COLUMNS {.key = "site"}, {.key = "reading"}
/* clang-format on */

/* People get a tree of locks and their sites, as lockmeter gave; programs get a table in each row.
 */
struct layout {
    bool conditions;
    const struct column *tree, *subjects, *sites;
    size_t figures;
};

#define LAYOUT(name, is_condition, FIGURES)                                                      \
    static const struct column name##_tree[] = {{.title = ""}, FIGURES(TITLED)};                 \
    static const struct column name##_subjects[] = {SUBJECT_COLUMNS, FIGURES(KEYED)};            \
    static const struct column name##_sites[] = {SITE_COLUMNS, FIGURES(KEYED)};                  \
    static const struct layout name = {is_condition, name##_tree, name##_subjects, name##_sites, \
                                       ARRAY_LENGTH(name##_tree) - 1}
LAYOUT(lock_layout, false, LOCK_FIGURES);
LAYOUT(condition_layout, true, CONDITION_FIGURES);

#define SUBJECT_WIDTH (ARRAY_LENGTH(lock_layout_subjects) - lock_layout.figures)
#define SITE_WIDTH (ARRAY_LENGTH(lock_layout_sites) - lock_layout.figures)

/* `site` is NULL for the whole. Readers at one site overlap with those at others. */
static void push_figures(cell_list *cells, const struct lock_total *total,
                         const struct site_total *site, double scale)
{
    const struct count_sums *sums = site ? &site->sums : &total->sums;
    const struct counted_lock *facts = &total->first->facts;
    bool has_period = total->name && !(site && site->reading);
    if (facts->kind == COUNTED_CONDITION)
        push_condition_figures(cells, sums);
    else
        push_lock_figures(cells, sums, has_period ? (double)facts->period_ns / SECOND : 0, scale);
}

static struct cell place_cell(struct place place)
{
    return place.function ? PLACE_CELL(place) : NO_CELL;
}

static void add_for_programs(struct view_table *table, const struct layout *layout,
                             const struct lock_total *total)
{
    const struct counted_lock *facts = &total->first->facts;
    bool addressed = total->name && facts->address;
    AUTO_FREE char *address = addressed ? xasprintf("0x%" PRIx64, facts->address) : NULL;
    cell_list cells = {0};
    PUSH_CELLS(&cells, TEXT_CELL(total->name), TEXT_CELL(kind_names[facts->kind]),
               total->name && facts->pid ? COUNT_CELL(facts->pid) : NO_CELL,
               TEXT_CELL(total->name ? total->first->host : NULL), TEXT_CELL(address),
               place_cell(total->made), total->has_group ? NO_CELL : COUNT_CELL(total->locks));
    push_figures(&cells, total, NULL, 1);
    struct view_table *sites = view_tables_add(&add_row(table, &cells)->nested, "sites", NULL,
                                               layout->sites, SITE_WIDTH + layout->figures);
    VECTOR_FOR_EACH (site, &total->sites) {
        PUSH_CELLS(&cells, place_cell((*site)->place), FLAG_CELL((*site)->reading));
        push_figures(&cells, total, *site, 1);
        add_row(sites, &cells);
    }
}

static char *describe(const struct lock_total *total, bool with_pid)
{
    const struct counted_lock *facts = &total->first->facts;
    const char *kind = kind_names[facts->kind];
    struct place place = total->made;
    place.caller = NULL;
    AUTO_FREE char *made = lock_place_text(&place);
    const char *verb = facts->initialized ? "made" : "first used";
    if (!total->name) {
        const char *plural = facts->kind == COUNTED_MUTEX ? "es" : "s";
        if (total->has_group)
            return xasprintf("%s %s%s %s in %s", total->locks ? "all the" : "further", kind, plural,
                             verb, made);
        return xasprintf("%" PRIu64 " %s%s %s in %s", total->locks, kind, plural, verb, made);
    }
    AUTO_FREE char *pid = with_pid && facts->pid ? xasprintf(", process %d", facts->pid) : NULL;
    char *text = xasprintf("%s (%s%s)", total->name, kind, pid ? pid : "");
    if (!facts->home.variable && facts->initialized)
        text_append(&text, ", made in ", made);
    return text;
}

static void add_for_people(struct view_table *table, const struct lock_total *total, bool with_pid)
{
    AUTO_FREE char *subject = describe(total, with_pid);
    cell_list cells = {0};
    PUSH_CELLS(&cells, TEXT_CELL(subject));
    push_figures(&cells, total, NULL, 100);
    struct view_table *sites =
        view_tables_add(&add_row(table, &cells)->nested, NULL, "", table->columns, table->width);
    sites->limit = SITES_SHOWN;
    VECTOR_FOR_EACH (site, &total->sites) {
        struct place place = (*site)->place;
        place.function = place.function ? place.function : "an unknown place";
        if (total->first->facts.kind == COUNTED_RWLOCK)
            place.call = (*site)->reading ? "read" : "write";
        PUSH_CELLS(&cells, PLACE_CELL(place));
        push_figures(&cells, total, *site, 100);
        add_row(sites, &cells);
    }
}

static bool has_several_processes(const lock_total_list *totals)
{
    int32_t pid = 0;
    VECTOR_FOR_EACH (total, totals) {
        int32_t own = (*total)->first->facts.pid;
        if (own && pid && own != pid)
            return true;
        pid = own ? own : pid;
    }
    return false;
}

/* Returns the table for people. */
static struct view_table *add_tables(struct view_tables *tables, const char *key, const char *title,
                                     const struct layout *layout, const lock_total_list *totals)
{
    struct view_table *data =
        view_tables_add(tables, key, NULL, layout->subjects, SUBJECT_WIDTH + layout->figures);
    struct view_table *tree =
        view_tables_add(tables, NULL, title, layout->tree, 1 + layout->figures);
    tree->limit = OTHERS_SHOWN;
    tree->wide = true;
    bool with_pid = has_several_processes(totals);
    VECTOR_FOR_EACH (total, totals) {
        if (((*total)->first->facts.kind == COUNTED_CONDITION) != layout->conditions)
            continue;
        add_for_programs(data, layout, *total);
        add_for_people(tree, *total, with_pid);
    }
    return tree;
}

static void add_notes(struct view_table *table, const struct analysis *analysis)
{
    bool sampled = false, grouped = false;
    VECTOR_FOR_EACH (count, &analysis->lock_counts.counts) {
        sampled |= count->figures.estimated_holds != 0;
        grouped |= count->lock->facts.group;
    }
    if (table->rows.count)
        view_table_add_note(
            table, "Counts and waits are exact%s. Times are means; \"changes\" are of owner.%s",
            analysis->options.filter->any ? ", and no filter applies to them" : "",
            sampled ? " Short holds at busy sites were sampled, so hold times are estimates." : "");
    if (grouped)
        view_table_add_note(table, "\"Further\" locks were too many to tell apart, and were not "
                                   "checked for order or owner.");
}

/* People need the groups only when they cannot see every row by itself. */
static const char *if_cut(const struct view_table *table, const char *title)
{
    return table->rows.count > table->limit ? title : NULL;
}

void count_tables_add(const struct analysis *analysis, struct view_result *result)
{
    const struct lock_counts *counts = &analysis->lock_counts;
    if (!counts->counts.count && !counts->misuses.count)
        return;
    struct count_totals totals;
    count_totals_init(&totals, counts);
    struct view_tables *tables = &result->tables;
    struct view_table *locks =
        add_tables(tables, "counted_locks", "Counted locks and their sites, by time waited",
                   &lock_layout, &totals.by_lock);
    locks->limit = LOCKS_SHOWN;
    add_notes(locks, analysis);
    add_tables(tables, "counted_lock_groups",
               if_cut(locks, "Counted locks, by where they were made"), &lock_layout,
               &totals.by_maker);
    const struct view_table *conditions =
        add_tables(tables, "counted_conditions", "Counted condition variables", &condition_layout,
                   &totals.by_lock);
    add_tables(tables, "counted_condition_groups",
               if_cut(conditions, "Counted condition variables, by where they were made"),
               &condition_layout, &totals.by_maker);
    count_totals_deinit(&totals);
    misuses_add(counts, result);
}
