/* System calls and page faults take the time, blocked on a disk or at work in the kernel. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"
#include "aggregate/views/latency/wall_clock.h"

#include <math.h>
#include <string.h>

#define LEAST_STAKE 0.35
#define FEWEST_SAMPLES 10

/* A write that waits for its reader is told as a wait, with that reader. */
static double waiting_for_others(const struct evidence *evidence)
{
    double seconds = 0;
    if (!evidence->data->waits)
        return 0;
    VECTOR_FOR_EACH (wait, &evidence->data->waits->ranked)
        if ((*wait)->category == CATEGORY_SYSCALL && (*wait)->purpose != PURPOSE_DISK)
            seconds += (*wait)->seconds;
    return seconds;
}

static const struct row *leading_call(const struct view_table *calls)
{
    VECTOR_FOR_EACH (row, &calls->rows)
        if (view_table_cell(calls, *row, "category")->category == CATEGORY_SYSCALL)
            return *row;
    return NULL;
}

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    const struct share *sums = &analysis->categories[CATEGORY_SYSCALL];
    const struct view_table *calls = evidence_table(evidence, "syscalls");
    const struct row *call = calls ? leading_call(calls) : NULL;
    if (evidence_is_thin(evidence) || !call || sums->samples < FEWEST_SAMPLES)
        return;
    struct estimate share =
        analysis_category_on(analysis, sums, &analysis->scope, CATEGORY_SYSCALL, BASIS_ACTIVE);
    double others = waiting_for_others(evidence),
           active = scope_sums(&analysis->scope, BASIS_ACTIVE).sum;
    double own = share_sums(sums, BASIS_ACTIVE).sum - others -
                 analysis->scope.doubt.assigned[CATEGORY_SYSCALL];
    double stake = own > 0 ? own / active * holdup_scale(evidence) : 0;
    /* A server with time to spare is not slow for what it does in between. */
    if (holdup_find_spare_time(evidence) && !holdup_find(evidence))
        stake *= 1 - wall_clock_unworked(evidence->data->wall);
    if (stake < LEAST_STAKE || own < others)
        return;

    const char *name = view_table_cell(calls, call, "call")->text;
    const struct cell *running = view_table_cell(calls, call, "running");
    bool blocked =
        running->type == CELL_ESTIMATE &&
        view_table_cell(calls, call, "blocked")->estimate.samples > running->estimate.samples;
    bool faults = !strcmp(name, "page-fault");
    char *text = xasprintf("%s take %.0f%% of the active time. %s",
                           faults ? "Page faults and system calls" : "System calls",
                           PERCENT * share.fraction, evidence_finding(evidence, CATEGORY_SYSCALL));
    bool syncs = strstr(name, "sync");
    const char *cure = syncs     ? "sync less often, with more data each time"
                       : blocked ? "wait for the disk less often"
                       : faults  ? "reuse memory, so that it is touched once"
                                 : "make fewer and larger calls";
    struct cause *cause =
        causes_add(causes, "io", stake, text, xasprintf("%s; stackshot --show syscalls", cure));
    cause->symptoms = blocked || syncs ? SYMPTOM_BLOCKED_IO : 0;
    const struct view_table *sites = view_tables_find(&call->nested, "sites");
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "call", TEXT_CELL(name));
    cause_add_fact(cause, "site", *view_table_cell(sites, sites->rows.items[0], "site"));
    cause_add_fact(cause, "object", *view_table_cell(sites, sites->rows.items[0], "description"));
}

const struct detector io_detector = {
    .needs = VIEW_LIST(&syscalls_view, &waits_view, &wall_view),
    .detect = detect,
};
