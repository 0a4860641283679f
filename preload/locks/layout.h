/* What the bytes of glibc's locks say. They are only read, and another C library's say nothing. */
#pragma once

#include "preload/locks/process.h"

#include <pthread.h>

/* In a mutex's kind. */
#define MUTEX_TYPE 3                   /* 1 is recursive, 2 checks errors */
#define MUTEX_PROTOCOLS (16 | 32 | 64) /* robust, priority inheritance, priority ceiling */
#define MUTEX_SHARED 128

#define RWLOCK_SHARED_WORD 7

ALWAYS_INLINE uint32_t word_of(const void *lock, size_t index)
{
    return this_process.glibc ? __atomic_load_n((const uint32_t *)lock + index, __ATOMIC_RELAXED)
                              : 0;
}

ALWAYS_INLINE uint32_t mutex_kind(const pthread_mutex_t *mutex)
{
    return word_of(mutex, 4);
}

/*
 * A false mark costs only time: every robust mutex has one, a fix moved a condition's in some
 * builds, and a spinlock that this process did not initialize may well be another's.
 */
static inline bool may_be_shared(const void *lock, enum counted_kind kind)
{
    if (kind == COUNTED_MUTEX)
        return mutex_kind(lock) & MUTEX_SHARED;
    if (kind == COUNTED_RWLOCK)
        return word_of(lock, RWLOCK_SHARED_WORD);
    if (kind == COUNTED_CONDITION)
        return this_process.glibc >= 25 && (word_of(lock, 7) | word_of(lock, 9)) & 1;
    return true;
}

/* A try that fails with ENOTRECOVERABLE leaves a robust mutex locked for good. */
ALWAYS_INLINE bool mutex_may_be_tried(const pthread_mutex_t *mutex)
{
    return !(mutex_kind(mutex) & MUTEX_PROTOCOLS);
}

/* Above the owner's tid are two flags; with a ceiling, the word always holds that. */
ALWAYS_INLINE bool mutex_is_taken(const pthread_mutex_t *mutex)
{
    return word_of(mutex, 0) & (mutex_kind(mutex) & 64 ? 3 : 0x3fffffff);
}

ALWAYS_INLINE bool mutex_checks_owner(const pthread_mutex_t *mutex)
{
    uint32_t kind = mutex_kind(mutex), type = kind & MUTEX_TYPE;
    return !this_process.glibc || type == 1 || type == 2 || kind & MUTEX_PROTOCOLS;
}

/* From 2.25 to 2.29 a try can lose another thread's wake-up (glibc's bug 23844). */
ALWAYS_INLINE bool rwlock_may_be_tried(void)
{
    return this_process.glibc < 25 || this_process.glibc > 29;
}

/* For those versions. */
ALWAYS_INLINE bool rwlock_is_taken(const pthread_rwlock_t *rwlock, bool reading)
{
    uint32_t word = word_of(rwlock, 0);
    return reading ? word & LOCK_WRITE_PHASE && word & LOCK_WRITE_LOCKED
                   : word & LOCK_WRITE_LOCKED || word >> LOCK_READER_SHIFT;
}
