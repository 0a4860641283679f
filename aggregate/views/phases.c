/* Time by the phase that the program named, with each phase's own categories and sites. */
#include "aggregate/analysis/tally.h"
#include "aggregate/views/view.h"
#include "base/limits.h"

#include <string.h>

#define ROWS_SHOWN 12
#define SITES_SHOWN 2

struct phase_site {
    struct share share;
    enum category category;
    struct place place;
};

struct phase {
    struct share elapsed; /* of the processes' time */
    struct share share;   /* of the threads' */
    struct scope scope;
    struct share categories[CATEGORY_COUNT];
    struct tally sites;
};

/* The latest shots in which a process was added to the whole, and to its phase. */
struct process_marks {
    uint64_t whole, part;
};

struct phases {
    struct table by_name;
    struct scope processes;
    VECTOR(struct process_marks) marks; /* by the process's slot */
    VECTOR(struct phase *) latest;      /* by thread slot */
    bool named;
};

static struct phase *phase_of(struct phases *phases, const struct sample *sample)
{
    const char *name = sample->phase ? sample->phase : NO_PHASE;
    phases->named |= sample->phase != NULL;
    if (table_count(&phases->by_name) >= LIMIT_PHASES &&
        !table_find(&phases->by_name, name, strlen(name)))
        name = OTHER_PHASES;
    return table_get(&phases->by_name, name, strlen(name), sizeof(struct phase), NULL);
}

static void add_site(struct phase *phase, const struct observation *seen)
{
    struct place place = verdict_place(&seen->verdict);
    uintptr_t key[] = {seen->verdict.category, (uintptr_t)place.call, (uintptr_t)place.function};
    struct phase_site *site = table_get(&phase->sites.entries, key, sizeof key, sizeof *site, NULL);
    site->category = seen->verdict.category;
    site->place = (struct place){.call = place.call, .function = place.function};
    share_add(&site->share, &phase->scope, true);
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct phases *phases = state;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct phase **phase = VECTOR_AT(&phases->latest, seen->sample->thread->slot);
        if (!seen->repeated)
            *phase = phase_of(phases, seen->sample);
        scope_follow(&(*phase)->scope, seen->scope);
        scope_add_observation(&(*phase)->scope, seen);
        struct process_marks *marks =
            VECTOR_AT(&phases->marks, seen->sample->thread->process->slot);
        scope_follow(&phases->processes, seen->scope);
        if (marks->whole != shot->number)
            scope_add(&phases->processes, true);
        marks->whole = shot->number;
    }
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct phase *phase = phases->latest.items[seen->sample->thread->slot];
        struct process_marks *marks = &phases->marks.items[seen->sample->thread->process->slot];
        if (marks->part != shot->number)
            share_add(&phase->elapsed, &phases->processes, true);
        marks->part = shot->number;
        share_add(&phase->share, seen->scope, seen->active);
        share_add(&phase->categories[seen->verdict.category], &phase->scope, seen->active);
        if (seen->active)
            add_site(phase, seen);
    }
}

static void add_sites(struct row *row, struct phase *phase, const struct analysis *analysis)
{
    static const struct column columns[] = {
        {"share", "", .brief = true}, {"category", .title = ""}, {"site", .title = ""}};
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "sites", "", columns);
    tally_rank(&phase->sites);
    for (size_t i = 0; i < phase->sites.ranked.count && i < SITES_SHOWN; i++) {
        const struct phase_site *site = phase->sites.ranked.items[i];
        struct estimate share =
            share_estimate(&site->share, &phase->scope, analysis_basis(analysis, site->category),
                           analysis->options.confidence);
        VIEW_TABLE_ADD_ROW(table, ESTIMATE_CELL(share), CATEGORY_CELL(site->category),
                           PLACE_CELL(site->place));
    }
}

static const struct column columns[] = {
    {"phase", .title = "phase"},
    {"elapsed", .title = "elapsed"},
    {.key = "share"},
    CATEGORY_COLUMNS("categories"),
};

static void add_phase(struct view_table *table, const struct phases *phases, struct phase *phase,
                      const struct analysis *analysis)
{
    struct estimate elapsed = share_estimate(&phase->elapsed, &phases->processes, BASIS_ALL,
                                             analysis->options.confidence);
    struct row *row =
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(table_key(phase)), ESTIMATE_CELL(elapsed),
                           ESTIMATE_CELL(analysis_estimate_on(analysis, &phase->share,
                                                              analysis_shown_basis(analysis))));
    struct cell *cells = &row->cells[ARRAY_LENGTH(columns) - CATEGORY_COUNT];
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        if (scope_sums(&phase->scope, analysis_basis(analysis, category)).sum > 0)
            cells[category] = ESTIMATE_CELL(analysis_category_in(
                analysis, &phase->categories[category], &phase->scope, category));
    add_sites(row, phase, analysis);
}

static int compare_longest_first(const void *left, const void *right)
{
    const struct phase *a = *(struct phase *const *)left, *b = *(struct phase *const *)right;
    int order = time_compare(share_sums(&a->elapsed, BASIS_ALL).sum,
                             share_sums(&b->elapsed, BASIS_ALL).sum);
    return order ? order : strcmp(table_key(a), table_key(b));
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    struct phases *phases = state;
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "phases", "Phases", columns);
    table->limit = ROWS_SHOWN;
    if (!phases->named) {
        view_table_add_note(table,
                            "No phase was named. A program names them with stackshot_phase.h.");
        return;
    }
    VECTOR(struct phase *) ranked = {0};
    TABLE_FOR_EACH (struct phase, phase, &phases->by_name)
        VECTOR_PUSH(&ranked, phase);
    VECTOR_SORT(&ranked, compare_longest_first);
    VECTOR_FOR_EACH (phase, &ranked)
        add_phase(table, phases, *phase, analysis);
    VECTOR_DEINIT(&ranked);
    view_table_add_note(table,
                        "Categories and sites are shares of their phase. Next: --phase NAME");
}

static void deinit(void *state)
{
    struct phases *phases = state;
    TABLE_FOR_EACH (struct phase, phase, &phases->by_name)
        tally_deinit(&phase->sites);
    table_deinit(&phases->by_name);
    VECTOR_DEINIT(&phases->marks);
    VECTOR_DEINIT(&phases->latest);
}

static bool has_phases(const struct analysis *analysis)
{
    return analysis->sampling.phased;
}

const struct view phases_view = {
    .name = "phases",
    .applies = has_phases,
    .state_size = sizeof(struct phases),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
