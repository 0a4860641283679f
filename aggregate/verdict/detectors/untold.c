/* Much of the time is of a category that the samples could not tell, so no other cause is safe. */
#include "aggregate/verdict/detector.h"

#define LEAST_STAKE 0.2

static void detect(const struct evidence *evidence, struct causes *causes)
{
    const struct analysis *analysis = evidence->analysis;
    double share = analysis_untold(analysis, CATEGORY_SPIN);
    if (share < LEAST_STAKE || evidence_is_thin(evidence))
        return;
    bool only_calls = analysis_untold(analysis, CATEGORY_USER) < share / 2;
    struct cause *cause = causes_add(
        causes, "not-told-apart", share,
        xasprintf("%.0f%% of the %s time could not be told apart: it may be %spolling, lock waits "
                  "or other system calls.",
                  PERCENT * share, analysis->options.include_idle ? "thread" : "active",
                  only_calls ? "" : "user code, "),
        xstrdup(analysis->sampling.interrupts
                    ? "see the warnings for why threads were not interrupted"
                    : "only an interrupt shows it: use --stop running, and see the warnings"));
    cause_add_fact(cause, "share", NUMBER_CELL(share));
}

const struct detector untold_detector = {.detect = detect};
