/*
 * Runs a command as on a more restricted machine.
 *
 *     without ptrace|perf|priority COMMAND...
 *
 * ptrace kills it; or perf_event_open is denied; or sched_setattr does nothing, as a slice hint
 * does before Linux 6.12.
 */
#include "tests/targets/seccomp.h"

#include <errno.h>
#include <string.h>

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    if (strcmp(argv[1], "ptrace") == 0)
        forbid(SYS_ptrace, SECCOMP_RET_KILL_PROCESS);
    else if (strcmp(argv[1], "priority") == 0)
        forbid(SYS_sched_setattr, SECCOMP_RET_ERRNO);
    else
        forbid(SYS_perf_event_open, SECCOMP_RET_ERRNO | EACCES);
    CHECK(execvp(argv[2], argv + 2) == 0);
}
