/*
 * Reads the phase that a process has named. A watched address would give only the pointer at the
 * shot's instant, and the text may be gone by the time that the walker follows it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PHASE_ANCHORS 16
#define PHASE_TEXT 256

/* The walker writes it while shots read it. Any mix of old and new values is usable. */
struct phase_reader {
    _Atomic uint64_t anchors[PHASE_ANCHORS]; /* up to the first 0 */
    _Atomic pid_t tid;                       /* to read through if the leader has exited */
    bool named;                              /* the shots' own: the last one found a phase */
};

/*
 * In a shot. Gives the raw name, or "" for none. False if there is nothing to tell, as always for
 * a program without the header, which costs no system call.
 */
bool phase_read(struct phase_reader *reader, pid_t pid, char name[PHASE_TEXT]);

/* Copies up to `size` bytes, at most a page's worth, as far as they are mapped. */
size_t phase_peek(pid_t tid, uint64_t address, void *bytes, size_t size);
