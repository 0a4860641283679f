#include "sampler/capture/look.h"

#include "base/text.h"
#include "sampler/capture/calls.h"
#include "sampler/capture/waking.h"

#include <errno.h>

#define ATTEMPTS 4
#define GLANCES_IN_A_ROW 8

static bool same_run(const struct proc_schedstat *a, const struct proc_schedstat *b)
{
    return a->runs == b->runs && a->cpu_ns == b->cpu_ns;
}

bool look_still_holds(const struct capture *capture)
{
    struct proc_schedstat now;
    return task_read_schedstat(capture->task, &now) && same_run(&now, &capture->schedstat);
}

static void account(struct task *task, const struct proc_schedstat *schedstat)
{
    if (!task->in_shot)
        task->target->woken_ns += schedstat->cpu_ns - task->schedstat.cpu_ns;
    task->in_shot = true;
    task->booked_ns = schedstat->cpu_ns;
    task->schedstat = *schedstat;
}

static enum thread_state state_of(char letter)
{
    switch (letter) {
    case 'R':
        return STATE_RUNNING;
    case 'D':
        return STATE_DISK;
    case 'T':
    case 't':
        return STATE_STOPPED;
    default:
        return STATE_SLEEPING;
    }
}

/* A filter may kill the thread for the restart_syscall that resumes a timed wait. */
static bool is_harmless_to_interrupt(const struct capture *draft)
{
    const struct call_nature *nature = call_nature(draft->call.number);
    unsigned traits = nature->traits;
    /* Beginning again costs nothing to a wait that has no deadline. */
    bool endless = (traits & CALL_REPEATABLE) && nature->timeout == TIMEOUT_MILLISECONDS &&
                   (int)draft->call.arguments[nature->timeout_at] < 0;
    bool on_pipe = draft->descriptor && text_starts_with(draft->descriptor, "pipe:");
    return draft->state == STATE_SLEEPING &&
           ((traits & CALL_UNSHAKEN) || endless || ((traits & CALL_UNSHAKEN_ON_PIPE) && on_pipe)) &&
           !task_is_filtered(draft->task);
}

/* Returns false if the thread moved while it was read, so that the copy may be torn. */
static bool copy_blocked(struct proc_syscall syscall, uint8_t *scratch, struct capture *draft)
{
    draft->call = syscall.call;
    if (draft->state == STATE_STOPPED && syscall.call.number == SYSCALL_FAULT)
        draft->call.number = SYSCALL_NONE;
    /* The kernel's own workers in a process, io_uring's for one, have no user registers. */
    if (syscall.pc) {
        registers_set(&draft->registers, REGISTER_SP, syscall.sp);
        registers_set(&draft->registers, REGISTER_PC, syscall.pc);
        capture_fill(draft, scratch);
    } else {
        draft->call.number = SYSCALL_NONE;
    }
    if (draft->state == STATE_DISK)
        capture_note_wchan(draft);
    transfer_note(draft, &syscall);
    waking_note_wait(draft);
    return look_still_holds(draft);
}

static bool read_blocked(struct task *task, uint8_t *scratch, struct capture *draft)
{
    struct proc_syscall syscall;
    if (!task_read_syscall(task, &syscall)) {
        draft->state = STATE_UNREADABLE;
        return errno != ESRCH;
    }
    return !syscall.running && copy_blocked(syscall, scratch, draft);
}

static enum sighting lost(struct task *task)
{
    task->gone = errno == ESRCH;
    task->settled = false;
    return task->gone ? SIGHTING_GONE : SIGHTING_READ;
}

/*
 * `stat` is by far the dearest file. A thread that is always on the move needs it only now and
 * then, as long as it keeps running on this CPU or is found in a call that can only be a sleep.
 */
