/* Threads poll, or wait for other ranks, in place of working. */
#include "aggregate/verdict/holdup.h"
#include "aggregate/verdict/words.h"

#include <string.h>

#define LEAST_STAKE 0.2
#define LEAST_AT_BARRIERS 0.35 /* any parallel program spends some time there */
#define LEAST_THREADS 0.1

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    const struct view_table *polls = evidence_table(evidence, "polls");
    if (evidence_is_thin(evidence) || !polls || !polls->rows.count)
        return;
    struct estimate share = analysis_category_on(analysis, &analysis->categories[CATEGORY_SPIN],
                                                 &analysis->scope, CATEGORY_SPIN, BASIS_ACTIVE);
    const char *kind = view_table_cell(polls, polls->rows.items[0], "kind")->text;
    const struct cell *site = view_table_cell(polls, polls->rows.items[0], "site");
    enum awaited awaited = category_awaited(CATEGORY_SPIN, kind);
    bool ranks = awaited == AWAITED_MPI || awaited == AWAITED_COLLECTIVE;
    bool barrier = !strcmp(kind, "barrier");
    if (awaited == AWAITED_GPU)
        return;
    double least = ranks || barrier ? LEAST_AT_BARRIERS : LEAST_STAKE;
    if (share.fraction < least || share.low < least / 2 || share.threads < LEAST_THREADS)
        return;

    char *text = xasprintf("%s %.0f%% of the active time.",
                           awaited == AWAITED_MPI ? "Ranks wait in MPI for"
                           : ranks                ? "Ranks wait in collectives for"
                           : barrier              ? "Threads spin at barriers for"
                                                  : "Threads spin, doing no work, for",
                           PERCENT * share.fraction);
    /* A worker at its team's barrier has none of the program's frames. */
    if (!barrier)
        words_add(&text, "%s", evidence_finding(evidence, CATEGORY_SPIN));
    const char *next = ranks     ? "stackshot --show ranks,polls"
                       : barrier ? "give each parallel region more work, or use fewer threads; "
                                   "stackshot --show wall,polls"
                                 : "block in place of spinning; stackshot --show polls";
    struct cause *cause =
        causes_add(causes, "spin", share.fraction * holdup_scale(evidence), text, xstrdup(next));
    cause->symptoms = ranks ? SYMPTOM_RANKS_WAIT : barrier ? SYMPTOM_BARRIER : 0;
    cause_add_fact(cause, "share", ESTIMATE_CELL(share));
    cause_add_fact(cause, "site", *site);
}

const struct detector spin_detector = {
    .needs = VIEW_LIST(&polls_view, &waits_view, &wall_view),
    .detect = detect,
};
