/*
 * What each preloaded library needs to live in another's program: the functions that it stands in
 * for, word of a fork, and whether it may make system calls of its own. Nothing here changes errno.
 */
#pragma once

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))
#define THREAD_LOCAL                                                             \
    __thread __attribute__((tls_model("initial-exec"))) /* which never allocates \
                                                         */

/* Looks the name up in the libraries that follow this one, and keeps the result in `slot`. */
void *loader_look_up(void **slot, const char *name);

/* Another library's constructor may call before ours has run. */
static inline void *loader_next(void **slot, const char *name)
{
    void *next = __atomic_load_n(slot, __ATOMIC_RELAXED);
    return next ? next : loader_look_up(slot, name);
}
/* The function that the program would have called, given a `static void *next_NAME`. */
#define NEXT(name) ((__typeof__(&(name)))loader_next(&next_##name, #name))

bool loader_follow_forks(void (*in_child)(void));

/*
 * Calls preload_stand_down if the process has more seccomp filters than stackshot, whose number the
 * environment variable begins with.
 */
void loader_check_filters(const char *variable);

/*
 * Each library defines this. A seccomp filter may from now on kill the process for a system call
 * that the program does not make itself.
 */
void preload_stand_down(void);
