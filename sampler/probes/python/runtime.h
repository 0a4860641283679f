/* Finds a CPython interpreter in a process, and tells its version. */
#pragma once

#include "base/table.h"
#include "sampler/probes/python/layout.h"
#include "sampler/unwind/space.h"

/* Addresses in the process. */
struct python_addresses {
    uint64_t interpreters; /* of the pointer to the first */
    uint64_t runtime;      /* _PyRuntime; in 3.6, the pointer to the GIL's holder */
    uint64_t code_type;
    struct memory_range code, data; /* of the file that the interpreter is in */
    bool namespaced;                /* its threads know themselves by other ids than ours */
};

struct python_runtime {
    struct python_layout layout;
    struct python_addresses addresses;
};

/* What one ELF file has of CPython, as linked. */
struct python_image {
    const struct image *image;
    bool is_interpreter;
    unsigned minor;           /* to 3.10, by the functions that it has; 0 if it is older than 3.6 */
    struct memory_range eval; /* _PyEval_EvalFrameDefault */
    uint64_t version, runtime, code_type, current_state;
    /* What merge.c has learned. */
    uint64_t eval_frame_size, cold_eval;
};

/* `known` keeps the result for each image of a run. */
struct python_image *python_image_study(struct table *known, const struct image *image,
                                        bool is_program);

enum python_search {
    PYTHON_FOUND,
    PYTHON_NOT_STARTED, /* or not readable just now */
    PYTHON_UNSUPPORTED,
};

/* The program can have the variables of a library that it is linked to, by copy relocations. */
struct python_placement {
    struct python_image *image;
    struct placement placement;
};

/* `program` may have no image. Gives `version` some text if the result is PYTHON_UNSUPPORTED. */
enum python_search python_runtime_read(const struct target_reader *target,
                                       const struct python_placement *interpreter,
                                       const struct python_placement *program,
                                       struct python_runtime *runtime, char **version);
