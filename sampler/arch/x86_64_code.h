/* The members of x86-64's table that are defined beside x86_64.c. arch.h describes them. */
#pragma once

#include "sampler/arch/arch.h"

extern const struct architecture x86_64;

struct call x86_64_call_before(struct code code, uint64_t return_address);
uint64_t x86_64_stub_slot(struct code code, uint64_t address);
enum trampoline x86_64_trampoline(struct code code, uint64_t address);
bool x86_64_is_clone_return(struct code code, uint64_t address);
bool x86_64_is_entry(struct code code, uint64_t entry, uint64_t return_address);
struct frame_span x86_64_frame_span(struct code function, uint64_t address);
struct frame_shape x86_64_frame_shape(struct code code, uint64_t address);
bool x86_64_find_epilogue(struct code code, uint64_t address, bool is_return,
                          struct epilogue *epilogue);
bool x86_64_is_spin_wait(struct code code, uint64_t address);
bool x86_64_only_rereads(struct code code, uint64_t address);
bool x86_64_waits_in_loop(struct code code, uint64_t address, const struct registers *registers);
bool x86_64_spinlock_address(struct code code, uint64_t address, const struct registers *registers,
                             uint64_t *lock);

/* For following a loop: the instruction at an offset into the code. */
struct x86_64_step {
    size_t length; /* 0 unless it is of the few integer kinds that spin loops are made of */
    bool pause, jumps, falls_through;
    int32_t distance;
};
struct x86_64_step x86_64_step(struct code code, size_t start);
