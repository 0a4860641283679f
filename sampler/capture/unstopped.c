#include "sampler/capture/unstopped.h"

#include "base/clock.h"
#include "sampler/capture/perf.h"
#include "sampler/capture/switches.h"

#include <errno.h>

/* A thread that computes for this long without a sleep is no longer taken for a sleeper. */
#define LONG_STINT ((uint64_t)10 * MILLISECOND)

/* Returns the errno value of perf's refusal, or 0. */
static int equip(const struct capture *draft, int64_t period_ns)
{
    struct task *task = draft->task;
    /* After an execve the latest sample is of the old program, and there may never be another. */
    if (draft->stat.program && draft->stat.program != task->perf_program) {
        task_end_perf(task);
        task->perf_program = draft->stat.program;
    }
    if (task->perf)
        return 0;
    /* No two threads tick alike, and none with the shots. */
    task->perf = perf_ring_create(task->tid, period_ns * (600 + draft->time_ns % 397) / 1000,
                                  task->target->spare_descriptors);
    if (!task->perf)
        return errno;
    task->switches = switch_log_create(task->tid);
    return 0;
}

static void forget_wait(struct capture *draft)
{
    struct capture wait = *draft;
    capture_discard(&wait);
    capture_begin(draft, wait.task);
    draft->state = STATE_RUNNING;
    draft->stat = wait.stat;
    draft->schedstat = wait.schedstat;
    draft->task->settled = false;
}

static void take_perf_sample(struct capture *draft, uint8_t *scratch)
{
    static const unsigned flags[] = {
        [PERF_USER] = SAMPLE_PERF,
        [PERF_KERNEL] = SAMPLE_PERF | SAMPLE_IN_KERNEL,
        [PERF_KERNEL_UNSEEN] = SAMPLE_PERF | SAMPLE_IN_KERNEL | SAMPLE_CALL_UNSEEN,
    };
    if (draft->task->perf)
        draft->flags |= flags[perf_ring_read(draft->task->perf, scratch, &draft->registers,
                                             &draft->call, &draft->copy)];
}

/* One that queues long for a CPU after each short sleep is hardly ever seen asleep. */
static bool has_slept_lately(const struct capture *draft)
{
    struct sleep_count *count = &draft->task->sleep_count;
    uint64_t cpu_ns = draft->schedstat.cpu_ns, sleeps;
    if (cpu_ns && draft->schedstat.runs != count->runs && task_read_sleeps(draft->task, &sleeps)) {
        /* At first sight, its life so far must tell. */
        if (count->runs ? sleeps != count->sleeps : sleeps > cpu_ns / LONG_STINT)
            count->until_cpu_ns = cpu_ns + LONG_STINT;
        count->sleeps = sleeps;
        count->runs = draft->schedstat.runs;
    }
    return cpu_ns < count->until_cpu_ns;
}

/* For a thread that is listed as running, and of which no log says more. */
static bool may_be_woken(const struct capture *draft)
{
    struct task *task = draft->task;
    if (task->switches)
        return task->blocked_history && switch_log_latest(task->switches, INT64_MAX);
    return task->blocked_history || has_slept_lately(draft);
}

void unstopped_complete(struct capture *draft, int64_t instant_ns, int64_t period_ns,
                        uint8_t *scratch)
{
    struct task *task = draft->task;
    int refusal = equip(draft, period_ns);
    enum standing standing = switch_log_standing(task->switches, instant_ns);
    if (draft->state != STATE_RUNNING) {
        if (draft->state == STATE_UNREADABLE || standing == STANDING_WAITING ||
            standing == STANDING_UNKNOWN ||
            switch_log_latest(task->switches, INT64_MAX) <= instant_ns)
            return;
        forget_wait(draft);
    }
    draft->refusal = refusal;
    if (standing == STANDING_WAITING) {
        draft->flags |= SAMPLE_IN_KERNEL | SAMPLE_QUEUED | SAMPLE_WAIT_UNSEEN;
        return;
    }
    take_perf_sample(draft, scratch);
    if (standing == STANDING_PREEMPTED)
        draft->flags |= SAMPLE_QUEUED;
    else if (standing == STANDING_YIELDED)
        draft->flags |= SAMPLE_QUEUED | SAMPLE_CALL_UNSEEN;
    else if (standing == STANDING_UNKNOWN && may_be_woken(draft))
        draft->flags |= SAMPLE_MODE_UNKNOWN | SAMPLE_WAIT_UNSEEN;
}
