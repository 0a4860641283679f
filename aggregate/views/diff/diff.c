/* Did my change help? The categories, locks and functions against those of a baseline. */
#include "aggregate/views/diff/subjects.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LOCKS_SHOWN 3
#define ROWS_SHOWN 6 /* of locks and functions together */
#define NOTABLE_UNMATCHED 0.01
#define NOTABLE_NEW 0.1
#define NEARLY 0.01

struct comparison {
    struct sides sides;
    struct pair categories[CATEGORY_COUNT];
    struct pairs locks, functions;
    double unmatched; /* the larger side's share of self time that cannot be matched */
};

static void drop_unmatched(struct comparison *comparison, struct pairs *pairs)
{
    const struct sides *sides = &comparison->sides;
    double before = 0, after = 0;
    size_t kept = 0;
    VECTOR_FOR_EACH (pair, pairs) {
        if (sides_can_match(sides, pair->subject->frame)) {
            pairs->items[kept++] = *pair;
        } else if (!strcmp(pair->subject->kind, KIND_SELF)) {
            before += analysis_estimate_on(sides->before, pair->shares[0], sides->basis).fraction;
            after += analysis_estimate_on(sides->after, pair->shares[1], sides->basis).fraction;
        }
    }
    pairs->count = kept;
    comparison->unmatched += fmax(before, after);
}

static void compare(struct comparison *comparison, const struct subjects *before,
                    const struct subjects *after)
{
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        comparison->categories[category] = pair_of_category(&comparison->sides, category);
    pairs_match(&comparison->locks, &before->locks, &after->locks);
    pairs_match(&comparison->functions, &before->selves, &after->selves);
    pairs_match(&comparison->functions, &before->totals, &after->totals);
    drop_unmatched(comparison, &comparison->locks);
    drop_unmatched(comparison, &comparison->functions);
    pairs_judge(&comparison->locks, &comparison->sides);
    pairs_judge(&comparison->functions, &comparison->sides);
}

/* clang-format off */
#define PEOPLE_COLUMNS                                                                  \
    {.title = ""}, {.title = "baseline", .brief = true}, {.title = "now", .brief = true}, \
    {.title = "difference, points"}
#define PAIR_COLUMNS                                                                    \
    {.key = "baseline"}, {.key = "now"}, {"fraction", .group = "difference"},           \
    {"low", .group = "difference"}, {"high", .group = "difference"}, {.key = "beyond_noise"}, \
    {.key = "listed"}
/* clang-format on */
#define PAIR_CELLS(pair)                                                                  \
    ESTIMATE_CELL((pair)->before), ESTIMATE_CELL((pair)->after),                          \
        NUMBER_CELL((pair)->difference.fraction), NUMBER_CELL((pair)->difference.low),    \
        NUMBER_CELL((pair)->difference.high), FLAG_CELL((pair)->difference.beyond_noise), \
        FLAG_CELL((pair)->certainty != CERTAINTY_NONE)

static void add_data(struct view_tables *tables, const struct comparison *comparison)
{
    static const struct column source[] = {
        {.key = "source"}, {.key = "shots"}, {.key = "duration_s"}, {.key = "basis"}};
    static const struct column categories[] = {{.key = "category"}, PAIR_COLUMNS};
    static const struct column locks[] = {{.key = "name"}, {.key = "kind"}, PAIR_COLUMNS};
    static const struct column functions[] = {{.key = "function"}, {.key = "time"}, PAIR_COLUMNS};
    const struct sides *sides = &comparison->sides;
    VIEW_TABLE_ADD_ROW(
        VIEW_TABLES_ADD(tables, "diff_baseline", NULL, source),
        TEXT_CELL(sides->after->options.baseline), COUNT_CELL(sides->before->sampling.shots),
        sides->before->sampling.dumped ? NO_CELL
                                       : DURATION_CELL(sides->before->sampling.duration_s),
        TEXT_CELL(sides->basis == BASIS_ALL ? "all" : "active"));
    struct view_table *table = VIEW_TABLES_ADD(tables, "diff_categories", NULL, categories);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        VIEW_TABLE_ADD_ROW(table, CATEGORY_CELL(category),
                           PAIR_CELLS(&comparison->categories[category]));
    table = VIEW_TABLES_ADD(tables, "diff_locks", NULL, locks);
    VECTOR_FOR_EACH (pair, &comparison->locks)
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(pair->subject->name), TEXT_CELL(pair->subject->kind),
                           PAIR_CELLS(pair));
    table = VIEW_TABLES_ADD(tables, "diff_functions", NULL, functions);
    VECTOR_FOR_EACH (pair, &comparison->functions)
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(pair->subject->name), TEXT_CELL(pair->subject->kind),
                           PAIR_CELLS(pair));
}

