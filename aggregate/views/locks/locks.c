/* Which lock, waited for where, and held by whom. */
#include "aggregate/views/locks/count_tables.h"
#include "aggregate/views/locks/leader.h"
#include "aggregate/views/locks/lock_classes.h"
#include "aggregate/views/locks/unclassified.h"
#include "aggregate/views/view.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

#define LOCKS_SHOWN 10
#define MINOR_LOCK 0.02 /* of the leading one's time */
#define CONDITIONS_BESIDE_LOCKS 1
#define DETAILS_SHOWN 4

static const char *const home_names[] = {
    [HOME_HEAP] = "heap",     [HOME_STACK] = "stack", [HOME_STATIC] = "static",
    [HOME_SHARED] = "shared", [HOME_FILE] = "file",   [HOME_UNKNOWN] = "unknown",
    [HOME_GIL] = "gil",
};

static const char *const status_names[] = {
    [HOLDER_UNKNOWN] = "unknown", [HOLDER_NOBODY] = "nobody",   [HOLDER_READERS] = "readers",
    [HOLDER_THREAD] = "thread",   [HOLDER_PROCESS] = "process", [HOLDER_EXITED] = "exited",
};

static void gather(void *state, const struct observed_shot *shot)
{
    struct lock_stats *stats = state;
    lock_stats_shot(stats, shot);
    unclassified_shot(&stats->unclassified, shot);
}

static void take_event(void *state, const struct event *event)
{
    lock_stats_event(state, event);
}

static struct cell id_cell(int32_t id)
{
    return id ? COUNT_CELL(id) : NO_CELL;
}

/* For people: a row that has no place gives its words in the place's column. */
static struct cell words_as_place(const char *words)
{
    return PLACE_CELL(((struct place){.function = words}));
}

static void add_waits(struct row *row, struct lock_entry *lock, const struct analysis *analysis)
{
    static const struct column columns[] = {
        {.title = ""},     {"share", "", .brief = true}, {.title = ""}, {.key = "site"},
        {.key = "waking"},
    };
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "waits", "", columns);
    table->limit = DETAILS_SHOWN;
    VECTOR_FOR_EACH (entry, &lock->waits.ranked) {
        const struct lock_detail *wait = *entry;
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(wait->waking ? "waking" : "waiter"),
                           ESTIMATE_CELL(analysis_estimate(analysis, &wait->share)),
                           wait->rest ? words_as_place("all others") : PLACE_CELL(wait->place),
                           wait->rest ? NO_CELL : PLACE_CELL(wait->place), FLAG_CELL(wait->waking));
    }
}

static void add_holds(struct row *row, struct lock_stats *stats, struct lock_entry *lock,
                      const struct analysis *analysis)
{
    static const struct column columns[] = {
        {.title = ""},     {"share", "", .brief = true}, {.title = ""},   {.title = ""},
        {.key = "holder"}, {.key = "category"},          {.key = "site"}, {.key = "tid"},
        {.key = "pid"},    {.key = "process"},
    };
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "holders", "", columns);
    table->limit = DETAILS_SHOWN;
    VECTOR_FOR_EACH (entry, &lock->holds.ranked) {
        const struct lock_detail *hold = *entry;
        bool seen = hold->status == HOLDER_THREAD;
        AUTO_FREE char *who = lock_holder_text(hold);
        AUTO_FREE char *doing = seen ? xasprintf("%s%s%s", category_label(hold->category),
                                                 who ? ", " : "", who ? who : "")
                                     : NULL;
        VIEW_TABLE_ADD_ROW(
            table, TEXT_CELL("holder"), ESTIMATE_CELL(analysis_estimate(analysis, &hold->share)),
            seen ? PLACE_CELL(hold->place) : words_as_place(table_intern(&stats->strings, who)),
            TEXT_CELL(doing), TEXT_CELL(status_names[hold->status]),
            seen ? CATEGORY_CELL(hold->category) : NO_CELL,
            seen ? PLACE_CELL(hold->place) : NO_CELL, id_cell(hold->tid), id_cell(hold->pid),
            TEXT_CELL(hold->name));
    }
}

static struct cell held_cell(const struct lock_entry *lock, const struct analysis *analysis)
{
    if (!lock->watched.units)
        return NO_CELL;
    struct estimate held =
        ratio_estimate(&lock->held, &lock->watched, analysis->options.confidence);
    held.samples = lock->held_shots;
    held.threads = held.fraction;
    return ESTIMATE_CELL(held);
}

/* A heading and not columns, which would leave no room for a name such as `pool.shards[3].mutex`.
 */
