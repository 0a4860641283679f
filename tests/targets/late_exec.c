/* The main thread computes. A line on stdin makes another call execve, and so take its place. */
#include "tests/targets/target.h"

static void *replace(void *path)
{
    await_line();
    CHECK(execl(path, path, "again", NULL) == 0);
    return NULL;
}

static FRAME void compute_anew(void)
{
    for (say_ready();;)
        burn(1000000);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        compute_anew();
    start_thread(replace, argv[0]);
    for (say_ready();;)
        burn(1000000);
}
