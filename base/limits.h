/* The limits that the sampler keeps to and that readers enforce. docs/safety.md lists them. */
#pragma once

#define LIMIT_FRAMES 1024       /* machine frames in a stack; deeper stacks are cut */
#define LIMIT_NAMED_FRAMES 4096 /* frames in a stack, inline ones included */
#define LIMIT_TEXT 4096         /* bytes in a name or a path; longer ones are cut */
#define LIMIT_THREADS 100000    /* threads alive at once in one run */
