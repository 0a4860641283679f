/* Finds where a stack leaves the program's own code: its runtime boundaries, and its site. */
#pragma once

#include "aggregate/rules/frame_notes.h"

#define MOST_RUNTIMES 4 /* one within another, as MPI is within HDF5 within NetCDF */

/* Where the program's own code is in a stack. */
struct site {
    const struct frame *frame;  /* its innermost own frame; lacking any, the innermost named one */
    const struct frame *caller; /* the next own frame with another name, or NULL */
    uint32_t index;             /* of `frame` in the stack */
    bool own;                   /* `frame` is the program's own */
    const char *runtime;        /* the outermost that it entered, as the rules name it; or NULL */
    const char *call;           /* the routine of that runtime, or of a system package; or NULL */
    const char *mpi;            /* the MPI routine that it is in, spelled as in C, or NULL */
    const struct frame *entry;  /* where its thread began; NULL if the stack does not show that */
    const struct frame *ruled;  /* what the rules' `site` means: it may be of a system package */
};

/* The calls that take or release a lock, if the leaf works for them and is no callback. */
struct lock_call {
    const char *routine; /* the outermost, or NULL if there is none */
    uint32_t end;        /* the index of the frame that called that one */
    /* Of the outermost that is no guard and no mere function, or else of the innermost. NULL if
     * all are the language's library's. */
    const struct lock_class *class;
};

struct boundaries {
    struct site site;
    struct site lock_site; /* for a lock wait: above the lock call, even the program's own */
    struct runtime_call runtimes[MOST_RUNTIMES]; /* outermost first */
    size_t runtime_count;
    struct lock_call lock;
    uint32_t ruled_index; /* of `site.ruled` */
    bool has_script;      /* some frame is a script's */
};

struct boundaries boundaries_find(struct frame_cache *cache, const struct stack *stack);
