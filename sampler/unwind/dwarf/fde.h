/* A frame description entry, with what it takes from its common information entry. */
#pragma once

#include "sampler/arch/arch.h"

struct fde {
    uint64_t start, end; /* as linked */
    uint64_t code_alignment;
    int64_t data_alignment;
    bool is_signal_frame;
    bool odd_return;         /* it returns by another column, as Julia marks the root of a task */
    struct code common, own; /* DW_CFA instructions, as yet unchecked */
};
