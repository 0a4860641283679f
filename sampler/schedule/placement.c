#include "sampler/schedule/placement.h"

#define SHOTS_REMEMBERED 100

/* A process with fewer threads than this part of its CPUs gets workers only where it has run. */
#define CPUS_PER_THREAD 4

void placement_init(struct worker_placement *placement, bool prompt)
{
    *placement = (struct worker_placement){.prompt = prompt};
    if (sched_getaffinity(0, sizeof placement->allowed, &placement->allowed))
        CPU_SET(0, &placement->allowed);
    placement->cpu_count = (unsigned)CPU_COUNT(&placement->allowed);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &placement->allowed))
            placement->cpu_limit = cpu + 1;
    placement->remaining = xcalloc(placement->cpu_limit, sizeof *placement->remaining);
}

void placement_deinit(struct worker_placement *placement)
{
    free(placement->remaining);
}

void placement_note_shot(struct worker_placement *placement, const struct shot_record *shot)
{
    for (size_t cpu = 0; cpu < placement->cpu_limit; cpu++)
        placement->remaining[cpu] -= placement->remaining[cpu] > 0;
    placement->shots_unsure -= placement->shots_unsure > 0;
    if (shot->shot.late)
        placement->shots_unsure = SHOTS_REMEMBERED;
    remote_interrupt_note_shot(&placement->remote, shot->searched);
}

static void note_recent_cpus(struct worker_placement *placement, const struct thread_table *table)
{
    VECTOR_FOR_EACH (process, &table->processes) {
        VECTOR_FOR_EACH (thread, &(*process)->active) {
            const struct read_state *read = &(*thread)->read;
            if (read->cpu >= 0 && (size_t)read->cpu < placement->cpu_limit && !read->unchanged)
                placement->remaining[read->cpu] = SHOTS_REMEMBERED;
        }
    }
}

/* The allowed CPU that the targets have left alone for longest: not `avoided`, if possible. */
static int quietest(const struct worker_placement *placement, int avoided)
{
    int best = (int)placement->cpu_limit - 1;
    for (int cpu = 0; cpu < (int)placement->cpu_limit; cpu++)
        if (CPU_ISSET(cpu, &placement->allowed) && cpu != avoided &&
            (best == avoided || placement->remaining[cpu] < placement->remaining[best]))
            best = cpu;
    return best;
}

struct worker_cpus placement_choose(struct worker_placement *placement,
                                    const struct thread_table *table,
                                    const struct strategy *strategy)
{
    note_recent_cpus(placement, table);
    int avoided = remote_interrupt_cpu(&placement->remote);
    struct worker_cpus chosen = {.remote = strategy->interrupts_remotely && placement->prompt &&
                                           placement->cpu_count > 1 && avoided >= 0};
    if (chosen.remote || !strategy->takes_cpus) {
        CPU_SET(quietest(placement, avoided), &chosen.cpus);
        return chosen;
    }
    for (size_t cpu = 0; cpu < placement->cpu_limit; cpu++)
        if (placement->remaining[cpu])
            CPU_SET(cpu, &chosen.cpus);
    VECTOR_FOR_EACH (process, &table->processes) {
        cpu_set_t reachable;
        CPU_AND(&reachable, &(*process)->cpus, &placement->allowed);
        if (table_count(&(*process)->threads) * CPUS_PER_THREAD >= (size_t)CPU_COUNT(&reachable))
            CPU_OR(&chosen.cpus, &chosen.cpus, &reachable);
    }
    CPU_AND(&chosen.cpus, &chosen.cpus, &placement->allowed);
    if (!CPU_COUNT(&chosen.cpus) || !placement->prompt || placement->shots_unsure)
        CPU_SET(quietest(placement, -1), &chosen.cpus);
    return chosen;
}
