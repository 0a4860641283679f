/* The first screen: the five shares and the sites that lead. Formats put the verdict above them. */
#include "aggregate/analysis/hidden_waits.h"
#include "aggregate/analysis/tally.h"
#include "aggregate/analysis/world.h"
#include "aggregate/views/list.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LINE_WIDTH 80
#define BAR_WIDTH 20
#define SITES_SHOWN 7
#define SMALLEST_SITE 0.005
#define FEWEST_ACTIVE 20      /* samples */
#define STRAY_PART 0.02       /* of all samples */
#define SHORTEST_COUNTED 0.25 /* seconds: the kernel counts in ticks, too coarse for less */

struct site_share {
    struct share share;
    enum category category;
    const char *kind;
    struct place place;
};

struct summary {
    struct tally sites;
    VECTOR(struct site_share *) latest; /* by thread slot */
};

/* A wait is told apart by its line and caller; user code is summed over its whole function. */
static struct site_share *add_site(struct summary *summary, const struct observation *seen)
{
    const struct verdict *verdict = &seen->verdict;
    struct place place = verdict_place(verdict);
    place.program = seen->process->name;
    bool whole = verdict->category == CATEGORY_USER;
    struct site_share *site = TALLY_ADD(
        &summary->sites, struct site_share, seen, verdict->category,
        seen->active ? category_awaited(verdict->category, verdict->kind)
                     : (uintptr_t)verdict->kind,
        (uintptr_t)place.call, (uintptr_t)place.function, (uintptr_t)place.file,
        whole ? 0 : place.line, whole ? 0 : (uintptr_t)place.caller, (uintptr_t)place.program);
    if (site->share.samples == 1) {
        site->category = verdict->category;
        site->kind = verdict->kind;
        site->place = place;
    }
    if (site->place.line != place.line)
        site->place.line = 0;
    if (site->place.caller != place.caller)
        site->place.caller = NULL;
    return site;
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct summary *summary = state;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct site_share **latest = VECTOR_AT(&summary->latest, seen->sample->thread->slot);
        if (seen->repeated)
            share_add(&(*latest)->share, seen->scope, seen->active);
        else
            *latest = add_site(summary, seen);
    }
}

/* Launches that have been superseded are counted, and not their ranks. */
static char *name_job(const struct analysis *analysis, const char *program)
{
    struct worlds worlds;
    worlds_init(&worlds, analysis);
    struct table hosts = {0};
    size_t ranks = 0, size = 0;
    bool others = false;
    VECTOR_FOR_EACH (world, &worlds.all) {
        ranks += world->superseded ? 0 : world->ranks_seen;
        size = world->ranks > size && !world->superseded ? world->ranks : size;
        for (size_t i = 0; i < world->count; i++) {
            const struct known_process *process = world->members[i];
            if (!world->superseded && (!i || process->host != world->members[i - 1]->host))
                table_intern(&hosts, process->host ? process->host : "");
            others |= process->name != program;
        }
    }
    AUTO_FREE char *of = size > ranks ? xasprintf(" of %zu", size) : xstrdup("");
    AUTO_FREE char *where = table_count(&hosts) == 1 ? xstrdup(table_key(table_first(&hosts)))
                                                     : xasprintf("%zu hosts", table_count(&hosts));
    size_t count = worlds.all.count;
    AUTO_FREE char *launches = count == 1 ? xstrdup("")
                               : worlds_current(&worlds)
                                   ? xasprintf("%zu launches, the last of ", count)
                                   : xasprintf("%zu launches, ", count);
    table_deinit(&hosts);
    worlds_deinit(&worlds);
    return xasprintf("%s%s (%s%zu%s rank%s%s%s)", program, others ? " and others" : "", launches,
                     ranks, of, ranks == 1 && !*of ? "" : "s", *where ? " on " : "", where);
}

