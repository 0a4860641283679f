#include "sampler/capture/calls.h"

#include "base/memory.h"
#include "sampler/proc/files.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* The kernel resumes such a call through restart_syscall, which a seccomp filter may punish. */
#define RESULT_RESUME (-516)

#define RING_WAITS 1 /* IORING_ENTER_GETEVENTS, which older headers lack */

#define FIRST(count) ((1U << (count)) - 1)
#define TRANSFER (CALL_ON_DESCRIPTOR | CALL_REPEATABLE)
#define ON_FILE                      \
    {                                \
        CALL_ON_DESCRIPTOR, FIRST(1) \
    }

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
    /* TCP goes on connecting, so a second call would time out with EALREADY, not EINPROGRESS. */
    [SYS_connect] = {CALL_ON_DESCRIPTOR, FIRST(1)},
    [SYS_read] = {TRANSFER | CALL_UNSHAKEN_ON_PIPE, FIRST(1), 2},
    [SYS_readv] = {TRANSFER | CALL_UNSHAKEN_ON_PIPE, FIRST(1)},
    [SYS_recvfrom] = {TRANSFER, FIRST(1), 2},
    [SYS_recvmsg] = {TRANSFER, FIRST(1)},
    [SYS_recvmmsg] = {TRANSFER, FIRST(1)},
    [SYS_write] = {TRANSFER | CALL_PARTIAL | CALL_COUNTED, FIRST(1), 2},
    [SYS_writev] = {TRANSFER | CALL_PARTIAL | CALL_COUNTED, FIRST(1)},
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

static uint64_t vector_size(pid_t tid, uint64_t address, uint64_t count)
{
    struct iovec pieces[UIO_MAXIOV];
    size_t wanted = (count < UIO_MAXIOV ? count : UIO_MAXIOV) * sizeof *pieces;
    size_t got = proc_read_memory(tid, address, pieces, wanted) / sizeof *pieces;
    uint64_t size = 0;
    for (size_t i = 0; i < got; i++)
        size += pieces[i].iov_len;
    return size;
}

static uint64_t message_size(pid_t tid, uint64_t address)
{
    struct msghdr message;
    if (proc_read_memory(tid, address, &message, sizeof message) != sizeof message)
        return 0;
    return vector_size(tid, (uint64_t)message.msg_iov, message.msg_iovlen);
}

/* A read may return less than it was asked for at any time, unless it was told to wait for all. */
uint64_t call_size(const struct system_call *call, pid_t tid)
{
    const struct call_nature *nature = call_nature(call->number);
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
    case SYS_writev:
        return vector_size(tid, arguments[1], arguments[2]);
    case SYS_sendmsg:
        return arguments[2] & MSG_DONTWAIT ? 0 : message_size(tid, arguments[1]);
    case SYS_sendto:
        return arguments[3] & MSG_DONTWAIT ? 0 : arguments[2];
    case SYS_recvmsg:
        return arguments[2] & MSG_WAITALL ? message_size(tid, arguments[1]) : 0;
    case SYS_recvfrom:
        return arguments[3] & MSG_WAITALL ? arguments[2] : 0;
    default:
        return nature->traits & CALL_PARTIAL ? arguments[nature->size_at] : 0;
    }
}

static bool is_endless_device(const char *descriptor)
{
    return descriptor && (!strcmp(descriptor, "/dev/zero") || !strcmp(descriptor, "/dev/random") ||
                          !strcmp(descriptor, "/dev/urandom"));
}

bool call_fell_short(const struct system_call *call, pid_t tid, const char *descriptor)
{
    const uint64_t *arguments = call->arguments;
    if (call->result <= 0)
        return false;
    uint64_t done = (uint64_t)call->result;
    switch (call->number) {
    case SYS_read:
        return is_endless_device(descriptor) && done < arguments[2];
    case SYS_recvmmsg:
        return !(arguments[3] & (MSG_DONTWAIT | MSG_WAITFORONE)) && done < arguments[2];
    case SYS_io_uring_enter: /* having submitted, it says nothing of how its wait ended */
        return arguments[2] && (arguments[3] & RING_WAITS);
    default:
        return done < call_size(call, tid);
    }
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
    return (struct repair){.flags = call->result == -EINTR ? SAMPLE_CALL_CUT : 0};
}
