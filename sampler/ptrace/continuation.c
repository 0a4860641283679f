#include "sampler/ptrace/continuation.h"

#include "base/clock.h"
#include "base/table.h"
#include "sampler/calls/calls.h"
#include "sampler/proc/signals.h"
#include "sampler/ptrace/first_argument.h"

#include <pthread.h>
#include <stdatomic.h>

enum stage {
    STAGE_BEFORE_QUERY, /* for its alternate stack: see first_argument.h */
    STAGE_IN_QUERY,
    STAGE_BEFORE_STEP, /* its registers are those of the step, which it has yet to enter */
    STAGE_IN_STEP,
    STAGE_ENTERED,
    STAGE_DISCARDING, /* the call is over, but for the step's spurious signal */
};

struct continuation {
    struct remainder remainder;
    struct stopped_thread thread;
    struct stack_query query;
    enum stage stage;
    uint64_t blocked; /* its own mask of signals, in STAGE_DISCARDING */
    int64_t began_ns;
    bool published, abandoned;
};

/* The tracer threads write it, and the workers read it. */
static struct {
    pthread_mutex_t lock;
    struct table by_tid;
    atomic_size_t count;
    uint64_t serial;
} continued = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void publish(struct continuation *continuation)
{
    pid_t tid = continuation->thread.tid;
    pthread_mutex_lock(&continued.lock);
    struct continued_call *entry =
        table_get(&continued.by_tid, &tid, sizeof tid, sizeof *entry, NULL);
    entry->serial = ++continued.serial;
    entry->registers = continuation->thread.registers;
    entry->call = continuation->thread.call;
    continued.count = table_count(&continued.by_tid);
    pthread_mutex_unlock(&continued.lock);
    continuation->published = true;
}

static void withdraw(struct continuation *continuation)
{
    pid_t tid = continuation->thread.tid;
    pthread_mutex_lock(&continued.lock);
    void *entry = continuation->published ? table_find(&continued.by_tid, &tid, sizeof tid) : NULL;
    if (entry)
        table_remove(&continued.by_tid, entry);
    continued.count = table_count(&continued.by_tid);
    pthread_mutex_unlock(&continued.lock);
    continuation->published = false;
}

bool continuation_find(pid_t tid, struct continued_call *found)
{
    if (!continued.count)
        return false;
    pthread_mutex_lock(&continued.lock);
    const struct continued_call *entry = table_find(&continued.by_tid, &tid, sizeof tid);
    if (entry)
        *found = *entry;
    pthread_mutex_unlock(&continued.lock);
    return entry;
}

struct continuation *continuation_create(const struct stopped_thread *thread,
                                         const struct remainder *remainder)
{
    struct continuation *continuation = NEW(struct continuation);
    *continuation = (struct continuation){.thread = *thread, .began_ns = clock_now()};
    if (remainder)
        continuation->remainder = *remainder;
    else
        continuation->remainder.call.result = RESULT_RESTART_UNLESS_HANDLED;
    return continuation;
}

void continuation_destroy(struct continuation *continuation)
{
    if (continuation)
        withdraw(continuation);
    free(continuation);
}

void continuation_abandon(struct continuation *continuation)
{
    continuation->abandoned = true;
}

bool continuation_has_entered(const struct continuation *continuation)
{
    return continuation->stage == STAGE_ENTERED;
}

int64_t continuation_began_ns(const struct continuation *continuation)
{
    return continuation->began_ns;
}

static void restore_registers(struct continuation *continuation, int signal)
{
    withdraw(continuation);
    remainder_deinit(&continuation->remainder);
    if (continuation->thread.position == POSITION_REWOUND)
        stopped_issue_call(&continuation->thread, &continuation->thread.call);
    else
        stopped_end_call(&continuation->thread, continuation->remainder.call.result, signal);
}

static bool resume(struct continuation *continuation, enum stage stage)
{
    continuation->stage = stage;
    ptrace_resume_to_call(continuation->thread.tid);
    return true;
}

static bool begin_step(struct continuation *continuation)
{
    struct system_call step;
    if (continuation->abandoned || !remainder_next(&continuation->remainder, &step)) {
        restore_registers(continuation, 0);
        return false;
    }
    stopped_issue_call(&continuation->thread, &step);
    return resume(continuation, STAGE_BEFORE_STEP);
}

