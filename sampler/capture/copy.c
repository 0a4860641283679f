#include "sampler/capture/copy.h"

#include "sampler/calls/calls.h"
#include "sampler/capture/thread.h"
#include "sampler/target/live.h"

static bool add_piece(const struct target_reader *target, struct raw_sample *draft,
                      uint64_t address, size_t size)
{
    size = target_read(target, address, draft->bytes + draft->size, size);
    if (!size)
        return false;
    draft->pieces[draft->piece_count].address = address;
    draft->pieces[draft->piece_count++].size = size;
    draft->stack_size = draft->size += size;
    return true;
}

static void copy_stack(const struct target_reader *target, const struct copy_plan *plan,
                       struct raw_sample *draft)
{
    draft->piece_count = draft->stack_size = draft->size = 0;
    uint64_t sp = draft->registers.value[REGISTER_SP], top = plan->top, low = sp - arch.red_zone;
    bool root_in_reach = top > sp && top - low <= COPY_FIRST_SIZE;
    size_t size = root_in_reach ? top - low : top ? 2 * COPY_WINDOW_SIZE : COPY_FIRST_SIZE;
    /* The red zone can lie on a page that the stack has not grown into yet. */
    if (!add_piece(target, draft, low, size))
        add_piece(target, draft, sp, size - arch.red_zone);
    bool whole = root_in_reach && draft->size + COPY_MARGIN + arch.red_zone >= size;
    for (size_t i = 0; i < STACK_WINDOWS && !whole; i++) {
        uint64_t window = plan->windows[i];
        if (window && !raw_sample_stack_at(draft, window, COPY_WINDOW_SIZE))
            add_piece(target, draft, window, COPY_WINDOW_SIZE);
    }
}

static void read_context(const struct target_reader *target, struct raw_sample *draft)
{
    struct memory_evidence *memory = &draft->memory;
    uint64_t pc = draft->registers.value[REGISTER_PC];
    if (draft->call.number == SYSCALL_UNKNOWN || draft->call.number == SYS_restart_syscall)
        memory->has_call_code = target_read_exactly(target, pc - sizeof memory->call_code,
                                                    memory->call_code, sizeof memory->call_code);
    if (draft->call.number == SYSCALL_FAULT && draft->listed_state == STATE_RUNNING)
        memory->has_fault_code =
            target_read_exactly(target, pc, memory->fault_code, sizeof memory->fault_code);
    const struct call_nature *nature = call_nature(raw_sample_call_number(draft));
    uint64_t timeout = draft->call.arguments[nature->timeout_at];
    if ((nature->timeout == TIMEOUT_TIMESPEC || nature->timeout == TIMEOUT_TIMEVAL) && timeout &&
        !raw_sample_stack_at(draft, timeout, sizeof memory->timeout))
        memory->has_timeout =
            target_read_exactly(target, timeout, memory->timeout, sizeof memory->timeout);
}

void copy_context(struct raw_sample *draft)
{
    read_context(LIVE_TARGET(draft->pid, draft->tid), draft);
}

void copy_memory(const struct target_reader *target, const struct copy_plan *plan,
                 struct raw_sample *draft)
{
    copy_stack(target, plan, draft);
    read_context(target, draft);
}

void copy_thread(const struct sampled_thread *thread, struct raw_sample *draft)
{
    copy_stack(LIVE_TARGET(draft->tid, draft->tid), &thread->plan, draft);
    copy_context(draft);
    probes_copy(&thread->process->probes, LIVE_TARGET(draft->pid, draft->tid), draft);
    program_check(thread->process, draft);
}
