#include "aggregate/analysis/world.h"

#include "base/clock.h"

#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
/* Two jobs of one program may run side by side, and be sampled one after the other. */
#define SAMPLING_SKEW (60 * SECOND)

typedef const struct known_process *member;

static int compare_launches(member a, member b)
{
    int order = a->job == b->job ? 0 : strcmp(a->job ? a->job : "", b->job ? b->job : "");
    order = order ? order : ORDER(a->launch, b->launch);
    return order ? order : ORDER(a->ranks, b->ranks);
}

static int compare_members(const void *left, const void *right)
{
    member a = *(const member *)left, b = *(const member *)right;
    int order = compare_launches(a, b);
    order = order ? order : ORDER(a->rank, b->rank);
    return order ? order : ORDER(a->id, b->id);
}

static int compare_beginnings(const void *left, const void *right)
{
    member a = *(const member *)left, b = *(const member *)right;
    return a->first_ns != b->first_ns ? ORDER(a->first_ns, b->first_ns) : ORDER(a->id, b->id);
}

static int compare_worlds(const void *left, const void *right)
{
    const struct world *a = left, *b = right;
    int order = ORDER(b->seconds, a->seconds);
    return order ? order : ORDER(a->members, b->members);
}

static struct world world_of(const member *members, size_t count)
{
    struct world world = {members, count, .ranks = members[0]->ranks, .first_ns = INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        world.ranks_seen += !i || members[i - 1]->rank != members[i]->rank;
        world.seconds += members[i]->scope.seconds;
        world.first_ns =
            members[i]->first_ns < world.first_ns ? members[i]->first_ns : world.first_ns;
        world.last_ns = members[i]->last_ns > world.last_ns ? members[i]->last_ns : world.last_ns;
    }
    return world;
}

/*
 * Where the first launch ends among members in the order of time: at a time when none of them
 * lived, after which some rank comes again in another process.
 */
static size_t end_of_first_launch(const member *members, size_t count)
{
    struct table ranks = {0}; /* the index of each one's first holder that communicates */
    size_t gap = 0, end = count;
    int64_t last_ns = 0;
    for (size_t i = 0; i < count && end == count; i++) {
        gap = members[i]->first_ns > last_ns ? i : gap;
        last_ns = members[i]->last_ns > last_ns ? members[i]->last_ns : last_ns;
        if (!members[i]->mpi)
            continue;
        bool added;
        size_t *holder =
            table_get(&ranks, &members[i]->rank, sizeof members[i]->rank, sizeof *holder, &added);
        if (added)
            *holder = i;
        else if (*holder < gap)
            end = gap;
    }
    table_deinit(&ranks);
    return end;
}

/* A job that is requeued or restarted may give its launches the same name, or none. */
static void add_launches(struct worlds *worlds, member *members, size_t count)
{
    struct world whole = world_of(members, count);
    if (whole.ranks_seen == count) {
        VECTOR_PUSH(&worlds->all, whole);
        return;
    }
    qsort(members, count, sizeof(member), compare_beginnings);
    for (size_t length; count; members += length, count -= length) {
        length = end_of_first_launch(members, count);
        qsort(members, length, sizeof(member), compare_members);
        VECTOR_PUSH(&worlds->all, world_of(members, length));
    }
}

/* When the latest launch of that program or job, and on that host, was first seen. */
static int64_t *latest_start(struct table *starts, const char *name, const char *job,
                             const char *host)
{
    const char *key[] = {name, job, host};
    return table_get(starts, key, sizeof key, sizeof(int64_t), NULL);
}

static int64_t *start_of_program(struct table *starts, member any)
{
    return latest_start(starts, any->name, NULL, NULL);
}

static int64_t *start_in_its_place(struct table *starts, member any)
{
    return any->job ? latest_start(starts, NULL, any->job, NULL)
                    : latest_start(starts, any->name, NULL, any->host);
}

static void raise_to(int64_t *latest_ns, int64_t ns)
{
    *latest_ns = ns > *latest_ns ? ns : *latest_ns;
}

static void mark_superseded(struct worlds *worlds)
{
    struct table starts = {0};
    VECTOR_FOR_EACH (world, &worlds->all) {
        raise_to(start_of_program(&starts, world->members[0]), world->first_ns);
        raise_to(start_in_its_place(&starts, world->members[0]), world->first_ns);
    }
    VECTOR_FOR_EACH (world, &worlds->all)
        world->superseded =
            *start_in_its_place(&starts, world->members[0]) > world->last_ns ||
            *start_of_program(&starts, world->members[0]) - SAMPLING_SKEW > world->last_ns;
    table_deinit(&starts);
}

void worlds_init(struct worlds *worlds, const struct analysis *analysis)
{
    *worlds = (struct worlds){0};
    VECTOR_FOR_EACH (process, &analysis->processes)
        if ((*process)->rank != NO_RANK)
            VECTOR_PUSH(&worlds->members, *process);
    VECTOR_SORT(&worlds->members, compare_members);
    member *members = worlds->members.items;
    for (size_t first = 0, end; first < worlds->members.count; first = end) {
        end = first + 1;
        while (end < worlds->members.count && !compare_launches(members[first], members[end]))
            end++;
        add_launches(worlds, members + first, end - first);
    }
    mark_superseded(worlds);
    VECTOR_SORT(&worlds->all, compare_worlds);
}

void worlds_deinit(struct worlds *worlds)
{
    VECTOR_DEINIT(&worlds->all);
    VECTOR_DEINIT(&worlds->members);
}

const struct world *worlds_current(const struct worlds *worlds)
{
    const struct world *current = NULL;
    VECTOR_FOR_EACH (world, &worlds->all) {
        if (current && !world->superseded)
            return NULL;
        current = world->superseded ? current : world;
    }
    return current;
}

bool worlds_supersede(const struct worlds *worlds, const char *host, int32_t pid)
{
    bool found = false;
    VECTOR_FOR_EACH (world, &worlds->all) {
        for (size_t i = 0; i < world->count; i++) {
            if (world->members[i]->pid != pid || world->members[i]->host != host)
                continue;
            if (!world->superseded)
                return false;
            found = true;
        }
    }
    return found;
}
