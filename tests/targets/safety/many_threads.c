/* many_threads COUNT: that many threads sleep, and one computes. */
#include "tests/targets/safety/counters.h"

static pthread_barrier_t started;

static FRAME void *rest(void *unused)
{
    pthread_barrier_wait(&started);
    for (;;)
        pause();
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_barrier_init(&started, NULL, atoi(argv[1]) + 1);
    for (int i = atoi(argv[1]); i > 0; i--)
        CHECK(pthread_create(&(pthread_t){0}, &small, rest, NULL) == 0);
    pthread_barrier_wait(&started);
    start_thread(compute, NULL);
    return answer_with_counts();
}
