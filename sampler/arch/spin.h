/* Recognises a spin-wait by the processor's hint instruction. */
#pragma once

#include "sampler/arch/code.h"
#include "sampler/arch/registers.h"

/* Whether the instruction at `address` follows the hint, or is in a short loop around it. */
bool spin_at(struct code code, uint64_t address);

/* Whether `address` is in the waiting loop of glibc's pthread_spin_lock, and if so for which lock.
 */
bool spin_lock_address(struct code code, uint64_t address, const struct registers *registers,
                       uint64_t *lock);
