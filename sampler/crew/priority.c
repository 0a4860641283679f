#include "sampler/crew/priority.h"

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

bool priority_set(enum priority priority)
{
    return priority == PRIORITY_ORDINARY || ask_for(priority, SHORTEST_SLICE);
}

void priority_set_slice(int64_t slice_ns)
{
    ask_for(PRIORITY_SHORT_SLICE, slice_ns);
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
