#include "sampler/calls/calls.h"

#include "base/memory.h"

#include <errno.h>

#define FIRST(count) ((1U << (count)) - 1)
#define TRANSFER (CALL_ON_DESCRIPTOR | CALL_REPEATABLE)
#define ON_FILE                      \
    {                                \
        CALL_ON_DESCRIPTOR, FIRST(1) \
    }

/* Where the members are given by position, the rest are meant to be 0. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct call_nature natures[] = {
    [SYS_restart_syscall] = {CALL_RESUMES},
    [SYS_futex] = {CALL_RESUMES, FIRST(3), 3, TIMEOUT_OPAQUE},
    [SYS_nanosleep] = {CALL_RESUMES, 0, 0, TIMEOUT_OPAQUE},
    [SYS_clock_nanosleep] = {CALL_RESUMES, 0, 2, TIMEOUT_OPAQUE},
    [SYS_pause] = {CALL_RESUMES},
    [SYS_rt_sigsuspend] = {CALL_RESUMES},
    [SYS_wait4] = {CALL_RESUMES, FIRST(3)},
    [SYS_waitid] = {CALL_RESUMES, FIRST(4)},
    [SYS_msgrcv] = {CALL_RESUMES, FIRST(1)},
    [SYS_clone] = {CALL_FORKS},
    [SYS_clone3] = {CALL_FORKS},
    [SYS_vfork] = {CALL_FORKS},
    [SYS_flock] = {CALL_ON_DESCRIPTOR, FIRST(2)},
    [SYS_fcntl] = {CALL_ON_DESCRIPTOR, FIRST(2)},
    [SYS_ioctl] = {CALL_ON_DESCRIPTOR, FIRST(2)},

    [SYS_poll] = {CALL_RESUMES, FIRST(3), 2, TIMEOUT_MILLISECONDS},
    [SYS_ppoll] = {CALL_RESUMES | CALL_COUNTS_DOWN, FIRST(2), 2, TIMEOUT_TIMESPEC},
    [SYS_select] = {CALL_RESUMES | CALL_COUNTS_DOWN, FIRST(4), 4, TIMEOUT_TIMEVAL},
    [SYS_pselect6] = {CALL_RESUMES | CALL_COUNTS_DOWN, FIRST(4), 4, TIMEOUT_TIMESPEC},
    [SYS_epoll_wait] = {CALL_REPEATABLE, FIRST(1), 3, TIMEOUT_MILLISECONDS},
    [SYS_epoll_pwait] = {CALL_REPEATABLE, FIRST(1), 3, TIMEOUT_MILLISECONDS},
    [SYS_epoll_pwait2] = {CALL_REPEATABLE, FIRST(1), 3, TIMEOUT_TIMESPEC},

    [SYS_rt_sigtimedwait] = {CALL_REPEATABLE, 0, 2, TIMEOUT_TIMESPEC},
    [SYS_semop] = {CALL_REPEATABLE, FIRST(1)},
    [SYS_semtimedop] = {CALL_REPEATABLE, FIRST(1), 3, TIMEOUT_TIMESPEC},
    [SYS_io_getevents] = {CALL_REPEATABLE, FIRST(2), 4, TIMEOUT_TIMESPEC},
    [SYS_io_pgetevents] = {0, FIRST(2), 4, TIMEOUT_TIMESPEC},
    [SYS_io_uring_enter] = {CALL_REPEATABLE, FIRST(4)},

    [SYS_accept] = {TRANSFER, FIRST(1)},
    [SYS_accept4] = {TRANSFER, FIRST(1)},
    /* TCP goes on connecting, so a second call would time out with EALREADY, not EINPROGRESS. */
    [SYS_connect] = {CALL_ON_DESCRIPTOR, FIRST(1)},
    [SYS_read] = {TRANSFER | CALL_RESUMES_ON_PIPE, FIRST(1)},
    [SYS_readv] = {TRANSFER | CALL_RESUMES_ON_PIPE, FIRST(1)},
    [SYS_recvfrom] = {TRANSFER, FIRST(1)},
    [SYS_recvmsg] = {TRANSFER, FIRST(1)},
    [SYS_recvmmsg] = {TRANSFER, FIRST(1)},
    [SYS_write] = {TRANSFER | CALL_COUNTED, FIRST(1)},
    [SYS_writev] = {TRANSFER | CALL_COUNTED, FIRST(1)},
    [SYS_sendto] = {TRANSFER, FIRST(1)},
    [SYS_sendmsg] = {TRANSFER, FIRST(1)},
    [SYS_sendmmsg] = {TRANSFER, FIRST(1)},
    [SYS_sendfile] = {TRANSFER, FIRST(1)},
    [SYS_splice] = {TRANSFER, FIRST(1)},

    [SYS_pread64] = ON_FILE,
    [SYS_pwrite64] = ON_FILE,
    [SYS_preadv] = ON_FILE,
    [SYS_pwritev] = ON_FILE,
    [SYS_fsync] = ON_FILE,
    [SYS_fdatasync] = ON_FILE,
    [SYS_sync_file_range] = ON_FILE,
    [SYS_fallocate] = ON_FILE,
    [SYS_ftruncate] = ON_FILE,
    [SYS_getdents64] = ON_FILE,
    [SYS_fstat] = ON_FILE,
    [SYS_lseek] = ON_FILE,
};

static const char *const names[] = {
#include "syscall_names.inc"
#ifndef __NR_poll /* for another processor's core files */
    [SYS_poll] = "poll",   [SYS_select] = "select", [SYS_epoll_wait] = "epoll_wait",
    [SYS_pause] = "pause", [SYS_open] = "open",     [SYS_creat] = "creat",
    [SYS_fork] = "fork",   [SYS_vfork] = "vfork",
#endif
};

const struct call_nature *call_nature(long number)
{
    static const struct call_nature plain;
    return number >= 0 && (size_t)number < ARRAY_LENGTH(natures) ? &natures[number] : &plain;
}

const char *call_name(long number)
{
    return number >= 0 && (size_t)number < ARRAY_LENGTH(names) ? names[number] : NULL;
}

bool call_was_interrupted(int64_t result)
{
    return result == -EINTR || (result <= RESULT_RESTART && result >= RESULT_RESUME);
}
