/* Every view. Code that needs a certain one refers to it as NAME_view. */
#pragma once

#include "aggregate/views/view.h"

/* In the order shown, which is all that the order means. */
#define EACH_VIEW(VIEW) \
    VIEW(diff)          \
    VIEW(stack_changes) \
    VIEW(summary)       \
    VIEW(jobs)          \
    VIEW(trend)         \
    VIEW(deadlocks)     \
    VIEW(locks)         \
    VIEW(hangs)         \
    VIEW(parallel)      \
    VIEW(crashes)       \
    VIEW(ranks)         \
    VIEW(polls)         \
    VIEW(syscalls)      \
    VIEW(resources)     \
    VIEW(programs)      \
    VIEW(waits)         \
    VIEW(wall)          \
    VIEW(host_time)     \
    VIEW(stalls)        \
    VIEW(processes)     \
    VIEW(functions)     \
    VIEW(tree)          \
    VIEW(profile)       \
    VIEW(tracks)        \
    VIEW(threads)       \
    VIEW(history)       \
    VIEW(phases)        \
    VIEW(stacks)

#define DECLARE_VIEW(name) extern const struct view name##_view;
EACH_VIEW(DECLARE_VIEW)

extern const struct view *const views[];
extern const size_t view_count;

/* Some views, and then NULL. */
#define VIEW_LIST(...) ((const struct view *const[]){__VA_ARGS__, NULL})
/* A NULL list has none. */
bool view_list_has(const struct view *const *list, const struct view *view);
