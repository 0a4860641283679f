/* Deadlocks and hangs, for which the views have raised an alarm. */
#include "aggregate/verdict/detector.h"

static void detect(const struct evidence *evidence, struct causes *causes)
{
    VECTOR_FOR_EACH (finding, evidence->findings) {
        if (!finding->alarm || finding->crash)
            continue;
        bool lock = finding->category == CATEGORY_LOCK;
        struct cause *cause = causes_add(
            causes, lock && !finding->stuck ? "deadlock" : "hang", 1, xstrdup(finding->text),
            xstrdup(lock ? "stackshot --show stacks" : "stackshot --show ranks"));
        cause->precedence = PRECEDENCE_ALARM;
        cause_add_fact(cause, "certain", FLAG_CELL(!finding->tentative));
    }
}

const struct detector alarms_detector = {
    .needs = VIEW_LIST(&deadlocks_view, &hangs_view),
    .detect = detect,
};
