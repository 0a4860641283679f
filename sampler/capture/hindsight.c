#include "sampler/capture/hindsight.h"

#include "base/clock.h"
#include "sampler/capture/switches.h"

/* Only for a thread that both runs and waits. */
static void begin_log(struct task *task)
{
    if (task->log_tried || task->moves < 2 || !task->blocked_history)
        return;
    task->log_tried = true;
    if (switch_log_is_affordable(task->target->pid))
        task->switches = switch_log_create(task->tid);
}

void hindsight_review(struct capture *capture, int64_t instant_ns)
{
    struct task *task = capture->task;
    enum standing standing = switch_log_standing(task->switches, instant_ns);
    bool interrupted = capture->flags & SAMPLE_INTERRUPTED;
    bool waits = capture->state == STATE_SLEEPING || capture->state == STATE_DISK;
    if (standing == STANDING_UNKNOWN ||
        switch_log_latest(task->switches, INT64_MAX) <= instant_ns) {
        begin_log(task);
    } else if (standing != STANDING_WAITING && waits) {
        capture->flags |= SAMPLE_WORK_UNSEEN;
        task->wants_look = true;
    } else if (standing == STANDING_WAITING && interrupted && capture->state == STATE_RUNNING &&
               capture->call.number == SYSCALL_NONE &&
               /* Our own last stop is logged as a wait too. */
               switch_log_latest(task->switches, instant_ns) > task->released_ns) {
        capture->flags |= SAMPLE_WAIT_UNSEEN | SAMPLE_QUEUED;
    }
    if (interrupted)
        task->released_ns = clock_now();
}
