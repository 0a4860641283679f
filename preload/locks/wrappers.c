/*
 * Stands in for the C library's calls on locks and condition variables. A call that may wait tries
 * first, which tells whether the lock is contended; otherwise each gives what the real one gives.
 */
#include "preload/locks/conditions.h"
#include "preload/locks/layout.h"
#include "preload/locks/next.h"
#include "preload/locks/timer.h"

#include <dlfcn.h>
#include <errno.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names */

/*
 * A function that glibc gained late is offered only under its versions, so that a program which
 * looks for it by name on an older glibc does not find it here.
 */
#define EXPORT_SINCE_2_30(name)                                    \
    EXPORTED __typeof__(counted_##name) counted_old_##name         \
        __attribute__((alias("counted_" #name)));                  \
    __asm__(".symver counted_old_" #name ", " #name "@GLIBC_2.30;" \
            ".symver counted_" #name ", " #name "@GLIBC_2.34")

/* A program that is bound to x86-64's older condition variables, of another size, passes us by. */
#ifdef __x86_64__
#define EXPORT_CONDITION(name) __asm__(".symver counted_" #name ", " #name "@@GLIBC_2.3.2")
#else
#define EXPORT_CONDITION(name) \
    EXPORTED __typeof__(counted_##name) name __attribute__((alias("counted_" #name)))
#endif

/* Older headers lack these. */
int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockrdlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);

/* What the real call would refuse, even for a free lock, is left to it. */
static bool is_valid(clockid_t clock, const struct timespec *deadline)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline &&
           deadline->tv_nsec >= 0 && deadline->tv_nsec < 1000000000;
}

/* `since_ns` is when the lock was found taken, or 0. */
ALWAYS_INLINE int conclude(const struct access *access, int result, int64_t since_ns)
{
    if (result == 0 || result == EOWNERDEAD) {
        if (RARELY(since_ns))
            figures_add_contention(&access->count->figures, since_ns);
        access_succeed(access);
    } else if (result == EBUSY) {
        ADD(access->count->figures.failed_tries, 1);
    } else if (result == ETIMEDOUT && since_ns) {
        figures_add_timeout(&access->count->figures, since_ns);
    }
    return result;
}

/* The body of a call that does not wait. */
#define TRY_TO_TAKE(lock, kind, flags, attempt)                                              \
    if (!process_join())                                                                     \
        return attempt;                                                                      \
    struct access access = access_begin((const void *)(lock), kind, stacks_identify(CALLER), \
                                        (flags) | ACCESS_MAY_FAIL);                          \
    return conclude(&access, attempt, 0)

/* The body of one that may. Unless `may_try`, a look at the lock stands in for the attempt. */
#define TAKE(lock, kind, flags, may_try, attempt, is_taken, wait)                 \
    if (!process_join())                                                          \
        return wait;                                                              \
    struct access access =                                                        \
        access_begin((const void *)(lock), kind, stacks_identify(CALLER), flags); \
    int64_t since_ns = 0;                                                         \
    bool tried = (may_try);                                                       \
    int result = tried ? (attempt) : EBUSY;                                       \
    if (RARELY(result && result != EOWNERDEAD)) {                                 \
        if (tried || (is_taken))                                                  \
            since_ns = timer_now();                                               \
        result = wait;                                                            \
    }                                                                             \
    return conclude(&access, result, since_ns)

#define TAKE_MUTEX(flags, valid, wait)                                        \
    TAKE(mutex, COUNTED_MUTEX, (flags), (valid) && mutex_may_be_tried(mutex), \
         REAL(pthread_mutex_trylock, mutex), mutex_is_taken(mutex), wait)

#define TAKE_RWLOCK(reading, flags, valid, wait)                             \
    TAKE(rwlock, COUNTED_RWLOCK, ((reading) ? ACCESS_READING : 0) | (flags), \
         (valid) && rwlock_may_be_tried(),                                   \
         (reading) ? REAL(pthread_rwlock_tryrdlock, rwlock)                  \
                   : REAL(pthread_rwlock_trywrlock, rwlock),                 \
         rwlock_is_taken(rwlock, reading), wait)

#define RELEASE(lock, kind)                                                   \
    if (process_join() && RARELY(!holds_release((const void *)(lock), kind))) \
    holds_release_stray((const void *)(lock), kind, *CALLER)

#define INITIALIZE(lock, kind, process_shared, call)                                      \
    int result = call;                                                                    \
    if (!result && process_join())                                                        \
        registry_begin(&(struct lock_sighting){(const void *)(lock), kind,                \
                                               stacks_identify(CALLER), process_shared}); \
    return result

#define DESTROY(lock, kind, call)                 \
    int result = call;                            \
    if (!result && process_join())                \
        registry_end((const void *)(lock), kind); \
    return result

#define IS_SHARED(type, attributes)                               \
    ({                                                            \
        int shared = PTHREAD_PROCESS_PRIVATE;                     \
        if (attributes)                                           \
            pthread_##type##attr_getpshared(attributes, &shared); \
        shared == PTHREAD_PROCESS_SHARED;                         \
    })

EXPORTED int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    INITIALIZE(mutex, COUNTED_MUTEX, IS_SHARED(mutex, attributes),
               REAL(pthread_mutex_init, mutex, attributes));
}

EXPORTED int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    DESTROY(mutex, COUNTED_MUTEX, REAL(pthread_mutex_destroy, mutex));
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    TAKE_MUTEX(0, true, REAL(pthread_mutex_lock, mutex));
}

EXPORTED int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    TRY_TO_TAKE(mutex, COUNTED_MUTEX, 0, REAL(pthread_mutex_trylock, mutex));
}

EXPORTED int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    TAKE_MUTEX(ACCESS_MAY_FAIL, true, REAL(pthread_mutex_timedlock, mutex, deadline));
}

