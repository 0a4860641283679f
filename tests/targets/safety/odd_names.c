/* Its threads have names that could mislead a parser of /proc, or a terminal. */
#include "tests/targets/safety/counters.h"

#include <sys/prctl.h>

static pthread_barrier_t named;

static FRAME void *bear_name(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&named);
    for (;;)
        pause();
    return NULL;
}

int main(void)
{
    static char *const names[] = {") Z 1 (", "a\nTgid:\t1", "\033[2J\033]0;x\a", "\xff\xc3\"\\",
                                  ""};
    unsigned count = sizeof names / sizeof *names;
    pthread_barrier_init(&named, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        start_thread(bear_name, names[i]);
    pthread_barrier_wait(&named);
    prctl(PR_SET_NAME, "x) X 0\n)");
    start_thread(compute, NULL);
    return answer_with_counts();
}