static char *movement(const char *what, const struct pair *pair, enum basis basis)
{
    return xasprintf("%s %s from %.1f%% to %.1f%% of %s time.", what,
                     pair->difference.fraction < 0 ? "fell" : "rose", 100 * pair->before.fraction,
                     100 * pair->after.fraction, basis_name(basis));
}

static const struct pair *first_marked(const struct pairs *pairs, enum certainty least)
{
    return pairs->count && pairs->items[0].certainty >= least ? pairs->items : NULL;
}

/* User code takes up what the waits and calls give up, so they say more. */
static enum category telling_category(const struct comparison *comparison, enum certainty least)
{
    enum category best = CATEGORY_COUNT;
    double largest = 0;
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        const struct difference *difference = &comparison->categories[category].difference;
        bool waste = category != CATEGORY_USER && category != CATEGORY_IDLE;
        if (comparison->categories[category].certainty >= least &&
            (waste || best == CATEGORY_COUNT) && fabs(difference->fraction) > largest) {
            best = category;
            largest = fabs(difference->fraction);
        }
    }
    return best;
}

/* With lock wait as it was, a lock that only gave way to another is no gain or loss. */
static char *tell_moved_wait(const struct comparison *comparison, const struct pair *lock)
{
    bool fell = lock->difference.fraction < 0;
    const struct pair *total = &comparison->categories[CATEGORY_LOCK];
    VECTOR_FOR_EACH (other, &comparison->locks)
        if (other->difference.beyond_noise && (other->difference.fraction < 0) != fell)
            return xasprintf(
                "Lock wait is about the same, %.1f%% and now %.1f%%, but moved from %s "
                "to %s.",
                100 * total->before.fraction, 100 * total->after.fraction,
                (fell ? lock : other)->subject->name, (fell ? other : lock)->subject->name);
    return NULL;
}

/* NULL if nothing is that certain. */
static char *tell_change(const struct comparison *comparison, enum certainty least)
{
    enum basis basis = comparison->sides.basis;
    enum category category = telling_category(comparison, least);
    if (category != CATEGORY_COUNT) {
        char *text = movement(category_label(category), &comparison->categories[category],
                              category == CATEGORY_IDLE ? BASIS_ALL : basis);
        *text = (char)toupper(*text);
        return text;
    }
    const struct pair *lock = first_marked(&comparison->locks, least);
    char *moved = lock ? tell_moved_wait(comparison, lock) : NULL;
    if (moved)
        return moved;
    const struct pair *pair = lock ? lock : first_marked(&comparison->functions, least);
    if (!pair)
        return NULL;
    AUTO_FREE char *what =
        xasprintf("%s %s", lock ? "Waiting for" : "Time in", pair->subject->name);
    return movement(what, pair, basis);
}

/* The largest of the program's functions that the baseline never saw, or NULL. */
static const struct pair *new_function(const struct comparison *comparison)
{
    VECTOR_FOR_EACH (pair, &comparison->functions)
        if (pair->certainty >= CERTAINTY_WATCHED && pair->subject->own && !pair->before.samples &&
            pair->after.fraction >= NOTABLE_NEW)
            return pair;
    return NULL;
}

static char *verdict(const struct comparison *comparison)
{
    char *text = tell_change(comparison, CERTAINTY_BEYOND_NOISE);
    AUTO_FREE char *likely = text ? NULL : tell_change(comparison, CERTAINTY_WATCHED);
    if (!text && !likely)
        return xstrdup("No difference beyond noise.");
    if (likely)
        text = xasprintf("%s That is not yet certain for the time between the snapshots.", likely);
    const struct pair *new = new_function(comparison);
    if (new && !strstr(text, new->subject->name)) {
        AUTO_FREE char *more = xasprintf("%s was not seen before, and takes %.1f%%.",
                                         new->subject->name, 100 * new->after.fraction);
        text_append(&text, " ", more);
    }
    return text;
}

