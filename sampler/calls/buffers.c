#include "sampler/calls/buffers.h"

#include "base/memory.h"
#include "sampler/target/live.h"

#include <sys/socket.h>

#define MOST_BYTES UINT64_C(0x7ffff000) /* MAX_RW_COUNT: the kernel moves no more in one call */

/* Where the members are given by position, the rest are meant to be 0. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct transfer_form forms[] = {
    [SYS_getrandom] = {BUFFERS_PLAIN, false, 1},
    [SYS_getdents64] = {BUFFERS_PLAIN, false, 2},
    [SYS_read] = {BUFFERS_PLAIN, false, 2},
    [SYS_pread64] = {BUFFERS_PLAIN, false, 2},
    [SYS_recvfrom] = {BUFFERS_PLAIN, false, 2, 3},
    [SYS_readv] = {BUFFERS_VECTOR, false, 2},
    [SYS_preadv] = {BUFFERS_VECTOR, false, 2},
    [SYS_preadv2] = {BUFFERS_VECTOR, false, 2},
    [SYS_recvmsg] = {BUFFERS_MESSAGE, false, 0, 2},
    [SYS_recvmmsg] = {BUFFERS_MESSAGES, false, 2, 3},
    [SYS_write] = {BUFFERS_PLAIN, true, 2},
    [SYS_pwrite64] = {BUFFERS_PLAIN, true, 2},
    [SYS_sendto] = {BUFFERS_PLAIN, true, 2, 3},
    [SYS_writev] = {BUFFERS_VECTOR, true, 2},
    [SYS_pwritev] = {BUFFERS_VECTOR, true, 2},
    [SYS_pwritev2] = {BUFFERS_VECTOR, true, 2},
    [SYS_sendmsg] = {BUFFERS_MESSAGE, true, 0, 2},
    [SYS_sendmmsg] = {BUFFERS_MESSAGES, true, 2, 3},
    [SYS_sendfile] = {BUFFERS_KERNEL, true, 3, 0, 0, 1},
    [SYS_splice] = {BUFFERS_KERNEL, true, 4, 0, 2},
    [SYS_copy_file_range] = {BUFFERS_KERNEL, true, 4, 0, 2},
};

const struct transfer_form *transfer_form(long number)
{
    static const struct transfer_form none;
    return number >= 0 && (size_t)number < ARRAY_LENGTH(forms) ? &forms[number] : &none;
}

unsigned transfer_flags(const struct system_call *call)
{
    unsigned at = transfer_form(call->number)->flags_at;
    return at ? (unsigned)call->arguments[at] : 0;
}

struct target_vector vector_of_call(const struct system_call *call, pid_t tid)
{
    if (transfer_form(call->number)->buffers == BUFFERS_VECTOR)
        return (struct target_vector){call->arguments[1], call->arguments[2]};
    struct msghdr message = {0};
    target_read(LIVE_TARGET(tid, tid), call->arguments[1], &message, sizeof message);
    return (struct target_vector){(uintptr_t)message.msg_iov, message.msg_iovlen};
}

static size_t read_vector(struct target_vector vector, pid_t tid, struct iovec elements[UIO_MAXIOV])
{
    size_t count = vector.count < UIO_MAXIOV ? vector.count : UIO_MAXIOV;
    return target_read(LIVE_TARGET(tid, tid), vector.address, elements, count * sizeof *elements) /
           sizeof *elements;
}

uint64_t vector_size(struct target_vector vector, pid_t tid)
{
    struct iovec elements[UIO_MAXIOV];
    uint64_t size = 0;
    for (size_t i = 0, count = read_vector(vector, tid, elements); i < count; i++)
        size += elements[i].iov_len;
    return size;
}

int64_t vector_advance(struct target_vector *vector, pid_t tid, uint64_t done, struct iovec *rest)
{
    struct iovec elements[UIO_MAXIOV];
    for (size_t i = 0, count = read_vector(*vector, tid, elements); i < count; i++) {
        if (done < elements[i].iov_len) {
            *vector = (struct target_vector){vector->address + i * sizeof *elements, count - i};
            *rest = (struct iovec){(void *)((uintptr_t)elements[i].iov_base + done),
                                   elements[i].iov_len - done};
            return (int64_t)done;
        }
        done -= elements[i].iov_len;
    }
    return -1;
}

uint64_t transfer_size(const struct system_call *call, pid_t tid)
{
    const struct transfer_form *form = transfer_form(call->number);
    uint64_t size = call->arguments[form->size_at];
    if (form->buffers == BUFFERS_NONE)
        return 0;
    if (form->buffers == BUFFERS_MESSAGES)
        return form->sends && (unsigned)size > UIO_MAXIOV ? UIO_MAXIOV : (unsigned)size;
    if (form->buffers == BUFFERS_VECTOR || form->buffers == BUFFERS_MESSAGE)
        size = vector_size(vector_of_call(call, tid), tid);
    return size < MOST_BYTES ? size : MOST_BYTES;
}
