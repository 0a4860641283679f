/* Finds where a stack leaves the program's own code: its runtime boundaries, and its site. */
#pragma once

#include "aggregate/rules/frame_notes.h"

#define MOST_RUNTIMES 4 /* one within another, as MPI is within HDF5 within NetCDF */

/* Whether a thread is fetching input for training. */
enum loading {
    LOADING_NONE,
    LOADING_IN_STEP,   /* its caller waits for that, or does it */
    LOADING_IN_WORKER, /* ahead of time, for another process */
};

/* The routine of a stack that is cut within MPI's progress loop. */
extern const char mpi_unknown_routine[];

/* Where the program's own code is in a stack. */
struct site {
    const struct frame *frame;  /* its innermost own frame; lacking any, the innermost named one */
    const struct frame *caller; /* the next own frame with another name, or NULL */
    uint32_t index;             /* of `frame` in the stack */
    bool own;                   /* `frame` is the program's own */
    const char *runtime;        /* the outermost that it entered, as the rules name it; or NULL */
    const char *call;           /* the routine of that runtime, or of a system package; or NULL */
    const char *mpi;            /* the MPI routine that it is in, spelled as in C, or NULL */
    const char *communication;  /* that or a collective's, whichever is outermost; or NULL */
    const char *gpu;            /* the call to a GPU's runtime that it is in, or NULL */
    enum loading loading;
    bool rank_thread;          /* its thread is a rank of its own */
    const struct frame *entry; /* where its thread began; NULL if the stack does not show that */
    const struct frame *ruled; /* what the rules' `site` means: it may be of a system package */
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
    const char *helper;   /* what the rules call the library whose own thread it is, or NULL */
    uint32_t ruled_index; /* of `site.ruled` */
    bool has_script;      /* some frame is a script's */
};

struct boundaries boundaries_find(struct frame_cache *cache, const struct stack *stack);