static bool begin_repair(struct continuation *continuation)
{
    if (continuation->remainder.kind != REMAINDER_NONE)
        return begin_step(continuation);
    stopped_issue_call(&continuation->thread, &continuation->thread.call);
    return resume(continuation, STAGE_BEFORE_STEP);
}

bool continuation_begin(struct continuation *continuation)
{
    const struct stopped_thread *thread = &continuation->thread;
    publish(continuation);
    if (thread->position == POSITION_AFTER_CALL && first_argument_needs_query(thread) &&
        first_argument_begin_query(thread, &continuation->query))
        return resume(continuation, STAGE_BEFORE_QUERY);
    return begin_repair(continuation);
}

static bool leave_unrepaired(struct continuation *continuation)
{
    stopped_end_call(&continuation->thread, continuation->thread.call.result, 0);
    return false;
}

static struct proc_signals signals_of(const struct continuation *continuation)
{
    return proc_read_signals(continuation->thread.pid, continuation->thread.tid);
}

/* The kernel may have made it restart_syscall, which a filter has yet to see. */
static bool enter_own_call(struct continuation *continuation)
{
    const struct stopped_thread *thread = &continuation->thread;
    continuation->stage = STAGE_ENTERED;
    struct stop_registers raw = thread->raw;
    arch.issue_call(&raw, thread->registers.value[REGISTER_PC], &thread->call);
    ptrace_set_registers(thread->tid, &raw);
    ptrace_set_call_number(thread->tid, thread->call.number);
    return false;
}

/* Only a signal that is being delivered can be discarded, so the thread is made to take it next. */
static bool begin_discarding(struct continuation *continuation)
{
    const struct remainder *remainder = &continuation->remainder;
    uint64_t spurious = remainder->spurious_signal ? SIGNAL_BIT(remainder->spurious_signal) : 0;
    if (!spurious || (remainder->blocked_and_pending & spurious) ||
        !(signals_of(continuation).pending & spurious))
        return false;
    continuation->blocked = ptrace_swap_mask(remainder->tid, ~spurious);
    return resume(continuation, STAGE_DISCARDING);
}

static bool end_step(struct continuation *continuation)
{
    struct remainder *remainder = &continuation->remainder;
    struct stop_registers raw;
    if (!ptrace_get_registers(remainder->tid, &raw))
        return false;
    struct system_call step;
    arch.decode_stop(&raw, (struct code_at_pc){0}, &(struct registers){0}, &step);
    if (remainder_advance(remainder, step.result))
        return begin_step(continuation);
    restore_registers(continuation, 0);
    return begin_discarding(continuation);
}

static bool take_call_stop(struct continuation *continuation)
{
    switch (continuation->stage) {
    case STAGE_BEFORE_QUERY:
        return resume(continuation, STAGE_IN_QUERY);
    case STAGE_IN_QUERY:
        return first_argument_end_query(&continuation->thread, &continuation->query)
                   ? begin_repair(continuation)
                   : leave_unrepaired(continuation);
    case STAGE_BEFORE_STEP:
        return continuation->remainder.kind == REMAINDER_NONE ? enter_own_call(continuation)
                                                              : resume(continuation, STAGE_IN_STEP);
    default:
        return end_step(continuation);
    }
}

bool continuation_take_stop(struct continuation *continuation, struct stop *stop)
{
    const struct remainder *remainder = &continuation->remainder;
    if (continuation->stage == STAGE_DISCARDING) {
        if (stop->kind == STOP_INTERRUPT)
            return resume(continuation, STAGE_DISCARDING);
        ptrace_swap_mask(remainder->tid, continuation->blocked);
        stop->signal = stop->signal == remainder->spurious_signal ? 0 : stop->signal;
        return false;
    }
    if (stop->kind == STOP_SYSCALL)
        return take_call_stop(continuation);
    /* Every step ends in a STOP_SYSCALL, so any other stop comes between two steps. */
    bool unseen_if_untraced = stop->kind == STOP_INTERRUPT ||
                              (stop->kind == STOP_SIGNAL &&
                               (signals_of(continuation).ignored & SIGNAL_BIT(stop->signal)));
    if (unseen_if_untraced && !continuation->abandoned)
        return resume(continuation, continuation->stage);
    if (continuation->stage == STAGE_BEFORE_QUERY)
        return leave_unrepaired(continuation);
    restore_registers(continuation, stop->signal);
    return false;
}
