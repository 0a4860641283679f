/* A few ranks keep the others waiting. */
#include "aggregate/verdict/detector.h"
#include "aggregate/verdict/words.h"

#include <inttypes.h>

#define LEAST_GAP 0.15

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct view_table *table = evidence_table(evidence, "stragglers");
    if (!table || !table->rows.count)
        return;
#define CELL(key) view_table_cell(table, table->rows.items[0], key)
    double gap = CELL("others_wait")->number - CELL("wait")->number;
    /* If most are waited for, the rest have little to do, as a task farm's master has. */
    if (gap < LEAST_GAP || 2 * CELL("count")->count > CELL("of")->count)
        return;
    int64_t rank = CELL("rank")->count;
    char *text = xstrdup(CELL("text")->text);
    if (CELL("site")->type == CELL_PLACE) {
        AUTO_FREE char *place = words_place(evidence, &CELL("site")->place);
        words_add(&text, "Rank %" PRId64 " spends %.0f%% more of the run than they do in %s.", rank,
                  PERCENT * CELL("excess")->number, place);
    }
    const char *spinner = evidence_finding(evidence, CATEGORY_SPIN);
    if (spinner)
        words_add(&text, "%s", spinner);
    struct cause *cause = causes_add(
        causes, "straggler", gap, text,
        xasprintf("stackshot --show ranks, or --rank %" PRId64 " for its own verdict", rank));
    cause->explains = SYMPTOM_RANKS_WAIT | SYMPTOM_OWN_PACE | SYMPTOM_SERIAL | SYMPTOM_IMBALANCE |
                      SYMPTOM_STANDSTILL;
    static const char *const facts[] = {"ranks", "rank", "wait", "others_wait", "site"};
    for (size_t i = 0; i < ARRAY_LENGTH(facts); i++)
        cause_add_fact(cause, facts[i], *CELL(facts[i]));
#undef CELL
}

const struct detector straggler_detector = {
    .needs = VIEW_LIST(&parallel_view, &polls_view),
    .detect = detect,
};
