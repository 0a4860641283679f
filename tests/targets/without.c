/*
 * Runs a command as on a more restricted machine.
 *
 *     without ptrace|perf|priority|waitid|waiting|detach COMMAND...
 *
 * ptrace kills it; or perf_event_open is denied; or sched_setattr does nothing, as a slice hint
 * does before Linux 6.12; or waitid rejects its flags, as before Linux 4.7; or only the wait for a
 * stop fails, or PTRACE_DETACH, as neither ever should.
 */
#include "tests/targets/seccomp.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    if (strcmp(argv[1], "ptrace") == 0)
        forbid(SYS_ptrace, SECCOMP_RET_KILL_PROCESS);
    else if (strcmp(argv[1], "priority") == 0)
        forbid(SYS_sched_setattr, SECCOMP_RET_ERRNO);
    else if (strcmp(argv[1], "waitid") == 0)
        forbid(SYS_waitid, SECCOMP_RET_ERRNO | EINVAL);
    else if (strcmp(argv[1], "detach") == 0)
        forbid_with(SYS_ptrace, PTRACE_DETACH, SECCOMP_RET_ERRNO | EIO);
    else if (strcmp(argv[1], "waiting") == 0)
        forbid_with(SYS_waitid, P_ALL, SECCOMP_RET_ERRNO | EINVAL);
    else
        forbid(SYS_perf_event_open, SECCOMP_RET_ERRNO | EACCES);
    CHECK(execvp(argv[2], argv + 2) == 0);
}
