/* The calls that a thread is likely to be found in, by each processor's numbers. */
#include "base/memory.h"
#include "sampler/arch/arch.h"

#include <elf.h>

#define LACKED (-1)
#define FIRST_COMMON 424

static const struct {
    short host, x86_64, aarch64;
} numbers[] = {
    {SYS_read, 0, 63},
    {SYS_write, 1, 64},
    {SYS_open, 2, LACKED},
    {SYS_close, 3, 57},
    {SYS_fstat, 5, 80},
    {SYS_poll, 7, LACKED},
    {SYS_lseek, 8, 62},
    {SYS_mmap, 9, 222},
    {SYS_mprotect, 10, 226},
    {SYS_munmap, 11, 215},
    {SYS_brk, 12, 214},
    {SYS_rt_sigaction, 13, 134},
    {SYS_rt_sigprocmask, 14, 135},
    {SYS_rt_sigreturn, 15, 139},
    {SYS_ioctl, 16, 29},
    {SYS_pread64, 17, 67},
    {SYS_pwrite64, 18, 68},
    {SYS_readv, 19, 65},
    {SYS_writev, 20, 66},
    {SYS_select, 23, LACKED},
    {SYS_sched_yield, 24, 124},
    {SYS_mremap, 25, 216},
    {SYS_msync, 26, 227},
    {SYS_madvise, 28, 233},
    {SYS_pause, 34, LACKED},
    {SYS_nanosleep, 35, 101},
    {SYS_getpid, 39, 172},
    {SYS_sendfile, 40, 71},
    {SYS_connect, 42, 203},
    {SYS_accept, 43, 202},
    {SYS_sendto, 44, 206},
    {SYS_recvfrom, 45, 207},
    {SYS_sendmsg, 46, 211},
    {SYS_recvmsg, 47, 212},
    {SYS_clone, 56, 220},
    {SYS_fork, 57, LACKED},
    {SYS_vfork, 58, LACKED},
    {SYS_execve, 59, 221},
    {SYS_exit, 60, 93},
    {SYS_wait4, 61, 260},
    {SYS_kill, 62, 129},
    {SYS_semop, 65, 193},
    {SYS_msgsnd, 69, 189},
    {SYS_msgrcv, 70, 188},
    {SYS_fcntl, 72, 25},
    {SYS_flock, 73, 32},
    {SYS_fsync, 74, 82},
    {SYS_fdatasync, 75, 83},
    {SYS_ftruncate, 77, 46},
    {SYS_creat, 85, LACKED},
    {SYS_rt_sigtimedwait, 128, 137},
    {SYS_rt_sigsuspend, 130, 133},
    {SYS_tkill, 200, 130},
    {SYS_futex, 202, 98},
    {SYS_io_getevents, 208, 4},
    {SYS_io_submit, 209, 2},
    {SYS_getdents64, 217, 61},
    {SYS_restart_syscall, 219, 128},
    {SYS_semtimedop, 220, 192},
    {SYS_clock_nanosleep, 230, 115},
    {SYS_exit_group, 231, 94},
    {SYS_epoll_wait, 232, LACKED},
    {SYS_tgkill, 234, 131},
    {SYS_mq_timedsend, 242, 182},
    {SYS_mq_timedreceive, 243, 183},
    {SYS_waitid, 247, 95},
    {SYS_openat, 257, 56},
    {SYS_newfstatat, 262, 79},
    {SYS_pselect6, 270, 72},
    {SYS_ppoll, 271, 73},
    {SYS_splice, 275, 76},
    {SYS_sync_file_range, 277, 84},
    {SYS_epoll_pwait, 281, 22},
    {SYS_fallocate, 285, 47},
    {SYS_accept4, 288, 242},
    {SYS_preadv, 295, 69},
    {SYS_pwritev, 296, 70},
    {SYS_recvmmsg, 299, 243},
    {SYS_sendmmsg, 307, 269},
    {SYS_process_vm_readv, 310, 270},
    {SYS_io_pgetevents, 333, 292},
};

long arch_host_call(long number)
{
    if (number < 0 || number >= FIRST_COMMON || arch_selected == arch_host())
        return number;
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        if (number == (arch.elf_machine == EM_AARCH64 ? numbers[i].aarch64 : numbers[i].x86_64))
            return numbers[i].host;
    return SYSCALL_UNKNOWN;
}
