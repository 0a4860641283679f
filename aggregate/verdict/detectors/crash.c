/* A process died of a signal, as its core file or a dump of that tells. */
#include "aggregate/verdict/detector.h"

static void detect(const struct evidence *evidence, struct causes *causes)
{
    static const char *const keys[] = {"signal", "pid", "tid", "rank", "site"};
    const struct view_table *crashes = evidence_table(evidence, "crashes");
    VECTOR_FOR_EACH (finding, evidence->findings) {
        if (!finding->crash)
            continue;
        struct cause *cause = causes_add(causes, "crash", 1, xstrdup(finding->text),
                                         xstrdup("stackshot --show stacks"));
        cause->precedence = PRECEDENCE_ALARM;
        for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
            cause_add_fact(cause, keys[i],
                           *view_table_cell(crashes, crashes->rows.items[0], keys[i]));
        return;
    }
}

const struct detector crash_detector = {.needs = VIEW_LIST(&crashes_view), .detect = detect};
