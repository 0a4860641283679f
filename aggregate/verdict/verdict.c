#include "aggregate/verdict/verdict.h"

#define MOST_CAUSES 3

/* The order settles only ties. */
#define EACH_DETECTOR(DETECTOR) \
    DETECTOR(crash)             \
    DETECTOR(alarms)            \
    DETECTOR(children)          \
    DETECTOR(cpus)              \
    DETECTOR(memory)            \
    DETECTOR(standstill)        \
    DETECTOR(straggler)         \
    DETECTOR(gpu)               \
    DETECTOR(stall)             \
    DETECTOR(lock)              \
    DETECTOR(serial)            \
    DETECTOR(imbalance)         \
    DETECTOR(event_loop)        \
    DETECTOR(wait)              \
    DETECTOR(untold)            \
    DETECTOR(io)                \
    DETECTOR(spin)              \
    DETECTOR(compute)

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

static bool names_code(const struct cause *cause)
{
    VECTOR_FOR_EACH (fact, &cause->facts)
        if (fact->value.type == CELL_PLACE)
            return true;
    return false;
}

/* `told` are those that outrank it. */
static bool is_worth_telling(const struct cause *cause, const struct cause *told, size_t count)
{
    /* A stuck target has no other problem. */
    if (told->precedence == PRECEDENCE_ALARM)
        return cause->precedence == PRECEDENCE_ALARM;
    if (cause->precedence != PRECEDENCE_FALLBACK)
        return true;
    /* A lack of CPUs still leaves the question of what they are wanted for. */
    for (size_t i = 0; i < count; i++)
        if (names_code(&told[i]) || (told[i].explains & SYMPTOM_WAIT))
            return false;
    return names_code(cause);
}

static void drop_explained(struct causes *causes)
{
    unsigned explained = 0;
    VECTOR_FOR_EACH (cause, causes)
        explained |= cause->symptoms & explained ? 0 : cause->explains;
    size_t kept = 0;
    VECTOR_FOR_EACH (cause, causes) {
        if (cause->symptoms & explained)
            cause_deinit(cause);
        else
            causes->items[kept++] = *cause;
    }
    causes->count = kept;
}

static void blank_programs(struct causes *causes)
{
    VECTOR_FOR_EACH (cause, causes)
        VECTOR_FOR_EACH (fact, &cause->facts)
            if (fact->value.type == CELL_PLACE)
                fact->value.place.program = NULL;
}

void verdict_decide(const struct evidence *evidence, struct causes *causes)
{
    if (!evidence->analysis->passed.samples)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(detectors); i++)
        detectors[i]->detect(evidence, causes);
    if (!analysis_has_several_programs(evidence->analysis))
        blank_programs(causes);
    drop_explained(causes);
    rank(causes);
    size_t kept = 0;
    VECTOR_FOR_EACH (cause, causes) {
        if (!kept || (kept < MOST_CAUSES && is_worth_telling(cause, causes->items, kept)))
            causes->items[kept++] = *cause;
        else
            cause_deinit(cause);
    }
    causes->count = kept;
}
