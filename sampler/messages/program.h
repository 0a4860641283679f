/*
 * The program that a process runs, as the capture process saw it. It comes before the process's
 * first sample, and again after an execve. Its samples are unwound and named up to 100 ms later,
 * when the process may be gone, so that of a young program has the files that this takes.
 */
#pragma once

#include "sampler/proc/files.h"

enum program_file {
    PROGRAM_EXE, /* the link */
    PROGRAM_CMDLINE,
    PROGRAM_ENVIRON, /* only the variables that give its place in a job */
    PROGRAM_STATUS,
    PROGRAM_MAPS,
    PROGRAM_FILES,
};

struct program_record {
    pid_t pid;
    pid_t root;     /* the ancestor that was asked for, which may be itself */
    bool has_files; /* otherwise they are to be read from the process */
    bool under_mpi; /* by rank_is_under_mpi, since the parent may be gone soon too */
    int64_t time_ns;
    struct proc_stat stat;
    uint32_t sizes[PROGRAM_FILES];
    char bytes[]; /* the files, one after another, and a zero after each */
};

static inline const char *program_file(const struct program_record *program, enum program_file file)
{
    const char *bytes = program->bytes;
    for (enum program_file before = 0; before < file; before++)
        bytes += program->sizes[before] + 1;
    return bytes;
}

static inline block program_block(const struct program_record *program, enum program_file file)
{
    return (block){(char *)program_file(program, file), .count = program->sizes[file]};
}

static inline size_t program_record_size(const struct program_record *program)
{
    return program->has_files
               ? sizeof *program + (size_t)(program_file(program, PROGRAM_FILES) - program->bytes)
               : sizeof *program;
}