static enum sighting glance(struct task *task, int own_cpu, uint8_t *scratch, struct capture *draft)
{
    bool steady = task->steady_looks >= GLANCES_IN_A_ROW && task->cpu == own_cpu;
    struct proc_syscall syscall;
    if (task->glances >= GLANCES_IN_A_ROW || (!steady && !task->settled) ||
        !task_read_syscall(task, &syscall))
        return SIGHTING_UNCLEAR;
    capture_begin(draft, task);
    draft->schedstat = task->schedstat;
    draft->stat.cpu = task->cpu;
    draft->state = syscall.running ? STATE_RUNNING : STATE_SLEEPING;
    if (syscall.running)
        return steady ? SIGHTING_RUNNING : SIGHTING_UNCLEAR;
    task->steady_looks = 0;
    if (call_nature(syscall.call.number)->timeout != TIMEOUT_ABSENT &&
        copy_blocked(syscall, scratch, draft))
        return SIGHTING_READ;
    capture_discard(draft);
    return SIGHTING_UNCLEAR;
}

/* Giving up on a thread that keeps moving would favour long sleeps: it is as good as running. */
static enum sighting read_task(struct task *task, uint8_t *scratch, struct capture *draft)
{
    for (int attempt = 1;; attempt++) {
        capture_begin(draft, task);
        draft->schedstat = task->schedstat;
        if (!task_read_stat(task, &draft->stat))
            return lost(task);
        bool steady =
            draft->stat.state == 'R' && draft->stat.cpu == task->cpu && !draft->stat.narrow;
        task->steady_looks = steady ? task->steady_looks + 1 : 0;
        task->cpu = draft->stat.cpu;
        draft->state = attempt > ATTEMPTS ? STATE_RUNNING : state_of(draft->stat.state);
        if (draft->state == STATE_RUNNING)
            return SIGHTING_RUNNING;
        if (read_blocked(task, scratch, draft))
            return SIGHTING_READ;
        capture_discard(draft);
        struct proc_schedstat schedstat;
        if (task_read_schedstat(task, &schedstat))
            account(task, &schedstat);
    }
}

bool look_at_stuck(struct task *task, uint8_t *scratch, struct capture *draft)
{
    if (read_task(task, scratch, draft) == SIGHTING_READ && draft->state == STATE_DISK)
        return true;
    capture_discard(draft);
    return false;
}

enum sighting look_at(struct task *task, enum stop_mode stop, int own_cpu, uint8_t *scratch,
                      struct capture *draft)
{
    struct proc_schedstat schedstat;
    if (!task_read_schedstat(task, &schedstat)) {
        int failure = errno;
        capture_begin(draft, task);
        errno = failure;
        return lost(task);
    }
    bool wants_registers = stop != STOP_NONE && task->wants_registers;
    bool still = task->settled && same_run(&schedstat, &task->schedstat);
    task->blocked_history = task->blocked_history << 1 | 1;
    /* A glance cannot tell a thread that has been stopped from one that sleeps. */
    if (still && stop != STOP_ALL && !task->wants_look && task->glances == 0) {
        task->rests++;
        task->moves = 0;
        return SIGHTING_SAME;
    }
    task->wants_look = task->wants_registers = false;
    bool busy = !still && task->moves >= GLANCES_IN_A_ROW;
    task->moves = still ? 0 : task->moves + 1;
    task->rests = 0;
    account(task, &schedstat);

    enum sighting sighting = busy && stop != STOP_ALL && !wants_registers
                                 ? glance(task, own_cpu, scratch, draft)
                                 : SIGHTING_UNCLEAR;
    task->glances = sighting == SIGHTING_UNCLEAR ? 0 : task->glances + 1;
    if (sighting == SIGHTING_UNCLEAR)
        sighting = read_task(task, scratch, draft);
    if (sighting == SIGHTING_RUNNING && still) {
        /* Woken, but still inside its wait: an interrupt could only cut that short. */
        return SIGHTING_SAME;
    }
    task->settled = sighting == SIGHTING_READ && draft->state != STATE_UNREADABLE;
    if (sighting == SIGHTING_RUNNING)
        task->blocked_history &= ~1U;
    if (sighting == SIGHTING_RUNNING && stop != STOP_NONE && transfer_goes_on(draft, scratch))
        return SIGHTING_READ;
    /* One that job control has stopped has left its call already, and stays stopped. */
    if (task->settled && wants_registers && draft->stat.state == 'T')
        return SIGHTING_BLOCKED;
    if (task->settled && (stop == STOP_ALL || wants_registers) && is_harmless_to_interrupt(draft))
        return SIGHTING_BLOCKED;
    return sighting;
}
