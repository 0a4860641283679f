/* locks SCENE [ARGUMENT]: threads that wait for locks in one known way. Runs until it is killed. */
#include "tests/targets/target.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#define MOST_SEATS 200

static struct {
    long before;
    struct {
        long entries;
        pthread_mutex_t mutex;
    } shards[4];
} pool;
static pthread_rwlock_t catalog = PTHREAD_RWLOCK_INITIALIZER, index_lock;
static pthread_spinlock_t turnstile;
static pthread_cond_t work_ready = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t forks[MOST_SEATS], queue_lock, robust, inheriting, recursive, timed;
static pthread_barrier_t seated;
static long seats;
static bool impatient;

static FRAME void keep_busy(void)
{
    for (;;)
        burn(1000000);
}

static FRAME void *rest(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static FRAME void *want(void *mutex)
{
    pthread_mutex_lock(mutex); /* WAITING */
    NO_TAIL_CALL();
    return NULL;
}

static FRAME void *want_for_an_hour(void *mutex)
{
    pthread_mutex_timedlock(mutex, &(struct timespec){.tv_sec = time(NULL) + 3600});
    return NULL;
}

static FRAME void *want_to_read(void *rwlock)
{
    pthread_rwlock_rdlock(rwlock);
    NO_TAIL_CALL();
    return NULL;
}

static FRAME void *want_to_write(void *rwlock)
{
    pthread_rwlock_wrlock(rwlock);
    NO_TAIL_CALL();
    return NULL;
}

static FRAME void *want_to_print(void *unused)
{
    fputs("never", stderr);
    return unused;
}

static FRAME void *await_work(void *unused)
{
    pthread_mutex_lock(&queue_lock);
    for (;;)
        pthread_cond_wait(&work_ready, &queue_lock);
    return unused;
}

static FRAME void *spin(void *unused)
{
    pthread_spin_lock(&turnstile);
    return unused;
}

static void contest(pthread_mutex_t *mutex, void *(*waiter)(void *))
{
    pthread_mutex_lock(mutex);
    start_thread(waiter, mutex);
}

static void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK(set(&attributes, value) == 0 && pthread_mutex_init(mutex, &attributes) == 0);
}

static void every_kind(void)
{
    static pthread_mutex_t *on_heap;
    pthread_mutex_t on_stack = PTHREAD_MUTEX_INITIALIZER;
    CHECK((on_heap = calloc(1, sizeof *on_heap)));
    init_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    init_mutex(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    init_mutex(&recursive, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_t *mutexes[] = {&pool.shards[2].mutex, on_heap,   &on_stack, &robust,
                                  &inheriting,           &recursive};
    for (size_t i = 0; i < sizeof mutexes / sizeof *mutexes; i++)
        contest(mutexes[i], want);
    start_thread(want, mutexes[0]);
    start_thread(want, mutexes[0]);
    contest(&timed, want_for_an_hour);
    pthread_rwlock_wrlock(&catalog);
    start_thread(want_to_read, &catalog);
    start_thread(want_to_write, &catalog);
    pthread_rwlock_rdlock(&index_lock);
    start_thread(want_to_write, &index_lock);
    flockfile(stderr);
    start_thread(want_to_print, NULL);
    start_thread(await_work, NULL);
    start_thread(await_work, NULL);
    printf("ready %p %p\n", (void *)on_heap, (void *)&on_stack);
    fflush(stdout);
    keep_busy();
}

static FRAME void *dine(void *fork)
{
    pthread_mutex_t *next = &forks[((pthread_mutex_t *)fork - forks + 1) % seats];
    pthread_mutex_lock(fork);
    pthread_barrier_wait(&seated);
    return impatient && fork == forks ? want_for_an_hour(next) : want(next);
}

static void ring(const char *count)
{
    seats = strtol(count, NULL, 10);
    CHECK(seats <= MOST_SEATS && pthread_barrier_init(&seated, NULL, seats + 1) == 0);
    for (long i = 0; i < seats; i++)
        start_thread(dine, &forks[i]);
    pthread_barrier_wait(&seated);
    start_thread(want, forks);
}

/* Each thread takes two of three locks, in either order, but waits for a second in only one. */
static FRAME void *churn(void *seed)
{
    for (unsigned state = (uintptr_t)seed;;) {
        int first = rand_r(&state) % 3, second = (first + 1 + rand_r(&state) % 2) % 3;
        pthread_mutex_lock(&forks[first]);
        bool both = first < second ? !pthread_mutex_lock(&forks[second])
                                   : !pthread_mutex_trylock(&forks[second]);
        if (rand_r(&state) % 8 == 0)
            sched_yield();
        burn(rand_r(&state) % 20000);
        pthread_mutex_unlock(&forks[first]);
        if (both)
            pthread_mutex_unlock(&forks[second]);
    }
    return seed;
}

static void *take_and_leave(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static pthread_mutex_t *shared_mutexes(void)
{
    pthread_mutex_t *mutexes =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2; i++)
        init_mutex(&mutexes[i], pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    return mutexes;
}

/* With `cycle`, the first child holds what its parent goes on to want. */
static void processes(bool cycle)
{
    pthread_mutex_t *mutexes = shared_mutexes();
    int taken[2];
    char byte;
    CHECK(pipe(taken) == 0);
    pthread_mutex_lock(&mutexes[0]);
    for (int child = 0; child < 2; child++) {
        if (!fork()) {
            if (cycle && !child)
                pthread_mutex_lock(&mutexes[1]);
            CHECK(write(taken[1], "", 1) == 1);
            want(&mutexes[0]);
        }
        CHECK(read(taken[0], &byte, 1) == 1);
    }
    say_ready();
    if (cycle)
        want(&mutexes[1]);
    keep_busy();
}

static FRAME void lock_file(const char *how)
{
    int fd = open("the.lock", O_RDWR | O_CREAT, 0600);
    struct flock whole = {.l_type = F_WRLCK};
    CHECK(!strcmp(how, "flock") ? !flock(fd, LOCK_EX)
                                : !fcntl(fd, strcmp(how, "ofd") ? F_SETLKW : F_OFD_SETLKW, &whole));
}

static bool is(const char *scene, const char *name)
{
    return strcmp(scene, name) == 0;
}

int main(int argc, char **argv)
{
    const char *scene = argv[1], *argument = argv[argc - 1];
    impatient = is(scene, "timed-ring");
    if (is(scene, "kinds"))
        every_kind();
    if (is(scene, "ring") || impatient)
        ring(argument);
    if (is(scene, "shared") || is(scene, "shared-cycle"))
        processes(is(scene, "shared-cycle"));
    for (long i = 0; is(scene, "churn") && i < 12; i++)
        start_thread(churn, (void *)i);
    if (is(scene, "abandoned")) {
        pthread_join(start_thread(take_and_leave, &queue_lock), NULL);
        start_thread(want, &queue_lock);
        start_thread(want, &queue_lock);
    }
    if (is(scene, "leader-exits")) {
        contest(&queue_lock, want);
        say_ready();
        pthread_exit(NULL);
    }
    if (is(scene, "spin")) {
        pthread_spin_init(&turnstile, 0);
        pthread_spin_lock(&turnstile);
        start_thread(spin, NULL);
    }
    if (is(scene, "file-waiter"))
        say_ready();
    if (is(scene, "file-holder") || is(scene, "file-waiter"))
        lock_file(argument);
    say_ready();
    rest(NULL);
}
