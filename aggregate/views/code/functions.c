/* Self and total time of each function, line or module, split by category. */
#include "aggregate/views/code/location.h"

#define ROWS_SHOWN 15

enum measure {
    SELF,
    TOTAL,
    MEASURES,
};

/* Most code is seen in one category only, so the others take no room. */
struct split {
    struct share whole;
    struct share *categories[CATEGORY_COUNT];
};

struct entry {
    struct location location;
    struct split splits[MEASURES];
    uint64_t listed_for; /* the serial of a stack */
    uint32_t height;     /* the fewest frames seen beneath it */
};

/* A stack's distinct entries, leaf first, then NULL. So recursion counts once. */
struct entry_list {
    uint64_t serial;
    struct entry **entries;
};

struct functions {
    struct table entries;
    VECTOR(struct entry_list) lists; /* by stack id */
    VECTOR(struct entry *) by_frame; /* by frame id */
};

static struct entry *entry_of(struct functions *functions, struct location location)
{
    struct entry *entry =
        table_get(&functions->entries, &location, sizeof location, sizeof *entry, NULL);
    entry->location = location;
    return entry;
}

static struct entry **list_of(struct functions *functions, const struct stack *stack,
                              enum grain grain)
{
    struct entry_list *list = VECTOR_AT(&functions->lists, stack->id);
    if (list->serial == stack->serial)
        return list->entries;
    free(list->entries);
    struct entry **entries = xcalloc(stack->depth + 1, sizeof *entries);
    size_t count = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        struct entry **known = VECTOR_AT(&functions->by_frame, stack->frames[i]->id);
        if (!*known)
            *known = entry_of(functions, location_of(stack->frames[i], grain));
        struct entry *entry = *known;
        if (!entry->listed_for || i < entry->height)
            entry->height = i;
        if (entry->listed_for != stack->serial)
            entries[count++] = entry;
        entry->listed_for = stack->serial;
    }
    *list = (struct entry_list){stack->serial, xreallocarray(entries, count + 1, sizeof *entries)};
    return list->entries;
}

static void split_add(struct split *split, const struct observation *seen)
{
    struct share **part = &split->categories[seen->verdict.category];
    if (!*part)
        *part = NEW(struct share);
    share_add(*part, seen->scope, seen->active);
    share_add(&split->whole, seen->scope, seen->active);
}

static void gather(void *state, const struct observed_shot *shot)
{
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        if (!location_counts(seen, shot))
            continue;
        struct entry *lone[] = {seen->stack ? NULL : entry_of(state, location_no_stack), NULL};
        struct entry **list = seen->stack ? list_of(state, seen->stack, shot->options->by) : lone;
        for (struct entry **entry = list; *entry; entry++) {
            if (entry == list)
                split_add(&(*entry)->splits[SELF], seen);
            split_add(&(*entry)->splits[TOTAL], seen);
        }
    }
}

struct ranked_entry {
    const struct entry *entry;
    double first, second;
};

struct ranking {
    struct ranked_entry *items;
    size_t count, capacity;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_entry *a = left, *b = right;
    int order = time_compare(a->first, b->first);
    order = order ? order : time_compare(a->second, b->second);
    if (order)
        return order;
    if (a->entry->height != b->entry->height)
        return a->entry->height < b->entry->height ? -1 : 1;
    return location_compare(&a->entry->location, &b->entry->location);
}

/* Of functions with the same total, the innermost says the most. */
static struct ranking rank(const struct functions *functions, enum measure by, enum basis basis)
{
    struct ranking ranking = {0};
    TABLE_FOR_EACH (struct entry, entry, &functions->entries) {
        double self = share_sums(&entry->splits[SELF].whole, basis).sum;
        double total = share_sums(&entry->splits[TOTAL].whole, basis).sum;
        if (total > 0)
            VECTOR_PUSH(&ranking, (struct ranked_entry){entry, by == SELF ? self : total,
                                                        by == SELF ? total : self});
    }
    VECTOR_SORT(&ranking, compare_ranked);
    return ranking;
}

