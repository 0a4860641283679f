#include "sampler/schedule/strategy.h"

#include "base/text.h"
#include "sampler/calls/calls.h"
#include "sampler/proc/signals.h"

/* A filter may kill the thread for the restart_syscall that resumes a timed wait. */
static bool is_harmless_to_wake(const struct raw_sample *blocked)
{
    const struct call_nature *nature = call_nature(blocked->call.number);
    unsigned traits = nature->traits;
    /* Beginning again costs nothing to a wait that has no deadline. */
    bool endless = (traits & CALL_REPEATABLE) && nature->timeout == TIMEOUT_MILLISECONDS &&
                   (int)blocked->call.arguments[nature->timeout_at] < 0;
    const char *link = raw_sample_attachment(blocked, ATTACHMENT_DESCRIPTOR);
    bool on_pipe = link && text_starts_with(link, "pipe:");
    return blocked->listed_state == STATE_SLEEPING &&
           ((traits & CALL_RESUMES) || endless || ((traits & CALL_RESUMES_ON_PIPE) && on_pipe)) &&
           !proc_read_signals(blocked->pid, blocked->tid).filtered;
}

/* Interrupts a thread that runs, and a blocked one whose stack has been found to need a register.
 */
static enum next_step stop_running(struct sampled_thread *thread, enum read_result result,
                                   struct raw_sample *draft)
{
    bool wanted = read_take_registers_request(&thread->read);
    if (result == READ_RUNNING)
        return blocked_write_complete(thread, draft) ? NEXT_NOTHING : NEXT_INTERRUPT;
    /* One that job control has stopped has left its call already, and stays stopped. */
    return result == READ_BLOCKED && wanted &&
                   (draft->stat.state == 'T' || is_harmless_to_wake(draft))
               ? NEXT_INTERRUPT
               : NEXT_NOTHING;
}

static enum next_step stop_all(struct sampled_thread *thread, enum read_result result,
                               struct raw_sample *draft)
{
    if (stop_running(thread, result, draft) == NEXT_INTERRUPT)
        return NEXT_INTERRUPT;
    return result == READ_BLOCKED && is_harmless_to_wake(draft) && !exposure_forbids_waking(thread)
               ? NEXT_INTERRUPT
               : NEXT_NOTHING;
}

/* A thread that has only ever been seen blocked is not worth perf's buffers. */
static enum next_step stop_none(struct sampled_thread *thread, enum read_result result,
                                struct raw_sample *draft)
{
    (void)draft;
    return result == READ_RUNNING || (result == READ_BLOCKED && thread->read.reads > 1)
               ? NEXT_PERF
               : NEXT_NOTHING;
}

const struct strategy *strategy_for(enum stop_mode stop)
{
    static const struct strategy strategies[] = {
        [STOP_RUNNING] = {.takes_cpus = true,
                          .interrupts_remotely = true,
                          .corrects_late_reads = true,
                          .choose = stop_running},
        [STOP_ALL] = {.takes_cpus = true,
                      .reads_every_thread = true,
                      .holds_together = true,
                      .choose = stop_all},
        [STOP_NONE] = {.choose = stop_none},
    };
    return &strategies[stop];
}
