/* What an ELF core file holds: memory, threads and the names of mapped files. All is untrusted. */
#pragma once

#include "base/vector.h"
#include "sampler/arch/arch.h"

#include <sys/types.h>

struct core_segment {
    uint64_t start, end;
    uint64_t offset;  /* in the core */
    uint64_t dumped;  /* bytes from `start` on that were meant to be written */
    uint64_t present; /* those of them that are there */
    unsigned flags;   /* PF_R, PF_W, PF_X */
};

struct core_mapped_file {
    uint64_t start, end, offset;
    char *path; /* as in /proc/PID/maps, with any " (deleted)" */
};

struct core_thread {
    pid_t tid;
    struct stop_registers registers;
};

struct core_file {
    int fd;
    uint16_t machine;
    bool by_debugger;
    uint64_t size, whole_size; /* they differ if it is truncated */
    bool notes_whole;          /* so `threads` has them all */

    VECTOR(struct core_segment) segments; /* both in order, and apart from each other */
    VECTOR(struct core_mapped_file) files;
    VECTOR(struct core_thread) threads; /* the one that took the signal comes first */

    pid_t pid, parent;
    char name[16];
    struct fatal_signal signal;
    struct {
        uint64_t entry, vdso, random, execfn;
    } auxv;
};

/* Takes over `fd`. `label` is for messages. Call core_file_deinit even after an error. */
MUST_CHECK struct error *core_file_init(struct core_file *core, int fd, const char *label);
void core_file_deinit(struct core_file *core);

/* The first that ends above the address, which may lie below it; or NULL. */
const struct core_segment *core_segment_from(const struct core_file *core, uint64_t address);
/* These two are NULL unless one holds the address. */
const struct core_segment *core_segment_at(const struct core_file *core, uint64_t address);
const struct core_mapped_file *core_mapped_file_at(const struct core_file *core, uint64_t address);

/* Returns how many bytes came before the first that the core lacks. */
size_t core_file_read(const struct core_file *core, uint64_t address, void *bytes, size_t size);
