/*
 * A child sends a signal that is ignored, every millisecond, while the leader computes and another
 * thread waits in epoll_wait. The kernel drops such a signal unless the leader is traced.
 */
#include "tests/targets/safety/counters.h"

#include <signal.h>
#include <sys/epoll.h>

static FRAME void *await_events(void *unused)
{
    struct epoll_event event;
    for (int events = epoll_create1(0);; faults++)
        epoll_wait(events, &event, 1, -1);
    return unused;
}

static void *answer(void *unused)
{
    exit(answer_with_counts());
    return unused;
}

int main(void)
{
    /* First, since pthread_create blocks signals for a moment, and a blocked one is kept too. */
    start_thread(await_events, NULL);
    start_thread(answer, NULL);
    pid_t parent = getpid();
    if (fork() == 0) {
        while (getppid() == parent && kill(parent, SIGWINCH) == 0)
            usleep(1000);
        _exit(0);
    }
    compute(NULL);
}
