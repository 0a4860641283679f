/*
 * One thread queues numbered signals for another. A round ends when all of a burst has arrived,
 * which takes both threads; a signal that is lost or out of order is a fault.
 */
#include "tests/targets/safety/counters.h"

#include <sched.h>
#include <signal.h>

#define BURST 256

static atomic_uint expected;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    faults += info->si_code != SI_QUEUE || (unsigned)info->si_value.sival_int != expected;
    expected = (unsigned)info->si_value.sival_int + 1;
}

static FRAME void *receive(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* It never waits for the last of a burst, whose loss the next signal shows. */
static FRAME void *send_bursts(void *receiver)
{
    for (unsigned sent = 0;; rounds++) {
        for (int i = 0; i < BURST; i++)
            sent += !pthread_sigqueue(*(pthread_t *)receiver, SIGRTMIN,
                                      (union sigval){.sival_int = (int)sent});
        while (sent - expected > BURST / 2)
            sched_yield();
    }
    return NULL;
}

int main(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    pthread_t receiver = start_thread(receive, NULL);
    start_thread(send_bursts, &receiver);
    return answer_with_counts();
}
