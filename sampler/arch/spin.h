/* Recognises a spin-wait by the processor's hint instruction. */
#pragma once

#include "sampler/arch/code.h"

/* Whether the instruction at `address` follows the hint, or is in a short loop around it. */
bool spin_at(struct code code, uint64_t address);
