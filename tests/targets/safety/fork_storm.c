/* Forks children that soon exit. Any news of one but its own exit status is a fault. */
#include "tests/targets/safety/counters.h"

#include <sys/wait.h>

#define AT_ONCE 4

static FRAME void live_as_child(int status)
{
    burn(status * 2000000L);
    _exit(status);
}

static FRAME void *breed(void *unused)
{
    for (pid_t children[AT_ONCE];; rounds++) {
        for (int i = 0; i < AT_ONCE; i++)
            if ((children[i] = fork()) == 0)
                live_as_child(i);
        for (int i = 0, status; i < AT_ONCE; i++)
            faults += waitpid(children[i], &status, WUNTRACED | WCONTINUED) != children[i] ||
                      status != W_EXITCODE(i, 0);
    }
    return unused;
}

int main(void)
{
    start_thread(breed, NULL);
    return answer_with_counts();
}
