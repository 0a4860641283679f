/* One thread in each of the C library's waits, for ever. Each is named after its function. */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/file.h>

enum flavour {
    PLAIN,
    SHARED,
    INHERITING,
    ROBUST,
    FLAVOURS,
};

static pthread_mutex_t mutexes[FLAVOURS], retaken = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, read_ = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t signalled = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t fresh, used;
static pthread_spinlock_t spinning;
static pthread_once_t begun = PTHREAD_ONCE_INIT;
static pthread_t main_thread;
static sem_t empty;
static struct timespec tomorrow;
static struct flock whole_file = {.l_type = F_WRLCK};
static atomic_int in_once, in_retake;
static int locked_file, same_file;

#define WAIT(name, ...)                                        \
    static FRAME void *name(void *unused)                      \
    {                                                          \
        CHECK(pthread_setname_np(pthread_self(), #name) == 0); \
        __VA_ARGS__;                                           \
        NO_TAIL_CALL();                                        \
        return unused;                                         \
    }
#define OWN_CONDITION                                \
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER; \
    pthread_cond_t never = PTHREAD_COND_INITIALIZER; \
    pthread_mutex_lock(&own)

static void never_return(void)
{
    in_once = 1;
    pause();
}

/* clang-format off */
WAIT(mutex, pthread_mutex_lock(&mutexes[PLAIN]))
WAIT(mutex_shared, pthread_mutex_lock(&mutexes[SHARED]))
WAIT(mutex_pi, pthread_mutex_lock(&mutexes[INHERITING]))
WAIT(mutex_robust, pthread_mutex_lock(&mutexes[ROBUST]))
WAIT(mutex_timed, pthread_mutex_timedlock(&mutexes[PLAIN], &tomorrow))
WAIT(mutex_retake, pthread_mutex_lock(&retaken); in_retake = 1;
     pthread_cond_wait(&signalled, &retaken))
WAIT(reader, pthread_rwlock_rdlock(&written))
WAIT(writer, pthread_rwlock_wrlock(&written))
WAIT(writer_on_read, pthread_rwlock_wrlock(&read_))
WAIT(reader_timed, pthread_rwlock_timedrdlock(&written, &tomorrow))
WAIT(condition, OWN_CONDITION; pthread_cond_wait(&never, &own))
WAIT(condition_timed, OWN_CONDITION; pthread_cond_timedwait(&never, &own, &tomorrow))
WAIT(semaphore, sem_wait(&empty))
WAIT(semaphore_timed, sem_timedwait(&empty, &tomorrow))
WAIT(join, pthread_join(main_thread, NULL))
WAIT(once_running, pthread_once(&begun, never_return))
WAIT(once, pthread_once(&begun, never_return))
WAIT(barrier, pthread_barrier_wait(&fresh))
WAIT(barrier_again, pthread_barrier_wait(&used); pthread_barrier_wait(&used))
WAIT(stdio, fputs("never\n", stderr))
WAIT(spinlock, pthread_spin_lock(&spinning))
WAIT(file_flock, flock(same_file, LOCK_EX))
WAIT(file_fcntl, fcntl(same_file, F_SETLKW, &whole_file))
#ifdef __GLIBC__
#if !__GLIBC_PREREQ(2, 30)
#define pthread_cond_clockwait(condition, mutex, clock, time) pthread_cond_timedwait(condition, mutex, time)
#endif
WAIT(condition_clock, OWN_CONDITION; pthread_cond_clockwait(&never, &own, CLOCK_MONOTONIC, &tomorrow))
/* malloc_stats holds the arena's lock while it waits for that of stderr. */
WAIT(arena_holder, malloc_stats())
WAIT(arena, for (;;) { void *volatile block = malloc(4096); free(block); })
#endif
/* clang-format on */

static void hold_mutexes(void)
{
    for (enum flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        pthread_mutexattr_t wishes;
        pthread_mutexattr_init(&wishes);
        if (flavour == SHARED)
            pthread_mutexattr_setpshared(&wishes, PTHREAD_PROCESS_SHARED);
        if (flavour == INHERITING)
            pthread_mutexattr_setprotocol(&wishes, PTHREAD_PRIO_INHERIT);
        if (flavour == ROBUST)
            pthread_mutexattr_setrobust(&wishes, PTHREAD_MUTEX_ROBUST);
        CHECK(pthread_mutex_init(&mutexes[flavour], &wishes) == 0);
        pthread_mutex_lock(&mutexes[flavour]);
    }
}

static void hold_the_rest(void)
{
    pthread_rwlock_wrlock(&written);
    pthread_rwlock_rdlock(&read_);
    pthread_spin_init(&spinning, 0);
    pthread_spin_lock(&spinning);
    flockfile(stderr);
    locked_file = open("lock", O_RDWR | O_CREAT, 0600);
    same_file = open("lock", O_RDWR);
    CHECK(flock(locked_file, LOCK_EX) == 0 && fcntl(locked_file, F_OFD_SETLK, &whole_file) == 0);
    pthread_barrier_init(&fresh, NULL, 2);
    pthread_barrier_init(&used, NULL, 2);
    sem_init(&empty, 0, 0);
}

int main(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
#endif
    main_thread = pthread_self();
    tomorrow.tv_sec = time(NULL) + 86400;
    start_thread(once_running, NULL);
    start_thread(mutex_retake, NULL);
    while (!in_once || !in_retake)
        sched_yield();
    pthread_mutex_lock(&retaken);
    pthread_cond_signal(&signalled);
    hold_mutexes();
    hold_the_rest();
    void *(*waits[])(void *) = {
        mutex,           mutex_shared,   mutex_pi,     mutex_robust, mutex_timed,     reader,
        writer,          writer_on_read, reader_timed, condition,    condition_timed, semaphore,
        semaphore_timed, join,           once,         barrier,      barrier_again,   stdio,
        spinlock,        file_flock,     file_fcntl,
    };
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++)
        start_thread(waits[i], NULL);
    pthread_barrier_wait(&used);
    say_ready();
#ifdef __GLIBC__
    start_thread(condition_clock, NULL);
    start_thread(arena, NULL);
    start_thread(arena_holder, NULL);
#endif
    await_line();
    _exit(0);
}
