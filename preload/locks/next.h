/* The C library's own functions, as the wrappers call them. */
#pragma once

#include "preload/loader.h"

#include <stddef.h>

#pragma GCC visibility push(hidden)

/* clang-format off */
#define EACH_NEXT(X) \
    X(pthread_mutex_init) X(pthread_mutex_destroy) X(pthread_mutex_lock) X(pthread_mutex_trylock) \
    X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) X(pthread_mutex_unlock) \
    X(pthread_rwlock_init) X(pthread_rwlock_destroy) X(pthread_rwlock_unlock) \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_timedrdlock) \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_timedwrlock) \
    X(pthread_rwlock_clockrdlock) X(pthread_rwlock_clockwrlock) \
    X(pthread_spin_init) X(pthread_spin_destroy) X(pthread_spin_lock) X(pthread_spin_trylock) \
    X(pthread_spin_unlock) \
    X(pthread_cond_init) X(pthread_cond_destroy) X(pthread_cond_signal) X(pthread_cond_broadcast) \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) \
    X(_pthread_cleanup_push) X(_pthread_cleanup_pop) X(dlclose)
/* clang-format on */

#define DECLARE_NEXT(name) extern void *next_##name;
EACH_NEXT(DECLARE_NEXT)

void *next_look_up(void **slot, const char *name);

/* Calls the function that the program would have called. */
#define REAL(name, ...)                                                   \
    ({                                                                    \
        void *function = __atomic_load_n(&next_##name, __ATOMIC_RELAXED); \
        if (__builtin_expect(!function, 0))                               \
            function = next_look_up(&next_##name, #name);                 \
        ((__typeof__(&(name)))function)(__VA_ARGS__);                     \
    })

#pragma GCC visibility pop
