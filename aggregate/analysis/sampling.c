#include "aggregate/analysis/sampling.h"

#include "aggregate/analysis/doubt.h"
#include "base/clock.h"

#include <inttypes.h>
#include <math.h>

#define KEPT_WARNINGS 100
/* A few shots in any run are missed or late, and a few stacks cut; JSON has the exact counts. */
#define NOTABLE_SHOTS 0.2
#define NOTABLE_SHOT_COUNT 5
#define NOTABLE_LATE 0.03 /* late or remote, where workers may not get their CPUs */
#define NOTABLE_STACKS 0.02
#define NOTABLE_UNREAD 0.05  /* threads in the mean shot */
#define NOTABLE_THREADS 0.01 /* in the mean shot */

static const struct {
    const char *name, *reason;
} endings[STACK_ENDS] = {
    [STACK_ROOT] = {"root", "nothing is missing"},
    [STACK_NO_UNWIND_INFO] = {"no-unwind-info", "code without unwind tables"},
    [STACK_UNKNOWN_REGISTER] = {"unknown-register", "a register is unknown without --stop all"},
    [STACK_COPY_SHORT] = {"copy-short", "deeper than the bytes that were copied"},
    [STACK_TOO_DEEP] = {"too-deep", "more frames than the limit"},
    [STACK_CORRUPT] = {"corrupt", "a return address leads nowhere"},
    [STACK_CODE_CHANGED] = {"code-changed", "the code was unloaded or replaced"},
    [STACK_UNFINISHED] = {"unfinished", "the dump stops short"},
    [STACK_ABRIDGED] = {"abridged", "too many different stacks to list"},
};

const char *stack_end_name(enum stack_end end)
{
    return endings[end].name;
}

const char *stack_end_reason(enum stack_end end)
{
    return endings[end].reason;
}

void sampling_deinit(struct sampling *sampling)
{
    free(sampling->first_unreadable);
    free(sampling->first_unstoppable);
    free(sampling->first_cut_call);
    warnings_deinit(&sampling->sent);
    VECTOR_DEINIT(&sampling->runs);
}

static void note_first(char **example, const struct sample *sample)
{
    static const char *const states[] = {
        [STATE_RUNNING] = ", state R", [STATE_SLEEPING] = ", state S", [STATE_DISK] = ", state D",
        [STATE_STOPPED] = ", state T", [STATE_UNREADABLE] = "",
    };
    const char *place = sample->wchan ? sample->wchan : sample->syscall;
    if (!*example)
        *example = xasprintf("thread %d (%s)%s%s%s", sample->thread->tid, sample->thread->name,
                             states[sample->state], place ? ", in " : "", place ? place : "");
}

static void count_sample(struct sampling *sampling, const struct sample *sample)
{
    unsigned flags = sample->flags;
    sampling->phased |= sample->phase != NULL;
    sampling->interrupts += !!(flags & SAMPLE_INTERRUPTED);
    sampling->remote_interrupts += !!(flags & SAMPLE_REMOTE);
    sampling->remote_calls +=
        (flags & SAMPLE_REMOTE) && sample->syscall && !(flags & SAMPLE_QUEUED);
    sampling->restarted_calls += !!(flags & SAMPLE_CALL_RESTARTED);
    if (flags & SAMPLE_CALL_CUT) {
        sampling->cut_calls++;
        note_first(&sampling->first_cut_call, sample);
    }
    if (flags & SAMPLE_WOULD_NOT_STOP) {
        sampling->would_not_stop++;
        note_first(&sampling->first_unstoppable, sample);
    }
    if (sample->state == STATE_UNREADABLE) {
        sampling->unreadable++;
        note_first(&sampling->first_unreadable, sample);
        return;
    }
    sampling->mode_unknown += !!(flags & SAMPLE_MODE_UNKNOWN);
    sampling->unseen += (flags & SAMPLE_DOUBTS) && !(flags & SAMPLE_MODE_UNKNOWN);
    sampling->script_unread += !!(flags & SAMPLE_SCRIPT_UNREAD);
    if (sample->stack)
        sampling->endings[sample->stack->end]++;
    else if (!sample->syscall) /* a thread has none before its start and in its exit */
        sampling->stackless++;
}

