#include "sampler/capture/stop_batch.h"

#include "base/clock.h"
#include "base/limits.h"
#include "sampler/capture/copy.h"
#include "sampler/resolve/resolve.h"

#include <errno.h>

/* A stop takes a few microseconds unless the thread is in the way of something else. */
#define ORDINARY_WAIT (100 * MICROSECOND)
#define LONGEST_HOLD (200 * MILLISECOND)
#define LONGEST_WAIT (500 * MILLISECOND)

struct batch_member {
    struct sampled_thread *thread;
    struct raw_sample *raw;
    int64_t waited_ns; /* for this stop, while nobody else was held */
    bool awaited, exited, asks_wakeup;
};

void stop_batch_deinit(struct stop_batch *batch)
{
    VECTOR_DEINIT(&batch->members);
}

void stop_batch_add(struct stop_batch *batch, struct open_sample sample, unsigned roles,
                    bool crowded)
{
    struct sampled_thread *thread = sample.thread;
    struct raw_sample *raw = sample.raw;
    /* A 32-bit call could not be repaired, and the main process learns of an execve only later. */
    bool foreign = thread->process->foreign || raw->stat.narrow;
    if (!batch->members.count) {
        batch->began_ns = clock_now();
        batch->excused_ns = 0;
    }
    struct batch_member member = {thread, .raw = raw};
    member.asks_wakeup = !crowded && wakeup_begin(&thread->wakeup, &thread->files, raw);
    raw->refusal = foreign ? ENOEXEC : tracer_interrupt(batch->tracer, raw->pid, raw->tid, roles);
    if (raw->refusal)
        raw->stop.outcome = STOP_REFUSED;
    batch->awaited += member.awaited = !raw->refusal;
    VECTOR_PUSH(&batch->members, member);
}

bool stop_batch_is_full(const struct stop_batch *batch)
{
    size_t count = batch->members.count;
    return count >= LIMIT_HELD || (count && clock_now() - batch->began_ns > LONGEST_HOLD / 2);
}

static void replace_raw(struct batch_member *member, const struct raw_sample *draft)
{
    free(member->raw);
    member->raw = raw_sample_duplicate(draft);
}

static void copy_stopped(struct batch_member *member, const struct trace_event *event,
                         struct raw_sample *draft)
{
    struct sampled_thread *thread = member->thread;
    *draft = *member->raw;
    raw_sample_forget_copy(draft);
    draft->stop.stopped_ns = clock_now();
    draft->stop.outcome = event->stop.kind == STOP_GROUP ? STOP_BY_JOB_CONTROL : STOP_TAKEN;
    draft->stop.repair = event->repair;
    draft->registers = event->registers;
    draft->call = event->call;
    copy_thread(thread, draft);
    if (draft->stop.outcome == STOP_TAKEN && member->asks_wakeup)
        wakeup_end(&thread->wakeup, &thread->files, draft);
    replace_raw(member, draft);
}

static void take_event(struct stop_batch *batch, const struct trace_event *event, int64_t waited_ns,
                       struct raw_sample *draft)
{
    VECTOR_FOR_EACH (member, &batch->members) {
        if (!member->awaited || member->thread->tid != event->stop.tid)
            continue;
        member->awaited = false;
        member->exited = event->stop.kind == STOP_EXIT;
        member->waited_ns = waited_ns;
        batch->awaited--;
        if (event->has_registers)
            copy_stopped(member, event, draft);
        return;
    }
}

/* One that is running will stop when its call ends or its turn comes. Others may never. */
static bool is_worth_waiting(struct stop_batch *batch)
{
    if (clock_now() - batch->waiting_ns > LONGEST_WAIT)
        return false;
    VECTOR_FOR_EACH (member, &batch->members) {
        struct proc_stat stat;
        if (member->awaited && thread_read_stat(&member->thread->files, &stat) &&
            (stat.state == 'R' || stat.state == 't'))
            return true;
    }
    return false;
}

/* They are still seized, so none can get back to its own code while it is read. */
static void read_missing(struct stop_batch *batch, struct raw_sample *draft)
{
    VECTOR_FOR_EACH (member, &batch->members)
        if (member->awaited && read_stuck_thread(member->thread, draft))
            replace_raw(member, draft);
}

