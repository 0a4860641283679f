#include "aggregate/analysis/unnumbered.h"

/* One process alone may be a job of one rank, or have threads for ranks. */
void unnumbered_warn(struct known_process *const *processes, size_t count, bool dumped,
                     struct warnings *warnings)
{
    const struct known_process *lost = NULL;
    size_t ranks = 0, unnumbered = 0, lost_count = 0;
    for (size_t i = 0; i < count; i++)
        ranks += processes[i]->rank != NO_RANK;
    for (size_t i = 0; i < count; i++) {
        const struct known_process *process = processes[i];
        bool in_job = process->rank == NO_RANK && process->communicates;
        unnumbered += in_job;
        if (process->rank_lost && (in_job || ranks)) {
            lost = process;
            lost_count++;
        }
    }
    if (lost)
        warnings_add(warnings,
                     "the rank of %s (%d)%s was lost: it has overwritten its environment, as "
                     "setproctitle does, and no copy was found. Start it under stackshot, or with "
                     "SPT_NOENV=1",
                     lost->name, lost->pid, lost_count > 1 ? " and of others" : "");
    else if (unnumbered && unnumbered + ranks > 1 && !dumped)
        warnings_add(warnings,
                     "%zu of the processes wait for other ranks but have no rank's number, so they "
                     "are not compared. Set RANK and WORLD_SIZE in each, as torchrun does",
                     unnumbered);
}