static char *name_target(const struct analysis *analysis)
{
    size_t count = 0, same_name = 0;
    if (!analysis->processes.count)
        return xstrdup("no process");
    const struct known_process *busiest = analysis->processes.items[0];
    VECTOR_FOR_EACH (process, &analysis->processes)
        if (scope_sums(&(*process)->scope, BASIS_ACTIVE).sum >
            scope_sums(&busiest->scope, BASIS_ACTIVE).sum)
            busiest = *process;
    if (busiest->rank != NO_RANK)
        return name_job(analysis, busiest->name);
    VECTOR_FOR_EACH (process, &analysis->processes) {
        count += (*process)->count;
        same_name += (*process)->name == busiest->name ? (*process)->count : 0;
    }
    if (count == 1 && !busiest->pid)
        return xstrdup(busiest->name);
    if (count == 1)
        return xasprintf("%s (%d)", busiest->name, busiest->pid);
    if (same_name == count)
        return xasprintf("%s (%zu processes)", busiest->name, count);
    return xasprintf("%s and %zu more", busiest->name, count - 1);
}

static char *headline(const struct analysis *analysis)
{
    const struct sampling *sampling = &analysis->sampling;
    AUTO_FREE char *target = name_target(analysis);
    AUTO_FREE char *duration = duration_text(sampling->duration_s);
    double threads =
        round(analysis_threads(analysis, scope_sums(&analysis->unfiltered, BASIS_ALL).sum));
    if (sampling->core_shots == sampling->shots && sampling->cores)
        return xasprintf("%s: %" PRIu64 " core file%s, %.0f thread%s", target, sampling->cores,
                         sampling->cores == 1 ? "" : "s", threads, threads == 1 ? "" : "s");
    if (sampling->dumped)
        return xasprintf("%s: %" PRIu64 " dump%s of %.0f thread%s, classified by names alone",
                         target, sampling->shots, sampling->shots == 1 ? "" : "s", threads,
                         threads == 1 ? "" : "s");
    char *text = xasprintf("%s: %" PRIu64 " shot%s of %.0f thread%s in %s, paused %.1f%%", target,
                           sampling->shots, sampling->shots == 1 ? "" : "s", threads,
                           threads == 1 ? "" : "s", duration, 100 * sampling->paused);
    if (strlen(text) + strlen(" of the time") <= LINE_WIDTH)
        text_append(&text, " ", "of the time");
    return text;
}

static void add_category(struct view_table *table, const struct analysis *analysis,
                         enum category category, bool partly_hidden)
{
    struct estimate share = analysis_category(analysis, category);
    char bar[BAR_WIDTH + 1] = "of all thread time";
    if (analysis_untold(analysis, category) > 0) {
        strcpy(bar, "not told apart");
    } else if (partly_hidden) {
        strcpy(bar, "or more: some unseen");
    } else if (category != CATEGORY_IDLE || analysis->options.include_idle) {
        memset(bar, '.', BAR_WIDTH);
        memset(bar, '#', (size_t)lround(fmin(fmax(share.fraction, 0), 1) * BAR_WIDTH));
    }
    VIEW_TABLE_ADD_ROW(table, LABELLED_CELL(category, analysis_label(analysis, category)),
                       ESTIMATE_CELL(share), TEXT_CELL(bar), NUMBER_CELL(share.threads));
}

static void add_categories(struct view_result *result, const struct analysis *analysis)
{
#define COLUMNS(basis)                                                         \
    {                                                                          \
        {"category", .title = ""}, {"share", .title = (basis)}, {.title = ""}, \
            {"threads", .title = "threads"},                                   \
    }
    static const struct column of_active[] = COLUMNS("active time");
    static const struct column of_all[] = COLUMNS("thread time");
    bool active = analysis_saw_activity(analysis), all = analysis->options.include_idle;
    struct view_table *table = view_tables_add(
        &result->tables, "summary", "", all || !active ? of_all : of_active, ARRAY_LENGTH(of_all));
    AUTO_FREE char *hidden = hidden_waits_text(&analysis->catalog);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        if (active || all || category == CATEGORY_IDLE)
            add_category(table, analysis, category,

                         hidden && category == CATEGORY_LOCK);
    if (hidden)
        view_table_add_note(table, "Waits for %s are not seen as lock wait", hidden);

    if (analysis->snapshots.series.count > 1) {
        AUTO_FREE char *span = duration_text(analysis->snapshots.span_s);
        view_table_add_note(table,
                            "%" PRIu64 " snapshots over %s; the intervals cover the gaps too",
                            analysis->snapshots.series.count, span);
    }
    const struct bias *bias = &analysis->bias;
    double runs = analysis->snapshots.concurrency, seconds = analysis->sampling.run_s / runs;
    if (!analysis->options.filter->any && seconds >= SHORTEST_COUNTED &&
        bias->user + bias->system + bias->queued > 0)
        view_table_add_note(table,
                            "By the kernel's count, threads: %.1f user, %.1f system, %.1f waiting "
                            "for a CPU",
                            bias->user / seconds, bias->system / seconds, bias->queued / seconds);
    if (!analysis->options.filter->any && bias->unseen > 0)
        view_table_add_note(table, "Unseen, and held by the intervals: %.0f%% of the CPU time",
                            100 * bias->unseen / (bias->user + bias->system));
    AUTO_FREE char *left_out = roles_left_out_text(&analysis->roles);
    if (left_out)
        view_table_add_note(table, "Left out, being no ranks: %s", left_out);
}

