/* The members of aarch64's table that are defined beside aarch64.c. arch.h describes them. */
#pragma once

#include "sampler/arch/arch.h"

extern const struct architecture aarch64;

long aarch64_call_in_code(const uint8_t bytes[ARCH_CALL_CODE_SIZE], long expected);
struct call aarch64_call_before(struct code code, uint64_t return_address);
uint64_t aarch64_stub_slot(struct code code, uint64_t address);
enum trampoline aarch64_trampoline(struct code code, uint64_t address);
bool aarch64_is_clone_return(struct code code, uint64_t address);
bool aarch64_is_entry(struct code code, uint64_t entry, uint64_t return_address);
struct frame_span aarch64_frame_span(struct code function, uint64_t address);
struct frame_shape aarch64_frame_shape(struct code code, uint64_t address);
bool aarch64_is_spin_wait(struct code code, uint64_t address);
bool aarch64_waits_in_loop(struct code code, uint64_t address, const struct registers *registers);
bool aarch64_spinlock_address(struct code code, uint64_t address, const struct registers *registers,
                              uint64_t *lock);
