/*
 * Checks DW_CFA instructions before libunwind runs them. It trusts its input: an expression can
 * make it loop for ever or divide by -1 into SIGFPE.
 */
#pragma once

#include "base/vector.h"
#include "sampler/arch/arch.h"

struct byte_buffer {
    VECTOR(uint8_t) bytes;
};

void byte_buffer_append(struct byte_buffer *buffer, const void *bytes, size_t size);

/* Appends the instructions, but for those about registers that no walk needs. */
bool validate_instructions(struct code instructions, struct byte_buffer *validated);
