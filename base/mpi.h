/* The files that MPI jobs are made of, known by their names. */
#pragma once

#include <stdbool.h>

/* Programs that stand between the user and a rank, and inherit its number. */
enum plumbing {
    PLUMBING_NONE,
    PLUMBING_LAUNCHER, /* or one of its daemons */
    PLUMBING_WRAPPER,  /* a shell, or a command that runs another and waits */
    PLUMBING_STACKSHOT,
};

/* Each takes a path or a name. */
enum plumbing mpi_plumbing(const char *program);
/* Whether it has MPI's public routines. */
bool mpi_is_library(const char *path);
