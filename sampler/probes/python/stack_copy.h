/*
 * One thread's Python frames, as the capture process copied them: a block of plain data. It has
 * the names and line tables too, since code can be freed, and its address reused, at any time.
 */
#pragma once

#include "sampler/probes/python/states.h"

#define PYTHON_MOST_FRAMES 2048
#define PYTHON_MOST_OBJECT_BYTES (384 << 10)

struct copied_frame {
    /* From 3.11: an address within the native frame of the call of the interpreter that runs it. */
    uint64_t anchor;
    int32_t instruction; /* in the unit of its version's line table */
    int32_t first_line;
    uint32_t flags;             /* of its code */
    uint32_t name, file, lines; /* where its objects begin among the bytes */
};

/* Comes before each object. */
struct copied_object {
    uint32_t size; /* of what follows: all that is wanted of the object, or its start */
    uint32_t unused;
};

struct python_copy {
    uint64_t runtime; /* as in struct python_addresses */
    int32_t inner_tid;
    uint64_t pthread, states[PYTHON_STATES_OF_THREAD]; /* those that were found to be its own */
    struct python_gil gil;                             /* that it waits for or hands over */
    struct memory_range collector; /* the garbage collector's state, while some thread collects */

    bool torn;      /* the frames made no sense, and are left out */
    bool truncated; /* there are more than these */
    uint64_t outermost_anchor;
    uint32_t frame_count, object_bytes;
    struct copied_frame frames[]; /* innermost first; then the objects */
};

static inline const uint8_t *python_copy_objects(const struct python_copy *copy)
{
    return (const uint8_t *)(copy->frames + copy->frame_count);
}

static inline size_t python_copy_size(const struct python_copy *copy)
{
    return sizeof *copy + copy->frame_count * sizeof *copy->frames + copy->object_bytes;
}
