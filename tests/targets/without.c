/*
 * Runs a command as on a more restricted machine.
 *
 *     without ptrace|perf|priority|waitid|waiting|detach|small-cpu-sets COMMAND...
 *
 * ptrace kills it; or perf_event_open is denied; or sched_setattr does nothing, as a slice hint
 * does before Linux 6.12; or waitid rejects its flags, as before Linux 4.7; or only the wait for a
 * stop fails, or PTRACE_DETACH, as neither ever should; or sched_getaffinity fails as it
 * does where 2,048 CPUs are possible.
 */
#include "tests/targets/seccomp.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static void forbid_small_cpu_sets(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_getaffinity, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 2048 / 8, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    set_filter((struct sock_fprog){sizeof code / sizeof *code, code});
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    if (strcmp(argv[1], "ptrace") == 0)
        forbid(SYS_ptrace, SECCOMP_RET_KILL_PROCESS);
    else if (strcmp(argv[1], "small-cpu-sets") == 0)
        forbid_small_cpu_sets();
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
