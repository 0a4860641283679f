/* A row for each program in a tree of processes, or on a whole host. */
#include "aggregate/analysis/tally.h"
#include "aggregate/views/view.h"
#include "base/text.h"

#define PROGRAMS_SHOWN 20
#define SITES_SHOWN 3
#define SMALLEST_SITE 0.01
#define MOST_SITES 20000

struct program {
    struct share share, categories[CATEGORY_COUNT];
    const char *name;
    struct tally sites;
};

struct program_site {
    struct share share;
    enum category category;
    struct place place;
};

struct programs {
    struct tally all;
    size_t site_count;
    VECTOR(struct program *) latest; /* by thread slot */
};

static void add_site(struct programs *programs, struct program *program,
                     const struct observation *seen)
{
    struct place place = verdict_place(&seen->verdict);
    uintptr_t key[] = {seen->verdict.category, (uintptr_t)place.call, (uintptr_t)place.function,
                       (uintptr_t)place.file};
    if (programs->site_count >= MOST_SITES && !table_find(&program->sites.entries, key, sizeof key))
        return;
    struct program_site *site = tally_add(&program->sites, key, sizeof key, sizeof *site, seen);
    place.caller = NULL;
    if (site->share.samples == 1) {
        programs->site_count++;
        site->category = seen->verdict.category;
        site->place = place;
    }
    if (site->place.line != place.line)
        site->place.line = 0;
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct programs *programs = state;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct program **latest = VECTOR_AT(&programs->latest, seen->sample->thread->slot);
        if (seen->repeated)
            share_add(&(*latest)->share, seen->scope, seen->active);
        else
            *latest =
                TALLY_ADD(&programs->all, struct program, seen, (uintptr_t)seen->process->name);
        struct program *program = *latest;
        program->name = seen->process->name;
        share_add(&program->categories[seen->verdict.category], seen->scope, seen->active);
        if (seen->active)
            add_site(programs, program, seen);
    }
}

/* Ties go by name, so that those shown do not hang on the order in which runs are read. */
static int compare_sites(const void *left, const void *right)
{
    const struct program_site *a = *(void *const *)left, *b = *(void *const *)right;
    int order =
        time_compare(share_sums(&a->share, BASIS_ALL).sum, share_sums(&b->share, BASIS_ALL).sum);
    order = order ? order : (int)a->category - (int)b->category;
    order = order ? order : text_compare(a->place.function, b->place.function);
    order = order ? order : text_compare(a->place.call, b->place.call);
    return order ? order : text_compare(a->place.file, b->place.file);
}

static void add_sites(struct row *row, struct program *program, const struct analysis *analysis)
{
    static const struct column columns[] = {
        {"share", "", .brief = true},
        {"category", .title = ""},
        {"site", .title = ""},
    };
    struct view_table *table = VIEW_TABLES_ADD(&row->nested, "sites", "", columns);
    tally_rank(&program->sites);
    VECTOR_SORT(&program->sites.ranked, compare_sites);
    for (size_t i = 0; i < program->sites.ranked.count && i < SITES_SHOWN; i++) {
        const struct program_site *site = program->sites.ranked.items[i];
        struct estimate share = analysis_estimate(analysis, &site->share);
        if (share.fraction >= SMALLEST_SITE)
            VIEW_TABLE_ADD_ROW(table, ESTIMATE_CELL(share), CATEGORY_CELL(site->category),
                               PLACE_CELL(site->place));
    }
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {
        {"program", .title = ""},
        {"processes", .title = "pids"},
        {"share", .title = "share"},
        {"lock", "lock", "categories", true},
        {"spin", "spin", "categories", true},
        {"syscall", "syscall", "categories", true},
        {"user", "user", "categories", true},
        {"idle", NULL, "categories", true},
        {.key = "threads"},
    };
    enum {
        FIRST_CATEGORY = 3
    };
    struct programs *programs = state;
    enum basis basis = analysis_shown_basis(analysis);
    AUTO_FREE char *title = xasprintf("Programs, by their share of %s time", basis_name(basis));
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "programs", title, columns);
    struct table counts = {0};
    VECTOR_FOR_EACH (process, &analysis->processes)
        *(uint64_t *)table_get(&counts, &(*process)->name, sizeof(void *), sizeof(uint64_t),
                               NULL) += (*process)->count;
    tally_rank(&programs->all);
    VECTOR_FOR_EACH (entry, &programs->all.ranked) {
        struct program *program = *entry;
        const uint64_t *count = table_find(&counts, &program->name, sizeof(void *));
        struct row *row = VIEW_TABLE_ADD_ROW(
            table, TEXT_CELL(program->name), count ? COUNT_CELL(*count) : NO_CELL,
            ESTIMATE_CELL(analysis_estimate_on(analysis, &program->share, basis)));
        struct cell *cell = &row->cells[FIRST_CATEGORY];
        for (enum category category = 0; category < CATEGORY_COUNT; category++)
            *cell++ = ESTIMATE_CELL(analysis_estimate_on(analysis, &program->categories[category],
                                                         analysis_basis(analysis, category)));
        *cell = NUMBER_CELL(analysis_threads(analysis, share_sums(&program->share, BASIS_ALL).sum));
        add_sites(row, program, analysis);
    }
    table->limit = PROGRAMS_SHOWN;
    table_deinit(&counts);
}

static void deinit(void *state)
{
    struct programs *programs = state;
    TABLE_FOR_EACH (struct program, program, &programs->all.entries)
        tally_deinit(&program->sites);
    tally_deinit(&programs->all);
    VECTOR_DEINIT(&programs->latest);
}

const struct view programs_view = {
    .name = "programs",
    .applies = analysis_has_several_programs,
    .state_size = sizeof(struct programs),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
