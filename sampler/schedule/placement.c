#include "sampler/schedule/placement.h"

#include "sampler/schedule/starvation.h"

#define SHOTS_REMEMBERED 100
#define SHOTS_AFTER_MIGRATION 4

/* A thread that runs for less than this part of the busiest one's time is not worth a worker. */
#define NEGLIGIBLE_PART 50
/* Waking a worker costs as much as reading so many dormant threads. */
#define READS_IN_A_WAKE 16
#define FEW_CPUS 2 /* among which threads move too often to be followed */

void placement_init(struct worker_placement *placement, bool prompt)
{
    *placement = (struct worker_placement){.prompt = prompt};
    if (!cpu_mask_read(0, &placement->allowed))
        cpu_mask_add(&placement->allowed, 0);
    placement->cpu_count = cpu_mask_count(&placement->allowed);
    for (size_t cpu = 0; cpu < MOST_CPUS; cpu++)
        if (cpu_mask_has(&placement->allowed, cpu))
            placement->cpu_limit = cpu + 1;
    placement->remaining = xcalloc(placement->cpu_limit, sizeof *placement->remaining);
    placement->contested = xcalloc(placement->cpu_limit, sizeof *placement->contested);
}

void placement_deinit(struct worker_placement *placement)
{
    free(placement->remaining);
    free(placement->contested);
}

void placement_note_shot(struct worker_placement *placement, const struct shot_record *shot)
{
    for (size_t cpu = 0; cpu < placement->cpu_limit; cpu++) {
        placement->remaining[cpu] -= placement->remaining[cpu] > 0;
        placement->contested[cpu] -= placement->contested[cpu] > 0;
    }
    placement->shots_unsure -= placement->shots_unsure > 0;
    if (shot->shot.late)
        placement->shots_unsure = SHOTS_REMEMBERED;
    remote_interrupt_note_shot(&placement->remote, shot->searched);
}

static uint64_t time_since_last_shot(const struct sampled_thread *thread)
{
    return thread->read.schedstat.cpu_ns - thread->placement.cpu_ns;
}

static uint64_t busiest_time(const struct thread_table *table)
{
    uint64_t most = 0;
    VECTOR_FOR_EACH (process, &table->processes)
        VECTOR_FOR_EACH (thread, &(*process)->active)
            if ((*thread)->placement.cpu_ns && time_since_last_shot(*thread) > most)
                most = time_since_last_shot(*thread);
    return most;
}

/* If another thread is there, it renews the CPU's worker in time. */
static void note_migration(struct worker_placement *placement, struct sampled_thread *thread)
{
    int left = thread->placement.cpu - 1;
    if (left >= 0 && left != thread->read.cpu && placement->remaining[left] > SHOTS_AFTER_MIGRATION)
        placement->remaining[left] = SHOTS_AFTER_MIGRATION;
    thread->placement.cpu = thread->read.cpu + 1;
}

static void note_recent_cpus(struct worker_placement *placement, const struct thread_table *table)
{
    uint64_t negligible_ns = busiest_time(table) / NEGLIGIBLE_PART;
    VECTOR_FOR_EACH (process, &table->processes) {
        VECTOR_FOR_EACH (slot, &(*process)->active) {
            struct sampled_thread *thread = *slot;
            const struct read_state *read = &thread->read;
            bool allowed = read->cpu >= 0 && (size_t)read->cpu < placement->cpu_limit;
            if (allowed && read->ran_realtime)
                placement->contested[read->cpu] = SHOTS_REMEMBERED;
            if (allowed && !read->unchanged &&
                (!read->blocked || time_since_last_shot(thread) >= negligible_ns)) {
                note_migration(placement, thread);
                placement->remaining[read->cpu] = SHOTS_REMEMBERED;
            }
            thread->placement.cpu_ns = read->schedstat.cpu_ns;
        }
    }
}

/* Only with a worker on each of its CPUs can a process's clock spare reading its dormant threads.
 */
static void cover_if_cheaper(const struct worker_placement *placement,
                             const struct sampled_process *process, struct cpu_mask *cpus)
{
    if (cpu_mask_is_subset(&process->cpus, cpus))
        return;
    struct cpu_mask covering = process->cpus;
    cpu_mask_and(&covering, &placement->allowed);
    cpu_mask_or(&covering, cpus);
    unsigned count = cpu_mask_count(&covering), more = count - cpu_mask_count(cpus);
    if (more <= process->dormant.count / READS_IN_A_WAKE || count <= FEW_CPUS)
        *cpus = covering;
}

/* A realtime thread would keep the worker waiting, and with it any threads that it holds. */
static bool is_open(const struct worker_placement *placement, size_t cpu)
{
    return !placement->contested[cpu] && !starvation_is_recent(cpu);
}

static unsigned unsuitability(const struct worker_placement *placement, int cpu, int avoided)
{
    unsigned hindrance = starvation_is_recent(cpu)   ? 3
                         : placement->contested[cpu] ? 2
                                                     : cpu == avoided;
    return hindrance * (SHOTS_REMEMBERED + 1) + placement->remaining[cpu];
}

/* The allowed CPU that the targets have left alone for longest: not `avoided`, if possible. */
static int quietest(const struct worker_placement *placement, int avoided)
{
    int best = (int)placement->cpu_limit - 1;
    for (int cpu = 0; cpu < (int)placement->cpu_limit; cpu++)
        if (cpu_mask_has(&placement->allowed, cpu) &&
            unsuitability(placement, cpu, avoided) < unsuitability(placement, best, avoided))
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
        cpu_mask_add(&chosen.cpus, quietest(placement, avoided));
        return chosen;
    }
    for (size_t cpu = 0; cpu < placement->cpu_limit; cpu++)
        if (placement->remaining[cpu])
            cpu_mask_add(&chosen.cpus, cpu);
    VECTOR_FOR_EACH (process, &table->processes)
        cover_if_cheaper(placement, *process, &chosen.cpus);
    cpu_mask_and(&chosen.cpus, &placement->allowed);
    for (size_t cpu = 0; cpu < placement->cpu_limit; cpu++)
        if (!is_open(placement, cpu))
            cpu_mask_remove(&chosen.cpus, cpu);
    if (!cpu_mask_count(&chosen.cpus) || !placement->prompt || placement->shots_unsure)
        cpu_mask_add(&chosen.cpus, quietest(placement, -1));
    return chosen;
}