static char *extent(const struct analysis *analysis)
{
    if (analysis->sampling.dumped)
        return xasprintf("%" PRIu64 " dump%s", analysis->sampling.shots,
                         analysis->sampling.shots == 1 ? "" : "s");
    AUTO_FREE char *duration = duration_text(analysis->sampling.duration_s);
    return xasprintf("%" PRIu64 " shot%s in %s", analysis->sampling.shots,
                     analysis->sampling.shots == 1 ? "" : "s", duration);
}

static void add_headline(struct view_tables *tables, const struct comparison *comparison)
{
    const struct sides *sides = &comparison->sides;
    AUTO_FREE char *title = verdict(comparison);
    AUTO_FREE char *before = extent(sides->before);
    AUTO_FREE char *after = extent(sides->after);
    view_table_add_note(view_tables_add(tables, NULL, title, NULL, 0), "Baseline %s: %s. Now: %s.",
                        sides->after->options.baseline, before, after);
}

static char *difference_text(const struct pair *pair)
{
    const struct difference *difference = &pair->difference;
    double points = round(1000 * difference->fraction) / 10 + 0.0; /* never -0.0 */
    return xasprintf("%+6.1f [%+6.1f, %+6.1f]%s", points, 100 * difference->low,
                     100 * difference->high,
                     difference->beyond_noise ? " *"
                     : pair->certainty        ? " ?"
                                              : "");
}

static void add_categories(struct view_tables *tables, const struct comparison *comparison)
{
    static const struct column columns[] = {PEOPLE_COLUMNS, {.title = "threads"}};
    struct view_table *table = VIEW_TABLES_ADD(tables, NULL, "", columns);
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        const struct pair *pair = &comparison->categories[category];
        AUTO_FREE char *difference = difference_text(pair);
        AUTO_FREE char *threads =
            xasprintf("%.1f -> %.1f", pair->before.threads, pair->after.threads);
        VIEW_TABLE_ADD_ROW(table, CATEGORY_CELL(category), ESTIMATE_CELL(pair->before),
                           ESTIMATE_CELL(pair->after), TEXT_CELL(difference), TEXT_CELL(threads));
    }
}

static bool is_nearly_all_self(const struct pair *total, const struct pairs *pairs)
{
    VECTOR_FOR_EACH (other, pairs) {
        if (other->certainty < total->certainty)
            break;
        if (!strcmp(other->subject->kind, KIND_SELF) &&
            !strcmp(other->subject->name, total->subject->name))
            return total->before.fraction - other->before.fraction < NEARLY &&
                   total->after.fraction - other->after.fraction < NEARLY;
    }
    return false;
}

/* Whether it only repeats another row: a caller with no time of its own, for one. */
static bool echoes(const struct pair *pair, const struct pairs *pairs)
{
    const struct pair *previous = pair == pairs->items ? NULL : pair - 1;
    bool as_previous = previous && pair->before.samples == previous->before.samples &&
                       pair->after.samples == previous->after.samples;
    return !strcmp(pair->subject->kind, KIND_TOTAL) &&
           (as_previous || is_nearly_all_self(pair, pairs));
}

static void add_pair(struct view_table *table, const struct pair *pair, const char *what)
{
    AUTO_FREE char *difference = difference_text(pair);
    VIEW_TABLE_ADD_ROW(table, TEXT_CELL(what ? what : pair->subject->kind),
                       ESTIMATE_CELL(pair->before), ESTIMATE_CELL(pair->after),
                       TEXT_CELL(difference),
                       PLACE_CELL((struct place){.function = pair->subject->name}));
}

/* Adds the first `most` that tell something of their own, or else all the others. */
static void add_marked(struct view_table *table, const struct pairs *pairs, const char *what,
                       size_t most, bool leading)
{
    size_t count = 0;
    VECTOR_FOR_EACH (pair, pairs)
        if (pair->certainty && (!echoes(pair, pairs) && ++count <= most) == leading)
            add_pair(table, pair, what);
}

