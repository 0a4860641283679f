/* without ptrace|perf COMMAND...: ptrace kills the command, or perf_event_open is denied to it. */
#include "tests/targets/safety/seccomp.h"

#include <errno.h>
#include <string.h>

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    if (strcmp(argv[1], "ptrace") == 0)
        forbid(SYS_ptrace, SECCOMP_RET_KILL_PROCESS);
    else
        forbid(SYS_perf_event_open, SECCOMP_RET_ERRNO | EACCES);
    CHECK(execvp(argv[2], argv + 2) == 0);
}
