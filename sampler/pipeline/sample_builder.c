#include "sampler/pipeline/sample_builder.h"

#include "base/text.h"
#include "sampler/calls/calls.h"
#include "sampler/pipeline/copy_plan.h"
#include "sampler/pipeline/debug_log.h"
#include "sampler/proc/files.h"
#include "sampler/target/access.h"

#include <errno.h>
#include <string.h>

/* How often one thread may be read again, or interrupted, for the sake of a whole stack. */
#define MOST_REREADS 16
#define MOST_INTERRUPTS_WHILE_BLOCKED \
    (arch.call_pushes ? 2 : 16) /* a leaf's every caller needs one */

void sample_builder_deinit(struct sample_builder *builder)
{
    table_deinit(&builder->strings);
}

static const char *keep_text(struct sample_builder *builder, const char *bytes)
{
    AUTO_FREE char *clean = text_clean(bytes);
    return table_intern(&builder->strings, clean);
}

static struct sample sample_as_read(struct sample_builder *builder, const struct raw_sample *raw,
                                    const struct resolution *resolution)
{
    struct sample sample = {.state = resolution->when_read.state,
                            .flags = resolution->when_read.flags,
                            .cpu = raw->listed_state == STATE_UNREADABLE ? -1 : raw->stat.cpu,
                            .syscall = call_name(resolution->call),
                            .timeout_ns = resolution->timeout_ns,
                            .wchan = raw->wchan[0] ? keep_text(builder, raw->wchan) : NULL};
    if (!sample.syscall && resolution->call >= 0) {
        AUTO_FREE char *numbered = xasprintf("syscall_%ld", resolution->call % 100000);
        sample.syscall = keep_text(builder, numbered);
    }
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        if (call_nature(resolution->call)->kept >> i & 1)
            sample.arguments[i] = raw->call.arguments[i];
    return sample;
}

/* NULL if there is nothing to say. */
static char *explain_missing_stop(const struct raw_sample *raw)
{
    if (raw->stop.outcome == STOP_AVOIDED)
        return xasprintf("some running threads of process %d have no stacks: it often gets "
                         "signals that it ignores, which during an interrupt could cut another "
                         "thread's wait, and perf_event_open is not permitted",
                         raw->pid);
    /* A thread that is exiting refuses too. */
    struct proc_stat stat;
    return raw->refusal == EPERM && proc_read_stat(raw->pid, raw->tid, &stat) &&
                   !proc_has_exited(&stat)
               ? access_explain_no_seize(raw->pid, raw->tid)
               : NULL;
}

static void explain_refusal(struct sample_builder *builder, struct tracked_process *process,
                            const struct raw_sample *raw)
{
    char *warning = NULL;
    if (builder->stop != STOP_NONE && !process->refusal_explained)
        process->refusal_explained = (warning = explain_missing_stop(raw));
    else if (builder->stop == STOP_NONE && !builder->perf_refusal_explained)
        builder->perf_refusal_explained = (warning = access_explain_no_perf(raw->refusal));
    if (warning)
        queue_warn(builder->run->queue, warning);
}

static void request(struct sample_builder *builder, const struct raw_sample *raw,
                    enum request_type type, const struct copy_plan *plan)
{
    VECTOR_PUSH(builder->run->requests,
                (struct request){type, raw->process, raw->tid, .plan = *plan});
}

/* Returns whether another copy of the thread would get further, and asks for one if need be. */
static bool learn_from_walk(struct sample_builder *builder, struct stack_requests *stack,
                            const struct raw_sample *raw)
{
    const struct walk *walk = &builder->walk;
    struct copy_plan before = stack->plan;
    bool longer = copy_plan_learn(&stack->plan, walk, raw) && raw->perf == PERF_NOT_TRIED;
    if (before.top != stack->plan.top || before.next_window != stack->plan.next_window)
        request(builder, raw, REQUEST_COPY_PLAN, &stack->plan);
    if (!raw_sample_is_blocked(raw))
        return longer;
    if (walk->end == STACK_ROOT)
        stack->rereads = 0;
    bool needs_registers = (walk->end == STACK_UNKNOWN_REGISTER || walk->wants_registers) &&
                           builder->stop != STOP_NONE &&
                           stack->interrupts < MOST_INTERRUPTS_WHILE_BLOCKED;
    if (!needs_registers && (!longer || stack->rereads++ >= MOST_REREADS))
        return false;
    stack->interrupts += needs_registers;
    request(builder, raw,
            needs_registers || raw_sample_was_interrupted(raw) ? REQUEST_REGISTERS
                                                               : REQUEST_READ_AGAIN,
            &stack->plan);
    return true;
}

static const struct walk *unwind(struct sample_builder *builder, struct space *space,
                                 const struct raw_sample *raw)
{
    struct stack_piece pieces[1 + STACK_WINDOWS];
    raw_sample_pieces(raw, pieces);
    unwinder_walk(builder->run->unwinder, space, &raw->registers, pieces, raw->piece_count,
                  &builder->walk);
    /* An execve stops at the first instruction of the new program, which nothing has called. */
    if (raw->call.number == SYS_execve && builder->walk.depth == 1 &&
        raw_sample_was_interrupted(raw))
        builder->walk.end = STACK_ROOT;
    return &builder->walk;
}

/* An exiting thread keeps its registers for longer than its memory. */
static bool has_stack(const struct raw_sample *raw)
{
    bool exiting = raw->stat.exiting || raw->call.number == SYS_exit_group;
    return raw->registers.known && (raw->piece_count || !exiting);
}

bool sample_builder_post(struct sample_builder *builder, struct tracked_process *process,
                         struct tracked_thread *thread, const struct raw_sample *raw)
{
    if (raw->refusal && raw->refusal != ESRCH)
        explain_refusal(builder, process, raw);
    const struct walk *walk =
        has_stack(raw) && !process->foreign ? unwind(builder, process->program.space, raw) : NULL;
    struct resolution resolution = history_resolve(&thread->history, raw, walk);
    struct message message = {MESSAGE_SAMPLE, .thread = thread->live,
                              .sample = sample_as_read(builder, raw, &resolution)};
    /* perf has nothing to give until the thread's clock has ticked once. */
    bool improvable = raw->perf != PERF_NOT_TRIED && !raw->refusal &&
                      (message.sample.flags & SAMPLE_MODE_UNKNOWN);
    if (walk) {
        message.owned = xmemdup(walk->frames, walk->depth * sizeof *walk->frames);
        message.depth = walk->depth;
        message.stack_end = walk->end;
        improvable = learn_from_walk(builder, &thread->stack, raw);
    }
    probes_describe(&process->probes, &(struct probed_sample){raw, walk, &message});
    history_apply(&thread->history, &resolution, &message);
    debug_log_sample(builder->log, raw, &resolution, walk);
    queue_post(builder->run->queue, &message);
    return improvable;
}
