/*
 * Reads from a loaded module's .eh_frame how to get from a call in it to the caller's. libgcc and
 * libunwind would take locks and allocate; this knows only the rules of ordinary functions.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The CFA is the caller's stack pointer. The two slots lie at these offsets from it. */
struct frame_rule {
    uint32_t cfa_offset; /* from the stack pointer, or else the frame pointer */
    int16_t return_slot;
    int16_t fp_slot; /* 0 if the frame pointer was left alone */
    bool from_fp;
};

/* `index` is the .eh_frame_hdr. Fails too for a function of more than `largest` bytes. */
bool frame_rule_find(const uint8_t *index, uintptr_t return_address, uintptr_t largest,
                     struct frame_rule *rule);
