/* Decides which samples a report is about, and explains when that is none. */
#pragma once

#include "aggregate/analysis/observation.h"
#include "aggregate/analysis/warnings.h"
#include "aggregate/analysis/window.h"

enum filter_kind {
    FILTER_THREAD,
    FILTER_RANK,
    FILTER_WITHIN,
    FILTER_CATEGORY,
    FILTER_PHASE,
    FILTER_FROM,
    FILTER_TO,
    FILTER_COUNT,
};

/* One category, or one kind within it. */
struct selection {
    enum category category;
    const char *kind; /* or NULL */
};

struct rank_range {
    int64_t low, high;
};

struct filter {
    char *given[FILTER_COUNT]; /* as typed, or NULL */
    bool any;
    struct window window;

    struct table words;
    VECTOR(const char *) threads, phases;
    VECTOR(struct rank_range) ranks;
    VECTOR(struct selection) categories;
    VECTOR(struct stack_match) stacks; /* by id */

    unsigned ever_passed; /* a bit for each kind that some sample has passed */
    bool saw_shot, saw_rank;
    int64_t first_ns, last_ns, earliest_run_ns;
    uint64_t undecided; /* samples left out by --within alone, whose callers are unknown */
};

/* `given` has FILTER_COUNT texts, which are copied. Call filter_deinit even after an error. */
MUST_CHECK struct error *filter_init(struct filter *filter, const char *const *given,
                                     const struct rules *rules);
void filter_deinit(struct filter *filter);

/* Whether some of what a process's threads do is left out, other than by time. */
static inline bool filter_hides_activity(const struct filter *filter)
{
    return filter->given[FILTER_THREAD] || filter->given[FILTER_WITHIN] ||
           filter->given[FILTER_CATEGORY];
}

bool selection_holds(const struct selection *selection, const struct verdict *verdict);

void filter_begin_run(struct filter *filter, const struct run *run);
bool filter_passes_shot(struct filter *filter, int64_t unix_ns);
/* By all but time, for a sample that has been classified. */
bool filter_passes_sample(struct filter *filter, const struct observation *observation);
/* Accounting that ends at `unix_ns` passes if it lies wholly within the time. */
bool filter_passes_usage(const struct filter *filter, const struct usage *usage, int64_t unix_ns);

/* The option's name, without dashes. */
const char *filter_name(enum filter_kind kind);
/* "--thread io* --from 30s", or NULL if there are none. The caller frees it. */
char *filter_text(const struct filter *filter);
/* `passed` is the number of samples that passed them all. */
void filter_warn(const struct filter *filter, uint64_t passed, struct warnings *warnings);
