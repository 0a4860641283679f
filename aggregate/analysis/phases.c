#include "aggregate/analysis/phases.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Among the many runs of a large job, a few show a change by chance. */
#define NOTABLE_RUNS 0.25
/* What one category gains another loses; the earlier one, such as lock wait, says more. */
#define SAME_SIZE 0.02

void phases_add(struct phases *phases, enum category category, int64_t time_ns,
                const struct share *share, const struct scope *scope, enum basis basis)
{
    double part = share->shot == scope->shot ? shot_time_on(share->latest, basis) : 0;
    change_add(&phases->detectors[category], time_ns, part, shot_time_on(scope->latest, basis));
}

static double size_of(const struct change *change)
{
    return fabs(change->after - change->before);
}

void phases_end_run(struct phases *phases)
{
    bool changed = false;
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        struct change change;
        if (!change_find(&phases->detectors[category], &change))
            continue;
        changed = true;
        if (size_of(&change) > size_of(&phases->largest) + SAME_SIZE) {
            phases->largest = change;
            phases->category = category;
        }
    }
    phases->runs++;
    phases->changed_runs += changed;
    memset(phases->detectors, 0, sizeof phases->detectors);
}

void phases_warn(const struct phases *phases, struct warnings *warnings)
{
    if (phases->changed_runs <= NOTABLE_RUNS * phases->runs)
        return;
    const struct change *change = &phases->largest;
    AUTO_FREE char *when = duration_text((double)change->time_ns / SECOND);
    if (change->back_ns != CHANGE_LASTS) {
        AUTO_FREE char *back = duration_text((double)change->back_ns / SECOND);
        text_append(&when, ", and back at ", back);
    }
    warnings_add(warnings,
                 "the program changed phase: %s went from %.0f%% to %.0f%% at %s. The shares are "
                 "means over both phases",
                 category_label(phases->category), 100 * change->before, 100 * change->after, when);
}
