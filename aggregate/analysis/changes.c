#include "aggregate/analysis/changes.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Among the many runs of a large job, a few show a change by chance. */
#define NOTABLE_RUNS 0.25
/* What one category gains another loses; the earlier one, such as lock wait, says more. */
#define SAME_SIZE 0.02

void changes_add(struct changes *changes, enum category category, int64_t time_ns,
                 const struct share *share, const struct scope *scope, enum basis basis)
{
    double part = share->shot == scope->shot ? shot_time_on(share->latest, basis) : 0;
    change_add(&changes->detectors[category], time_ns, part, shot_time_on(scope->latest, basis));
}

static double size_of(const struct change *change)
{
    return fabs(change->after - change->before);
}

void changes_end_run(struct changes *changes)
{
    bool changed = false;
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        struct change change;
        if (!change_find(&changes->detectors[category], &change))
            continue;
        changed = true;
        if (size_of(&change) > size_of(&changes->largest) + SAME_SIZE) {
            changes->largest = change;
            changes->category = category;
        }
    }
    changes->runs++;
    changes->changed_runs += changed;
    memset(changes->detectors, 0, sizeof changes->detectors);
}

void changes_warn(const struct changes *changes, const char *label, struct warnings *warnings)
{
    if (changes->changed_runs <= NOTABLE_RUNS * changes->runs)
        return;
    const struct change *change = &changes->largest;
    AUTO_FREE char *when = duration_text((double)change->time_ns / SECOND);
    if (change->back_ns != CHANGE_LASTS) {
        AUTO_FREE char *back = duration_text((double)change->back_ns / SECOND);
        text_append(&when, ", and back at ", back);
    }
    warnings_add(
        warnings,
        "the program changed its behaviour: %s went from %.0f%% to %.0f%% at %s. The shares are "
        "means over both parts",
        label, 100 * change->before, 100 * change->after, when);
}
