/* Uses locks a known number of times, in the way that its argument names. */
#include "tests/targets/target.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define THREADS 4
#define ROUNDS 20000
#define NAP_US 30000

static struct {
    long balance;
    pthread_mutex_t mutex;
} ledger = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t catalog = PTHREAD_RWLOCK_INITIALIZER, shelf = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t tally;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static bool waiting, released;

static FRAME void deposit(pthread_mutex_t *mutex)
{
    CHECK(!pthread_mutex_lock(mutex));
    CHECK(!pthread_mutex_unlock(mutex));
}

static FRAME void *teller(void *unused)
{
    for (long round = 0; round < ROUNDS; round++) {
        deposit(&ledger.mutex);
        pthread_rwlock_rdlock(&catalog);
        pthread_rwlock_unlock(&catalog);
        pthread_spin_lock(&tally);
        pthread_spin_unlock(&tally);
        if (round % 10)
            continue;
        pthread_mutex_lock(&ledger.mutex);
        pthread_mutex_unlock(&ledger.mutex);
        pthread_rwlock_wrlock(&catalog);
        pthread_rwlock_unlock(&catalog);
    }
    return unused;
}

static void busy(void)
{
    pthread_spin_init(&tally, PTHREAD_PROCESS_PRIVATE);
    pthread_t threads[THREADS];
    for (long round = 0; round < THREADS; round++)
        threads[round] = start_thread(teller, NULL);
    for (long round = 0; round < THREADS; round++)
        pthread_join(threads[round], NULL);
}

static void killed(void)
{
    busy();
    pthread_mutex_lock(&left);
    raise(SIGKILL);
}

static void in_thread(void *(*function)(void *), void *argument)
{
    pthread_join(start_thread(function, argument), NULL);
}

