/* Each process's own categories, and its time in MPI. */
#include "aggregate/views/view.h"

struct process_shares {
    struct share categories[CATEGORY_COUNT], mpi;
};

struct processes {
    VECTOR(struct process_shares) by_id;
};

static void gather(void *state, const struct observed_shot *shot)
{
    struct processes *processes = state;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct process_shares *shares = VECTOR_AT(&processes->by_id, seen->process->id);
        share_add(&shares->categories[seen->verdict.category], &seen->process->scope, seen->active);
        if (seen->verdict.site && seen->verdict.site->mpi)
            share_add(&shares->mpi, &seen->process->scope, seen->active);
    }
}

static const struct column columns[] = {
    {"pid", .title = "pid"},   {"host", .title = "host"},      {"name", .title = "name"},
    {"rank", .title = "rank"}, CATEGORY_COLUMNS("categories"), {"mpi", "MPI", .brief = true},
};
#define FIRST_CATEGORY 4

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    struct processes *processes = state;
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "processes", "Processes", columns);
    VECTOR_FOR_EACH (each, &analysis->processes) {
        const struct known_process *process = *each;
        if (process->thread)
            continue;
        const struct process_shares *shares = VECTOR_AT(&processes->by_id, process->id);
        struct row *row =
            VIEW_TABLE_ADD_ROW(table, process->group ? NO_CELL : COUNT_CELL(process->pid),
                               TEXT_CELL(process->host), TEXT_CELL(process->name),
                               process->rank == NO_RANK ? NO_CELL : COUNT_CELL(process->rank));
        struct cell *cell = &row->cells[FIRST_CATEGORY];
        for (enum category category = 0; category < CATEGORY_COUNT; category++)
            *cell++ = ESTIMATE_CELL(analysis_category_in(analysis, &shares->categories[category],
                                                         &process->scope, category));
        *cell = ESTIMATE_CELL(share_estimate(&shares->mpi, &process->scope,
                                             analysis_basis(analysis, CATEGORY_SPIN),
                                             analysis->options.confidence));
    }
}

static void deinit(void *state)
{
    struct processes *processes = state;
    VECTOR_DEINIT(&processes->by_id);
}

const struct view processes_view = {
    .name = "processes",
    .hidden = true,
    .state_size = sizeof(struct processes),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
