#include "sampler/pipeline/debug_log.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/calls/calls.h"

#include <string.h>

#define PREFIX "stackshot: debug: "

static const char *describe_activity(struct activity activity)
{
    static const char *const states[] = {"running", "sleeping", "in uninterruptible sleep",
                                         "stopped", "unreadable"};
    if (activity.flags & SAMPLE_QUEUED)
        return "waiting for a CPU";
    return states[activity.state];
}

static void add_place(char **line, const struct resolution *resolution)
{
    unsigned flags = resolution->when_read.flags;
    const char *call = call_name(resolution->call);
    if (flags & SAMPLE_MODE_UNKNOWN)
        text_append(line, "; ", "in user code or the kernel");
    else if (call)
        text_append(line, "; in ", call);
    else
        text_append(line, "; ",
                    flags & SAMPLE_FAULT       ? "in a page fault"
                    : flags & SAMPLE_IN_KERNEL ? "in the kernel"
                                               : "in user code");
}

static void add_method(char **line, const struct raw_sample *raw)
{
    static const char *const stops[] = {
        [STOP_NOT_TRIED] = "not interrupted",
        [STOP_AVOIDED] = "not interrupted, lest an ignored signal cut another thread's call",
        [STOP_LEFT_TO_TRACER] = "not interrupted, since its process is about to trace it",
        [STOP_REFUSED] = "could not be interrupted",
        [STOP_NEVER_CAME] = "did not stop in time",
        [STOP_TAKEN] = "interrupted",
        [STOP_BY_JOB_CONTROL] = "held in its job-control stop",
    };
    text_append(line, "; ", stops[raw->stop.outcome]);
    if (raw->stop.remote)
        text_append(line, " ", "from another CPU");
    if (raw->stop.repair != REPAIR_NOT_NEEDED)
        text_append(line, ", ",
                    raw->stop.repair == REPAIR_IMPOSSIBLE ? "call may have been cut"
                                                          : "call repaired");
    if (raw->perf != PERF_NOT_TRIED)
        text_append(line, ", ", raw->registers.known ? "stack from perf" : "nothing from perf");
    if (raw->refusal)
        text_append(line, ": ", strerror(raw->refusal));
}

void debug_log_sample(FILE *log, const struct raw_sample *raw, const struct resolution *resolution,
                      const struct walk *walk)
{
    static const char *const ends[] = {
        [STACK_ROOT] = "to the root",
        [STACK_NO_UNWIND_INFO] = "then no unwind tables",
        [STACK_UNKNOWN_REGISTER] = "then an unknown register",
        [STACK_COPY_SHORT] = "then the end of the copy",
        [STACK_TOO_DEEP] = "then the limit",
        [STACK_CORRUPT] = "then a corrupt frame",
        [STACK_CODE_CHANGED] = "then code that has changed",
    };
    if (!log)
        return;
    AUTO_FREE char *line = xasprintf("thread %d: %s (%s)", raw->tid,
                                     describe_activity(resolution->at_instant), resolution->reason);
    add_place(&line, resolution);
    add_method(&line, raw);
    if (resolution->imputation != IMPUTE_NOTHING)
        text_append(&line, "; shown with its last ",
                    resolution->imputation == IMPUTE_WAIT ? "wait" : "work");
    if (walk)
        fprintf(log, PREFIX "%s; %u frames, %s\n", line, walk->depth, ends[walk->end]);
    else
        fprintf(log, PREFIX "%s; no stack\n", line);
}

void debug_log_shot(FILE *log, const struct shot_record *record)
{
    static const char *const barriers[BARRIERS] = {"read", "checked", "searched", "interrupted",
                                                   "copied"};
    if (!log)
        return;
    const struct shot *shot = &record->shot;
    AUTO_FREE char *line = xasprintf(
        "shot: %u workers%s%s, pause %.0f us, weight %.2f ms, %u missed before it, %zu dormant "
        "threads read",
        record->workers, record->remote ? " (remote)" : "", shot->late ? " (late)" : "",
        (double)shot->pause_ns / MICROSECOND, (double)shot->weight_ns / MILLISECOND, shot->missed,
        record->searched);
    for (enum barrier barrier = 0; barrier < BARRIERS; barrier++)
        if (record->timed_out >> barrier & 1)
            text_append(&line, "; a worker went on before all were ", barriers[barrier]);
    fprintf(log, PREFIX "%s\n", line);
}