static void count_shot(struct sampling *sampling, const struct shot *shot)
{
    sampling->shots++;
    sampling->open_s = (double)shot->time_ns / SECOND;
    sampling->missed_shots += shot->missed;
    sampling->late_shots += shot->late;
    sampling->asked_shots += sampling->asked_rate * (double)shot->weight_ns / SECOND;
    sampling->pause_s += (double)shot->pause_ns / SECOND;
    sampling->samples += shot->count;
    for (size_t i = 0; i < shot->count; i++)
        count_sample(sampling, shot->samples[i]);
}

static void end_run(struct sampling *sampling, const struct run_end *end)
{
    struct span *run = &sampling->runs.items[sampling->runs.count - 1];
    if (__builtin_add_overflow(run->begin_ns, end->duration_ns, &run->end_ns))
        run->end_ns = run->begin_ns;
    sampling->run_s += (double)end->duration_ns / SECOND;
    sampling->open_s = 0;
}

void sampling_accept(struct sampling *sampling, const struct event *event)
{
    sampling->dumped |= event->type == EVENT_RUN_BEGIN && event->run->dumped;
    if (event->type == EVENT_RUN_BEGIN) {
        sampling->asked_rate = event->run->rate;
        sampling->cores += event->run->cores;
        sampling->core_shots += event->run->cores > 0;
        sampling->ordinary_priority |= event->run->priority == PRIORITY_ORDINARY;
    }
    if (event->type == EVENT_SHOT)
        count_shot(sampling, event->shot);
    else if (event->type == EVENT_RUN_BEGIN)
        VECTOR_PUSH(&sampling->runs,
                    (struct span){event->run->start_unix_ns, event->run->start_unix_ns});
    else if (event->type == EVENT_RUN_END)
        end_run(sampling, event->end);
    else if (event->type == EVENT_WARNING && sampling->sent.texts.count < KEPT_WARNINGS)
        warnings_add(&sampling->sent, "%s", event->warning);
    else if (event->type == EVENT_WARNING)
        sampling->unsent++;
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

/* Runs that overlap in time form a group. */
static void measure_runs(struct sampling *sampling)
{
    VECTOR_SORT(&sampling->runs, compare_spans);
    const struct span *runs = sampling->runs.items;
    sampling->duration_s = sampling->open_s;
    for (size_t first = 0, next; first < sampling->runs.count; first = next) {
        int64_t end_ns = runs[first].end_ns;
        for (next = first + 1; next < sampling->runs.count && runs[next].begin_ns < end_ns; next++)
            end_ns = runs[next].end_ns > end_ns ? runs[next].end_ns : end_ns;
        double length_s = (double)((uint64_t)end_ns - (uint64_t)runs[first].begin_ns) / SECOND;
        sampling->duration_s += length_s;
    }
    double run_s = sampling->run_s + sampling->open_s;
    sampling->rate = run_s > 0 ? sampling->shots / run_s : 0;
    sampling->paused = run_s > 0 ? sampling->pause_s / run_s : 0;
}

static void warn_of_samples(const struct sampling *sampling, struct warnings *warnings)
{
    if (sampling->unreadable)
        warnings_add(warnings,
                     "%" PRIu64 " of %" PRIu64 " samples could not be read, and are left out of "
                     "every share; the first was %s",
                     sampling->unreadable, sampling->samples, sampling->first_unreadable);
    if (sampling->would_not_stop)
        warnings_add(warnings,
                     "a thread would not stop in %" PRIu64 " of %" PRIu64
                     " samples; the first was %s",
                     sampling->would_not_stop, sampling->samples, sampling->first_unstoppable);
    if (sampling->mode_unknown > NOTABLE_THREADS * sampling->shots)
        warnings_add(warnings,
                     "%" PRIu64 " of %" PRIu64 " samples may be in the wrong category: user code "
                     "could not be told from the kernel. The intervals are widened to match",
                     sampling->mode_unknown, sampling->samples);
    if (sampling->unseen > NOTABLE_THREADS * sampling->shots)
        warnings_add(warnings,
                     "%" PRIu64 " of %" PRIu64
                     " samples are guesses: the thread had moved on, or was in "
                     "a call that only an interrupt can show. The categories' intervals are "
                     "widened to match",
                     sampling->unseen, sampling->samples);
    if (sampling->cut_calls)
        warnings_add(warnings,
                     "%" PRIu64 " of the interrupts may have changed a system call's result, and "
                     "could not be undone; the first was %s. --stop none never interrupts",
                     sampling->cut_calls, sampling->first_cut_call);
}

static void warn_of_stacks(struct sampling *sampling, struct warnings *warnings)
{
    enum stack_end commonest = STACK_ROOT + 1;
    sampling->cut_stacks = 0;
    for (enum stack_end end = commonest; end < STACK_ENDS; end++) {
        sampling->cut_stacks += sampling->endings[end];
        if (sampling->endings[end] > sampling->endings[commonest])
            commonest = end;
    }
    if (sampling->cut_stacks > NOTABLE_STACKS * sampling->samples)
        warnings_add(warnings, "%" PRIu64 " of %" PRIu64 " stacks are cut and lack callers; %s: %s",
                     sampling->cut_stacks, sampling->samples,
                     sampling->endings[commonest] == sampling->cut_stacks ? "cause" : "main cause",
                     stack_end_reason(commonest));
    if (sampling->script_unread > NOTABLE_UNREAD * sampling->shots)
        warnings_add(warnings,
                     "%" PRIu64 " of %" PRIu64 " samples lack their Python frames: the thread was "
                     "not stopped, or was changing them, or Python had only just started",
                     sampling->script_unread, sampling->samples);
    if (sampling->stackless > NOTABLE_STACKS * sampling->samples)
        warnings_add(warnings,
                     "%" PRIu64 " of %" PRIu64 " samples have no stack, so they have no site",
                     sampling->stackless, sampling->samples);
}

static bool is_notable(uint64_t count, double part, uint64_t total)
{
    return count >= NOTABLE_SHOT_COUNT && count > part * total;
}

static void warn_of_shots(const struct sampling *sampling, struct warnings *warnings)
{
    uint64_t due = sampling->shots + sampling->missed_shots;
    uint64_t asked = (uint64_t)fmin(sampling->asked_shots, 0x1p63);
    if (asked > due && is_notable(asked - due, NOTABLE_SHOTS, asked))
        warnings_add(warnings,
                     "long shots or --max-overhead lowered the rate to %.3g shots a second",
                     sampling->rate);
    /* A throttled thread cannot come to a stop, and a launched one shares its quota with us. */
    if (sampling->throttled) {
        if (is_notable(sampling->missed_shots + sampling->late_shots, NOTABLE_SHOTS, due))
            warnings_add(warnings,
                         "%" PRIu64 " of %" PRIu64 " shots were missed or late, since the target's "
                         "CPU quota holds up shots too; shares can be a few points off",
                         sampling->missed_shots + sampling->late_shots, due);
        return;
    }
    if (is_notable(sampling->missed_shots, NOTABLE_SHOTS, due))
        warnings_add(warnings,
                     "%" PRIu64 " of %" PRIu64 " shots were missed, leaving %.0f a second; "
                     "the machine is too busy for this --rate, and shares can be a few points off",
                     sampling->missed_shots, due, sampling->rate);
    if (sampling->ordinary_priority &&
        (is_notable(sampling->remote_interrupts, NOTABLE_LATE, sampling->interrupts) ||
         is_notable(sampling->late_shots, NOTABLE_LATE, sampling->shots))) {
        warnings_add(warnings, "stackshot could not take the target's CPUs at once, so the shares "
                               "of waits and work shorter than a few milliseconds can be 20 points "
                               "off; that needs Linux 6.12, root, or a ulimit -r of 1");
        return;
    }
    if (is_notable(sampling->remote_calls, NOTABLE_SHOTS, sampling->interrupts))
        warnings_add(warnings,
                     "%" PRIu64 " of %" PRIu64
                     " interrupts came from another CPU and met a system call, which "
                     "overstates short ones; stackshot could not run on the target's CPU in time",
                     sampling->remote_calls, sampling->interrupts);
    if (is_notable(sampling->late_shots, NOTABLE_SHOTS, sampling->shots))
        warnings_add(warnings,
                     "%" PRIu64 " of %" PRIu64 " shots were late because the CPUs were busy, "
                     "which can favour the moments when threads sleep or yield",
                     sampling->late_shots, sampling->shots);
}

void sampling_finish(struct sampling *sampling, struct warnings *warnings)
{
    measure_runs(sampling);
    VECTOR_FOR_EACH (text, &sampling->sent.texts)
        warnings_add(warnings, "%s", *text);
    if (sampling->unsent)
        warnings_add(warnings, "%" PRIu64 " further warnings are left out", sampling->unsent);
    warn_of_samples(sampling, warnings);
    warn_of_stacks(sampling, warnings);
    warn_of_shots(sampling, warnings);
}
