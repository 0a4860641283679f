#include "aggregate/verdict/verdict.h"

#define MOST_CAUSES 3

/* The order settles only ties. */
#define EACH_DETECTOR(DETECTOR) \
    DETECTOR(alarms)            \
    DETECTOR(children)          \
    DETECTOR(cpus)              \
    DETECTOR(memory)

#define DECLARE(name) extern const struct detector name##_detector;
#define ADDRESS(name) &name##_detector,
EACH_DETECTOR(DECLARE)
static const struct detector *const detectors[] = {EACH_DETECTOR(ADDRESS)};

bool verdict_needs(const struct view *view)
{
    for (size_t i = 0; i < ARRAY_LENGTH(detectors); i++)
        if (view_list_has(detectors[i]->needs, view))
            return true;
    return false;
}

static bool outranks(const struct cause *a, const struct cause *b)
{
    return a->precedence != b->precedence ? a->precedence > b->precedence : a->stake > b->stake;
}

/* Stable, which qsort is not. */
static void rank(struct causes *causes)
{
    for (size_t i = 1; i < causes->count; i++) {
        struct cause cause = causes->items[i];
        size_t at = i;
        for (; at && outranks(&cause, &causes->items[at - 1]); at--)
            causes->items[at] = causes->items[at - 1];
        causes->items[at] = cause;
    }
}

static bool is_worth_telling(const struct cause *cause, const struct cause *leader)
{
    /* A stuck target has no other problem. */
    if (leader->precedence == PRECEDENCE_ALARM)
        return cause->precedence == PRECEDENCE_ALARM;
    return cause->precedence != PRECEDENCE_FALLBACK;
}

void verdict_decide(const struct evidence *evidence, struct causes *causes)
{
    if (!evidence->analysis->passed.samples)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(detectors); i++)
        detectors[i]->detect(evidence, causes);
    rank(causes);
    size_t kept = 0;
    VECTOR_FOR_EACH (cause, causes) {
        if (!kept || (kept < MOST_CAUSES && is_worth_telling(cause, causes->items)))
            causes->items[kept++] = *cause;
        else
            cause_deinit(cause);
    }
    causes->count = kept;
}
