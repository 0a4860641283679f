#include "aggregate/rules/classifier.h"

#include "aggregate/rules/futex_use.h"

#include <string.h>

/* The site and its callers, as far as the call that a wait was made for is likely to lie. */
#define NEAR_FRAMES 3

struct stack_notes {
    uint64_t serial; /* of the stack */
    struct site site, lock_site;
    const struct lock_class *lock_class;
    uint32_t candidates[]; /* the rules that the stack does not rule out; the last always holds */
};

struct classifier {
    struct rules *rules;
    struct frame_cache frames;
    struct futex_uses futexes;
    VECTOR(struct stack_notes *) stacks;
    struct stack_notes *no_stack;
};

struct classifier *classifier_create(struct rules *rules)
{
    struct classifier *classifier = NEW(struct classifier);
    classifier->rules = classifier->frames.rules = rules;
    return classifier;
}

void classifier_destroy(struct classifier *classifier)
{
    if (!classifier)
        return;
    VECTOR_FOR_EACH (notes, &classifier->stacks)
        free(*notes);
    VECTOR_DEINIT(&classifier->stacks);
    frame_cache_deinit(&classifier->frames);
    futex_uses_deinit(&classifier->futexes);
    free(classifier->no_stack);
    free(classifier);
}

bool classifier_accept(struct classifier *classifier, const struct event *event)
{
    return futex_uses_accept(&classifier->futexes, event);
}

static bool matches_runtimes(const struct condition *condition, const struct boundaries *found)
{
    enum reach reach = condition->fact->reach;
    if (reach == REACH_MPI)
        return condition_matches_name(condition, found->site.mpi);
    if (reach == REACH_HELPER)
        return condition_matches_name(condition, found->helper);
    for (const struct runtime_call *call = found->runtimes;
         call < found->runtimes + found->runtime_count; call++)
        if (condition_matches_name(condition,
                                   reach == REACH_RUNTIME ? call->runtime : call->routine))
            return true;
    return false;
}

/* Which of a frame's names lie within the reach: enum match. Sets `last` at the reach's end. */
static unsigned names_in_reach(enum reach reach, const struct boundaries *found, uint32_t index,
                               const struct frame *frame, const struct frame_notes *notes,
                               bool *last)
{
    const unsigned both = MATCH_ITSELF | MATCH_CALLEE;
    const struct lock_call *lock = &found->lock;
    switch (reach) {
    case REACH_LEAF:
        *last = !(frame->flags & FRAME_INLINE);
        return both;
    case REACH_CALL:
        *last = found->site.own && index == found->ruled_index;
        return *last ? MATCH_CALLEE : both;
    case REACH_SITE:
        *last = index == found->ruled_index;
        return *last ? both : 0;
    case REACH_NEAR:
        *last = found->site.own && (index + 1 >= found->site.index + NEAR_FRAMES);
        return notes->starter && index > found->site.index ? 0 : both;
    case REACH_LOCKING:
        *last = index >= lock->end;
        return !lock->routine ? 0
                              : (notes->locking && !*last ? MATCH_ITSELF : 0) |
                                    (notes->calls_locking ? MATCH_CALLEE : 0);
    case REACH_WAITING:
        *last = index >= lock->end;
        return !lock->routine ? 0 : *last ? MATCH_CALLEE : both;
    case REACH_SCRIPT:
        *last = frame->language != LANGUAGE_NATIVE;
        return *last ? MATCH_ITSELF : 0;
    case REACH_SCRIPT_CALL:
        *last = frame->language != LANGUAGE_NATIVE;
        return found->has_script && !*last ? both : 0;
    case REACH_ENTRY:
        return frame == found->site.entry ? MATCH_ITSELF : 0;
    case REACH_OWN:
        return notes->library || notes->system ? 0 : MATCH_ITSELF;
    default:
        return both;
    }
}

