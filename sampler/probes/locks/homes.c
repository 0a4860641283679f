#include "sampler/probes/locks/homes.h"

#include "base/clock.h"

#define LARGEST_STACK (64 << 20) /* past this, a walk has changed stacks on its way */
/* Reading the maps of a large process holds up its mmap calls. */
#define MAPS_LIFETIME SECOND

struct stack_span {
    uint64_t low, top;
    pid_t tid;
};

void homes_deinit(struct homes *homes)
{
    VECTOR_DEINIT(&homes->stacks);
    table_deinit(&homes->stack_indexes);
    maps_deinit(&homes->maps);
}

void homes_note_stack(struct homes *homes, pid_t tid, uint64_t sp, uint64_t top)
{
    if (top <= sp || top - sp > LARGEST_STACK)
        return;
    bool added;
    size_t *index = table_get(&homes->stack_indexes, &tid, sizeof tid, sizeof *index, &added);
    if (added)
        *index = homes->stacks.count;
    struct stack_span *span = VECTOR_AT(&homes->stacks, *index);
    if (added || span->top != top || sp < span->low)
        *span = (struct stack_span){sp, top, tid};
}

void homes_forget_stack(struct homes *homes, pid_t tid)
{
    size_t *index = table_find(&homes->stack_indexes, &tid, sizeof tid);
    if (!index)
        return;
    struct stack_span last = homes->stacks.items[--homes->stacks.count];
    homes->stacks.items[*index] = last;
    *(size_t *)table_find(&homes->stack_indexes, &last.tid, sizeof last.tid) = *index;
    table_remove(&homes->stack_indexes, index);
}

bool homes_on_stack(const struct homes *homes, uint64_t address)
{
    for (size_t i = homes->stacks.count; i-- > 0;)
        if (address >= homes->stacks.items[i].low && address < homes->stacks.items[i].top)
            return true;
    return false;
}

const struct mapping *homes_find_shared(struct homes *homes, const struct target_reader *target,
                                        unsigned batch, uint64_t address)
{
    struct maps maps;
    if (homes->batch != batch &&
        (!homes->read_ns || clock_now() - homes->read_ns > MAPS_LIFETIME ||
         !maps_find(&homes->maps, address)) &&
        target_read_maps(target, MAPS_ALL, &maps)) {
        maps_deinit(&homes->maps);
        homes->maps = maps;
        homes->read_ns = clock_now();
    }
    homes->batch = batch;
    const struct mapping *mapping = maps_find(&homes->maps, address);
    return mapping && mapping->shared ? mapping : NULL;
}
