#include "sampler/ptrace/continuation.h"

#include "base/clock.h"
#include "base/table.h"
#include "sampler/proc/signals.h"

#include <pthread.h>
#include <stdatomic.h>

enum stage {
    STAGE_BEFORE_STEP, /* its registers are those of the step, which it has yet to enter */
    STAGE_IN_STEP,
    STAGE_DISCARDING, /* the call is over, but for the step's spurious signal */
};

struct continuation {
    struct remainder remainder;
    struct user_regs_struct raw;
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
    pid_t tid = continuation->remainder.tid;
    pthread_mutex_lock(&continued.lock);
    struct continued_call *entry =
        table_get(&continued.by_tid, &tid, sizeof tid, sizeof *entry, NULL);
    entry->serial = ++continued.serial;
    arch.decode_stop(&continuation->raw, &entry->registers, &entry->call);
    continued.count = table_count(&continued.by_tid);
    pthread_mutex_unlock(&continued.lock);
    continuation->published = true;
}

static void withdraw(struct continuation *continuation)
{
    pid_t tid = continuation->remainder.tid;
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

struct continuation *continuation_create(const struct remainder *remainder,
                                         const struct user_regs_struct *raw)
{
    struct continuation *continuation = NEW(struct continuation);
    *continuation = (struct continuation){*remainder, *raw, .began_ns = clock_now()};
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

int64_t continuation_began_ns(const struct continuation *continuation)
{
    return continuation->began_ns;
}

static void restore_registers(struct continuation *continuation)
{
    withdraw(continuation);
    remainder_deinit(&continuation->remainder);
    arch.set_result(&continuation->raw, continuation->remainder.call.result);
    ptrace_set_registers(continuation->remainder.tid, &continuation->raw);
}

static bool resume(struct continuation *continuation, enum stage stage)
{
    continuation->stage = stage;
    ptrace_resume_to_call(continuation->remainder.tid);
    return true;
}

static bool begin_step(struct continuation *continuation)
{
    struct system_call step;
    if (continuation->abandoned || !remainder_next(&continuation->remainder, &step)) {
        restore_registers(continuation);
        return false;
    }
    struct user_regs_struct raw = continuation->raw;
    struct registers registers;
    arch.decode_stop(&raw, &registers, &(struct system_call){0});
    arch.issue_call(&raw, registers.value[REGISTER_PC] - arch.call_instruction.size, &step);
    ptrace_set_registers(continuation->remainder.tid, &raw);
    return resume(continuation, STAGE_BEFORE_STEP);
}

bool continuation_begin(struct continuation *continuation)
{
    publish(continuation);
    return begin_step(continuation);
}

static struct proc_signals signals_of(const struct remainder *remainder)
{
    return proc_read_signals(remainder->file.pid, remainder->tid);
}

/* Only a signal that is being delivered can be discarded, so the thread is made to take it next. */
static bool begin_discarding(struct continuation *continuation)
{
    const struct remainder *remainder = &continuation->remainder;
    uint64_t spurious = remainder->spurious_signal ? SIGNAL_BIT(remainder->spurious_signal) : 0;
    if (!spurious || (remainder->blocked_and_pending & spurious) ||
        !(signals_of(remainder).pending & spurious))
        return false;
    continuation->blocked = ptrace_swap_mask(remainder->tid, ~spurious);
    return resume(continuation, STAGE_DISCARDING);
}

static bool end_step(struct continuation *continuation)
{
    struct remainder *remainder = &continuation->remainder;
    struct user_regs_struct raw;
    if (!ptrace_get_registers(remainder->tid, &raw))
        return false;
    struct system_call step;
    arch.decode_stop(&raw, &(struct registers){0}, &step);
    if (remainder_advance(remainder, step.result))
        return begin_step(continuation);
    restore_registers(continuation);
    return begin_discarding(continuation);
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
        return continuation->stage == STAGE_IN_STEP ? end_step(continuation)
                                                    : resume(continuation, STAGE_IN_STEP);
    /* Every step ends in a STOP_SYSCALL, so any other stop comes between two steps. */
    bool unseen_if_untraced =
        stop->kind == STOP_INTERRUPT ||
        (stop->kind == STOP_SIGNAL && (signals_of(remainder).ignored & SIGNAL_BIT(stop->signal)));
    if (unseen_if_untraced && !continuation->abandoned)
        return resume(continuation, STAGE_BEFORE_STEP);
    restore_registers(continuation);
    return false;
}
