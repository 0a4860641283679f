#include "sampler/crew/manning.h"

#define SHOTS_REMEMBERED 100

/* A process with fewer threads than this part of its CPUs is followed, and not surrounded. */
#define CPUS_PER_THREAD 4

void manning_init(struct manning *manning, bool prompt)
{
    *manning = (struct manning){.prompt = prompt};
    if (sched_getaffinity(0, sizeof manning->allowed, &manning->allowed))
        CPU_SET(0, &manning->allowed);
    manning->cpu_count = (unsigned)CPU_COUNT(&manning->allowed);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &manning->allowed))
            manning->cpu_limit = cpu + 1;
    manning->remaining = xcalloc(manning->cpu_limit, sizeof *manning->remaining);
}

void manning_deinit(struct manning *manning)
{
    free(manning->remaining);
}

static void add_recent(struct manning *manning, const struct roster *roster, cpu_set_t *used)
{
    VECTOR_FOR_EACH (target, &roster->targets)
        VECTOR_FOR_EACH (task, &(*target)->active)
            if ((*task)->cpu >= 0 && (size_t)(*task)->cpu < manning->cpu_limit && !(*task)->rests)
                manning->remaining[(*task)->cpu] = SHOTS_REMEMBERED;
    CPU_ZERO(used);
    for (size_t cpu = 0; cpu < manning->cpu_limit; cpu++) {
        if (manning->remaining[cpu]) {
            manning->remaining[cpu]--;
            CPU_SET(cpu, used);
        }
    }
}

/* The allowed CPU that the targets have left alone for longest: not `shunned`, if there is another.
 */
static int quietest(const struct manning *manning, int shunned)
{
    int best = (int)manning->cpu_limit - 1;
    for (int cpu = 0; cpu < (int)manning->cpu_limit; cpu++)
        if (CPU_ISSET(cpu, &manning->allowed) && cpu != shunned &&
            (best == shunned || manning->remaining[cpu] < manning->remaining[best]))
            best = cpu;
    return best;
}

void manning_note_shot(struct manning *manning, const struct haul *haul, size_t searched)
{
    if (haul->shot.late)
        manning->doubts = SHOTS_REMEMBERED;
    standoff_note(&manning->standoff, haul->captures, searched);
}

bool manning_choose(struct manning *manning, struct roster *roster, enum stop_mode stop,
                    cpu_set_t *manned)
{
    add_recent(manning, roster, manned);
    manning->doubts -= manning->doubts > 0;
    int shunned = standoff_cpu(&manning->standoff);
    bool standoff =
        stop == STOP_RUNNING && manning->prompt && manning->cpu_count > 1 && shunned >= 0;
    if (standoff || stop == STOP_NONE) {
        VECTOR_FOR_EACH (target, &roster->targets)
            (*target)->covered = false;
        CPU_ZERO(manned);
        CPU_SET(quietest(manning, shunned), manned);
        return standoff;
    }
    VECTOR_FOR_EACH (slot, &roster->targets) {
        struct target *target = *slot;
        cpu_set_t reachable;
        CPU_AND(&reachable, &target->cpus, &manning->allowed);
        bool surrounded =
            table_count(&target->tasks) * CPUS_PER_THREAD >= (size_t)CPU_COUNT(&reachable);
        if (surrounded)
            CPU_OR(manned, manned, &reachable);
        target->covered = surrounded && CPU_EQUAL(&reachable, &target->cpus);
    }
    CPU_AND(manned, manned, &manning->allowed);
    if (!CPU_COUNT(manned) || !manning->prompt || manning->doubts)
        CPU_SET(quietest(manning, -1), manned);
    return false;
}
