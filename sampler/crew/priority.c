#include "sampler/crew/priority.h"

#include "base/clock.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * It must be shorter than the default of 700 us or more, to preempt. And it must last for a shot:
 * a lookout that loses its CPU midway gets it back when the target wakes someone or sleeps.
 */
#define SLICE (300 * MICROSECOND)

/* The kernel's sched_attr, which only the newest C libraries declare. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

bool priority_set(enum priority priority)
{
    if (priority == PRIORITY_ORDINARY)
        return true;
    struct scheduling wanted = {.size = sizeof wanted}, got = {0};
    if (priority == PRIORITY_REALTIME) {
        wanted.policy = SCHED_FIFO;
        wanted.priority = 1;
    } else {
        wanted.nice = getpriority(PRIO_PROCESS, 0);
        wanted.runtime = SLICE;
    }
    /* Older kernels accept a slice and ignore it. */
    return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0 &&
           syscall(SYS_sched_getattr, 0, &got, sizeof got, 0) == 0 && got.policy == wanted.policy &&
           (!wanted.runtime || got.runtime == wanted.runtime);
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
