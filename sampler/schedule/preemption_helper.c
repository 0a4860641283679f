#include "sampler/schedule/preemption_helper.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Enough to put it behind the worker, and not so much that a busy CPU would delay its exit. */
#define NICENESS 5
#define HELPER_STACK (128 << 10)

static void *helper_main(void *argument)
{
    struct preemption_helper *helper = argument;
    prctl(PR_SET_NAME, "preempt-helper");
    /* One that could preempt would move the target before the worker has seen it. */
    if (sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) ||
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS))
        return NULL;
    uint64_t expiries;
    while (!helper->exiting)
        if (read(helper->timer, &expiries, sizeof expiries) < 0 && errno != EINTR)
            break;
    return NULL;
}

void preemption_helper_init(struct preemption_helper *helper)
{
    helper->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (helper->timer < 0)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, HELPER_STACK);
    helper->exists = pthread_create(&helper->thread, &attributes, helper_main, helper) == 0;
    pthread_attr_destroy(&attributes);
    if (!helper->exists)
        close(helper->timer);
}

void preemption_helper_deinit(struct preemption_helper *helper)
{
    if (!helper->exists)
        return;
    helper->exiting = true;
    preemption_helper_precede(helper, clock_now());
    pthread_join(helper->thread, NULL);
    close(helper->timer);
}

void preemption_helper_precede(const struct preemption_helper *helper, int64_t due_ns)
{
    if (helper->exists)
        timerfd_settime(helper->timer, TFD_TIMER_ABSTIME,
                        &(struct itimerspec){.it_value = clock_timespec(due_ns - 1)}, NULL);
}
