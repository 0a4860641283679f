/*
 * A thread calls vfork over and over. A child that finds its parent seized keeps it waiting until
 * the tracer has given up. With an argument, the first child keeps it waiting for ever.
 */
#include "tests/targets/safety/counters.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static int parent_status;

static int linger(void *for_ever)
{
    for (char text[4096] = "";; usleep(1000)) {
        CHECK(pread(parent_status, text, sizeof text - 1, 0) > 0);
        if (!for_ever && strstr(text, "TracerPid:\t0\n"))
            return 0;
    }
}

static FRAME void *spawn(void *for_ever)
{
    static _Alignas(16) char stack[65536];
    parent_status = open("/proc/thread-self/status", O_RDONLY);
    for (;; rounds++) {
        int status;
        pid_t child =
            clone(linger, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, for_ever);
        faults += waitpid(child, &status, 0) != child || status;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    start_thread(spawn, argc > 1 ? argv[1] : NULL);
    return answer_with_counts();
}
