/*
 * The least that a sampler can do to a running thread, which is the floor for cost.py.
 *
 *     bare_stop TID CPU SHOTS wake|stop
 *
 * It wakes on CPU 50 times a second. With `stop` it also stops the thread, and copies from it.
 */
#include "tests/targets/target.h"

#include <elf.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

static void copy_stack(pid_t tid, uint64_t sp)
{
    static char bytes[2048];
    process_vm_readv(tid, &(struct iovec){bytes, sizeof bytes}, 1,
                     &(struct iovec){(void *)sp, sizeof bytes}, 1, 0);
}

static void stop(pid_t tid, int from_afar)
{
    static struct user_regs_struct registers;
    if (from_afar)
        copy_stack(tid, registers.rsp); /* warms the caches at no cost to the thread */
    CHECK(ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0);
    CHECK(ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0);
    while (waitpid(tid, NULL, __WALL | (from_afar ? WNOHANG : 0)) == 0)
        continue;
    ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers});
    copy_stack(tid, registers.rsp);
    CHECK(ptrace(PTRACE_DETACH, tid, NULL, NULL) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    pid_t tid = atoi(argv[1]);
    int cpu = atoi(argv[2]);
    cpu_set_t own, its;
    CPU_ZERO(&own);
    CPU_SET(cpu, &own);
    CHECK(sched_setaffinity(0, sizeof own, &own) == 0);
    CHECK(sched_getaffinity(tid, sizeof its, &its) == 0 && CPU_COUNT(&its) == 1);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}); /* where it may */
    for (int shots = atoi(argv[3]); shots > 0; shots--) {
        usleep(20000);
        if (strcmp(argv[4], "stop") == 0)
            stop(tid, !CPU_ISSET(cpu, &its));
    }
}