static bool matches_stack(const struct classifier *classifier, const struct condition *condition,
                          const struct stack *stack, const struct boundaries *found)
{
    const struct fact *fact = condition->fact;
    if (!fact->of_frame && !fact->words)
        return matches_runtimes(condition, found);
    bool last = false;
    for (uint32_t i = 0; i < stack->depth && !last; i++) {
        const struct frame *frame = stack->frames[i];
        const struct frame_notes *notes = classifier->frames.by_id.items[frame->id];
        if (notes->matches[condition->index] &
            names_in_reach(fact->reach, found, i, frame, notes, &last))
            return true;
    }
    return false;
}

static bool stack_allows(const struct classifier *classifier, const struct rule *rule,
                         const struct stack *stack, const struct boundaries *found)
{
    VECTOR_FOR_EACH (condition, &rule->conditions)
        if (condition->fact->reach != REACH_SAMPLE &&
            (stack && matches_stack(classifier, condition, stack, found)) == condition->negated)
            return false;
    return true;
}

static struct stack_notes *study_stack(struct classifier *classifier, const struct stack *stack)
{
    const struct rule_list *list = &classifier->rules->samples;
    struct stack_notes *notes = xcalloc(1, sizeof *notes + list->count * sizeof(uint32_t));
    struct boundaries found = {0};
    if (stack) {
        found = boundaries_find(&classifier->frames, stack);
        notes->serial = stack->serial;
        notes->site = found.site;
        notes->lock_site = found.lock_site;
        notes->lock_class = found.lock.class;
    }
    size_t count = 0;
    for (uint32_t i = 0; i < list->count; i++)
        if (stack_allows(classifier, &list->items[i], stack, &found))
            notes->candidates[count++] = i;
    return xreallocarray(notes, 1, sizeof *notes + count * sizeof(uint32_t));
}

static bool sample_allows(const struct classifier *classifier, const struct rule *rule,
                          const struct sample *sample)
{
    VECTOR_FOR_EACH (condition, &rule->conditions)
        if (condition->fact->reach == REACH_SAMPLE &&
            !condition_holds_for_sample(condition, sample, &classifier->futexes))
            return false;
    return true;
}

static const struct stack_notes *notes_of(struct classifier *classifier, const struct stack *stack)
{
    struct stack_notes **slot =
        stack ? VECTOR_AT(&classifier->stacks, stack->id) : &classifier->no_stack;
    if (!*slot || (stack && (*slot)->serial != stack->serial)) {
        free(*slot);
        *slot = study_stack(classifier, stack);
    }
    return *slot;
}

const struct site *classifier_site(struct classifier *classifier, const struct stack *stack,
                                   enum category category)
{
    const struct stack_notes *notes = notes_of(classifier, stack);
    return category == CATEGORY_LOCK ? &notes->lock_site : &notes->site;
}

bool classifier_is_interpreter(struct classifier *classifier, const struct frame *frame)
{
    return frame_cache_get(&classifier->frames, frame)->interpreter;
}

struct verdict classifier_judge(struct classifier *classifier, const struct sample *sample)
{
    const struct stack *stack = sample->stack;
    const struct stack_notes *notes = notes_of(classifier, stack);
    const struct rule *rules = classifier->rules->samples.items;
    const uint32_t *candidate = notes->candidates;
    while (!sample_allows(classifier, &rules[*candidate], sample))
        candidate++;
    const struct rule *rule = &rules[*candidate];
    bool lock = rule->category == CATEGORY_LOCK;
    struct verdict verdict = {
        .rule = rule,
        .category = rule->category,
        .kind = rule->kind,
        .lock_class = lock ? notes->lock_class : NULL,
    };
    if (stack)
        verdict.site = classifier_site(classifier, stack, rule->category);
    if (rule->category == CATEGORY_SYSCALL && !*rule->kind)
        verdict.kind = table_intern(&classifier->rules->strings,
                                    sample->syscall ? sample->syscall : "unknown");
    return verdict;
}

struct site classifier_lock_site(struct classifier *classifier, const struct stack *stack)
{
    return boundaries_find(&classifier->frames, stack).lock_site;
}

struct site classifier_site_from(struct classifier *classifier, const struct stack *stack,
                                 uint32_t start)
{
    struct stack rest = {
        .end = stack->end, .depth = stack->depth - start, .frames = stack->frames + start};
    struct site site = boundaries_find(&classifier->frames, &rest).site;
    site.index += start;
    return site;
}
