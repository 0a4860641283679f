#include "aggregate/rules/site.h"

#include "aggregate/rules/script_site.h"

#include <string.h>

/* Frames whose names tell nothing, between a lock call and its wait. More are work of its own. */
#define MOST_HELPERS 3

const char mpi_unknown_routine[] = "MPI (call unknown)";

struct walk {
    struct frame_cache *cache;
    const struct stack *stack;
    const struct frame *entry;
    uint32_t own_end; /* past the outermost frame that is of no library and no system package */
};

static const struct frame_notes *notes_at(const struct walk *walk, uint32_t index)
{
    return frame_cache_get(walk->cache, walk->stack->frames[index]);
}

static bool is_nameless(const struct frame *frame)
{
    return frame->flags & FRAME_NAMELESS;
}

static bool is_foreign(const struct walk *walk, uint32_t index)
{
    const struct frame_notes *notes = notes_at(walk, index);
    return notes->library || (notes->system && index < walk->own_end);
}

/* In a stripped program a wrapper has no name, but it calls the true entry through a pointer. */
static bool is_wrapper(const struct walk *walk, uint32_t index)
{
    const struct frame *const *frames = walk->stack->frames;
    return index && is_nameless(frames[index]) && !frames[index]->callee &&
           !is_nameless(frames[index - 1]) && !notes_at(walk, index - 1)->library;
}

static const struct frame *find_entry(const struct walk *walk)
{
    const struct stack *stack = walk->stack;
    for (uint32_t i = stack->end == STACK_ROOT ? stack->depth : 0; i-- > 0;)
        if (!notes_at(walk, i)->starter)
            return stack->frames[i - is_wrapper(walk, i)];
    return NULL;
}

static void add_runtime(struct boundaries *found, struct runtime_call call)
{
    for (size_t i = 0; i < found->runtime_count; i++)
        if (found->runtimes[i].runtime == call.runtime)
            return;
    if (found->runtime_count < MOST_RUNTIMES)
        found->runtimes[found->runtime_count++] = call;
}

/* Returns how many frames are the outermost runtime's, be their modules known or not. */
static uint32_t find_runtimes(const struct walk *walk, struct boundaries *found)
{
    uint32_t end = 0;
    for (uint32_t i = walk->stack->depth; i-- > 0;) {
        const struct frame_notes *notes = notes_at(walk, i);
        if (notes->enters.runtime && notes->library) {
            add_runtime(found, notes->enters);
            end = end ? end : i + 1;
        } else if (notes->calls.runtime && i && notes_at(walk, i - 1)->library) {
            add_runtime(found, notes->calls);
            end = end ? end : i;
        }
    }
    for (uint32_t i = walk->stack->end == STACK_ROOT ? 0 : walk->stack->depth; !end && i-- > 0;) {
        if (notes_at(walk, i)->progress) {
            add_runtime(found, (struct runtime_call){RUNTIME_MPI, mpi_unknown_routine});
            end = i + 1;
        }
    }
    return end;
}

/* Only what starts threads lies above a helper's frame, or more of its own stripped module. */
static const char *find_helper(const struct walk *walk)
{
    const struct stack *stack = walk->stack;
    const struct frame *above = NULL;
    for (uint32_t i = stack->end == STACK_ROOT ? stack->depth : 0; i-- > 0;) {
        const struct frame *frame = stack->frames[i];
        const struct frame_notes *notes = notes_at(walk, i);
        if (above && above->module != frame->module)
            break;
        if (notes->helper)
            return notes->helper;
        if (notes->starter)
            continue;
        if (!is_nameless(frame))
            break;
        above = frame;
    }
    return NULL;
}

/* A worker that was forked has its parent's frames above its loop, which tell nothing of it. */
static enum loading find_loading(const struct walk *walk)
{
    bool fetching = false;
    for (uint32_t i = 0; i < walk->stack->depth; i++) {
        const char *loader = notes_at(walk, i)->loader;
        if (loader && !strcmp(loader, LOADER_WORKER))
            return fetching ? LOADING_IN_WORKER : LOADING_NONE;
        fetching |= loader != NULL;
    }
    return fetching ? LOADING_IN_STEP : LOADING_NONE;
}

static void name_routines(struct boundaries *found)
{
    struct site *site = &found->site;
    for (size_t i = found->runtime_count; i-- > 0;) {
        const struct runtime_call *call = &found->runtimes[i];
        if (!strcmp(call->runtime, RUNTIME_MPI))
            site->communication = site->mpi = call->routine;
        else if (!strcmp(call->runtime, RUNTIME_COLLECTIVE))
            site->communication = call->routine;
        else if (!strcmp(call->runtime, RUNTIME_GPU))
            site->gpu = call->routine;
    }
    site->runtime = found->runtimes[0].runtime;
    /* The own thread of a runtime such as BLAS made no call to it. */
    site->call = site->own             ? found->runtimes[0].routine
                 : site->communication ? site->communication
                                       : site->gpu;
}

