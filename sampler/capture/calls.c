#include "sampler/capture/calls.h"

#include "base/memory.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* The kernel resumes such a call through restart_syscall, which a seccomp filter may punish. */
#define RESULT_RESUME (-516)

#define FIRST(count) ((1U << (count)) - 1)
#define TRANSFER (CALL_ON_DESCRIPTOR | CALL_REPEATABLE)
#define ON_FILE                      \
    {                                \
        CALL_ON_DESCRIPTOR, FIRST(1) \
    }

#ifndef SYS_io_pgetevents
#define SYS_io_pgetevents 333
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

/* Where the members are given by position, the rest are meant to be 0. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct call_nature natures[] = {
    [SYS_restart_syscall] = {CALL_UNSHAKEN},
    [SYS_futex] = {CALL_UNSHAKEN, FIRST(3), 0, 3, TIMEOUT_OPAQUE},
    [SYS_nanosleep] = {CALL_UNSHAKEN, 0, 0, 0, TIMEOUT_OPAQUE},
    [SYS_clock_nanosleep] = {CALL_UNSHAKEN, 0, 0, 2, TIMEOUT_OPAQUE},
    [SYS_pause] = {CALL_UNSHAKEN},
    [SYS_rt_sigsuspend] = {CALL_UNSHAKEN},
    [SYS_wait4] = {CALL_UNSHAKEN, FIRST(3)},
    [SYS_waitid] = {CALL_UNSHAKEN, FIRST(4)},
    [SYS_msgrcv] = {CALL_UNSHAKEN, FIRST(1)},
    [SYS_flock] = {CALL_ON_DESCRIPTOR, FIRST(2)},
    [SYS_fcntl] = {CALL_ON_DESCRIPTOR, FIRST(2)},
    [SYS_ioctl] = {CALL_ON_DESCRIPTOR, FIRST(2)},

    [SYS_poll] = {CALL_UNSHAKEN, FIRST(3), 0, 2, TIMEOUT_MILLISECONDS},
    [SYS_ppoll] = {CALL_UNSHAKEN | CALL_COUNTS_DOWN, FIRST(2), 0, 2, TIMEOUT_TIMESPEC},
    [SYS_select] = {CALL_UNSHAKEN | CALL_COUNTS_DOWN, FIRST(4), 0, 4, TIMEOUT_TIMEVAL},
    [SYS_pselect6] = {CALL_UNSHAKEN | CALL_COUNTS_DOWN, FIRST(4), 0, 4, TIMEOUT_TIMESPEC},
    [SYS_epoll_wait] = {CALL_REPEATABLE, FIRST(1), 0, 3, TIMEOUT_MILLISECONDS},
    [SYS_epoll_pwait] = {CALL_REPEATABLE, FIRST(1), 0, 3, TIMEOUT_MILLISECONDS},
    [SYS_epoll_pwait2] = {CALL_REPEATABLE, FIRST(1), 0, 3, TIMEOUT_TIMESPEC},

    [SYS_rt_sigtimedwait] = {CALL_REPEATABLE, 0, 0, 2, TIMEOUT_TIMESPEC},
    [SYS_semop] = {CALL_REPEATABLE, FIRST(1)},
    [SYS_semtimedop] = {CALL_REPEATABLE, FIRST(1), 0, 3, TIMEOUT_TIMESPEC},
    [SYS_io_getevents] = {CALL_REPEATABLE, FIRST(2), 0, 4, TIMEOUT_TIMESPEC},
    [SYS_io_pgetevents] = {0, FIRST(2), 0, 4, TIMEOUT_TIMESPEC},
    [SYS_io_uring_enter] = {CALL_REPEATABLE, FIRST(4)},

    [SYS_accept] = {TRANSFER, FIRST(1)},
    [SYS_accept4] = {TRANSFER, FIRST(1)},
    [SYS_connect] = {TRANSFER, FIRST(1)},
    [SYS_read] = {TRANSFER | CALL_UNSHAKEN_ON_PIPE, FIRST(1), 2},
    [SYS_readv] = {TRANSFER | CALL_UNSHAKEN_ON_PIPE, FIRST(1)},
    [SYS_recvfrom] = {TRANSFER, FIRST(1), 2},
    [SYS_recvmsg] = {TRANSFER, FIRST(1)},
    [SYS_recvmmsg] = {TRANSFER, FIRST(1)},
    [SYS_write] = {TRANSFER | CALL_PARTIAL, FIRST(1), 2},
    [SYS_writev] = {TRANSFER | CALL_PARTIAL, FIRST(1)},
    [SYS_sendto] = {TRANSFER | CALL_PARTIAL, FIRST(1), 2},
    [SYS_sendmsg] = {TRANSFER | CALL_PARTIAL, FIRST(1)},
    [SYS_sendmmsg] = {TRANSFER, FIRST(1)},
    [SYS_sendfile] = {TRANSFER | CALL_PARTIAL, FIRST(1), 3},
    [SYS_splice] = {TRANSFER | CALL_PARTIAL, FIRST(1), 4},
    [SYS_getrandom] = {CALL_PARTIAL, 0, 1},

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

/* A read may return less than it was asked for at any time, unless it was told to wait for all. */
static bool came_back_short(const struct system_call *call, const struct call_nature *nature)
{
    bool waits_for_all = call->number == SYS_recvfrom && (call->arguments[3] & MSG_WAITALL);
    return ((nature->traits & CALL_PARTIAL) || waits_for_all) && nature->size_at &&
           call->result > 0 && (uint64_t)call->result < call->arguments[nature->size_at];
}

struct repair call_repair(const struct system_call *call)
{
    const struct call_nature *nature = call_nature(call->number);
    if (call->number < 0 || call->number == SYS_rt_sigreturn || call->number == SYS_restart_syscall)
        return (struct repair){0};
    if (call->result == -EINTR && (nature->traits & CALL_REPEATABLE))
        return (struct repair){.restart = true, .flags = SAMPLE_CALL_RESTARTED};
    if (call->result == RESULT_RESUME) {
        bool instant = nature->timeout == TIMEOUT_MILLISECONDS &&
                       (int)call->arguments[nature->timeout_at] == 0;
        return (struct repair){.restart = instant, .restart_if_filtered = true};
    }
    bool cut = call->result == -EINTR || came_back_short(call, nature);
    return (struct repair){.flags = cut ? SAMPLE_CALL_CUT : 0};
}
