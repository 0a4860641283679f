#include "aggregate/analysis/thread_ranks.h"

#include "base/digest.h"

#define MOST_RANKS 2048 /* in one process */

struct team {
    VECTOR(struct known_process *) members; /* in the order of their start */
};

void thread_ranks_deinit(struct thread_ranks *ranks)
{
    TABLE_FOR_EACH (struct team, team, &ranks->by_process)
        VECTOR_DEINIT(&team->members);
    table_deinit(&ranks->by_process);
    table_deinit(&ranks->by_thread);
}

/* Ids rise from the process's own, and then wrap round. */
static uint32_t age_order(const struct known_process *process, int32_t tid)
{
    return (uint32_t)tid - (uint32_t)process->pid;
}

struct known_process *thread_ranks_get(struct thread_ranks *ranks,
                                       const struct known_process *process, int32_t tid)
{
    uintptr_t key[] = {(uintptr_t)process, (uint32_t)tid};
    struct known_process *rank = table_find(&ranks->by_thread, key, sizeof key);
    struct team *team = table_get(&ranks->by_process, key, sizeof *key, sizeof *team, NULL);
    if (rank || team->members.count == MOST_RANKS)
        return rank;
    rank = table_get(&ranks->by_thread, key, sizeof key, sizeof *rank, NULL);
    *rank = (struct known_process){
        .thread = true,
        .pid = tid,
        .launch = (uint32_t)digest_bytes(DIGEST_START, key, sizeof *key) | 1,
        .mpi = true,
        .host = process->host,
        .name = process->name,
        .job = process->job,
    };
    VECTOR_PUSH(&team->members, rank);
    struct known_process **members = team->members.items;
    size_t count = team->members.count, at = count - 1;
    for (; at && age_order(process, members[at - 1]->pid) > age_order(process, tid); at--)
        members[at] = members[at - 1];
    members[at] = rank;
    for (size_t i = 0; i < count; i++) {
        members[i]->rank = count > 1 ? (int32_t)i : NO_RANK;
        members[i]->ranks = (int32_t)count;
    }
    return rank;
}
