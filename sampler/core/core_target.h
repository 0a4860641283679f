/*
 * A core file behind the interface of target.h. A core leaves out code and constants, which are
 * read from the binaries.
 */
#pragma once

#include "sampler/core/binaries.h"
#include "sampler/core/core_file.h"
#include "sampler/target/target.h"

/* A file that the process had mapped. */
struct core_module {
    char *path;        /* without " (deleted)" */
    uint64_t start;    /* of its lowest mapping */
    struct image head; /* its first page, if that is in the core and begins an ELF file */
    bool is_data;      /* it is known to be no program or library */
    bool has_code;
    struct found_binary binary;
};

struct core_target {
    struct core_file file;
    struct table modules;           /* by the path in the core */
    char *maps;                     /* as /proc would have given them */
    struct table inner_tids;        /* by tid; empty unless they are known to differ */
    struct table tids;              /* by the ids that threads know themselves by */
    bool tids_certain;              /* a thread that is not among those did not exist */
    const struct table *neighbours; /* pids by tid, in the other cores of this host; or NULL */
    struct credentials user;
};

/* After core_file_init has succeeded on `file`. `folder` is the core's, as an absolute path. */
void core_target_init(struct core_target *core, struct binary_search *search, const char *folder);
/* Ends `file` too. Takes one that core_target_init has not seen, if the rest is zeroed. */
void core_target_deinit(struct core_target *core);

/* `core` must outlive the reader. */
struct target_reader target_core(const struct core_target *core, pid_t tid);
/* NULL if no file is mapped there. */
const struct core_module *core_target_module_at(const struct core_target *core, uint64_t address);
/* By a path without " (deleted)"; or NULL. */
const struct core_module *core_target_module_named(const struct core_target *core,
                                                   const char *path);
