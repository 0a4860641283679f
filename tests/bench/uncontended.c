/*
 * For each kind of lock, prints the nanoseconds that a lock and an unlock take with no contention:
 * through the C library's own functions and through whatever stands in for them, in alternate laps.
 */
#include "tests/targets/target.h"

#include <dlfcn.h>

#define ROUNDS 20000
#define LAPS 301

typedef int lock_call(void *lock);

struct calls {
    lock_call *take, *release;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, outer = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* As std::unique_lock does when it is not optimized. */
static FRAME void take_through(int wrappers, lock_call *take, void *lock)
{
    if (wrappers > 1)
        take_through(wrappers - 1, take, lock);
    else
        take(lock);
    NO_TAIL_CALL();
}

static inline __attribute__((always_inline)) double lap(struct calls calls, void *lock,
                                                        int wrappers)
{
    int64_t began = now_ns();
    for (int i = 0; i < ROUNDS; i++) {
        if (wrappers)
            take_through(wrappers, calls.take, lock);
        else
            calls.take(lock);
        calls.release(lock);
    }
    return (double)(now_ns() - began) / ROUNDS;
}

/* Prints the best laps of the two, and then their medians. */
static inline __attribute__((always_inline)) void
measure(const char *title, const char *take, const char *release, void *lock, int wrappers)
{
    void *libraries[] = {dlopen("libpthread.so.0", RTLD_NOW), RTLD_DEFAULT};
    double laps[2][LAPS];
    for (int i = 0; i < 2 * LAPS; i++) {
        void *library = libraries[i % 2];
        struct calls calls = {(lock_call *)dlsym(library, take),
                              (lock_call *)dlsym(library, release)};
        laps[i % 2][i / 2] = lap(calls, lock, wrappers);
    }
    for (int i = 0; i < 2; i++)
        qsort(laps[i], LAPS, sizeof(double), compare);
    printf("%s: %.1f %.1f %.1f %.1f\n", title, laps[0][0], laps[1][0], laps[0][LAPS / 2],
           laps[1][LAPS / 2]);
}

/* In a thread, since glibc leaves out its atomic instructions while a process has only one. */
static void *measure_all(void *unused)
{
    const char *lock = "pthread_mutex_lock", *unlock = "pthread_mutex_unlock";
    measure("mutex", lock, unlock, &mutex, 0);
    pthread_mutex_lock(&outer);
    measure("mutex, under another", lock, unlock, &mutex, 0);
    pthread_mutex_unlock(&outer);
    measure("mutex, through 1 small function", lock, unlock, &mutex, 1);
    measure("mutex, through 4", lock, unlock, &mutex, 4);
    measure("rwlock, to read", "pthread_rwlock_rdlock", "pthread_rwlock_unlock", &rwlock, 0);
    measure("rwlock, to write", "pthread_rwlock_wrlock", "pthread_rwlock_unlock", &rwlock, 0);
    measure("spinlock", "pthread_spin_lock", "pthread_spin_unlock", (void *)&spinlock, 0);
    return unused;
}

int main(void)
{
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    return pthread_join(start_thread(measure_all, NULL), NULL);
}
