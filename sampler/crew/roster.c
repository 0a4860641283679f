#include "sampler/crew/roster.h"

#include "sampler/capture/audit.h"

#define ROUSED_AT_ONCE 128

void roster_deinit(struct roster *roster)
{
    VECTOR_FOR_EACH (target, &roster->targets)
        target_destroy(*target);
    VECTOR_DEINIT(&roster->targets);
}

static void retire(struct task *task, struct haul *haul)
{
    task->target->departed_ns += task->booked_ns;
    struct table *tids = &task->target->tasks;
    table_remove(tids, table_find(tids, &task->tid, sizeof task->tid));
    if (task->pinned)
        watch_unpin(&task->target->watch, task->pinned);
    VECTOR_PUSH(&haul->ended_tasks, task);
}

static void wake_dormant(struct target *target)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (task, &target->dormant) {
        if ((*task)->in_shot || (*task)->gone || target->gone)
            VECTOR_PUSH(&target->active, *task);
        else
            target->dormant.items[kept++] = *task;
    }
    target->dormant.count = kept;
    target->dormant_ns = 0;
    VECTOR_FOR_EACH (task, &target->dormant)
        target->dormant_ns += (*task)->booked_ns;
    target->stirred = false;
}

void roster_settle_target(struct target *target, struct haul *haul)
{
    if (target->stirred || target->gone)
        wake_dormant(target);
    VECTOR_FOR_EACH (task, &target->newborn)
        VECTOR_PUSH(&target->active, *task);
    target->newborn.count = 0;

    size_t kept = 0;
    VECTOR_FOR_EACH (slot, &target->active) {
        struct task *task = *slot;
        if (task->cpu >= 0)
            CPU_SET(task->cpu, &target->cpus);
        if (task->gone || target->gone) {
            retire(task, haul);
        } else if (task->rests >= RESTS_UNTIL_DORMANT && !task->wants_look) {
            task->in_shot = false;
            task_rest(task);
            VECTOR_PUSH(&target->dormant, task);
            target->dormant_ns += task->booked_ns;
        } else {
            target->active.items[kept++] = task;
        }
    }
    target->active.count = kept;
}

void roster_settle(struct roster *roster, struct haul *haul)
{
    size_t kept = 0;
    roster->task_count = 0;
    VECTOR_FOR_EACH (slot, &roster->targets) {
        struct target *target = *slot;
        audit_close(target);
        roster_settle_target(target, haul);
        /* An execve can end every thread that we knew of. */
        if (!table_count(&target->tasks) && !target->gone && target_list_threads(target))
            roster_settle_target(target, haul);
        roster->task_count += table_count(&target->tasks);
        if (table_count(&target->tasks)) {
            roster->targets.items[kept++] = target;
        } else {
            roster->awaited_ended |= target->awaited;
            VECTOR_PUSH(&haul->ended_targets, target);
        }
    }
    roster->targets.count = kept;
}

void roster_rouse(struct roster *roster)
{
    size_t roused = 0;
    VECTOR_FOR_EACH (slot, &roster->targets) {
        struct target *target = *slot;
        if (!target->wants_attention || !atomic_exchange(&target->wants_attention, false))
            continue;
        VECTOR_FOR_EACH (task, &target->dormant) {
            if ((*task)->wants_look && roused++ < ROUSED_AT_ONCE)
                (*task)->in_shot = true;
        }
        if (roused > ROUSED_AT_ONCE)
            target->wants_attention = true;
        wake_dormant(target);
    }
}
