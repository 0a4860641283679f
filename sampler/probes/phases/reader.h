/*
 * Reads the phase that a process has named. A watched address would give only the pointer at the
 * shot's instant, and the text may be gone by the time that the main process follows it.
 */
#pragma once

#include "sampler/target/target.h"

#define PHASE_ANCHORS 16
#define PHASE_TEXT 256

/* An anchor holds the address of a module's phase variable. */
struct phase_anchors {
    uint64_t addresses[PHASE_ANCHORS]; /* up to the first 0 */
};

/* A zeroed one has no anchors. */
struct phase_reader {
    struct phase_anchors anchors;
    bool named; /* the last shot found a phase */
};

/*
 * In a shot. Gives the raw name, or "" for none. False if there is nothing to tell, as always for
 * a program without the header, which costs no system call.
 */
bool phase_read(struct phase_reader *reader, const struct target_reader *target,
                char name[PHASE_TEXT]);