/* Shares of so little would say nothing, and would hide where the time does go. */
static bool is_nearly_idle(const struct analysis *analysis)
{
    uint64_t active = analysis->passed.active_samples;
    return !active ||
           (active < FEWEST_ACTIVE && active < STRAY_PART * (double)analysis->passed.samples);
}

static void add_sites(struct view_result *result, struct summary *summary,
                      const struct analysis *analysis)
{
    static const struct column columns[] = {
        {"category", .title = ""},
        {"share", "", .brief = true},
        {"kind", .title = ""},
        {"site", .title = ""},
    };
    bool quiet = is_nearly_idle(analysis), all = quiet || analysis->options.include_idle;
    const char *title = !quiet ? ""
                        : analysis_saw_activity(analysis)
                            ? "Almost nothing was active. As shares of all thread time:"
                        : analysis->options.filter->any
                            ? "All of this part is idle. It waits in:"
                            : "Nothing was active. The threads wait in:";
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, "sites", title, columns);
    enum basis basis = all ? BASIS_ALL : BASIS_ACTIVE;
    tally_rank_on(&summary->sites, basis);
    VECTOR_FOR_EACH (entry, &summary->sites.ranked) {
        const struct site_share *site = *entry;
        struct estimate share = analysis_estimate_on(analysis, &site->share, basis);
        bool small = share.fraction < SMALLEST_SITE && table->rows.count;
        if (table->rows.count == SITES_SHOWN || small)
            break;
        const char *label = awaited_label(category_awaited(site->category, site->kind), true);
        VIEW_TABLE_ADD_ROW(table, LABELLED_CELL(site->category, label), ESTIMATE_CELL(share),
                           TEXT_CELL(site->category == CATEGORY_IDLE ? site->kind : NULL),
                           PLACE_CELL(site->place));
    }
}

static bool is_worth_a_look(const struct view *view, const struct analysis *analysis)
{
    if (view == &summary_view || view->hidden || (view->timed && analysis->sampling.dumped))
        return false;
    return !view->applies || view->applies(analysis);
}

static void add_other_views(struct view_table *table, const struct analysis *analysis)
{
    AUTO_FREE char *names = NULL;
    for (size_t i = 0; i < view_count; i++)
        if (is_worth_a_look(views[i], analysis))
            text_append(&names, ", ", views[i]->name);
    view_table_add_note(table, "Other views: %s", names);
}

static bool has_time(const struct analysis *analysis)
{
    return !analysis_passed_nothing(analysis) && scope_sums(&analysis->scope, BASIS_ALL).sum > 0;
}

static void conclude(const struct analysis *analysis, const struct findings *findings,
                     struct view_tables *tables)
{
    if (!has_time(analysis))
        return;
    struct view_table *table = view_tables_add(tables, NULL, "", NULL, 0);
    VECTOR_FOR_EACH (finding, findings)
        if (!finding->alarm && !finding->leads && (finding->always || finding->stuck))
            view_table_add_note(table, "%s", finding->text);
    add_other_views(table, analysis);
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    if (analysis_passed_nothing(analysis))
        return;
    AUTO_FREE char *title = headline(analysis);
    view_tables_add(&result->tables, NULL, title, NULL, 0);
    if (!has_time(analysis))
        return;
    add_categories(result, analysis);
    add_sites(result, state, analysis);
}

static void deinit(void *state)
{
    struct summary *summary = state;
    tally_deinit(&summary->sites);
    VECTOR_DEINIT(&summary->latest);
}

const struct view summary_view = {
    .name = "summary",
    .state_size = sizeof(struct summary),
    .shot = gather,
    .finish = finish,
    .conclude = conclude,
    .deinit = deinit,
};
