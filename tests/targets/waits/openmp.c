/* Thread 1, "second", waits in one way after another. Thread 0 names each, and awaits a line. */
#include "tests/targets/target.h"

#include <omp.h>
#include <stdatomic.h>

static atomic_int stage;

static void hold(const char *name)
{
    stage++;
    printf("ready %s\n", name);
    fflush(stdout);
    await_line();
}

static void await_stage(int wanted)
{
    while (stage < wanted)
        usleep(1000);
}

static FRAME void enter_critical(int first)
{
    if (!first)
        await_stage(1);
#pragma omp critical
    if (first)
        hold("critical");
    NO_TAIL_CALL();
}

static FRAME void take_lock(int first, omp_lock_t *lock)
{
    if (!first)
        await_stage(2);
    omp_set_lock(lock);
    if (first)
        hold("lock");
    omp_unset_lock(lock);
    NO_TAIL_CALL();
}

int main(void)
{
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
        int first = omp_get_thread_num() == 0;
        if (!first)
            pthread_setname_np(pthread_self(), "second");
        enter_critical(first);
        take_lock(first, &lock);
        if (first)
            hold("barrier");
#pragma omp barrier
        if (first)
            hold("end-of-region");
    }
    hold("spare");
    return 0;
}
