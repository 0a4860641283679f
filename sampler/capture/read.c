#include "sampler/capture/read.h"

#include "base/clock.h"
#include "sampler/calls/calls.h"
#include "sampler/capture/copy.h"
#include "sampler/capture/thread.h"
#include "sampler/ptrace/continuation.h"
#include "sampler/ptrace/first_argument.h"

#include <errno.h>
#include <string.h>

#define ATTEMPTS 4

void read_request(struct read_state *state, bool with_registers)
{
    state->wanted = true;
    state->registers_wanted |= with_registers;
}

bool read_take_registers_request(struct read_state *state)
{
    bool wanted = state->registers_wanted;
    state->registers_wanted = false;
    return wanted;
}

void read_distrust_last(struct read_state *state)
{
    state->blocked = false;
}

void read_note_exit(struct read_state *state)
{
    state->gone = true;
}

void read_note_dormant(struct read_state *state)
{
    state->sampled = false;
}

static bool same_run(const struct proc_schedstat *a, const struct proc_schedstat *b)
{
    return a->runs == b->runs && a->cpu_ns == b->cpu_ns;
}

bool read_still_holds(struct sampled_thread *thread, const struct raw_sample *raw)
{
    struct proc_schedstat now;
    return thread_read_schedstat(&thread->files, &now) && same_run(&now, &raw->schedstat);
}

void read_wchan(struct raw_sample *raw)
{
    proc_read(raw->pid, raw->tid, "wchan", raw->wchan, sizeof raw->wchan);
    if (strcmp(raw->wchan, "0") == 0)
        raw->wchan[0] = '\0';
}

static void begin_draft(const struct sampled_thread *thread, struct raw_sample *draft)
{
    *draft = (struct raw_sample){.process = thread->process->id,
                                 .pid = thread->process->pid,
                                 .tid = thread->tid,
                                 .time_ns = clock_now(),
                                 .listed_state = STATE_UNREADABLE,
                                 .stat.cpu = thread->read.cpu,
                                 .schedstat = thread->read.schedstat,
                                 .call.number = SYSCALL_NONE};
}

static void take_schedstat(struct sampled_thread *thread, const struct proc_schedstat *schedstat)
{
    clock_check_note_read(thread, schedstat->cpu_ns);
    thread->read.schedstat = *schedstat;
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

/* Returns false if the thread moved while it was read, so that the copy may be torn. */
static bool copy_blocked(struct sampled_thread *thread, const struct proc_syscall *syscall,
                         struct raw_sample *draft)
{
    /* The kernel's own workers in a process, io_uring's for one, have no user registers. */
    if (syscall->pc) {
        draft->call = syscall->call;
        if (draft->listed_state == STATE_STOPPED && syscall->call.number == SYSCALL_FAULT)
            draft->call.number = SYSCALL_NONE;
        registers_set(&draft->registers, REGISTER_SP, syscall->sp);
        registers_set(&draft->registers, REGISTER_PC, syscall->pc);
        copy_thread(thread, draft);
    }
    if (draft->listed_state == STATE_DISK)
        read_wchan(draft);
    blocked_write_note(&thread->blocked_write, draft, syscall);
    first_argument_note(thread->tid, syscall);
    wakeup_note_wait(&thread->wakeup, draft);
    return read_still_holds(thread, draft);
}

/* From errno. */
static enum read_result failed(struct sampled_thread *thread, struct raw_sample *draft)
{
    draft->listed_state = STATE_UNREADABLE;
    thread->read.gone = errno == ESRCH;
    return thread->read.gone ? READ_GONE : READ_COMPLETE;
}

static bool read_stat(struct sampled_thread *thread, struct raw_sample *draft)
{
    begin_draft(thread, draft);
    if (!thread_read_stat(&thread->files, &draft->stat))
        return false;
    thread->read.cpu = draft->stat.cpu;
    draft->listed_state = state_of(draft->stat.state);
    thread->read.ran_realtime = draft->stat.realtime && draft->listed_state == STATE_RUNNING;
    return true;
}

/* Giving up on a thread that keeps moving would favour long sleeps: it is as good as running. */
static enum read_result read_fully(struct sampled_thread *thread, struct raw_sample *draft)
{
    for (int attempt = 1;; attempt++) {
        if (!read_stat(thread, draft))
            return failed(thread, draft);
        if (attempt > ATTEMPTS)
            draft->listed_state = STATE_RUNNING;
        if (draft->listed_state == STATE_RUNNING) {
            draft->unstarted = !draft->schedstat.runs && kernel_keeps_schedstat();
            return draft->stat.kernel_worker || draft->stat.exiting || draft->unstarted
                       ? READ_COMPLETE
                       : READ_RUNNING;
        }
        struct proc_syscall syscall;
        if (!thread_read_syscall(&thread->files, &syscall))
            return failed(thread, draft);
        if (!syscall.running && copy_blocked(thread, &syscall, draft))
            return draft->stat.kernel_worker ? READ_COMPLETE : READ_BLOCKED;
        struct proc_schedstat schedstat;
        if (thread_read_schedstat(&thread->files, &schedstat))
            take_schedstat(thread, &schedstat);
    }
}

/* While a repair goes on, the thread's stack cannot change, and procfs would show only a step. */
static bool read_continued(struct sampled_thread *thread, struct raw_sample *draft)
{
    struct continued_call continued, later;
    if (!continuation_find(thread->tid, &continued) || !read_stat(thread, draft))
        return false;
    if (draft->listed_state == STATE_STOPPED)
        draft->listed_state = STATE_RUNNING; /* between two steps */
    draft->registers = continued.registers;
    draft->call = continued.call;
    copy_thread(thread, draft);
    return continuation_find(thread->tid, &later) && later.serial == continued.serial;
}

bool read_stuck_thread(struct sampled_thread *thread, struct raw_sample *draft)
{
    return read_fully(thread, draft) == READ_BLOCKED && draft->listed_state == STATE_DISK;
}

enum read_result read_thread(struct sampled_thread *thread, struct raw_sample *draft)
{
    struct read_state *state = &thread->read;
    struct proc_schedstat schedstat;
    if (!thread_read_schedstat(&thread->files, &schedstat)) {
        int failure = errno;
        begin_draft(thread, draft);
        errno = failure;
        state->blocked = false;
        return failed(thread, draft);
    }
    bool still = state->blocked && same_run(&schedstat, &state->schedstat);
    state->blocked_history = state->blocked_history << 1 | 1;
    if (still && !state->wanted) {
        state->unchanged++;
        state->changed = 0;
        return READ_UNCHANGED;
    }
    state->wanted = false;
    state->changed = still ? 0 : state->changed + 1;
    state->unchanged = 0;
    state->sampled = true;
    state->reads++;
    thread_files_wake(&thread->files);
    take_schedstat(thread, &schedstat);

    enum read_result result =
        read_continued(thread, draft) ? READ_COMPLETE : read_fully(thread, draft);
    bool running = draft->listed_state == STATE_RUNNING;
    /* Woken, but still inside its wait: an interrupt could only cut that short. */
    if (running && still)
        return READ_UNCHANGED;
    state->blocked = !running && draft->listed_state != STATE_UNREADABLE;
    state->blocked_history &= ~(uint32_t)running;
    draft->blocked_lately = state->blocked_history;
    return result;
}
