#include "aggregate/dumps/builder.h"

#include "base/limits.h"
#include "base/text.h"

#include <linux/futex.h>

#define DEEPEST_ARGUMENTS 16 /* frames further from the leaf tell nothing of a system call */
#define CONTENDED 2          /* the value that a lock's waiter sleeps on, as the rules know it */

static void forget_frames(struct builder *builder)
{
    VECTOR_FOR_EACH (frame, &builder->frames)
        printed_frame_deinit(frame);
    builder->frames.count = 0;
}

void builder_deinit(struct builder *builder)
{
    forget_frames(builder);
    VECTOR_DEINIT(&builder->frames);
    VECTOR_DEINIT(&builder->held);
    shots_deinit(&builder->shots);
    intern_pool_deinit(&builder->pool);
}

/* The names of native frames tell more than a hint does. */
static void apply_hint(struct builder *builder, struct sample *sample)
{
    const struct thread_hint *hint = &builder->hint;
    if (hint->state == HINT_RUNS_NATIVE && sample->stack &&
        sample->stack->frames[0]->language != LANGUAGE_NATIVE)
        sample->flags = SAMPLE_MODE_UNKNOWN;
    if (hint->state != HINT_WAITS || sample->syscall || !sample->stack)
        return;
    sample->state = STATE_SLEEPING;
    sample->flags = 0;
    sample->timeout_ns = hint->timed ? TIMEOUT_UNKNOWN : TIMEOUT_NONE;
    if (sample->stack->frames[0]->language != LANGUAGE_JAVA)
        return;
    /* HotSpot does all of its waiting on futexes. */
    sample->flags = SAMPLE_IN_KERNEL;
    sample->syscall = "futex";
    sample->arguments[1] = FUTEX_WAIT;
    sample->arguments[2] = hint->form == LOCK_OPAQUE ? 0 : CONTENDED;
    if (hint->lock)
        sample->lock = (struct lock_use){.home = intern_pool_home(&builder->pool, NULL),
                                         .address = sample->arguments[0] = hint->lock,
                                         .offset = hint->lock,
                                         .state = {.form = hint->form}};
}

static struct error *add_thread(struct builder *builder)
{
    struct dumped_thread *thread = &builder->thread;
    TRY(intern_pool_sample(&builder->pool, &builder->frames, builder->end, &thread->sample));
    apply_hint(builder, &thread->sample);
    TRY(shots_add(&builder->shots, thread));
    VECTOR_FOR_EACH (lock, &builder->held)
        shots_note_holder(&builder->shots, *lock, thread->tid);
    return NULL;
}

struct error *builder_end_thread(struct builder *builder)
{
    const struct dumped_thread *thread = &builder->thread;
    size_t count = builder->frames.count;
    /* On switching to a thread, a debugger prints its frame 0 unasked. */
    bool wanted = builder->in_thread && (thread->listed ? count || !builder->needs_frames
                                                        : count > (thread->number ? 1U : 0U));
    struct error *error = wanted ? add_thread(builder) : NULL;
    forget_frames(builder);
    builder->in_thread = builder->needs_frames = false;
    builder->thread = (struct dumped_thread){0};
    builder->hint = (struct thread_hint){0};
    builder->held.count = 0;
    builder->end = STACK_ROOT;
    return error;
}

struct error *builder_begin_thread(struct builder *builder, struct dumped_thread thread)
{
    TRY(builder_end_thread(builder));
    builder->in_thread = true;
    builder->thread = thread;
    builder->thread.name = intern_pool_text(&builder->pool, thread.name);
    return NULL;
}

struct error *builder_divide(struct builder *builder)
{
    TRY(builder_end_thread(builder));
    return shots_divide(&builder->shots);
}

static bool is_printed_again(const struct builder *builder, const struct printed_frame *frame)
{
    const struct printed_frame *first = builder->frames.items;
    return builder->frames.count == 1 && first->address == frame->address &&
           !text_compare(first->function, frame->function);
}

struct error *builder_add_frame(struct builder *builder, struct printed_frame *frame)
{
    if (!frame->number && is_printed_again(builder, frame))
        forget_frames(builder);
    if (!frame->number && (builder->frames.count || builder->end != STACK_ROOT))
        TRY(builder_end_thread(builder));
    builder->in_thread |= !frame->number;
    if (!builder->in_thread) {
        builder->orphans++;
    } else if (builder->end != STACK_ROOT || frame->number < builder->frames.count) {
        return NULL;
    } else if (frame->number > builder->frames.count) {
        builder->end = STACK_UNFINISHED;
    } else if (builder->frames.count == LIMIT_NAMED_FRAMES) {
        builder->end = STACK_TOO_DEEP;
    } else {
        if (frame->arguments && frame->number > DEEPEST_ARGUMENTS) {
            free(frame->arguments);
            frame->arguments = NULL;
        }
        VECTOR_PUSH(&builder->frames, *frame);
        *frame = (struct printed_frame){0};
    }
    return NULL;
}
