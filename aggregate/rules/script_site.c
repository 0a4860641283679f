#include "aggregate/rules/script_site.h"

#include <string.h>

/* The site is the innermost frame of the highest rank. */
enum rank {
    RANK_NONE,
    RANK_STANDARD_LIBRARY,
    RANK_OWN_NATIVE,
    RANK_PACKAGE, /* a program can be installed as one */
    RANK_OWN_SCRIPT,
};

static enum rank rank_of(struct frame_cache *cache, const struct frame *frame)
{
    const struct frame_notes *notes = frame_cache_get(cache, frame);
    if (frame->language == LANGUAGE_NATIVE)
        return notes->library || notes->system || notes->interpreter || notes->starter ||
                       (frame->flags & FRAME_NAMELESS)
                   ? RANK_NONE
                   : RANK_OWN_NATIVE;
    return notes->library ? RANK_STANDARD_LIBRARY : notes->system ? RANK_PACKAGE : RANK_OWN_SCRIPT;
}

/* What the site called, whether in the script's language or not; or NULL. */
static const char *find_call(struct frame_cache *cache, const struct stack *stack, uint32_t site)
{
    for (uint32_t i = site; i-- > 0;) {
        const struct frame *frame = stack->frames[i];
        const struct frame_notes *notes = frame_cache_get(cache, frame);
        if (frame->language != LANGUAGE_NATIVE ||
            !(notes->interpreter || notes->library || (frame->flags & FRAME_NAMELESS)))
            return frame->function;
    }
    return NULL;
}

/* The outermost script frame that does more than start a thread; or NULL. */
static const struct frame *find_entry(struct frame_cache *cache, const struct stack *stack)
{
    for (uint32_t i = stack->end == STACK_TOO_DEEP ? 0 : stack->depth; i-- > 0;)
        if (stack->frames[i]->language != LANGUAGE_NATIVE &&
            !frame_cache_get(cache, stack->frames[i])->starter)
            return stack->frames[i];
    return NULL;
}

void script_site_place(struct frame_cache *cache, const struct stack *stack, uint32_t start,
                       struct boundaries *found)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        found->has_script |= stack->frames[i]->language != LANGUAGE_NATIVE;
    struct site *site = &found->site;
    /* Every script's thread begins there. A later sample will show its own entry. */
    if (site->entry && frame_cache_get(cache, site->entry)->interpreter)
        site->entry = NULL;
    enum rank best = RANK_NONE;
    for (uint32_t i = start; found->has_script && i < stack->depth; i++) {
        enum rank rank = rank_of(cache, stack->frames[i]);
        if (rank > best) {
            best = rank;
            site->frame = stack->frames[site->index = i];
        }
    }
    if (best == RANK_NONE)
        return;
    site->own = true;
    site->entry = find_entry(cache, stack);
    site->caller = NULL;
    for (uint32_t i = site->index + 1; i < stack->depth && !site->caller; i++)
        if (rank_of(cache, stack->frames[i]) == best &&
            strcmp(stack->frames[i]->function, site->frame->function) != 0)
            site->caller = stack->frames[i];
    site->call = site->runtime ? found->runtimes[0].routine : find_call(cache, stack, site->index);
    if (best != RANK_OWN_NATIVE)
        found->lock_site = *site;
}