static struct timespec soon(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += 1000000;
    return (struct timespec){time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

static FRAME void *give_up(void *unused)
{
    for (long round = 0; round < 7; round++)
        CHECK(pthread_mutex_trylock(&left) == EBUSY);
    struct timespec deadline = soon(CLOCK_REALTIME);
    CHECK(pthread_mutex_timedlock(&left, &deadline) == ETIMEDOUT);
    deadline = soon(CLOCK_MONOTONIC);
    CHECK(pthread_mutex_clocklock(&left, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT);
    return unused;
}

static void *deposit_once(void *mutex)
{
    deposit(mutex);
    return NULL;
}

static void *take_and_exit(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void *read_slowly(void *barrier)
{
    pthread_rwlock_rdlock(&catalog);
    pthread_barrier_wait(barrier);
    usleep(4 * NAP_US);
    pthread_rwlock_unlock(&catalog);
    return NULL;
}

static FRAME void make_mutex(pthread_mutex_t *mutex, int robust, int shared)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutexattr_setpshared(&attributes, shared);
    CHECK(!pthread_mutex_init(mutex, &attributes));
}

static void staged(void)
{
    pthread_mutex_lock(&left);
    in_thread(give_up, NULL);
    pthread_mutex_unlock(&left);

    pthread_mutex_lock(&right);
    pthread_t waiter = start_thread(deposit_once, &right);
    while (__atomic_load_n(&right.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(100);
    usleep(NAP_US);
    pthread_mutex_unlock(&right);
    pthread_join(waiter, NULL);
    deposit(&right);

    for (long round = 0; round < 100000; round++) {
        pthread_mutex_lock(&gate);
        if (round == 77777)
            usleep(2 * NAP_US);
        pthread_mutex_unlock(&gate);
    }

    pthread_mutex_lock(&recursive);
    deposit(&recursive);
    pthread_mutex_unlock(&recursive);

    pthread_mutex_t robust;
    make_mutex(&robust, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
    in_thread(take_and_exit, &robust);
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD);
    pthread_mutex_consistent(&robust);
    pthread_mutex_unlock(&robust);

    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    pthread_t readers[THREADS];
    for (long round = 0; round < THREADS; round++)
        readers[round] = start_thread(read_slowly, &barrier);
    for (long round = 0; round < THREADS; round++)
        pthread_join(readers[round], NULL);
}

static void unlock(void *mutex)
{
    pthread_mutex_unlock(mutex);
}

static FRAME void *await_release(void *unused)
{
    pthread_mutex_lock(&gate);
    pthread_cleanup_push(unlock, &gate);
    waiting = true;
    while (!released)
        pthread_cond_wait(&arrived, &gate);
    pthread_cleanup_pop(true);
    return unused;
}

/* Returns with `gate` held. */
static pthread_t start_waiter(void)
{
    waiting = released = false;
    pthread_t thread = start_thread(await_release, NULL);
    for (pthread_mutex_lock(&gate); !waiting; pthread_mutex_lock(&gate)) {
        pthread_mutex_unlock(&gate);
        usleep(100);
    }
    return thread;
}

static void conditions(void)
{
    pthread_t thread = start_waiter();
    released = true;
    for (long round = 0; round < 3; round++) /* the first wakes it */
        pthread_cond_signal(&arrived);
    pthread_mutex_unlock(&gate);
    pthread_join(thread, NULL);

    thread = start_waiter();
    pthread_mutex_unlock(&gate);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    pthread_cond_broadcast(&arrived);

    pthread_mutex_lock(&left);
    struct timespec deadline = soon(CLOCK_REALTIME);
    CHECK(pthread_cond_timedwait(&arrived, &left, &deadline) == ETIMEDOUT);
    deadline = soon(CLOCK_MONOTONIC);
    CHECK(pthread_cond_clockwait(&arrived, &left, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT);
    pthread_mutex_unlock(&left);
}

#define NEST(name, outer, inner)          \
    static FRAME void *name(void *unused) \
    {                                     \
        pthread_mutex_lock(outer);        \
        pthread_mutex_lock(inner);        \
        pthread_mutex_unlock(inner);      \
        pthread_mutex_unlock(outer);      \
        return unused;                    \
    }
NEST(forwards, &left, &right)
NEST(backwards, &right, &left)

static FRAME void *steal(void *mutex)
{
    pthread_mutex_unlock(mutex);
    return NULL;
}

static FRAME void misuse(void)
{
    in_thread(forwards, NULL);
    in_thread(backwards, NULL);
    for (long round = 0; round < 3; round++) {
        pthread_mutex_lock(&gate);
        in_thread(steal, &gate);
    }
    deposit(&ledger.mutex);
    pthread_mutex_unlock(&ledger.mutex);
}

/* Each of these looks like both orders, and none can deadlock. */
static void innocent(void)
{
    pthread_mutex_lock(&gate);
    forwards(NULL);
    backwards(NULL);
    pthread_mutex_unlock(&gate);

    pthread_mutex_lock(&ledger.mutex);
    CHECK(!pthread_mutex_trylock(&left));
    pthread_mutex_unlock(&ledger.mutex);
    deposit(&ledger.mutex);
    pthread_mutex_unlock(&left);

    pthread_mutex_t pair[2];
    for (long round = 0; round < 2; round++) {
        pthread_rwlock_rdlock(round ? &catalog : &shelf);
        pthread_rwlock_rdlock(round ? &shelf : &catalog);
        pthread_rwlock_unlock(&catalog);
        pthread_rwlock_unlock(&shelf);

        pthread_mutex_init(&pair[0], NULL);
        pthread_mutex_init(&pair[1], NULL);
        pthread_mutex_lock(&pair[round]);
        deposit(&pair[!round]);
        pthread_mutex_unlock(&pair[round]);
    }

    pthread_mutex_lock(&recursive);
    pthread_mutex_lock(&right);
    deposit(&recursive);
    pthread_mutex_unlock(&right);
    pthread_mutex_unlock(&recursive);
}

static void unguarded(void)
{
    innocent();
    forwards(NULL);
}

static void forks(void)
{
    int fd = open("queue", O_RDWR | O_CREAT, 0600);
    CHECK(!ftruncate(fd, 4096));
    pthread_mutex_t *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    make_mutex(&shared[1], PTHREAD_MUTEX_STALLED, PTHREAD_PROCESS_SHARED);
    deposit(&left);
    for (long round = 0; round < 3; round++) {
        pthread_mutex_lock(&right);
        pid_t child = fork();
        pthread_mutex_unlock(&right);
        if (child)
            continue;
        if (round) /* at another address */
            shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        for (int i = 0; i < ROUNDS; i++) {
            deposit(&left);
            deposit(&shared[1]);
        }
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
}

static FRAME void *serve_requests(void *unused)
{
    for (long round = 0; round < 1000000; round++) {
        pthread_mutex_t *mutex = malloc(sizeof *mutex);
        pthread_mutex_init(mutex, NULL);
        deposit(mutex);
        pthread_mutex_destroy(mutex);
        free(mutex);
    }
    return unused;
}

static FRAME void visit_cells(void)
{
    pthread_mutex_t *cells = calloc(1000000, sizeof *cells);
    for (long round = 0; round < 1000000; round++) {
        pthread_mutex_lock(&cells[round]);
        pthread_mutex_unlock(&cells[round]);
    }
    free(cells);
}

static void many(void)
{
    pthread_t thread = start_thread(serve_requests, NULL);
    serve_requests(NULL);
    pthread_join(thread, NULL);
    visit_cells();
    for (long round = 0; round < 5; round++)
        deposit(&ledger.mutex);
}

/* The two are alike but for their frames' sizes, and come to the same addresses. */
static void plugins(void)
{
#ifndef WITHOUT_PLUGINS
    for (long round = 0; round < 6; round++) {
        void *handle = dlopen(round % 2 ? "./second.so" : "./first.so", RTLD_NOW);
        CHECK(handle);
        void (*run)(void) = (void (*)(void))dlsym(handle, round % 2 ? "second" : "first");
        run();
        dlclose(handle);
    }
#endif
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"busy", busy},       {"killed", killed},     {"staged", staged},
        {"misuse", misuse},   {"innocent", innocent}, {"unguarded", unguarded},
        {"forks", forks},     {"many", many},         {"conditions", conditions},
        {"plugins", plugins},
    };
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (!strcmp(argv[1], scenes[i].name)) {
            scenes[i].run();
            return 0;
        }
    }
    return 2;
}
