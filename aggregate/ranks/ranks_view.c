/* Where each rank's time goes, how the ranks differ, and which calls they wait in. */
#include "aggregate/analysis/tally.h"
#include "aggregate/ranks/paths.h"
#include "aggregate/views/view.h"
#include "base/clock.h"

#include <math.h>

#define RANKS_SHOWN 32
#define CALLS_SHOWN 10
#define BANDS 5

struct call_share {
    struct share share;
    struct place place;
};

struct ranks {
    struct rank_samples rank_samples;
    struct balance balance;
    struct paths paths;
    struct scope scope; /* of all ranks, each counted once */
    struct tally routines, calls;
};

static void add_call(struct ranks *ranks, const struct rank_sample *rank_sample)
{
    struct observation seen = {.scope = &ranks->scope, .active = true};
    struct place place = observation_place(rank_sample->lead);
    place.call = rank_sample->routine;
    TALLY_ADD(&ranks->routines, struct call_share, &seen, (uintptr_t)place.call)->place = place;
    TALLY_ADD(&ranks->calls, struct call_share, &seen, (uintptr_t)place.call,
              (uintptr_t)place.function, (uintptr_t)place.file, place.line, (uintptr_t)place.caller)
        ->place = place;
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct ranks *ranks = state;
    rank_samples_take(&ranks->rank_samples, shot);
    VECTOR_FOR_EACH (rank_sample, &ranks->rank_samples.all) {
        scope_follow(&ranks->scope, rank_sample->lead->scope);
        scope_add(&ranks->scope, true);
    }
    VECTOR_FOR_EACH (rank_sample, &ranks->rank_samples.all) {
        balance_add(&ranks->balance, rank_sample);
        paths_add(&ranks->paths, rank_sample);
        if (rank_sample->routine)
            add_call(ranks, rank_sample);
    }
}

static void add_rank(struct view_table *table, const struct balance *balance,
                     const struct known_process *process, double confidence)
{
    const struct rank_account *account = balance_account(balance, process);
    /* From the first shot to the last, and the time that one of them stands for. */
    double span_s = (double)(process->last_ns - process->first_ns) / SECOND + process->scope.weight;
#define SHARE(state) \
    ESTIMATE_CELL(rank_times_share(&account->times, &balance->snapshots, (state), confidence))
    VIEW_TABLE_ADD_ROW(table, COUNT_CELL(process->rank), TEXT_CELL(process->host),
                       COUNT_CELL(process->pid), TEXT_CELL(process->name), TEXT_CELL(process->job),
                       DURATION_CELL(span_s), DURATION_CELL(account->times.shots.sum),
                       SHARE(RANK_STATE_USER), SHARE(RANK_STATE_MPI), SHARE(RANK_STATE_WAIT),
                       DURATION_CELL(account->finalize_s));
#undef SHARE
}

static void add_table(struct view_tables *tables, const struct ranks *ranks,
                      const struct worlds *worlds, double confidence)
{
#define COLUMNS(medium, finalize)                                                              \
    {                                                                                          \
        {"rank", .title = "rank"}, {"host", .title = "host"}, {"pid", .title = "pid"},         \
            {.key = "name"}, {.key = "job"}, {"duration_s", .title = "duration"},              \
            {.key = "sampled_s"}, {"user", "user", .brief = true}, {"mpi", .title = (medium)}, \
            {.key = "wait"}, {"finalize_s", .title = (finalize)},                              \
    }
    static const struct column of_mpi[] = COLUMNS("MPI", "Finalize");
    static const struct column of_collectives[] = COLUMNS("collectives", NULL);
#undef COLUMNS
    bool few = worlds->members.count <= RANKS_SHOWN;
    struct view_table *table = view_tables_add(
        tables, "ranks", few ? "Ranks, by share of their own time" : NULL,
        ranks->balance.in_collective ? of_collectives : of_mpi, ARRAY_LENGTH(of_mpi));
    VECTOR_FOR_EACH (world, &worlds->all)
        for (size_t i = 0; i < world->count; i++)
            add_rank(table, &ranks->balance, world->members[i], confidence);
    if (!worlds->all.count)
        view_table_add_note(table,
                            "No process has a rank. To find those of a launcher, add --children.");
}

