#include "sampler/ptrace/first_argument.h"

#include "base/digest.h"
#include "sampler/calls/calls.h"
#include "sampler/proc/files.h"
#include "sampler/proc/signals.h"
#include "sampler/target/live.h"

#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>

enum {
    REMEMBERED_CALLS = 4096,
    SMALLEST_SIGNAL_FRAME = 4704,
    LARGE_SIGNAL_FRAME = 16 << 10, /* with the longest SVE vectors */
};

/* Those of faults, which come in no call, and glibc's own two, which are rare. */
#define UNLIKELY_IN_CALLS                                                                 \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(32) | SIGNAL_BIT(33))

/* Digests of calls that were made for sure. A later one may take the place of any. */
static _Atomic uint64_t known_calls[REMEMBERED_CALLS];

static uint64_t digest_of(pid_t tid, uint64_t pc, uint64_t sp, uint64_t argument)
{
    return digest_word(digest_word(digest_word(digest_word(DIGEST_START, pc), sp), (uint64_t)tid),
                       argument);
}

static uint64_t digest_of_stop(const struct stopped_thread *thread)
{
    const uint64_t *value = thread->registers.value;
    return digest_of(thread->tid, value[REGISTER_PC], value[REGISTER_SP],
                     thread->call.arguments[0]);
}

static void remember(uint64_t digest)
{
    known_calls[digest % REMEMBERED_CALLS] = digest;
}

static bool is_known(const struct stopped_thread *thread)
{
    uint64_t digest = digest_of_stop(thread);
    return known_calls[digest % REMEMBERED_CALLS] == digest;
}

void first_argument_note(pid_t tid, const struct proc_syscall *blocked)
{
    if (arch.restarts_before_stop)
        remember(digest_of(tid, blocked->pc, blocked->sp, blocked->call.arguments[0]));
}

/* It may be a stale one, of an earlier signal that found every register the same. */
static bool has_signal_frame(const struct stopped_thread *thread, uint64_t top)
{
    const struct target_reader *target = LIVE_TARGET(thread->tid, thread->tid);
    const uint64_t *value = thread->registers.value;
    uint64_t record[2];
    top &= ~UINT64_C(15);
    if (!target_read_exactly(target, top - sizeof record, record, sizeof record) ||
        record[0] != value[REGISTER_FP] || record[1] != value[arch.return_column])
        return false;
    uint8_t frame[LARGE_SIGNAL_FRAME];
    size_t size = sizeof frame;
    if (!target_read_exactly(target, top - size, frame, size))
        size = target_read(target, top - SMALLEST_SIGNAL_FRAME, frame, SMALLEST_SIGNAL_FRAME);
    return memmem(frame, size, value, arch.register_count * sizeof *value);
}

static bool is_epoll_descriptor(const struct stopped_thread *thread)
{
    char name[32], link[32];
    snprintf(name, sizeof name, "fd/%" PRIu64, thread->call.arguments[0]);
    return proc_read_link(thread->pid, thread->tid, name, link, sizeof link) &&
           strcmp(link, "anon_inode:[eventpoll]") == 0;
}

bool first_argument_recover(struct stopped_thread *thread)
{
    char text[256];
    struct proc_syscall syscall;
    long number = thread->call.number;
    ptrace_set_call_number(thread->tid, number);
    bool shown = proc_read(thread->pid, thread->tid, "syscall", text, sizeof text);
    ptrace_set_call_number(thread->tid, SYSCALL_NONE);
    if (!shown || !parse_syscall(text, &syscall) || syscall.call.number != number)
        return false;
    uint64_t argument = thread->call.arguments[0] = syscall.call.arguments[0];
    if (is_known(thread))
        return true;
    if (number == SYS_epoll_pwait || number == SYS_epoll_pwait2) {
        if (is_epoll_descriptor(thread))
            remember(digest_of_stop(thread));
        return is_known(thread);
    }
    return (argument <= INT_MAX || !(call_nature(number)->traits & CALL_ON_DESCRIPTOR)) &&
           !has_signal_frame(thread, thread->registers.value[REGISTER_SP]);
}

/* A seccomp filter may kill for sigaltstack. */
bool first_argument_needs_query(const struct stopped_thread *thread)
{
    if (!arch.restarts_before_stop || is_known(thread))
        return false;
    struct proc_signals signals = proc_read_signals(thread->pid, thread->tid);
    bool may_have_been_handling = signals.caught & ~UNLIKELY_IN_CALLS;
    if (!may_have_been_handling)
        remember(digest_of_stop(thread));
    return may_have_been_handling && !signals.filtered;
}

bool first_argument_begin_query(const struct stopped_thread *thread, struct stack_query *query)
{
    query->address = thread->registers.value[REGISTER_SP] - sizeof query->overwritten;
    if (!target_read_exactly(LIVE_TARGET(thread->tid, thread->tid), query->address,
                             &query->overwritten, sizeof query->overwritten))
        return false;
    stopped_issue_call(thread,
                       &(struct system_call){SYS_sigaltstack, .arguments = {0, query->address}});
    return true;
}

bool first_argument_end_query(const struct stopped_thread *thread, struct stack_query *query)
{
    stack_t stack = {0};
    target_read(LIVE_TARGET(thread->tid, thread->tid), query->address, &stack, sizeof stack);
    process_vm_writev(thread->tid, &(struct iovec){&query->overwritten, sizeof stack}, 1,
                      &(struct iovec){(void *)query->address, sizeof stack}, 1, 0);
    if (stack.ss_size && has_signal_frame(thread, (uintptr_t)stack.ss_sp + stack.ss_size))
        return false;
    remember(digest_of_stop(thread));
    return true;
}
