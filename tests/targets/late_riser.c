/* One thread computes while others sleep. A line on stdin moves the main thread to another wait. */
#include "tests/targets/target.h"

static void *compute(void *unused)
{
    for (;;)
        burn(1000000);
    return unused;
}

static void *sleep_on(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static FRAME void wait_elsewhere(void)
{
    say_ready();
    await_line();
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (long sleepers = atol(argv[1]); sleepers > 0; sleepers--)
        start_thread(sleep_on, NULL);
    start_thread(compute, NULL);
    say_ready();
    await_line();
    wait_elsewhere();
}
