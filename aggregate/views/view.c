#include "aggregate/views/view.h"

#include <strings.h>

#define EACH_VIEW(VIEW) \
    VIEW(diff)          \
    VIEW(stack_changes) \
    VIEW(summary)       \
    VIEW(jobs)          \
    VIEW(trend)         \
    VIEW(deadlocks)     \
    VIEW(locks)         \
    VIEW(parallel)      \
    VIEW(ranks)         \
    VIEW(polls)         \
    VIEW(syscalls)      \
    VIEW(processes)     \
    VIEW(functions)     \
    VIEW(tree)          \
    VIEW(profile)       \
    VIEW(tracks)        \
    VIEW(threads)       \
    VIEW(history)       \
    VIEW(phases)        \
    VIEW(stacks)

#define DECLARE(name) extern const struct view name##_view;
#define ADDRESS(name) &name##_view,

EACH_VIEW(DECLARE)
const struct view *const views[] = {EACH_VIEW(ADDRESS)};
const size_t view_count = ARRAY_LENGTH(views);

const struct view *view_by_name(const char *name)
{
    for (size_t i = 0; i < view_count; i++)
        if (!strcasecmp(views[i]->name, name))
            return views[i];
    return NULL;
}

struct place verdict_place(const struct verdict *verdict)
{
    const struct site *site = verdict->site;
    struct place place = {.call = verdict->category == CATEGORY_SYSCALL ? verdict->kind : NULL};
    if (!site)
        return place;
    place.call = site->mpi ? site->mpi : place.call;
    place.function = site->frame->function;
    place.file = site->frame->file;
    place.line = site->frame->line;
    place.caller = site->caller ? site->caller->function : NULL;
    return place;
}
