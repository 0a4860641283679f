#include "sampler/schedule/priority.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's sched_attr, which only the newest C libraries declare. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

static bool ask_for(enum priority priority, int64_t slice_ns)
{
    struct scheduling wanted = {.size = sizeof wanted}, got = {0};
    if (priority == PRIORITY_REALTIME) {
        wanted.policy = SCHED_FIFO;
        wanted.priority = 1;
    } else {
        wanted.nice = getpriority(PRIO_PROCESS, 0);
        wanted.runtime = (uint64_t)slice_ns;
    }
    /* Older kernels accept a slice and ignore it. */
    return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0 &&
           syscall(SYS_sched_getattr, 0, &got, sizeof got, 0) == 0 && got.policy == wanted.policy &&
           (!wanted.runtime || got.runtime == wanted.runtime);
}

static bool priority_set(enum priority priority)
{
    return priority == PRIORITY_ORDINARY || ask_for(priority, SHORTEST_SLICE);
}

void worker_priority_init(struct worker_priority *own, enum priority priority)
{
    *own = (struct worker_priority){priority_set(priority) ? priority : PRIORITY_ORDINARY,
                                    .slice_ns = SHORTEST_SLICE};
}

void worker_priority_lower(struct worker_priority *own)
{
    if (own->priority == PRIORITY_REALTIME && !own->lowered)
        priority_set(PRIORITY_SHORT_SLICE);
    own->lowered = own->priority == PRIORITY_REALTIME;
}

void worker_priority_restore(struct worker_priority *own, int64_t slice_ns)
{
    if (own->lowered)
        priority_set(PRIORITY_REALTIME);
    own->lowered = false;
    if (own->priority == PRIORITY_SHORT_SLICE && own->slice_ns != slice_ns)
        ask_for(PRIORITY_SHORT_SLICE, own->slice_ns = slice_ns);
}

static void *try_each(void *best)
{
    enum priority *priority = best;
    for (*priority = PRIORITY_REALTIME; !priority_set(*priority);)
        --*priority;
    return NULL;
}

enum priority priority_best(void)
{
    enum priority best = PRIORITY_ORDINARY;
    pthread_t thread;
    if (pthread_create(&thread, NULL, try_each, &best) == 0)
        pthread_join(thread, NULL);
    return best;
}