static void add_details(struct view_tables *tables, const struct comparison *comparison)
{
    static const struct column columns[] = {PEOPLE_COLUMNS, {.title = ""}};
    struct view_table *table = VIEW_TABLES_ADD(tables, NULL, "", columns);
    add_marked(table, &comparison->locks, "lock", LOCKS_SHOWN, true);
    size_t functions = ROWS_SHOWN - table->rows.count;
    add_marked(table, &comparison->functions, NULL, functions, true);
    table->limit = table->rows.count;
    add_marked(table, &comparison->locks, "lock", LOCKS_SHOWN, false);
    add_marked(table, &comparison->functions, NULL, functions, false);
}

static bool has_uncertain(const struct pair *pairs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pairs[i].certainty && pairs[i].certainty != CERTAINTY_BEYOND_NOISE)
            return true;
    return false;
}

static void add_footnote(struct view_tables *tables, const struct comparison *comparison)
{
    const struct sides *sides = &comparison->sides;
    struct view_table *table = view_tables_add(tables, NULL, "", NULL, 0);
    view_table_add_note(table, "* beyond noise: the intervals hold all together, at %g%%.",
                        100 * sides->after->options.confidence);
    if (has_uncertain(comparison->categories, CATEGORY_COUNT) ||
        has_uncertain(comparison->locks.items, comparison->locks.count) ||
        has_uncertain(comparison->functions.items, comparison->functions.count))
        view_table_add_note(table, "? large, but not yet certain: more %s would tell.",
                            sides->before->snapshots.series.count > 1 ||
                                    sides->after->snapshots.series.count > 1
                                ? "snapshots"
                                : "shots");
    view_table_add_note(
        table,
        "These are shares of %s time, not throughput: when one falls, others rise. To "
        "know that it got faster, time the program.",
        basis_name(sides->basis));
}

static bool overlap(const struct sides *sides)
{
    const struct window *one = &sides->before->options.filter->window;
    const struct window *other = &sides->after->options.filter->window;
    return one->begin_ns < other->end_ns && other->begin_ns < one->end_ns;
}

static void warn(const struct comparison *comparison, struct warnings *warnings)
{
    const struct sides *sides = &comparison->sides;
    TABLE_FOR_EACH (char, id, &sides->after->run_ids)
        if (overlap(sides) &&
            table_find(&sides->before->run_ids, table_key(id), strlen(table_key(id))))
            warnings_add(warnings, "the same run is on both sides, which hides differences");
    if (comparison->unmatched >= NOTABLE_UNMATCHED)
        warnings_add(warnings,
                     "nameless functions with %.0f%% of the time are not compared: they match only "
                     "within one build. Keep the symbols",
                     100 * comparison->unmatched);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    bool has_baseline = scope_sums(&result->baseline->scope, BASIS_ALL).sum > 0;
    if (!has_baseline || scope_sums(&analysis->scope, BASIS_ALL).sum <= 0) {
        warnings_add(&result->warnings, "there is nothing to compare: %s has no samples",
                     has_baseline ? "this run" : "the baseline");
        return;
    }
    struct comparison comparison = {0};
    sides_init(&comparison.sides, result->baseline, analysis);
    compare(&comparison, result->baseline_state, state);
    add_headline(&result->tables, &comparison);
    add_categories(&result->tables, &comparison);
    add_details(&result->tables, &comparison);
    add_footnote(&result->tables, &comparison);
    add_data(&result->tables, &comparison);
    warn(&comparison, &result->warnings);
    VECTOR_DEINIT(&comparison.locks);
    VECTOR_DEINIT(&comparison.functions);
    sides_deinit(&comparison.sides);
}

static void gather(void *state, const struct observed_shot *shot)
{
    subjects_add_shot(state, shot);
}

static void deinit(void *state)
{
    subjects_deinit(state);
}

const struct view diff_view = {
    .name = "diff",
    .hidden = true,
    .compares = true,
    .state_size = sizeof(struct subjects),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