/* Ranks by the fifth of the range that their share of MPI falls in. */
static void add_classes(struct view_tables *tables, const struct ranks *ranks,
                        const struct world *world, bool shown)
{
    static const struct column columns[] = {{.key = "mpi_from"},
                                            {.key = "mpi_to"},
                                            {.title = "share"},
                                            {"count", .title = "count"},
                                            {"ranks", .title = "ranks"}};
    struct rank_set bands[BANDS] = {0};
    for (size_t i = 0; i < world->count; i++) {
        const struct rank_times *times =
            &balance_account(&ranks->balance, world->members[i])->times;
        double band = floor(rank_times_fraction(times, RANK_STATE_MPI) * BANDS + 1e-9);
        rank_set_add(&bands[(size_t)fmin(band, BANDS - 1)], world->members[i]->rank);
    }
    AUTO_FREE char *title =
        xasprintf("Ranks, by their share of %s", balance_medium(&ranks->balance));
    struct view_table *table =
        VIEW_TABLES_ADD(tables, "rank_classes", shown ? title : NULL, columns);
    for (int band = 0; band < BANDS; band++) {
        AUTO_FREE char *label = xasprintf("%d-%d%%", 100 * band / BANDS, 100 * (band + 1) / BANDS);
        AUTO_FREE char *text = rank_set_text(&bands[band]);
        if (bands[band].count)
            VIEW_TABLE_ADD_ROW(table, NUMBER_CELL((double)band / BANDS),
                               NUMBER_CELL((band + 1.0) / BANDS), TEXT_CELL(label),
                               COUNT_CELL(bands[band].count), TEXT_CELL(text));
        rank_set_deinit(&bands[band]);
    }
    view_table_add_note(table,
                        "With few shots, chance alone spreads them. For each rank, use --rank or "
                        "-f json.");
}

static void add_outliers(struct view_tables *tables, const struct ranks *ranks,
                         const struct world *world, bool shown)
{
    static const struct column columns[] = {
        {"kind", .title = ""}, {"count", .title = "count"}, {"ranks", .title = "ranks"},
        {.key = "wait"},       {.key = "others_wait"},      {.title = "wait"}};
    struct view_table *table =
        VIEW_TABLES_ADD(tables, "rank_outliers", shown ? "Outliers" : NULL, columns);
    for (enum side side = WAITED_FOR; side <= KEPT_WAITING; side += KEPT_WAITING - WAITED_FOR) {
        struct outliers found = balance_outliers(&ranks->balance, world, side);
        AUTO_FREE char *text = rank_set_text(&found.ranks);
        AUTO_FREE char *gap =
            xasprintf("%.0f%%, the rest %.0f%%", 100 * found.wait, 100 * found.others_wait);
        if (found.ranks.count)
            VIEW_TABLE_ADD_ROW(table, TEXT_CELL(side == WAITED_FOR ? "waited for" : "kept waiting"),
                               COUNT_CELL(found.ranks.count), TEXT_CELL(text),
                               NUMBER_CELL(found.wait), NUMBER_CELL(found.others_wait),
                               TEXT_CELL(gap));
        rank_set_deinit(&found.ranks);
    }
}

static void add_imbalance(struct view_tables *tables, const struct ranks *ranks,
                          const struct world *world)
{
    static const char *const names[RANK_STATES] = {"user", "mpi", "wait"};
    const char *labels[RANK_STATES] = {"user code", balance_medium(&ranks->balance),
                                       ranks->balance.in_collective ? "waiting in those"
                                                                    : "waiting in MPI"};
    static const struct column columns[] = {
        {.key = "share"},  {.key = "min"},      {.key = "min_rank"}, {.key = "mean"},
        {.key = "max"},    {.key = "max_rank"}, {.title = ""},       {.title = "minimum"},
        {.title = "mean"}, {.title = "maximum"}};
    struct view_table *table = VIEW_TABLES_ADD(tables, "imbalance", "Imbalance", columns);
    for (enum rank_state rank_state = 0; rank_state < RANK_STATES; rank_state++) {
        struct spread spread = balance_spread(&ranks->balance, world, rank_state);
        AUTO_FREE char *least =
            xasprintf("%5.1f%% (rank %d)", 100 * spread.least, spread.least_rank);
        AUTO_FREE char *mean = xasprintf("%5.1f%%", 100 * spread.mean);
        AUTO_FREE char *most = xasprintf("%5.1f%% (rank %d)", 100 * spread.most, spread.most_rank);
        VIEW_TABLE_ADD_ROW(table, TEXT_CELL(names[rank_state]), NUMBER_CELL(spread.least),
                           COUNT_CELL(spread.least_rank), NUMBER_CELL(spread.mean),
                           NUMBER_CELL(spread.most), COUNT_CELL(spread.most_rank),
                           TEXT_CELL(labels[rank_state]), TEXT_CELL(least), TEXT_CELL(mean),
                           TEXT_CELL(most));
    }
    AUTO_FREE char *blame = balance_blame(&ranks->balance, world);
    view_table_add_note(table, "%s",
                        blame ? blame : "No rank is waited for beyond what chance explains.");
}