EXPORTED int counted_pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                             const struct timespec *deadline)
{
    TAKE_MUTEX(ACCESS_MAY_FAIL, is_valid(clock, deadline),
               REAL(pthread_mutex_clocklock, mutex, clock, deadline));
}
EXPORT_SINCE_2_30(pthread_mutex_clocklock);

EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    RELEASE(mutex, COUNTED_MUTEX);
    return REAL(pthread_mutex_unlock, mutex);
}

EXPORTED int pthread_rwlock_init(pthread_rwlock_t *rwlock, const pthread_rwlockattr_t *attributes)
{
    INITIALIZE(rwlock, COUNTED_RWLOCK, IS_SHARED(rwlock, attributes),
               REAL(pthread_rwlock_init, rwlock, attributes));
}

EXPORTED int pthread_rwlock_destroy(pthread_rwlock_t *rwlock)
{
    DESTROY(rwlock, COUNTED_RWLOCK, REAL(pthread_rwlock_destroy, rwlock));
}

/* `mode` is rd or wr. */
#define RWLOCK_CALLS(mode, reading)                                                   \
    EXPORTED int pthread_rwlock_##mode##lock(pthread_rwlock_t *rwlock)                \
    {                                                                                 \
        TAKE_RWLOCK(reading, 0, true, REAL(pthread_rwlock_##mode##lock, rwlock));     \
    }                                                                                 \
    EXPORTED int pthread_rwlock_try##mode##lock(pthread_rwlock_t *rwlock)             \
    {                                                                                 \
        TRY_TO_TAKE(rwlock, COUNTED_RWLOCK, ((reading) ? ACCESS_READING : 0),         \
                    REAL(pthread_rwlock_try##mode##lock, rwlock));                    \
    }                                                                                 \
    EXPORTED int pthread_rwlock_timed##mode##lock(pthread_rwlock_t *rwlock,           \
                                                  const struct timespec *deadline)    \
    {                                                                                 \
        TAKE_RWLOCK(reading, ACCESS_MAY_FAIL, is_valid(CLOCK_REALTIME, deadline),     \
                    REAL(pthread_rwlock_timed##mode##lock, rwlock, deadline));        \
    }                                                                                 \
    EXPORTED int counted_pthread_rwlock_clock##mode##lock(                            \
        pthread_rwlock_t *rwlock, clockid_t clock, const struct timespec *deadline)   \
    {                                                                                 \
        TAKE_RWLOCK(reading, ACCESS_MAY_FAIL, is_valid(clock, deadline),              \
                    REAL(pthread_rwlock_clock##mode##lock, rwlock, clock, deadline)); \
    }                                                                                 \
    EXPORT_SINCE_2_30(pthread_rwlock_clock##mode##lock)

RWLOCK_CALLS(rd, true);
RWLOCK_CALLS(wr, false);

EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t *rwlock)
{
    RELEASE(rwlock, COUNTED_RWLOCK);
    return REAL(pthread_rwlock_unlock, rwlock);
}

EXPORTED int pthread_spin_init(pthread_spinlock_t *spinlock, int shared)
{
    INITIALIZE(spinlock, COUNTED_SPINLOCK, shared == PTHREAD_PROCESS_SHARED,
               REAL(pthread_spin_init, spinlock, shared));
}

EXPORTED int pthread_spin_destroy(pthread_spinlock_t *spinlock)
{
    DESTROY(spinlock, COUNTED_SPINLOCK, REAL(pthread_spin_destroy, spinlock));
}

EXPORTED int pthread_spin_lock(pthread_spinlock_t *spinlock)
{
    TAKE(spinlock, COUNTED_SPINLOCK, 0, true, REAL(pthread_spin_trylock, spinlock), false,
         REAL(pthread_spin_lock, spinlock));
}

EXPORTED int pthread_spin_trylock(pthread_spinlock_t *spinlock)
{
    TRY_TO_TAKE(spinlock, COUNTED_SPINLOCK, 0, REAL(pthread_spin_trylock, spinlock));
}

EXPORTED int pthread_spin_unlock(pthread_spinlock_t *spinlock)
{
    RELEASE(spinlock, COUNTED_SPINLOCK);
    return REAL(pthread_spin_unlock, spinlock);
}

EXPORTED int counted_pthread_cond_init(pthread_cond_t *condition,
                                       const pthread_condattr_t *attributes)
{
    INITIALIZE(condition, COUNTED_CONDITION, IS_SHARED(cond, attributes),
               REAL(pthread_cond_init, condition, attributes));
}
EXPORT_CONDITION(pthread_cond_init);

EXPORTED int counted_pthread_cond_destroy(pthread_cond_t *condition)
{
    DESTROY(condition, COUNTED_CONDITION, REAL(pthread_cond_destroy, condition));
}
EXPORT_CONDITION(pthread_cond_destroy);

EXPORTED int counted_pthread_cond_signal(pthread_cond_t *condition)
{
    if (process_join())
        condition_signal(condition, stacks_identify(CALLER), false);
    return REAL(pthread_cond_signal, condition);
}
EXPORT_CONDITION(pthread_cond_signal);

EXPORTED int counted_pthread_cond_broadcast(pthread_cond_t *condition)
{
    if (process_join())
        condition_signal(condition, stacks_identify(CALLER), true);
    return REAL(pthread_cond_broadcast, condition);
}
EXPORT_CONDITION(pthread_cond_broadcast);

/* The form of cleanup handler that needs neither setjmp nor libgcc. musl has it too. */
struct cleanup {
    void *words[4];
};
void _pthread_cleanup_push(struct cleanup *cleanup, void (*handler)(void *), void *argument);
void _pthread_cleanup_pop(struct cleanup *cleanup, int execute);

/* A cancelled thread has the mutex again by now, and the program's handler is about to unlock it.
 */
static void end_cancelled_wait(void *wait)
{
    condition_end_wait(wait, ECANCELED);
}

#define WAIT(call)                                                          \
    if (!process_join())                                                    \
        return call;                                                        \
    struct condition_wait wait;                                             \
    struct cleanup cleanup;                                                 \
    condition_begin_wait(&wait, condition, mutex, stacks_identify(CALLER)); \
    REAL(_pthread_cleanup_push, &cleanup, end_cancelled_wait, &wait);       \
    int result = call;                                                      \
    REAL(_pthread_cleanup_pop, &cleanup, false);                            \
    condition_end_wait(&wait, result);                                      \
    return result

EXPORTED int counted_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    WAIT(REAL(pthread_cond_wait, condition, mutex));
}
EXPORT_CONDITION(pthread_cond_wait);

EXPORTED int counted_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                            const struct timespec *deadline)
{
    WAIT(REAL(pthread_cond_timedwait, condition, mutex, deadline));
}
EXPORT_CONDITION(pthread_cond_timedwait);

EXPORTED int counted_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                            clockid_t clock, const struct timespec *deadline)
{
    WAIT(REAL(pthread_cond_clockwait, condition, mutex, clock, deadline));
}
EXPORT_SINCE_2_30(pthread_cond_clockwait);

EXPORTED int dlclose(void *handle)
{
    if (!process_join())
        return REAL(dlclose, handle);
    stacks_begin_unloading();
    int result = REAL(dlclose, handle);
    stacks_end_unloading();
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