/* A function that was called through a pointer, as callbacks are, left no name in its caller. */
static bool may_be_callback(const struct walk *walk, uint32_t index)
{
    const struct frame *frame = walk->stack->frames[index];
    const struct frame_notes *notes = notes_at(walk, index);
    if (notes->closure || notes->waiting)
        return !notes->waiting;
    if (is_nameless(frame) || (frame->flags & FRAME_INLINE))
        return false;
    return index + 1 < walk->stack->depth && !walk->stack->frames[index + 1]->callee;
}

static void note_lock_call(struct lock_call *call, const char *routine, uint32_t end,
                           const struct lock_class *class)
{
    bool better = !call->class || (class && class->name && !class->guard);
    *call = (struct lock_call){routine, end, better ? class : call->class};
}

/* From the leaf outwards, for as long as frames only wait or lock on behalf of their callers. */
static struct lock_call find_lock_call(const struct walk *walk)
{
    struct lock_call call = {0};
    unsigned helpers = 0;
    for (uint32_t i = 0; i < walk->stack->depth; i++) {
        const struct frame *frame = walk->stack->frames[i];
        const struct frame_notes *notes = notes_at(walk, i);
        /* The callee need not be the frame beneath: it may have left by a tail call. */
        if (notes->calls_locking && i && walk->stack->frames[i - 1] != walk->entry)
            note_lock_call(&call, frame->callee, i, notes->called_lock_class);
        if (frame == walk->entry || frame->language != LANGUAGE_NATIVE)
            break;
        /* Its own line says more than its caller's, where a library does the locking for it. */
        if (notes->names_what_it_locks && call.routine && notes_at(walk, i - 1)->library)
            break;
        if (notes->locking)
            note_lock_call(&call, frame->function, i + 1, notes->lock_class);
        if (notes->locking || is_foreign(walk, i))
            continue;
        if (may_be_callback(walk, i))
            break;
        if (!notes->waiting && ((call.routine && !is_nameless(frame)) || ++helpers > MOST_HELPERS))
            break;
    }
    return call;
}

static uint32_t innermost_named(const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        if (!is_nameless(stack->frames[i]))
            return i;
    return 0;
}

/* Sets the site's frame and caller, from `start` outwards. False if the program has none there. */
static bool place_site(const struct walk *walk, uint32_t start, struct site *site)
{
    const struct stack *stack = walk->stack;
    while (start < stack->depth && is_foreign(walk, start))
        start++;
    if (start == stack->depth)
        return false;
    site->frame = stack->frames[site->index = start];
    site->caller = NULL;
    for (uint32_t i = start + 1; i < stack->depth && !site->caller; i++)
        if (!is_foreign(walk, i) && !is_nameless(stack->frames[i]) &&
            strcmp(stack->frames[i]->function, site->frame->function) != 0)
            site->caller = stack->frames[i];
    return true;
}

/* The function of a system package's library that the site called, or NULL. */
static const char *package_call(const struct walk *walk, const struct boundaries *found)
{
    const struct frame *site = found->site.frame, *called = NULL;
    for (uint32_t i = found->ruled_index; i < found->site.index; i++) {
        const struct frame *frame = walk->stack->frames[i];
        if (frame->module != site->module && !is_nameless(frame) && !notes_at(walk, i)->library)
            called = frame;
    }
    return called ? called->function : NULL;
}

struct boundaries boundaries_find(struct frame_cache *cache, const struct stack *stack)
{
    struct walk walk = {cache, stack, NULL, 0};
    for (uint32_t i = 0; i < stack->depth; i++)
        if (!notes_at(&walk, i)->library && !notes_at(&walk, i)->system)
            walk.own_end = i + 1;
    walk.entry = find_entry(&walk);

    struct boundaries found = {.site.entry = walk.entry, .lock = find_lock_call(&walk)};
    struct site *site = &found.site;
    for (uint32_t i = 0; i < stack->depth; i++)
        site->rank_thread |= notes_at(&walk, i)->rank;
    site->loading = find_loading(&walk);
    found.helper = find_helper(&walk);
    uint32_t runtime_end = found.helper ? 0 : find_runtimes(&walk, &found), start = runtime_end;
    while (start < stack->depth && notes_at(&walk, start)->library)
        start++;
    site->own = place_site(&walk, start, site);
    if (!site->own)
        site->frame = stack->frames[site->index = start = innermost_named(stack)];
    site->ruled = stack->frames[found.ruled_index = start];
    name_routines(&found);
    /* A thread with which a library carries out collectives is best known by where it began. */
    while (!site->own && site->communication && !site->mpi && site->entry &&
           site->frame != site->entry && site->index + 1 < stack->depth)
        site->frame = stack->frames[++site->index];

    found.lock_site = *site;
    if (found.lock.end > site->index)
        place_site(&walk, found.lock.end, &found.lock_site);
    if (!site->call)
        site->call = package_call(&walk, &found);
    script_site_place(cache, stack, runtime_end, &found);
    return found;
}