static void add_calls(struct view_tables *tables, bool by_site, struct ranks *ranks,
                      double confidence)
{
    struct tally *tally = by_site ? &ranks->calls : &ranks->routines;
    const struct scope *scope = &ranks->scope;
    bool mpi = !ranks->balance.in_collective;
    static const struct column routines[] = {{"share", .title = "rank time"},
                                             {"routine", .title = ""}};
    static const struct column sites[] = {{"share", .title = "rank time"}, {"site", .title = ""}};
    struct view_table *table =
        by_site ? VIEW_TABLES_ADD(tables, "mpi_sites", mpi ? "MPI calling sites" : "Calling sites",
                                  sites)
                : VIEW_TABLES_ADD(tables, "mpi_routines", mpi ? "MPI routines" : "Collectives",
                                  routines);
    table->limit = CALLS_SHOWN;
    tally_rank(tally);
    VECTOR_FOR_EACH (entry, &tally->ranked) {
        const struct call_share *call = *entry;
        VIEW_TABLE_ADD_ROW(
            table, ESTIMATE_CELL(share_estimate(&call->share, scope, BASIS_ALL, confidence)),
            by_site ? PLACE_CELL(call->place) : TEXT_CELL(call->place.call));
    }
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    struct ranks *ranks = state;
    struct view_tables *tables = &result->tables;
    double confidence = analysis->options.confidence;
    struct worlds worlds;
    worlds_init(&worlds, analysis);
    add_table(tables, ranks, &worlds, confidence);
    add_calls(tables, false, ranks, confidence);
    add_calls(tables, true, ranks, confidence);
    const struct world *current = worlds_current(&worlds);
    if (current && worlds.all.count > 1)
        view_table_add_note(
            view_tables_add(tables, NULL, "", NULL, 0),
            "What follows is of the last of %zu launches; --to picks an earlier one.",
            worlds.all.count);
    if (worlds.all.count) {
        const struct world *world = current ? current : &worlds.all.items[0];
        add_classes(tables, ranks, world, worlds.members.count > RANKS_SHOWN);
        add_outliers(tables, ranks, world, worlds.members.count > RANKS_SHOWN);
        add_imbalance(tables, ranks, world);
        paths_report(&ranks->paths, world, tables);
    }
    if (worlds.all.count > 1 && !current)
        warnings_add(&result->warnings,
                     "the ranks are of %zu launches. Classes, imbalance and merged stacks are of "
                     "the one that was sampled most, with %zu ranks of %s",
                     worlds.all.count, worlds.all.items[0].ranks_seen,
                     worlds.all.items[0].members[0]->name);
    worlds_deinit(&worlds);
}

static void deinit(void *state)
{
    struct ranks *ranks = state;
    rank_samples_deinit(&ranks->rank_samples);
    balance_deinit(&ranks->balance);
    paths_deinit(&ranks->paths);
    tally_deinit(&ranks->routines);
    tally_deinit(&ranks->calls);
}

static bool has_ranks(const struct analysis *analysis)
{
    VECTOR_FOR_EACH (process, &analysis->processes)
        if ((*process)->rank != NO_RANK)
            return true;
    return false;
}

const struct view ranks_view = {
    .name = "ranks",
    .applies = has_ranks,
    .state_size = sizeof(struct ranks),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