void stop_batch_collect(struct stop_batch *batch, int64_t patience_ns, struct raw_sample *draft)
{
    int64_t progress_ns = batch->waiting_ns = clock_now(), alone_since_ns = progress_ns;
    while (batch->awaited) {
        bool holding = tracer_held_count(batch->tracer);
        struct trace_event event = tracer_wait(batch->tracer, holding ? patience_ns : 0);
        int64_t now = clock_now();
        if (event.stop.kind == STOP_NOBODY)
            return;
        if (event.stop.kind != STOP_TICK && event.stop.kind != STOP_OVERDUE) {
            take_event(batch, &event, holding ? 0 : now - alone_since_ns, draft);
            progress_ns = alone_since_ns = now;
        }
        if (holding && (now - batch->began_ns > LONGEST_HOLD || now - progress_ns >= patience_ns)) {
            tracer_release(batch->tracer);
            alone_since_ns = now;
        }
        if (event.stop.kind == STOP_OVERDUE && !is_worth_waiting(batch)) {
            batch->excused_ns += now - alone_since_ns;
            read_missing(batch, draft);
            return;
        }
    }
}

/* How much of the wait for a thread's stop it would have spent busy or queued in any case. */
static int64_t own_part_of_wait(const struct stop_batch *batch, const struct batch_member *member)
{
    const struct raw_sample *raw = member->raw;
    const struct proc_schedstat *before = &raw->schedstat, *after = &raw->stop.schedstat;
    if (after->runs > before->runs + 2) /* it has slept */
        return member->waited_ns;
    int64_t own = (int64_t)(after->queued_ns - before->queued_ns + after->cpu_ns - before->cpu_ns) -
                  (batch->waiting_ns - raw->stop.cpu_taken_ns);
    return own < 0 ? 0 : own < member->waited_ns ? own : member->waited_ns;
}

static void read_after_stop(struct stop_batch *batch, struct batch_member *member)
{
    struct raw_sample *raw = member->raw;
    bool long_wait = member->waited_ns > ORDINARY_WAIT;
    bool plainly_running =
        !long_wait && batch->members.count == 1 && raw->call.number == SYSCALL_NONE;
    if (raw_sample_is_blocked(raw) || plainly_running ||
        !thread_read_schedstat(&member->thread->files, &raw->stop.schedstat))
        return;
    raw->stop.has_schedstat = true;
    wakeup_note_release(&member->thread->wakeup, raw);
    if (long_wait)
        batch->excused_ns += own_part_of_wait(batch, member);
}

static void read_without_stop(struct batch_member *member)
{
    struct thread_files *files = &member->thread->files;
    struct raw_sample *raw = member->raw;
    if (member->exited || !thread_read_stat(files, &(struct proc_stat){0})) {
        if (member->exited || errno == ESRCH)
            read_note_exit(&member->thread->read);
    } else if (member->awaited) {
        raw->stop.outcome = STOP_NEVER_CAME;
        raw->stop.has_schedstat = thread_read_schedstat(files, &raw->stop.schedstat);
        read_wchan(raw);
    }
}

/* Gives each the latest time at which a thread of its CPU was preempted. */
static void note_rivals(struct stop_batch *batch)
{
    VECTOR_FOR_EACH (rival, &batch->members) {
        int64_t preempted_ns = resolve_preemption_time(rival->raw);
        if (!preempted_ns)
            continue;
        VECTOR_FOR_EACH (member, &batch->members) {
            struct stop_evidence *stop = &member->raw->stop;
            if (member != rival && member->raw->stat.cpu == rival->raw->stat.cpu &&
                preempted_ns > stop->rival_preempted_ns)
                stop->rival_preempted_ns = preempted_ns;
        }
    }
}

void stop_batch_finish(struct stop_batch *batch, struct cpu_tenure tenure,
                       open_sample_list *samples)
{
    tracer_end_batch(batch->tracer);
    VECTOR_FOR_EACH (member, &batch->members) {
        member->raw->stop.cpu_taken_ns = tenure.taken_ns;
        member->raw->stop.worker_woke_ns = tenure.woke_ns;
        member->raw->stop.cpu_given_ns = batch->waiting_ns;
        if (raw_sample_was_interrupted(member->raw)) {
            read_after_stop(batch, member);
            perf_end_sampling(&member->thread->perf);
        } else {
            read_without_stop(member);
        }
        VECTOR_PUSH(samples, (struct open_sample){member->thread, member->raw});
    }
    note_rivals(batch);
    batch->members.count = batch->awaited = 0;
}
