/* Each stack against the baseline, for the differential flame graph. */
#include "aggregate/views/diff/stack_changes.h"

#include "aggregate/views/diff/subject.h"
#include "base/text.h"

struct stack_subjects {
    struct subject *categories[CATEGORY_COUNT];
};

struct stack_changes {
    struct table subjects;
    VECTOR(struct stack_subjects) known; /* by the stack's id plus 1, after those of no stack */
};

static struct subject *subject_of(struct stack_changes *changes, const struct observation *seen)
{
    AUTO_FREE char *key = xstrdup(category_name(seen->verdict.category));
    for (uint32_t i = 0; seen->retained.stack && i < seen->retained.stack->depth; i++) {
        AUTO_FREE char *function = subject_key(seen->retained.stack->frames[i]);
        text_append(&key, "\n", function);
    }
    struct subject *subject = subject_get(&changes->subjects, key);
    subject->stack = seen->retained.stack;
    subject->category = seen->verdict.category;
    subject->kind = seen->verdict.kind;
    return subject;
}

static void gather(void *state, const struct observed_shot *shot)
{
    struct stack_changes *changes = state;
    for (size_t i = 0; i < shot->count; i++) {
        const struct observation *seen = shot->observations[i];
        struct stack_subjects *known =
            VECTOR_AT(&changes->known, seen->retained.stack ? seen->retained.stack->id + 1 : 0);
        struct subject **subject = &known->categories[seen->verdict.category];
        if (!*subject)
            *subject = subject_of(changes, seen);
        share_add(&(*subject)->share, seen->scope, seen->active);
    }
}

/* Whether the side has, or may have, samples of the stack among its abridged ones. */
static bool may_lack(const struct analysis *side, const struct share *share)
{
    return side->retention.abridged_samples && !share->samples;
}

static bool can_match(const struct sides *sides, const struct pair *pair)
{
    const struct stack *stack = pair->subject->stack;
    if ((stack && stack->end == STACK_ABRIDGED) || may_lack(sides->before, pair->shares[0]) ||
        may_lack(sides->after, pair->shares[1]))
        return false;
    for (uint32_t i = 0; stack && i < stack->depth; i++)
        if (!sides_can_match(sides, stack->frames[i]))
            return false;
    return true;
}

static void finish(void *state, const struct analysis *analysis, struct view_result *result)
{
    static const struct column columns[] = {STACK_CHANGES_COLUMNS};
    const struct stack_changes *before = result->baseline_state, *after = state;
    if (!table_count(&before->subjects) || !table_count(&after->subjects))
        return;
    struct sides sides;
    struct pairs pairs = {0};
    sides_init(&sides, result->baseline, analysis);
    pairs_match(&pairs, &before->subjects, &after->subjects);
    pairs_judge(&pairs, &sides);
    struct view_table *table = VIEW_TABLES_ADD(&result->tables, STACK_CHANGES_KEY, NULL, columns);
    VECTOR_FOR_EACH (pair, &pairs) {
        const struct subject *subject = pair->subject;
        VIEW_TABLE_ADD_ROW(table, STACK_CELL(subject->stack), CATEGORY_CELL(subject->category),
                           NUMBER_CELL(share_sums(pair->shares[1], BASIS_ALL).sum),
                           NUMBER_CELL(share_sums(pair->shares[0], BASIS_ALL).sum),
                           FLAG_CELL(pair->difference.beyond_noise && can_match(&sides, pair)));
    }
    VECTOR_DEINIT(&pairs);
    sides_deinit(&sides);
}

static void deinit(void *state)
{
    struct stack_changes *changes = state;
    table_deinit(&changes->subjects);
    VECTOR_DEINIT(&changes->known);
}

const struct view stack_changes_view = {
    .name = "stack_changes",
    .hidden = true,
    .compares = true,
    .keeps_stacks = true,
    .state_size = sizeof(struct stack_changes),
    .shot = gather,
    .finish = finish,
    .deinit = deinit,
};
