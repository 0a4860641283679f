#include "sampler/capture/capture.h"

#include "base/clock.h"
#include "sampler/capture/calls.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void capture_begin(struct capture *draft, struct task *task)
{
    *draft = (struct capture){.task = task,
                              .time_ns = clock_now(),
                              .state = STATE_UNREADABLE,
                              .call.number = SYSCALL_NONE};
}

/* Now, and not when the capture is walked: by then the number could mean another file. */
static void note_descriptor(struct capture *draft)
{
    char file[32], link[PATH_MAX];
    snprintf(file, sizeof file, "fd/%d", (int)draft->call.arguments[0]);
    if (proc_read_link(draft->task->target->pid, draft->task->tid, file, link, sizeof link))
        draft->descriptor = xstrdup(link);
}

/* A call that has just returned has lost its number, but not its arguments. */
static long number_of_call(const struct capture *draft)
{
    uint8_t code[ARCH_CALL_CODE_SIZE];
    uint64_t start = draft->registers.value[REGISTER_PC] - sizeof code;
    if (draft->call.number != SYSCALL_UNKNOWN ||
        proc_read_memory(draft->task->tid, start, code, sizeof code) != sizeof code)
        return draft->call.number;
    return arch.call_in_code(code, SYSCALL_UNKNOWN);
}

void capture_fill(struct capture *draft, uint8_t *scratch)
{
    copy_stack(&draft->task->plan, draft->task->tid, draft->registers.value[REGISTER_SP], scratch,
               &draft->copy);
    long number = number_of_call(draft);
    if (call_nature(number)->traits & CALL_ON_DESCRIPTOR)
        note_descriptor(draft);
    draft->lock = lock_word_of_call(draft->task->tid, &draft->call);
    watched_copy(draft, number, &draft->watched);
}

void capture_note_wchan(struct capture *draft)
{
    proc_read(draft->task->target->pid, draft->task->tid, "wchan", draft->wchan,
              sizeof draft->wchan);
    if (strcmp(draft->wchan, "0") == 0)
        draft->wchan[0] = '\0';
}

void capture_pin_lock(const struct capture *capture)
{
    struct task *task = capture->task;
    struct watch *watch = &task->target->watch;
    if (task->pinned)
        watch_unpin(watch, task->pinned);
    task->pinned = 0;
    if (capture->lock.form != LOCK_OPAQUE &&
        watch_pin(watch, lock_word_spot(capture->lock.address, capture->lock.form))) {
        task->pinned = capture->lock.address;
        watch->reader = task->tid;
    }
}

void capture_discard(struct capture *draft)
{
    free(draft->descriptor);
    draft->descriptor = NULL;
}

struct capture *capture_keep(struct capture *draft)
{
    size_t size = sizeof *draft + draft->copy.size;
    struct capture *capture = memcpy(xmalloc(size), draft, sizeof *draft);
    draft->descriptor = NULL;
    uint8_t *bytes = capture->bytes;
    for (size_t i = 0; i < capture->copy.count; i++) {
        struct stack_piece *piece = &capture->copy.pieces[i];
        piece->bytes = memcpy(bytes, piece->bytes, piece->size);
        bytes += piece->size;
    }
    return capture;
}

void haul_add(struct haul *haul, struct capture *capture)
{
    haul->size += sizeof *capture + capture->copy.size;
    capture->next = atomic_exchange(&haul->captures, capture);
}

static void read_phase(struct haul *haul, struct target *target)
{
    struct named_phase phase = {.target = target};
    if (!phase_read(&target->phase, target->pid, phase.name))
        return;
    struct named_phase *kept = xmemdup(&phase, sizeof phase);
    haul->size += sizeof phase;
    kept->next = atomic_exchange(&haul->phases, kept);
}

void haul_read_watch(struct haul *haul, struct target *target)
{
    read_phase(haul, target);
    struct glimpses *glimpses = watch_read(&target->watch, target->pid);
    if (!glimpses)
        return;
    glimpses->target = target;
    haul->size += glimpses->count * sizeof *glimpses->items;
    glimpses->next = atomic_exchange(&haul->glimpses, glimpses);
}

void haul_destroy(struct haul *haul)
{
    if (!haul)
        return;
    for (struct named_phase *phase = haul->phases, *next; phase; phase = next) {
        next = phase->next;
        free(phase);
    }
    for (struct capture *capture = haul->captures, *next; capture; capture = next) {
        next = capture->next;
        capture_discard(capture);
        free(capture);
    }
    for (struct glimpses *glimpses = haul->glimpses, *next; glimpses; glimpses = next) {
        next = glimpses->next;
        free(glimpses);
    }
    VECTOR_FOR_EACH (task, &haul->ended_tasks)
        task_destroy(*task);
    VECTOR_FOR_EACH (target, &haul->ended_targets)
        target_destroy(*target);
    VECTOR_DEINIT(&haul->ended_tasks);
    VECTOR_DEINIT(&haul->ended_targets);
    free(haul);
}
