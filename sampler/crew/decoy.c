#include "sampler/crew/decoy.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Enough to put it behind the lookout, and not so much that a busy CPU would delay its exit. */
#define NICENESS 5
#define DECOY_STACK (128 << 10)

static void *decoy_main(void *argument)
{
    struct decoy *decoy = argument;
    prctl(PR_SET_NAME, "decoy");
    /* One that could preempt would move the target before the lookout has seen it. */
    if (sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) ||
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS))
        return NULL;
    uint64_t expiries;
    while (!decoy->dismissed)
        if (read(decoy->timer, &expiries, sizeof expiries) < 0 && errno != EINTR)
            break;
    return NULL;
}

void decoy_init(struct decoy *decoy)
{
    decoy->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (decoy->timer < 0)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, DECOY_STACK);
    decoy->exists = pthread_create(&decoy->thread, &attributes, decoy_main, decoy) == 0;
    pthread_attr_destroy(&attributes);
    if (!decoy->exists)
        close(decoy->timer);
}

void decoy_deinit(struct decoy *decoy)
{
    if (!decoy->exists)
        return;
    decoy->dismissed = true;
    decoy_precede(decoy, clock_now());
    pthread_join(decoy->thread, NULL);
    close(decoy->timer);
}

void decoy_precede(const struct decoy *decoy, int64_t due_ns)
{
    if (decoy->exists)
        timerfd_settime(decoy->timer, TFD_TIMER_ABSTIME,
                        &(struct itimerspec){.it_value = clock_timespec(due_ns - 1)}, NULL);
}
