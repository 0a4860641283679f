/* many_threads COUNT: that many threads sleep, and one computes. A pause of a second is a fault. */
#include "tests/targets/safety/counters.h"

#include <semaphore.h>

/* Not a barrier, which would wake them all at once and swamp the machine. */
static sem_t started;

static FRAME void *rest(void *unused)
{
    sem_post(&started);
    for (;;)
        pause();
    return unused;
}

static FRAME void *watch_the_clock(void *unused)
{
    for (int64_t before = now_ns(), now;; before = now, rounds++) {
        burn(10000);
        now = now_ns();
        faults += now - before > 1000000000;
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    sem_init(&started, 0, 0);
    for (int i = atoi(argv[1]); i > 0; i--)
        CHECK(pthread_create(&(pthread_t){0}, &small, rest, NULL) == 0);
    for (int i = atoi(argv[1]); i > 0; i--)
        sem_wait(&started);
    start_thread(watch_the_clock, NULL);
    return answer_with_counts();
}
