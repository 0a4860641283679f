#include "sampler/target/access.h"

#include "base/mpi.h"
#include "sampler/proc/files.h"
#include "sampler/proc/identity.h"
#include "sampler/target/live.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *access_explain(const struct refusal *refusal)
{
    pid_t pid = refusal->pid;
    if (refusal->yama_scope >= 3)
        return error_create(ERROR_DENIED,
                            "cannot sample process %d: Yama forbids all tracing here "
                            "(kernel.yama.ptrace_scope is 3), and only a reboot lowers that",
                            pid);
    if (refusal->our_user == 0 && !refusal->may_trace_any)
        return error_create(ERROR_DENIED,
                            "cannot sample process %d: root lacks CAP_SYS_PTRACE here, as is usual "
                            "in a container; start the container with --cap-add=SYS_PTRACE, or "
                            "run stackshot as the process's user (uid %u)",
                            pid, refusal->its_user);
    if (!refusal->may_trace_any && refusal->our_user != refusal->its_user)
        return error_create(ERROR_DENIED,
                            "cannot sample process %d: it belongs to another user (uid %u); run "
                            "stackshot as that user, or with sudo",
                            pid, refusal->its_user);
    if (!refusal->may_trace_any && !refusal->dumpable)
        return error_create(ERROR_DENIED,
                            "cannot sample process %d: it is not dumpable, having changed its "
                            "user or asked not to be; run stackshot with sudo",
                            pid);
    if (!refusal->may_trace_any && refusal->yama_scope > 0)
        return error_create(
            ERROR_DENIED,
            "cannot sample process %d: Yama forbids it (kernel.yama.ptrace_scope "
            "is %ld); %suse sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`",
            pid, refusal->yama_scope,
            refusal->yama_scope == 1 ? "start the program with `stackshot -- COMMAND`, " : "");
    if (refusal->filtered)
        return error_create(ERROR_DENIED,
                            "cannot sample process %d: a seccomp filter forbids reading it, as in "
                            "some containers; start the container with --cap-add=SYS_PTRACE",
                            pid);
    return error_create(ERROR_DENIED,
                        "cannot sample process %d: permission denied; it may have a group or "
                        "capabilities that you lack (try sudo), or SELinux or AppArmor forbids it "
                        "(see the audit log)",
                        pid);
}

static struct error *explain_refusal(pid_t pid, pid_t tid)
{
    uint64_t user = 0, capabilities = 0, seccomp = 0;
    proc_read_status(pid, tid, "Uid", 10, &user);
    proc_read_status(getpid(), 0, "CapEff", 16, &capabilities);
    proc_read_status(getpid(), 0, "Seccomp", 10, &seccomp);
    /* The files of a process that is not dumpable belong to root. */
    AUTO_CLOSE int fd = proc_open(pid, tid, "stat");
    struct stat file;
    return access_explain(&(struct refusal){
        .pid = pid,
        .our_user = geteuid(),
        .its_user = (uid_t)user,
        .dumpable = fd >= 0 && fstat(fd, &file) == 0 && file.st_uid == user,
        .may_trace_any = capabilities >> CAP_SYS_PTRACE & 1,
        .filtered = seccomp,
        .yama_scope = proc_read_setting("/proc/sys/kernel/yama/ptrace_scope"),
    });
}

struct error *access_check(pid_t pid)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat))
        return error_create(ERROR_NO_TARGET,
                            "no such process: %d; find its pid with ps, or use --name", pid);
    if (stat.kernel_thread)
        return error_create(
            ERROR_FAILED, "process %d is a kernel thread, which has no user stack; use perf", pid);
    if (pid == getpid())
        return error_create(ERROR_NO_TARGET, "process %d is stackshot itself; check the pid", pid);
    pid_t tid = proc_live_thread(pid);
    if (!tid)
        return error_create(ERROR_NO_TARGET,
                            "process %d has exited, and only waits for its parent (%d) to notice",
                            pid, stat.parent);
    /* The permission is checked before the address is. */
    char byte;
    if (!target_read(LIVE_TARGET(tid, tid), 0, &byte, 1) && errno != EFAULT && errno != ESRCH)
        return explain_refusal(pid, tid);
    if (!identity_is_native(pid, tid))
        return error_create(ERROR_FAILED,
                            "process %d is a 32-bit program, and stackshot reads only 64-bit "
                            "ones; use gdb or eu-stack",
                            pid);
    return NULL;
}

char *access_explain_no_seize(pid_t pid, pid_t tid)
{
    uint64_t tracer = 0;
    proc_read_status(pid, tid, "TracerPid", 10, &tracer);
    struct proc_stat stat;
    if (!tracer || !proc_read_stat((pid_t)tracer, 0, &stat))
        return xasprintf("process %d refused an interrupt (ptrace is denied, or another sampler "
                         "held it), so running threads lack stacks; try --stop none",
                         pid);
    if (proc_read_stat(getpid(), (pid_t)tracer, &stat))
        return NULL;
    uint64_t leader = tracer;
    proc_read_status((pid_t)tracer, 0, "Tgid", 10, &leader);
    if (proc_read_stat((pid_t)leader, 0, &stat) && mpi_plumbing(stat.name) == PLUMBING_STACKSHOT)
        return xasprintf("another stackshot sampled process %d at the same time; where the two "
                         "met, running threads lack stacks",
                         pid);
    return xasprintf("process %d is already traced by process %d, a debugger or strace, so it was "
                     "read from outside and its running threads have no stacks; detach that, or "
                     "try --stop none",
                     pid, (int)tracer);
}

char *access_explain_no_perf(int failure)
{
    if (failure == ENOMEM || failure == EMFILE)
        return xasprintf("some running threads are counted without stacks: perf has no room for "
                         "them; raise ulimit -l and ulimit -n, or use --stop running");
    return xasprintf("running threads are counted without stacks: perf_event_open is not "
                     "permitted (kernel.perf_event_paranoid is %ld); set it to 2 or less, or use "
                     "--stop running",
                     proc_read_setting("/proc/sys/kernel/perf_event_paranoid"));
}
