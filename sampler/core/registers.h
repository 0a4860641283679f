/* What a thread's registers in a core file say. The core's processor must be the selected one. */
#pragma once

#include "sampler/core/core_file.h"
#include "sampler/messages/raw_sample.h"
#include "sampler/target/target.h"

static inline uint64_t core_registers_pc(const struct core_thread *thread)
{
    return thread->registers.word[arch.stop_pc];
}

/* Sets the draft's registers, its call and its state. */
void core_registers_describe(const struct core_file *core, const struct core_thread *thread,
                             const struct target_reader *target, struct raw_sample *draft);
/* The id by which the thread knew itself, as its C library has it; or 0. */
pid_t core_registers_own_tid(const struct core_file *core, const struct core_thread *thread);
/* The fatal signal, with what the registers add to the core's note of it. */
struct fatal_signal core_registers_signal(const struct core_file *core,
                                          const struct target_reader *target);
