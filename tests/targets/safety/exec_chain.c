/*
 * exec_chain COUNT [PROGRAM...]: while its other threads compute, one that is not the leader calls
 * execve, COUNT times over. Then it becomes PROGRAM, or exits with status 42.
 */
#include "tests/targets/safety/counters.h"

static FRAME void *replace(void *arguments)
{
    char **argv = arguments, count[16];
    int left = atoi(argv[1]);
    burn(1000000);
    if (!left && !argv[2])
        _exit(42);
    snprintf(argv[1] = count, sizeof count, "%d", left - 1);
    argv += left ? 0 : 2;
    CHECK(execv(argv[0], argv) == 0);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    start_thread(compute, NULL);
    start_thread(replace, argv);
    compute(NULL);
}
