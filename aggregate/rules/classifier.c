#include "aggregate/rules/classifier.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* What a frame's names matched, for one condition. */
enum match {
    MATCH_ITSELF = 1 << 0,
    MATCH_CALLEE = 1 << 1,
};

struct frame_notes {
    bool library, starter;
    const char *mpi, *calls_mpi;
    uint8_t matches[]; /* enum match, by the condition's index */
};

struct stack_notes {
    uint64_t serial; /* of the stack */
    struct site site;
    uint32_t candidates[]; /* the rules that the stack does not rule out; the last always holds */
};

struct classifier {
    struct rules *rules;
    struct table by_names; /* function, callee, module and file -> struct frame_notes */
    VECTOR(const struct frame_notes *) frames;
    VECTOR(struct stack_notes *) stacks;
    struct stack_notes *no_stack;
};

struct classifier *classifier_create(struct rules *rules)
{
    struct classifier *classifier = NEW(struct classifier);
    classifier->rules = rules;
    return classifier;
}

void classifier_destroy(struct classifier *classifier)
{
    if (!classifier)
        return;
    VECTOR_FOR_EACH (notes, &classifier->stacks)
        free(*notes);
    VECTOR_DEINIT(&classifier->stacks);
    VECTOR_DEINIT(&classifier->frames);
    table_deinit(&classifier->by_names);
    free(classifier->no_stack);
    free(classifier);
}

static void match_frame(const struct rule_list *list, const struct frame *frame, uint8_t *matches)
{
    VECTOR_FOR_EACH (rule, list) {
        VECTOR_FOR_EACH (condition, &rule->conditions) {
            const struct fact *fact = condition->fact;
            if (fact->of_frame && condition_matches_name(condition, fact->of_frame(frame)))
                matches[condition->index] |= MATCH_ITSELF;
            if (fact->callee && condition_matches_name(condition, frame->callee))
                matches[condition->index] |= MATCH_CALLEE;
        }
    }
}

static bool any_line_holds(const struct rule_list *list, const uint8_t *matches, enum match match)
{
    VECTOR_FOR_EACH (rule, list) {
        bool holds = true;
        VECTOR_FOR_EACH (condition, &rule->conditions)
            holds &= ((matches[condition->index] & match) != 0) != condition->negated;
        if (holds)
            return true;
    }
    return false;
}

/* PMPI_Allreduce, ompi_allreduce_f and mpi_allreduce_f08ts_ are all MPI_Allreduce. */
static const char *mpi_routine(struct table *strings, const char *function)
{
    static const char *const suffixes[] = {"@plt", "_", "_", "_f08ts", "_f08", "_f"};
    const char *prefix = strcasestr(function, "mpi_");
    if (!prefix || !prefix[4])
        return table_intern(strings, function);
    AUTO_FREE char *name = xasprintf("MPI_%s", prefix + 4);
    for (char *c = name + 4; *c; c++)
        *c = (char)(c == name + 4 ? toupper((unsigned char)*c) : tolower((unsigned char)*c));
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++)
        if (text_ends_with(name, suffixes[i]))
            name[strlen(name) - strlen(suffixes[i])] = 0;
    return table_intern(strings, name);
}

/* Many frames differ only in their address, and matching is the costly part. */
static const struct frame_notes *notes_by_names(struct classifier *classifier,
                                                const struct frame *frame)
{
    struct rules *rules = classifier->rules;
    const void *key[] = {frame->function, frame->callee, frame->module, frame->file};
    bool added;
    struct frame_notes *notes = table_get(&classifier->by_names, key, sizeof key,
                                          sizeof *notes + rules->frame_conditions, &added);
    if (!added)
        return notes;
    match_frame(&rules->samples, frame, notes->matches);
    match_frame(&rules->libraries, frame, notes->matches);
    match_frame(&rules->mpi, frame, notes->matches);
    match_frame(&rules->starters, frame, notes->matches);
    notes->starter = any_line_holds(&rules->starters, notes->matches, MATCH_ITSELF);
    notes->library = any_line_holds(&rules->libraries, notes->matches, MATCH_ITSELF);
    if (any_line_holds(&rules->mpi, notes->matches, MATCH_ITSELF))
        notes->mpi = mpi_routine(&rules->strings, frame->function);
    if (frame->callee && any_line_holds(&rules->mpi, notes->matches, MATCH_CALLEE))
        notes->calls_mpi = mpi_routine(&rules->strings, frame->callee);
    return notes;
}

static const struct frame_notes *frame_notes(struct classifier *classifier,
                                             const struct frame *frame)
{
    const struct frame_notes **notes = VECTOR_AT(&classifier->frames, frame->id);
    if (!*notes)
        *notes = notes_by_names(classifier, frame);
    return *notes;
}

