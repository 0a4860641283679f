#include "aggregate/ranks/world.h"

#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_launches(const struct known_process *a, const struct known_process *b)
{
    int order = a->job == b->job ? 0 : strcmp(a->job ? a->job : "", b->job ? b->job : "");
    order = order ? order : ORDER(a->launch, b->launch);
    return order ? order : ORDER(a->ranks, b->ranks);
}

static int compare_members(const void *left, const void *right)
{
    const struct known_process *a = *(const struct known_process *const *)left;
    const struct known_process *b = *(const struct known_process *const *)right;
    int order = compare_launches(a, b);
    order = order ? order : ORDER(a->rank, b->rank);
    return order ? order : ORDER(a->id, b->id);
}

static int compare_worlds(const void *left, const void *right)
{
    const struct world *a = left, *b = right;
    int order = ORDER(b->seconds, a->seconds);
    return order ? order : ORDER(a->members, b->members);
}

void worlds_init(struct worlds *worlds, const struct analysis *analysis)
{
    *worlds = (struct worlds){0};
    VECTOR_FOR_EACH (process, &analysis->processes)
        if ((*process)->rank != NO_RANK)
            VECTOR_PUSH(&worlds->members, *process);
    VECTOR_SORT(&worlds->members, compare_members);
    VECTOR_FOR_EACH (member, &worlds->members) {
        if (member == worlds->members.items || compare_launches(member[-1], *member))
            VECTOR_PUSH(&worlds->all, (struct world){member, .ranks = (*member)->ranks});
        struct world *world = &worlds->all.items[worlds->all.count - 1];
        world->ranks_seen += !world->count || member[-1]->rank != (*member)->rank;
        world->count++;
        world->seconds += (*member)->scope.seconds;
    }
    VECTOR_SORT(&worlds->all, compare_worlds);
}

void worlds_deinit(struct worlds *worlds)
{
    VECTOR_DEINIT(&worlds->all);
    VECTOR_DEINIT(&worlds->members);
}
