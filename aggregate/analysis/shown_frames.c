#include "aggregate/analysis/shown_frames.h"

/* Many stacks are shown as one, and their sites can differ in the call that was made. */
struct shown_sites {
    uint64_t serial;
    struct table sites;
};

void shown_frames_deinit(struct shown_frames *shown)
{
    VECTOR_FOR_EACH (sites, &shown->sites)
        table_deinit(&sites->sites);
    VECTOR_DEINIT(&shown->sites);
    VECTOR_DEINIT(&shown->frames);
}

static bool has_script(const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        if (stack->frames[i]->language != LANGUAGE_NATIVE)
            return true;
    return false;
}

static bool is_shown(struct shown_frames *shown, const struct stack *stack, uint32_t index)
{
    if (stack->frames[index]->language != LANGUAGE_NATIVE)
        return shown->choice != FRAMES_NATIVE;
    if (shown->choice != FRAMES_MIXED)
        return shown->choice == FRAMES_NATIVE;
    /* What was inlined goes with the function that it was inlined into. */
    for (; index < stack->depth; index++) {
        if (classifier_is_interpreter(shown->classifier, stack->frames[index]))
            return false;
        if (!(stack->frames[index]->flags & FRAME_INLINE))
            break;
    }
    return true;
}

/* It lasts as long as the stack. */
static const struct site *keep_site(struct shown_frames *shown, const struct stack *stack,
                                    const struct site *site)
{
    struct shown_sites *known = VECTOR_AT(&shown->sites, stack->id);
    if (known->serial != stack->serial)
        table_deinit(&known->sites);
    known->serial = stack->serial;
    uintptr_t key[] = {(uintptr_t)site->frame,   (uintptr_t)site->caller,
                       (uintptr_t)site->runtime, (uintptr_t)site->call,
                       (uintptr_t)site->mpi,     (uintptr_t)site->entry,
                       (uintptr_t)site->ruled,   (uintptr_t)site->communication,
                       (uintptr_t)site->gpu,     site->loading,
                       site->rank_thread};
    bool added;
    struct site *kept = table_get(&known->sites, key, sizeof key, sizeof *kept, &added);
    if (added)
        *kept = *site;
    return kept;
}

const struct stack *shown_frames_choose(struct shown_frames *shown, const struct stack *stack,
                                        struct verdict *verdict)
{
    if (!stack || (shown->choice != FRAMES_SCRIPT && !has_script(stack)))
        return stack;
    struct site site = *verdict->site;
    bool site_shown = false;
    shown->frames.count = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (!is_shown(shown, stack, i))
            continue;
        if (i == verdict->site->index) {
            site.index = (uint32_t)shown->frames.count;
            site_shown = true;
        }
        VECTOR_PUSH(&shown->frames, stack->frames[i]);
    }
    if (!shown->frames.count)
        VECTOR_PUSH(&shown->frames,
                    catalog_intern_frame(shown->catalog, &(struct frame){.function = NO_SCRIPT}));
    /* A script's frames are all there even where the native walk was cut. */
    bool whole = shown->choice == FRAMES_SCRIPT && stack->end != STACK_TOO_DEEP;
    stack = stack_cache_get(&shown->catalog->stacks, shown->frames.items,
                            (uint32_t)shown->frames.count, whole ? STACK_ROOT : stack->end);
    if (!site_shown) {
        const struct site *moved = classifier_site(shown->classifier, stack, verdict->category);
        site.frame = moved->frame;
        site.caller = moved->caller;
        site.index = moved->index;
        site.own = moved->own;
        site.entry = moved->entry;
        site.call = shown->choice == FRAMES_NATIVE ? moved->call : site.call;
    }
    verdict->site = keep_site(shown, stack, &site);
    return stack;
}
