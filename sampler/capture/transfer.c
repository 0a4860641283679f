#include "sampler/capture/transfer.h"

#include "base/clock.h"
#include "sampler/capture/calls.h"
#include "sampler/capture/capture.h"

#include <limits.h>

/* A guess costs a stack, so it is not made for the messages of an ordinary server. */
#define LARGE_ENOUGH_TO_GUESS (64 << 10)
#define LONGEST_TURN (250 * MICROSECOND) /* that a transfer takes to fill the room it was given */
#define LONGEST_GUESS (20 * MILLISECOND) /* of CPU time */

static bool read_writes(const struct task *task, uint64_t *writes)
{
    char text[256];
    return proc_read(task->target->pid, task->tid, "io", text, sizeof text) &&
           parse_field(text, "syscw", 10, writes);
}

void transfer_note(const struct capture *draft, const struct proc_syscall *syscall)
{
    struct task *task = draft->task;
    struct transfer *transfer = &task->transfer;
    /* On its way it can also wait for a page, or for a lock. */
    uint64_t size = draft->state == STATE_STOPPED ? 0 : call_size(&syscall->call, task->tid);
    transfer->under_way = false;
    if (size <= PIPE_BUF)
        return;
    *transfer = (struct transfer){.syscall = *syscall, .schedstat = draft->schedstat};
    transfer->counted = (call_nature(syscall->call.number)->traits & CALL_COUNTED) &&
                        read_writes(task, &transfer->writes);
    transfer->under_way = transfer->counted || size > LARGE_ENOUGH_TO_GUESS;
}

static bool is_same_call(const struct task *task)
{
    uint64_t writes;
    return read_writes(task, &writes) && writes == task->transfer.writes;
}

static bool has_run_in_short_turns(const struct transfer *transfer,
                                   const struct proc_schedstat *now)
{
    uint64_t ran_ns = now->cpu_ns - transfer->schedstat.cpu_ns;
    uint64_t turns = now->runs - transfer->schedstat.runs;
    return now->cpu_ns && ran_ns <= LONGEST_GUESS && ran_ns <= (turns + 1) * LONGEST_TURN;
}

bool transfer_goes_on(struct capture *draft, uint8_t *scratch)
{
    struct transfer *transfer = &draft->task->transfer;
    if (!transfer->under_way)
        return false;
    if (!transfer->counted)
        return transfer->under_way = has_run_in_short_turns(transfer, &draft->schedstat);

    struct capture inside = *draft;
    inside.call = transfer->syscall.call;
    registers_set(&inside.registers, REGISTER_SP, transfer->syscall.sp);
    registers_set(&inside.registers, REGISTER_PC, transfer->syscall.pc);
    capture_fill(&inside, scratch);
    /* Asked after the copy, which it thereby vouches for. */
    transfer->under_way = is_same_call(draft->task);
    if (transfer->under_way)
        *draft = inside;
    else
        capture_discard(&inside);
    return transfer->under_way;
}