/* Fills the cells of the whole and of each category. People get no cell for an empty one. */
static void fill_split(struct cell *cells, const struct split *split,
                       const struct analysis *analysis, bool for_people)
{
    static const struct share none;
    enum basis basis = analysis_shown_basis(analysis);
    *cells++ = ESTIMATE_CELL(analysis_estimate_on(analysis, &split->whole, basis));
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        const struct share *part = split->categories[category];
        struct estimate share = analysis_estimate_on(analysis, part ? part : &none, basis);
        bool uncounted = category == CATEGORY_IDLE && basis == BASIS_ACTIVE;
        *cells++ = uncounted || (for_people && !part) ? NO_CELL : ESTIMATE_CELL(share);
    }
}

static void add_data(struct view_tables *tables, const struct functions *functions,
                     const struct analysis *analysis)
{
    static const struct column columns[] = {
        LOCATION_COLUMNS,
        {.key = "self"},
        CATEGORY_COLUMNS("self_categories"),
        {.key = "total"},
        CATEGORY_COLUMNS("total_categories"),
    };
    enum {
        SPLIT_WIDTH = 1 + CATEGORY_COUNT,
        FIRST_SPLIT = ARRAY_LENGTH(columns) - (size_t)MEASURES * SPLIT_WIDTH
    };
    struct view_table *table = VIEW_TABLES_ADD(tables, "functions", NULL, columns);
    struct ranking ranking = rank(functions, SELF, analysis_shown_basis(analysis));
    VECTOR_FOR_EACH (ranked, &ranking) {
        const struct entry *entry = ranked->entry;
        struct row *row = VIEW_TABLE_ADD_ROW(table, LOCATION_CELLS(&entry->location));
        for (enum measure measure = 0; measure < MEASURES; measure++)
            fill_split(&row->cells[FIRST_SPLIT + measure * SPLIT_WIDTH], &entry->splits[measure],
                       analysis, false);
    }
    VECTOR_DEINIT(&ranking);
}

static void add_leaders(struct view_tables *tables, const struct functions *functions,
                        const struct analysis *analysis, enum measure measure)
{
    static const struct column columns[MEASURES][CATEGORY_COUNT + 2] = {
        {{.title = "self"}, CATEGORY_COLUMNS(NULL), {.title = ""}},
        {{.title = "total"}, CATEGORY_COLUMNS(NULL), {.title = ""}},
    };
    enum basis basis = analysis_shown_basis(analysis);
    AUTO_FREE char *title = xasprintf("%s each %s, as a share of %s time",
                                      measure == SELF ? "Time in" : "Time in or under",
                                      grain_name(analysis->options.by), basis_name(basis));
    struct view_table *table = VIEW_TABLES_ADD(tables, NULL, title, columns[measure]);
    table->limit = ROWS_SHOWN;
    struct ranking ranking = rank(functions, measure, basis);
    VECTOR_FOR_EACH (ranked, &ranking) {
        if (ranked->first <= 0)
            break;
        struct cell cells[ARRAY_LENGTH(columns[0])];
        fill_split(cells, &ranked->entry->splits[measure], analysis, true);
        cells[ARRAY_LENGTH(cells) - 1] = location_label(&ranked->entry->location);
        view_table_add_row(table, cells, ARRAY_LENGTH(cells));
    }
    if (measure == TOTAL && ranking.count)
        view_table_add_note(table, "Next: %s--show tree, or --within FUNCTION",
                            analysis->options.by == GRAIN_LINE ? "" : "--by line, ");
    VECTOR_DEINIT(&ranking);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    add_data(&result->tables, state, analysis);
    add_leaders(&result->tables, state, analysis, SELF);
    add_leaders(&result->tables, state, analysis, TOTAL);
}

static void deinit(void *state)
{
    struct functions *functions = state;
    TABLE_FOR_EACH (struct entry, entry, &functions->entries)
        for (enum measure measure = 0; measure < MEASURES; measure++)
            for (enum category category = 0; category < CATEGORY_COUNT; category++)
                free(entry->splits[measure].categories[category]);
    table_deinit(&functions->entries);
    VECTOR_FOR_EACH (list, &functions->lists)
        free(list->entries);
    VECTOR_DEINIT(&functions->by_frame);
    VECTOR_DEINIT(&functions->lists);
}

const struct view functions_view = {
    .name = "functions",
    .state_size = sizeof(struct functions),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
