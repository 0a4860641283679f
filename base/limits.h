/* The limits that the sampler keeps to and that readers enforce. docs/safety.md lists them. */
#pragma once

#define LIMIT_FRAMES 1024       /* machine frames in a stack; deeper stacks are cut */
#define LIMIT_NAMED_FRAMES 4096 /* frames in a stack, inline ones included */
#define LIMIT_TEXT 4096         /* bytes in a name or a path; longer ones are cut */
#define LIMIT_THREADS 100000    /* threads alive at once in one run */
#define LIMIT_HELD 512          /* threads held together from one CPU; more are taken in turns */
#define LIMIT_PHASES 1000       /* names of phases in one run; later ones count as one */
#define LIMIT_WATCHED 16        /* descriptors described of those that one call watches */

/* Recordings. */
#define LIMIT_LINE (2 << 20)      /* bytes in a record */
#define LIMIT_MEMBER (32 << 20)   /* bytes in a gzip member, decompressed */
#define LIMIT_EXPANSION 250       /* bytes out for each byte in, past the first LIMIT_MEMBER */
#define LIMIT_DEFINITIONS 4000000 /* modules, frames or descriptors in one run */
#define LIMIT_STACKS 4000000000   /* defined in one run, of which few are in memory at once */
#define LIMIT_DEFINITION_BYTES (512 << 20) /* the memory that one run's definitions take */
#define LIMIT_RANK (1 << 24)               /* the highest MPI rank */
#define LIMIT_CPU 65535                    /* the highest CPU number */
