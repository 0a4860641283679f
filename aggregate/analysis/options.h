/* What the user asked of the analysis and its views. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the functions and tree views count by. */
enum grain {
    GRAIN_FUNCTION,
    GRAIN_LINE,
    GRAIN_MODULE,
    GRAIN_COUNT,
};

/* Which frames of an interpreter's stacks are shown. */
enum frame_choice {
    FRAMES_MIXED, /* the script's, and the native ones but for the interpreter's own */
    FRAMES_NATIVE,
    FRAMES_SCRIPT,
};

struct analysis_options {
    bool include_idle;
    double confidence;
    const struct selection *asked; /* by --fraction, or NULL */
    struct filter *filter;
    const char *baseline; /* what --diff named, or NULL */
    enum grain by;
    enum frame_choice frames;
    bool invert;           /* the tree */
    bool explain;          /* each stack's verdict */
    bool asks_of_hangs;    /* so even a job's progress is worth a sentence */
    uint64_t past_shots;   /* only launches that were seen after so many are judged for hangs */
    bool keeps_stacks;     /* some view does */
    bool prints_resources; /* some format does, so each process's course is needed */
};

static inline const char *grain_name(enum grain grain)
{
    return grain == GRAIN_FUNCTION ? "function" : grain == GRAIN_LINE ? "line" : "module";
}