/* Whatever lies beneath the outermost MPI call is MPI's, be its module known or not. */
static uint32_t skip_mpi(struct classifier *classifier, const struct stack *stack, const char **mpi)
{
    for (uint32_t i = stack->depth; i-- > 0;) {
        const struct frame_notes *notes = frame_notes(classifier, stack->frames[i]);
        if (notes->mpi && notes->library) {
            *mpi = notes->mpi;
            return i + 1;
        }
        if (notes->calls_mpi && i && frame_notes(classifier, stack->frames[i - 1])->library) {
            *mpi = notes->calls_mpi;
            return i;
        }
    }
    return 0;
}

/* In a stripped program a wrapper has no name, but it calls the true entry through a pointer. */
static bool is_wrapper(struct classifier *classifier, const struct frame *frame,
                       const struct frame *called)
{
    return (frame->flags & FRAME_NAMELESS) && !frame->callee && !(called->flags & FRAME_NAMELESS) &&
           !frame_notes(classifier, called)->library;
}

static const struct frame *find_entry(struct classifier *classifier, const struct stack *stack)
{
    const struct frame *const *frames = stack->frames;
    for (uint32_t i = stack->end == STACK_ROOT ? stack->depth : 0; i-- > 0;)
        if (!frame_notes(classifier, frames[i])->starter)
            return i && is_wrapper(classifier, frames[i], frames[i - 1]) ? frames[i - 1]
                                                                         : frames[i];
    return NULL;
}

static struct site find_site(struct classifier *classifier, const struct stack *stack)
{
    struct site site = {.entry = find_entry(classifier, stack)};
    for (uint32_t i = skip_mpi(classifier, stack, &site.mpi); i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        if (frame_notes(classifier, frame)->library)
            continue;
        if (!site.frame) {
            site.frame = frame;
            site.index = i;
            site.own = true;
        } else if (!(frame->flags & FRAME_NAMELESS) &&
                   strcmp(frame->function, site.frame->function) != 0) {
            site.caller = frame;
            break;
        }
    }
    if (!site.own) {
        for (uint32_t i = stack->depth; i-- > 0;)
            if (!(stack->frames[i]->flags & FRAME_NAMELESS))
                site.index = i;
        site.frame = stack->frames[site.index];
    }
    return site;
}

static bool matches_stack(const struct classifier *classifier, const struct condition *condition,
                          const struct stack *stack, const struct site *site)
{
    enum reach reach = condition->fact->reach;
    if (reach == REACH_MPI)
        return condition_matches_name(condition, site->mpi);
    for (uint32_t i = reach == REACH_SITE ? site->index : 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        unsigned match = classifier->frames.items[frame->id]->matches[condition->index];
        if (reach == REACH_CALL && site->own && i == site->index)
            return match & MATCH_CALLEE;
        if (match)
            return true;
        if (reach == REACH_SITE || (reach == REACH_LEAF && !(frame->flags & FRAME_INLINE)))
            break;
    }
    return false;
}

static bool stack_allows(const struct classifier *classifier, const struct rule *rule,
                         const struct stack *stack, const struct site *site)
{
    VECTOR_FOR_EACH (condition, &rule->conditions)
        if (condition->fact->reach != REACH_SAMPLE &&
            (stack && matches_stack(classifier, condition, stack, site)) == condition->negated)
            return false;
    return true;
}

static struct stack_notes *study_stack(struct classifier *classifier, const struct stack *stack)
{
    const struct rule_list *list = &classifier->rules->samples;
    struct stack_notes *notes = xcalloc(1, sizeof *notes + list->count * sizeof(uint32_t));
    if (stack) {
        for (uint32_t i = 0; i < stack->depth; i++)
            frame_notes(classifier, stack->frames[i]);
        notes->site = find_site(classifier, stack);
        notes->serial = stack->serial;
    }
    size_t count = 0;
    for (uint32_t i = 0; i < list->count; i++)
        if (stack_allows(classifier, &list->items[i], stack, &notes->site))
            notes->candidates[count++] = i;
    return xreallocarray(notes, 1, sizeof *notes + count * sizeof(uint32_t));
}

static bool sample_allows(const struct rule *rule, const struct sample *sample)
{
    VECTOR_FOR_EACH (condition, &rule->conditions)
        if (condition->fact->reach == REACH_SAMPLE &&
            !condition_holds_for_sample(condition, sample))
            return false;
    return true;
}

struct verdict classifier_judge(struct classifier *classifier, const struct sample *sample)
{
    const struct stack *stack = sample->stack;
    struct stack_notes **notes =
        stack ? VECTOR_AT(&classifier->stacks, stack->id) : &classifier->no_stack;
    if (!*notes || (stack && (*notes)->serial != stack->serial)) {
        free(*notes);
        *notes = study_stack(classifier, stack);
    }

    const struct rule *rules = classifier->rules->samples.items;
    const uint32_t *candidate = (*notes)->candidates;
    while (!sample_allows(&rules[*candidate], sample))
        candidate++;
    const struct rule *rule = &rules[*candidate];
    struct verdict verdict = {rule, rule->category, rule->kind, stack ? &(*notes)->site : NULL};
    if (rule->category == CATEGORY_SYSCALL && !*rule->kind)
        verdict.kind = table_intern(&classifier->rules->strings,
                                    sample->syscall ? sample->syscall : "unknown");
    return verdict;
}
