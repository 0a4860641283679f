/* The main thread exits at the first line, and the others go on. */
#include "tests/targets/safety/counters.h"

static void *answer(void *unused)
{
    exit(answer_with_counts());
    return unused;
}

int main(void)
{
    start_thread(compute, NULL);
    say_ready();
    await_line();
    start_thread(answer, NULL);
    pthread_exit(NULL);
}