static char *heading_of(const struct view_table *table, const struct row *row,
                        const struct lock_entry *lock, const struct analysis *analysis)
{
    const struct estimate *share = &view_table_cell(table, row, "share")->estimate;
    const struct cell *held = view_table_cell(table, row, "held");
    AUTO_FREE char *where = lock->process && !lock->process->group && analysis->processes.count > 1
                                ? xasprintf(", process %d", lock->process->pid)
                                : xstrdup("");
    char *text = xasprintf(
        "%.1f%% [%.1f, %.1f]  %s (%s%s%s)\nwaiters: mean %.2f, peak %u", 100 * share->fraction,
        100 * share->low, 100 * share->high, lock->name ? lock->name : "locks of unknown address",
        lock->kind, lock->whole_class && lock->name && !lock->located ? ", address unknown" : "",
        where, view_table_cell(table, row, "mean_waiters")->number, lock->peak);
    if (held->type == CELL_ESTIMATE) {
        AUTO_FREE char *part =
            xasprintf("held %.0f%% [%.0f, %.0f] of the time", 100 * held->estimate.fraction,
                      100 * held->estimate.low, 100 * held->estimate.high);
        text_append(&text, "; ", part);
    }
    if (lock->longest_ns) {
        AUTO_FREE char *longest = duration_text((double)lock->longest_ns / SECOND);
        text_append(&text, "; longest wait ", longest);
    }
    return text;
}

static void add_lock(struct view_table *table, struct lock_stats *stats, struct lock_entry *lock,
                     const struct analysis *analysis)
{
    const struct known_process *process = lock->process;
    bool addressed = lock->located && process && lock->address;
    AUTO_FREE char *address = addressed ? xasprintf("0x%" PRIx64, lock->address) : NULL;
    struct row *row = VIEW_TABLE_ADD_ROW(
        table, TEXT_CELL(lock->name), id_cell(process ? process->pid : 0), TEXT_CELL(lock->kind),
        ESTIMATE_CELL(analysis_estimate(analysis, &lock->share)),
        NUMBER_CELL(analysis_threads(analysis, lock->waiting_s)), COUNT_CELL(lock->peak),
        held_cell(lock, analysis),
        lock->longest_ns ? DURATION_CELL((double)lock->longest_ns / SECOND) : NO_CELL,
        TEXT_CELL(process ? process->host : NULL),
        TEXT_CELL(lock->located ? home_names[lock->home] : NULL), TEXT_CELL(address));
    row->heading = heading_of(table, row, lock, analysis);
    add_waits(row, lock, analysis);
    if (!lock->condition)
        add_holds(row, stats, lock, analysis);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {
        {.key = "name"},         {.key = "pid"},
        {.key = "kind"},         {.key = "share"},
        {.key = "mean_waiters"}, {.key = "peak_waiters"},
        {.key = "held"},         {.key = "longest_wait_s"},
        {.key = "host"},         {.key = "home"},
        {.key = "address"},
    };
    struct lock_stats *stats = state;
    double level = 100 * analysis->options.confidence;
    AUTO_FREE char *title =
        xasprintf("Locks, as shares of %s time with %g%% intervals",
                  analysis->options.include_idle ? "all thread" : "active", level);
    struct view_table *locks = VIEW_TABLES_ADD(&result->tables, "locks", title, columns);
    unclassified_finish(&stats->unclassified, analysis, result);
    struct view_table *conditions =
        VIEW_TABLES_ADD(&result->tables, "conditions",
                        "Condition variables (idle), as shares of all thread time", columns);
    lock_classes_rank(stats);
    locks->limit = tally_count_notable(&stats->locks, MINOR_LOCK, LOCKS_SHOWN);
    VECTOR_FOR_EACH (entry, &stats->locks.ranked) {
        struct lock_entry *lock = *entry;
        tally_rank(&lock->waits);
        tally_rank(&lock->holds);
        if (!result->unprinted)
            add_lock(lock->condition ? conditions : locks, stats, lock, analysis);
    }
    /* Idle waits must not push the locks off the screen. */
    conditions->limit = locks->rows.count ? CONDITIONS_BESIDE_LOCKS : LOCKS_SHOWN / 2;
    count_tables_add(analysis, result);
    char *leader = leader_describe(stats, analysis);
    if (leader)
        VECTOR_PUSH(&result->findings, (struct finding){leader, .category = CATEGORY_LOCK});
    if (!locks->rows.count)
        view_table_add_note(locks, "No thread was seen waiting for a lock.");
    if (stats->forgotten_s > 0)
        warnings_add(&result->warnings,
                     "there were too many locks to keep: %" PRIu64
                     " of the least used, with %.1f%% "
                     "of active time, are missing from --show locks; --show stacks has their waits",
                     stats->forgotten,
                     100 * stats->forgotten_s / scope_sums(&analysis->scope, BASIS_ACTIVE).sum);
}

static void deinit(void *state)
{
    lock_stats_deinit(state);
}

const struct view locks_view = {
    .name = "locks",
    .finds = true,
    .state_size = sizeof(struct lock_stats),
    .shot = gather,
    .event = take_event,
    .finish = finish,
    .deinit = deinit,
};
