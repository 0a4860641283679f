#include "sampler/ptrace/remainder.h"

#include "base/clock.h"
#include "base/memory.h"
#include "sampler/calls/calls.h"
#include "sampler/proc/files.h"
#include "sampler/proc/signals.h"
#include "sampler/target/live.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#define MOST_FRUITLESS_STEPS 3
#define RING_WAITS 1 /* IORING_ENTER_GETEVENTS, which older headers lack */
#define IO_EVENT_SIZE 32

#define IN_SCRATCH(remainder, member) ((remainder)->scratch + offsetof(union scratch, member))

static bool fetch(const struct remainder *remainder, uint64_t address, void *bytes, size_t size)
{
    return target_read(LIVE_TARGET(remainder->tid, remainder->tid), address, bytes, size) == size;
}

static bool store(const struct remainder *remainder, uint64_t address, void *bytes, size_t size)
{
    return process_vm_writev(remainder->tid, &(struct iovec){bytes, size}, 1,
                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

static bool store_scratch(struct remainder *remainder, union scratch *scratch)
{
    if (!remainder->has_overwritten)
        remainder->has_overwritten =
            fetch(remainder, remainder->scratch, &remainder->overwritten, sizeof *scratch);
    return remainder->has_overwritten &&
           store(remainder, remainder->scratch, scratch, sizeof *scratch);
}

static uint64_t last_message(const struct remainder *remainder)
{
    return remainder->call.arguments[1] + (remainder->call.result - 1) * sizeof(struct mmsghdr);
}

/* On a stream, sendmmsg counts a message of which it has sent a part. */
static bool find_part_of_message(const struct remainder *remainder, struct iovec *rest)
{
    struct mmsghdr last;
    if (remainder->call.number != SYS_sendmmsg ||
        !fetch(remainder, last_message(remainder), &last, sizeof last))
        return false;
    struct target_vector vector = {(uintptr_t)last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen};
    return vector_advance(&vector, remainder->tid, last.msg_len, rest) >= 0;
}

static bool is_complete(const struct remainder *remainder)
{
    return (uint64_t)remainder->call.result >= remainder->wanted &&
           !find_part_of_message(remainder, &(struct iovec){0});
}

static bool has_expired(const struct remainder *remainder, uint64_t timeout)
{
    struct timespec left;
    return timeout && fetch(remainder, timeout, &left, sizeof left) && !left.tv_sec &&
           !left.tv_nsec;
}

/*
 * The kernel has overwritten the size of the room for control data, so no step can receive any.
 * Descriptors end a call in any case. Credentials would hide from a peek whether some are next.
 */
static enum remainder_kind judge_control_data(struct remainder *remainder)
{
    struct msghdr message;
    struct cmsghdr first;
    if (remainder->call.number != SYS_recvmsg || remainder->protocol != STREAM_UNIX ||
        !fetch(remainder, remainder->call.arguments[1], &message, sizeof message) ||
        !message.msg_control)
        return REMAINDER_TRANSFER;
    remainder->wait = STEP_PEEK;
    if (!message.msg_controllen)
        return REMAINDER_TRANSFER;
    return fetch(remainder, (uintptr_t)message.msg_control, &first, sizeof first) &&
                   first.cmsg_type == SCM_RIGHTS
               ? REMAINDER_NONE
               : REMAINDER_IMPOSSIBLE;
}

/* A read returns what there is, unless it was told to wait for more. */
static enum remainder_kind judge_socket_read(struct remainder *remainder)
{
    const struct system_call *call = &remainder->call;
    unsigned flags = transfer_flags(call);
    if (flags & (MSG_OOB | MSG_ERRQUEUE))
        return REMAINDER_NONE;
    struct file_options options = target_file_options(&remainder->file);
    remainder->timeout_ns = options.known ? options.receive_timeout_ns : -1;
    if (call->number == SYS_recvmmsg)
        return (flags & MSG_WAITFORONE) || has_expired(remainder, call->arguments[4])
                   ? REMAINDER_NONE
                   : REMAINDER_TRANSFER;
    if (!(flags & MSG_WAITALL) && options.least_read < remainder->wanted)
        remainder->wanted = options.least_read;
    if (is_complete(remainder) || !(remainder->protocol = target_file_protocol(&remainder->file)))
        return REMAINDER_NONE;
    if (remainder->protocol == STREAM_TCP && options.known && options.least_read <= 1)
        remainder->wait = STEP_POLL;
    return flags & MSG_PEEK ? REMAINDER_WHOLE : judge_control_data(remainder);
}

static enum remainder_kind judge_socket_write(struct remainder *remainder)
{
    struct file_options options = target_file_options(&remainder->file);
    remainder->timeout_ns = options.known ? options.send_timeout_ns : -1;
    remainder->protocol = target_file_protocol(&remainder->file);
    if (remainder->protocol == STREAM_TCP && options.known)
        remainder->wait = STEP_POLL;
    return REMAINDER_TRANSFER;
}

static enum remainder_kind judge_terminal_read(struct remainder *remainder)
{
    uint64_t least = target_file_options(&remainder->file).least_read;
    remainder->wanted = least < remainder->wanted ? least : remainder->wanted;
    return is_complete(remainder) ? REMAINDER_NONE : REMAINDER_TRANSFER;
}

static bool waits(const struct remainder *remainder)
{
    return !(transfer_flags(&remainder->call) & MSG_DONTWAIT) &&
           target_file_is_blocking(&remainder->file);
}

/* These two stop for a signal after each few pages, even if they may not block. */
static enum remainder_kind judge_terminal_write(struct remainder *remainder)
{
    remainder->timeout_ns = waits(remainder) ? 0 : -1;
    return REMAINDER_TRANSFER;
}

/* The call ends when the pipe is full, where a step would wait. */
static bool may_fill_pipe(const struct remainder *remainder)
{
    const struct system_call *call = &remainder->call;
    int input = (int)call->arguments[transfer_form(call->number)->input_at];
    return target_file_find(remainder->file.pid, remainder->tid, input).kind == FILE_ENDLESS &&
           target_file_poll(&remainder->file, POLLOUT) == POLLOUT;
}

static enum remainder_kind judge_splice(struct remainder *remainder)
{
    if (remainder->file.kind == FILE_PIPE) {
        remainder->timeout_ns = -1;
        return may_fill_pipe(remainder) ? REMAINDER_TRANSFER : REMAINDER_NONE;
    }
    if (!waits(remainder)) {
        remainder->timeout_ns = -1;
    } else if (remainder->file.kind == FILE_SOCKET) {
        struct file_options options = target_file_options(&remainder->file);
        remainder->timeout_ns = options.known ? options.send_timeout_ns : -1;
    }
    return REMAINDER_TRANSFER;
}

static enum remainder_kind judge_transfer(struct remainder *remainder)
{
    const struct transfer_form *form = transfer_form(remainder->call.number);
    remainder->wanted = transfer_size(&remainder->call, remainder->tid);
    if (is_complete(remainder))
        return REMAINDER_NONE;
    if (remainder->call.number == SYS_getrandom)
        return REMAINDER_TRANSFER;
    remainder->file = target_file_find(remainder->file.pid, remainder->tid,
                                       (int)remainder->call.arguments[form->output_at]);
    if (form->buffers == BUFFERS_KERNEL)
        return judge_splice(remainder);
    switch (remainder->file.kind) {
    case FILE_ENDLESS:
    case FILE_DIRECTORY:
        return REMAINDER_TRANSFER;
    case FILE_PIPE:
        return form->sends && waits(remainder) ? REMAINDER_TRANSFER : REMAINDER_NONE;
    case FILE_SOCKET:
        if (!waits(remainder))
            return REMAINDER_NONE;
        return form->sends ? judge_socket_write(remainder) : judge_socket_read(remainder);
    case FILE_TERMINAL:
        if (form->sends)
            return judge_terminal_write(remainder);
        return waits(remainder) ? judge_terminal_read(remainder) : REMAINDER_NONE;
    case FILE_OTHER:
        break;
    }
    return REMAINDER_NONE;
}

/* The expiry of IORING_OP_TIMEOUT ends a wait, however many completions that was for. */
static bool ring_has_timed_out(const struct remainder *remainder)
{
    char name[32], text[16384];
    snprintf(name, sizeof name, "fdinfo/%d", (int)remainder->call.arguments[0]);
    return proc_read(remainder->file.pid, remainder->tid, name, text, sizeof text) &&
           strstr(text, "res:-62,");
}

/* Having submitted, it says nothing of how its wait ended. A wait that was over returns at once. */
static enum remainder_kind judge_ring(const struct remainder *remainder)
{
    const uint64_t *arguments = remainder->call.arguments;
    unsigned least = (unsigned)arguments[2];
    bool waited = remainder->call.result == (unsigned)arguments[1] && (arguments[3] & RING_WAITS);
    return waited && least && (least == 1 || !ring_has_timed_out(remainder)) ? REMAINDER_RING_WAIT
                                                                             : REMAINDER_NONE;
}

static enum remainder_kind judge(struct remainder *remainder)
{
    struct system_call *call = &remainder->call;
    if (call->result == -EINTR) {
        call->result = RESULT_RESTART_UNLESS_HANDLED;
        return REMAINDER_WHOLE;
    }
    if (call->result <= 0)
        return REMAINDER_NONE;
    if (call->number == SYS_io_uring_enter)
        return judge_ring(remainder);
    if (call->number != SYS_io_getevents && call->number != SYS_io_pgetevents)
        return judge_transfer(remainder);
    remainder->wanted = call->arguments[1];
    return is_complete(remainder) || has_expired(remainder, call->arguments[4]) ? REMAINDER_NONE
                                                                                : REMAINDER_EVENTS;
}

enum remainder_kind remainder_init(struct remainder *remainder, pid_t pid, pid_t tid,
                                   const struct system_call *call, uint64_t sp)
{
    *remainder = (struct remainder){.tid = tid,
                                    .call = *call,
                                    .file = {pid, tid, .fd = -1},
                                    .scratch = (sp - arch.red_zone - sizeof(union scratch)) & ~15};
    remainder->kind = judge(remainder);
    if (remainder->kind == REMAINDER_TRANSFER) {
        struct proc_signals signals = proc_read_signals(pid, tid);
        remainder->blocked_and_pending = signals.blocked & signals.pending;
        if (signals.filtered && remainder->wait == STEP_POLL)
            remainder->wait = STEP_CALL;
    }
    return remainder->kind;
}

void remainder_deinit(struct remainder *remainder)
{
    if (remainder->has_overwritten)
        store(remainder, remainder->scratch, &remainder->overwritten, sizeof(union scratch));
    remainder->has_overwritten = false;
}

/*
 * A TCP call that has moved bytes leaves a reset or a timeout for the next call to report. A step
 * that waited in the call itself would swallow it.
 */
static bool make_poll(struct remainder *remainder, struct system_call *step)
{
    bool sends = transfer_form(remainder->call.number)->sends;
    union scratch scratch = {.socket = {remainder->file.fd, sends ? POLLOUT : POLLIN | POLLPRI, 0},
                             .timeout = clock_timespec(remainder->timeout_ns)};
    remainder->step = STEP_POLL;
    *step = (struct system_call){
        .number = SYS_ppoll,
        .arguments = {IN_SCRATCH(remainder, socket), 1,
                      remainder->timeout_ns ? IN_SCRATCH(remainder, timeout) : 0}};
    return store_scratch(remainder, &scratch);
}

/* Without an address or control data, which went with the first bytes. */
static bool put_vector(struct remainder *remainder, struct target_vector vector,
                       struct iovec element, struct system_call *step)
{
    if (transfer_form(step->number)->buffers == BUFFERS_VECTOR) {
        step->arguments[1] = vector.address;
        step->arguments[2] = vector.count;
    } else {
        step->arguments[1] = IN_SCRATCH(remainder, message);
    }
    union scratch scratch = {
        .element = element,
        .message.msg_hdr = {.msg_iov = (void *)vector.address, .msg_iovlen = vector.count}};
    return store_scratch(remainder, &scratch);
}

static bool put_element(struct remainder *remainder, struct iovec element, struct system_call *step)
{
    return put_vector(remainder, (struct target_vector){IN_SCRATCH(remainder, element), 1}, element,
                      step);
}

/* An element that was cut is ended by a step of its own. The program's array serves for the rest.
 */
static bool make_vector_step(struct remainder *remainder, struct system_call *step)
{
    struct target_vector vector = vector_of_call(&remainder->call, remainder->tid);
    struct iovec rest;
    int64_t begun = vector_advance(&vector, remainder->tid, remainder->call.result, &rest);
    if (begun < 0)
        return false;
    if (!begun && vector_size(vector, remainder->tid) == remainder->asked)
        return put_vector(remainder, vector, rest, step);
    rest.iov_len = remainder->asked =
        rest.iov_len < remainder->asked ? rest.iov_len : remainder->asked;
    return put_element(remainder, rest, step);
}

static bool make_messages_step(struct remainder *remainder, struct system_call *step)
{
    struct iovec rest;
    if (find_part_of_message(remainder, &rest)) {
        remainder->step = STEP_PART_OF_MESSAGE;
        remainder->asked = rest.iov_len;
        step->arguments[2] = 1;
        step->arguments[3] = (transfer_flags(step) | MSG_NOSIGNAL) & ~MSG_ZEROCOPY;
        return put_element(remainder, rest, step);
    }
    step->arguments[1] += remainder->call.result * sizeof(struct mmsghdr);
    step->arguments[2] = remainder->asked;
    return true;
}

static bool make_transfer_step(struct remainder *remainder, struct system_call *step)
{
    const struct transfer_form *form = transfer_form(step->number);
    if (remainder->file.fd >= 0 && !target_file_is_current(&remainder->file))
        return false;
    if (form->buffers == BUFFERS_KERNEL && remainder->file.kind == FILE_PIPE &&
        !may_fill_pipe(remainder))
        return false;
    if (remainder->wait == STEP_POLL && !remainder->ready && make_poll(remainder, step))
        return true;
    *step = remainder->call;
    remainder->step = STEP_CALL;
    if (remainder->wait == STEP_PEEK && !remainder->ready) {
        remainder->step = STEP_PEEK;
        step->arguments[form->flags_at] = (transfer_flags(step) | MSG_PEEK) & ~MSG_WAITALL;
    } else if (remainder->wait == STEP_PEEK) {
        remainder->asked = remainder->ready;
    }
    if (form->buffers == BUFFERS_MESSAGES)
        return make_messages_step(remainder, step);
    /* The rest is copied, since each call has a number in the notifications of MSG_ZEROCOPY. */
    if (form->flags_at && form->sends)
        step->arguments[form->flags_at] =
            (transfer_flags(step) | MSG_NOSIGNAL) & ~(MSG_FASTOPEN | MSG_ZEROCOPY);
    if (form->buffers == BUFFERS_VECTOR || form->buffers == BUFFERS_MESSAGE)
        return make_vector_step(remainder, step);
    step->arguments[form->size_at] = remainder->asked;
    if (form->buffers == BUFFERS_PLAIN)
        step->arguments[form->size_at - 1] += remainder->call.result;
    if (step->number == SYS_sendto || step->number == SYS_recvfrom)
        step->arguments[4] = step->arguments[5] = 0; /* the address */
    if (step->number == SYS_splice)
        step->arguments[5] |= SPLICE_F_NONBLOCK; /* having moved bytes, it waits for no more */
    return true;
}

bool remainder_next(struct remainder *remainder, struct system_call *step)
{
    uint64_t done = (uint64_t)remainder->call.result;
    *step = remainder->call;
    remainder->asked = remainder->wanted - done;
    if (remainder->kind == REMAINDER_TRANSFER)
        return make_transfer_step(remainder, step);
    if (remainder->kind == REMAINDER_RING_WAIT)
        step->arguments[1] = 0;
    if (remainder->kind == REMAINDER_EVENTS) {
        step->arguments[1] -= done;
        step->arguments[2] -= done;
        step->arguments[3] += done * IO_EVENT_SIZE;
    }
    return true;
}

static bool has_signal(const struct remainder *remainder)
{
    struct proc_signals signals = proc_read_signals(remainder->file.pid, remainder->tid);
    return signals.pending & ~signals.blocked;
}

/*
 * With no signal pending, another thread has taken it; or the call always fails so; or it is
 * recvmmsg, which keeps for its next call the error that cut it.
 */
static bool is_worth_repeating(struct remainder *remainder)
{
    return has_signal(remainder) || ++remainder->fruitless <= MOST_FRUITLESS_STEPS;
}

static bool advance_whole(struct remainder *remainder, int64_t result)
{
    bool again = call_was_interrupted(result) && is_worth_repeating(remainder);
    /* TCP went on connecting meanwhile, and has another word for a second call that times out. */
    if (remainder->call.number == SYS_connect && result == -EALREADY)
        result = -EINPROGRESS;
    if (call_was_interrupted(result) && remainder->call.result > 0)
        return again;
    remainder->call.result = !call_was_interrupted(result) ? result
                             : !again                      ? -EINTR
                             : result == -EINTR            ? RESULT_RESTART_UNLESS_HANDLED
                                                           : result;
    return again;
}

static bool advance_poll(struct remainder *remainder, int64_t result)
{
    struct pollfd socket;
    if (!result || !fetch(remainder, IN_SCRATCH(remainder, socket), &socket, sizeof socket))
        return false;
    /* A reset sets the error a moment before it closes the socket. */
    if ((socket.revents & (POLLERR | POLLHUP)) == POLLERR)
        socket.revents |= target_file_poll(&remainder->file, 0) & POLLHUP;
    /* A message in the error queue, as from MSG_ZEROCOPY, would end every poll at once. */
    if (result < 0 || (socket.revents & (POLLERR | POLLHUP)) == POLLERR) {
        remainder->wait = STEP_CALL;
        return true;
    }
    remainder->ready = remainder->wanted;
    /* A read goes on up to the error or the urgent byte. */
    return !(socket.revents & (POLLERR | POLLPRI | POLLNVAL)) ||
           ((socket.events & POLLIN) && target_file_has_input(&remainder->file));
}

/* Descriptors are left for the program's next call. */
static bool advance_peek(struct remainder *remainder, int64_t result)
{
    int flags;
    remainder->ready = (uint64_t)result;
    return result > 0 &&
           fetch(remainder, IN_SCRATCH(remainder, message.msg_hdr.msg_flags), &flags,
                 sizeof flags) &&
           !(flags & MSG_CTRUNC);
}

/* Returns how many bytes the step has added to the message. */
static int64_t extend_last_message(const struct remainder *remainder)
{
    uint64_t address = last_message(remainder) + offsetof(struct mmsghdr, msg_len);
    unsigned before, added;
    if (!fetch(remainder, address, &before, sizeof before) ||
        !fetch(remainder, IN_SCRATCH(remainder, message.msg_len), &added, sizeof added))
        return 0;
    return store(remainder, address, &(unsigned){before + added}, sizeof before) ? added : 0;
}

/* sendfile, splice and sendmmsg go on to the part that fails by themselves, as the step has. */
static void take_failure(struct remainder *remainder, int64_t result)
{
    const struct transfer_form *form = transfer_form(remainder->call.number);
    if (result == -EFBIG && remainder->call.number == SYS_copy_file_range)
        remainder->spurious_signal = SIGXFSZ;
    if (result == -EPIPE && form->buffers == BUFFERS_KERNEL && remainder->file.kind == FILE_PIPE)
        remainder->spurious_signal = SIGPIPE;
    if (form->buffers == BUFFERS_KERNEL ||
        (form->buffers == BUFFERS_MESSAGES && remainder->step == STEP_CALL))
        return;
    if (result == -EPIPE && remainder->file.kind == FILE_SOCKET && !form->flags_at)
        remainder->spurious_signal = SIGPIPE;
    /* The step has taken the error. The next call would raise SIGPIPE, or find an orderly end. */
    if ((result == -ECONNRESET || result == -ETIMEDOUT) && remainder->protocol == STREAM_TCP)
        remainder->call.result = result;
}

bool remainder_advance(struct remainder *remainder, int64_t result)
{
    if (remainder->kind == REMAINDER_WHOLE)
        return advance_whole(remainder, result);
    if (call_was_interrupted(result))
        return is_worth_repeating(remainder);
    if (remainder->kind == REMAINDER_RING_WAIT)
        return false;
    if (remainder->step == STEP_POLL)
        return advance_poll(remainder, result);
    if (remainder->step == STEP_PEEK)
        return advance_peek(remainder, result);
    if (result <= 0) {
        take_failure(remainder, result);
        return false;
    }
    if (remainder->step == STEP_PART_OF_MESSAGE)
        result = extend_last_message(remainder);
    else
        remainder->call.result += result;
    remainder->fruitless = 0;
    remainder->ready = 0;
    /* Where a timeout can end it, only a pending signal shows that a short step was cut. */
    bool timed = remainder->timeout_ns || remainder->kind == REMAINDER_EVENTS ||
                 remainder->call.number == SYS_recvmmsg;
    return result && !is_complete(remainder) &&
           ((uint64_t)result == remainder->asked || !timed || has_signal(remainder));
}
