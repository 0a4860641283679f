/*
 * Enters epoll_pwait2 all the time. With an argument, a timer's signal is let in during the call
 * alone, so that EINTR is right exactly when the handler has run.
 */
#include "tests/targets/safety/counters.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

static volatile sig_atomic_t handled;

static void on_alarm(int signal)
{
    handled = signal > 0;
}

static FRAME void *serve(void *unused)
{
    prctl(PR_SET_TIMERSLACK, 1);
    int events = epoll_create1(0);
    sigset_t none;
    sigemptyset(&none);
    for (struct epoll_event event;; rounds++) {
        handled = 0;
        int result = epoll_pwait2(events, &event, 1, &(struct timespec){.tv_nsec = 5000}, &none);
        faults += handled != (result < 0 && errno == EINTR);
    }
    return unused;
}

int main(int argc, char **argv)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGALRM, on_alarm);
    if (argc > 1)
        ualarm(atoi(argv[1]), atoi(argv[1]));
    start_thread(serve, NULL);
    return answer_with_counts();
}
